package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/resolver"
)

func tryOpen(t *testing.T, c *testkit.Cluster) (*Catalog, error) {
	tables, err := Open(t.Context(), "catalog", []kgo.Opt{kgo.SeedBrokers(c.Brokers()...)})
	if err == nil {
		t.Cleanup(tables.Close)
	}
	return tables, err
}

func mustOpen(t *testing.T, c *testkit.Cluster) *Catalog {
	t.Helper()
	tables, err := tryOpen(t, c)
	if err != nil {
		t.Fatal(err)
	}
	return tables
}

func addColumn(t *testing.T, tables *Catalog, name string) (id int) {
	_, err := tables.Update(t.Context(), "orders", func(c *Change) error {
		c.Table.LastID++
		id = c.Table.LastID
		c.Table.Columns = append(slices.Clip(c.Table.Columns), resolver.Column{ID: id, Name: name})
		return nil
	})
	if err != nil {
		t.Error(err)
	}
	return id
}

func TestRacingWritersNeverShareAnID(t *testing.T) {
	t.Parallel()
	c := testkit.Start(t)
	var given sync.Map
	var writers sync.WaitGroup
	for w := range 3 {
		tables := mustOpen(t, c)
		writers.Go(func() {
			for i := range 30 {
				name := fmt.Sprint(w, "-", i)
				given.Store(name, addColumn(t, tables, name))
			}
		})
	}
	writers.Wait()

	tables := mustOpen(t, c)
	columns := tables.Get("orders").Table.Columns
	for _, column := range columns {
		if id, _ := given.Load(column.Name); id != column.ID || len(columns) != 90 {
			t.Fatalf("of %d columns, %s is stored as %d and its writer was told %v", len(columns), column.Name, column.ID, id)
		}
	}
	revision := 0
	err := tables.History(t.Context(), func(e *Entry) {
		if revision++; e.Revision() != revision || e.Table.LastID != revision {
			t.Errorf("revision %d has the last ID %d at place %d", e.Revision(), e.Table.LastID, revision)
		}
	})
	if err != nil || revision != 90 {
		t.Fatalf("%d revisions: %v", revision, err)
	}
}

func TestLastIDNeverFalls(t *testing.T) {
	t.Parallel()
	tables := mustOpen(t, testkit.Start(t))
	addColumn(t, tables, "a")
	if _, err := tables.Update(t.Context(), "orders", func(c *Change) error { c.Table = resolver.Table{}; return nil }); err == nil {
		t.Fatal("the table was emptied")
	}
}

func TestDamageStopsReaders(t *testing.T) {
	entry := func(text string) func(*testing.T, *testkit.Cluster) error {
		return func(_ *testing.T, c *testkit.Cluster) error {
			c.Produce(&kgo.Record{Topic: "catalog", Value: []byte(text)})
			return nil
		}
	}
	for name, test := range map[string]struct {
		damage func(*testing.T, *testkit.Cluster) error
		says   string
	}{
		"newer format":     {entry(`{"format": 3, "base": "of another shape"}`), "newer format 3"},
		"not an entry":     {entry(`hello`), "cannot be read"},
		"missing revision": {entry(`{"format": 1, "topic": "orders", "base": 5}`), "cut short"},
		"head removed": {func(t *testing.T, c *testkit.Cluster) error {
			_, err := c.Admin.DeleteRecords(t.Context(), kadm.Offsets{"catalog": {0: {Topic: "catalog", At: 1}}})
			return err
		}, "cut short"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testkit.Start(t)
			following := mustOpen(t, c)
			addColumn(t, following, "a")
			addColumn(t, following, "b")
			if err := test.damage(t, c); err != nil {
				t.Fatal(err)
			}
			_, opening := tryOpen(t, c)
			for _, err := range []error{opening, following.Sync(t.Context())} {
				if _, stopped := errors.AsType[*DamageError](err); !stopped || !strings.Contains(err.Error(), test.says) {
					t.Errorf("got %v, want damage that says %q", err, test.says)
				}
			}
		})
	}
}

func TestOnlyAnEndThatStaysShortIsDamage(t *testing.T) {
	for name, lasting := range map[string]bool{"a deposed leader's answer": false, "a shorter log": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := testkit.Start(t)
			tables := mustOpen(t, c)
			addColumn(t, tables, "a")
			c.Kafka.ControlKey(int16(kmsg.ListOffsets), func(r kmsg.Request) (kmsg.Response, error, bool) {
				const latest = -1
				if r.(*kmsg.ListOffsetsRequest).Topics[0].Partitions[0].Timestamp != latest {
					return nil, nil, false
				}
				if lasting {
					c.Kafka.KeepControl()
				}
				answer := r.ResponseKind().(*kmsg.ListOffsetsResponse)
				answer.Topics = []kmsg.ListOffsetsResponseTopic{{Topic: "catalog", Partitions: []kmsg.ListOffsetsResponseTopicPartition{{Offset: 0}}}}
				return answer, nil, true
			})
			err := tables.Sync(t.Context())
			if _, damaged := errors.AsType[*DamageError](err); damaged != lasting || !lasting && err != nil {
				t.Errorf("got %v", err)
			}
		})
	}
}
