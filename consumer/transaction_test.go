package consumer

import (
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/testkit"
)

// A broker refuses a commit whose offsets pass its limit on a batch, however often it is tried.
func TestManyPartitionsAreCommittedInSeveralTransactions(t *testing.T) {
	t.Parallel()
	const partitions = 2*cluster.OffsetsPerCommit + 1
	c := testkit.Start(t)
	orders := c.Table("orders", partitions, "id int key", "a string")
	var want []string
	for id := range 3 * partitions {
		orders.Insert(id, fmt.Sprint("row ", id))
		want = append(want, fmt.Sprintf(`1:id=%d 2:a="row %[1]d"`, id))
	}
	c.Kafka.ControlKey(int16(kmsg.TxnOffsetCommit), func(request kmsg.Request) (kmsg.Response, error, bool) {
		c.Kafka.KeepControl()
		if offsets := len(request.(*kmsg.TxnOffsetCommitRequest).Topics[0].Partitions); offsets > cluster.OffsetsPerCommit {
			t.Errorf("a commit has %d offsets", offsets)
		}
		return nil, nil, false
	})
	for range 2 { // the second run repeats whatever was written without its offset
		if err := Run(t.Context(), c.Configure(""), RunOptions{UntilCaughtUp: true, Options: options(t, "one")}); err != nil {
			t.Fatal(err)
		}
	}
	var got []string
	for _, message := range c.Read("canonical.orders") {
		got = append(got, message.After().String())
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("the output has %d values, which are not the source's %d", len(got), len(want))
	}
}
