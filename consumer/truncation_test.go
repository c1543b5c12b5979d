package consumer

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/outcome"
	"github.com/colid/colid/internal/testkit"
)

// The client fetches on from where a log was cut, and a busy worker polls those records before the news of the cut.
func TestRecordsAfterACutInTheSourceWaitForItsHold(t *testing.T) {
	t.Parallel()
	c := testkit.Start(t)
	orders := c.Table("orders", 1, "id int key", "a string")
	orders.Insert(1, "x")
	orders.Insert(1, "y")
	config := c.Configure("")

	ctx, cancel := context.WithCancel(t.Context())
	busy, idle := context.WithCancel(ctx)
	o := options(t, "one")
	o.OnCommit = func(done []Progress) {
		if slices.ContainsFunc(done, func(p Progress) bool { return p.Written > 0 }) {
			<-busy.Done()
		}
	}
	var worker sync.WaitGroup
	worker.Go(func() { _ = Run(ctx, config, RunOptions{Options: o}) })
	defer worker.Wait()
	defer cancel()
	defer idle()
	c.Await("canonical.orders", 2)

	var cut atomic.Bool
	c.Kafka.ControlKey(int16(kmsg.OffsetForLeaderEpoch), func(request kmsg.Request) (kmsg.Response, error, bool) {
		if request.(*kmsg.OffsetForLeaderEpochRequest).Topics[0].Topic != "orders" {
			return nil, nil, false
		}
		response := request.ResponseKind().(*kmsg.OffsetForLeaderEpochResponse)
		response.Topics = []kmsg.OffsetForLeaderEpochResponseTopic{
			{Topic: "orders", Partitions: []kmsg.OffsetForLeaderEpochResponseTopicPartition{{EndOffset: 1}}},
		}
		cut.Store(true)
		return response, nil, true
	})
	if err := c.Kafka.MoveTopicPartition("orders", 0, 0); err != nil { // a new leader epoch
		t.Fatal(err)
	}
	testkit.Eventually(t, "the client learns of the cut", cut.Load)
	time.Sleep(time.Second) // for its next fetch
	idle()

	opened := openCluster(t, config)
	testkit.Eventually(t, "the partition is held at the cut", func() bool {
		at := must(opened.Positions(t.Context(), "test"))(t)[cluster.Partition{Topic: "orders"}]
		return at.Offset == 1 && at.IsHeldBy(outcome.CodePositionLost)
	})
	wantValues(t, c, "canonical.orders", "x", "y")
}
