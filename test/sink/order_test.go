//go:build integration

package sink_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/internal/testkit/churn"
)

func TestALaggingPartitionChangesNothingButUnchangedValues(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "n int", "doc string")
	orders.Insert(1, 0, "first")
	lagging := []*kgo.Record{
		orders.Event("u", nil, orders.Row(1, 1, "second")),
		orders.Event("c", nil, orders.Row(2, 1, "deleted later")),
		orders.Event("c", nil, orders.Row(3, 1, "only here")),
	}
	orders.On(1).Update(nil, orders.Row(1, 2, unchanged))
	orders.Delete(2)
	orders.Update(nil, orders.Row(3, 2, unchanged))
	f.catchUp()
	f.want("SELECT id, n, doc FROM orders ORDER BY id", "1 2 first; 3 2 null")
	if w := f.status().Tables[0].Warnings; len(w) != 1 || w[0].Code != sink.CodeValueMissing {
		t.Errorf("the warnings are %+v", w)
	}

	f.Produce(lagging...)
	f.catchUp()
	f.want("SELECT id, n, doc FROM orders ORDER BY id", "1 2 second; 3 2 only here")
	if w := f.status().Tables[0].Warnings; len(w) != 0 {
		t.Errorf("the warnings are %+v", w)
	}
}

func TestATruncateSparesNewerRowsAndStopsOlderOnes(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key")
	orders.On(0).Insert(1)
	late := orders.On(1).Event("c", nil, orders.Row(2))
	truncate := orders.On(2).Event("t", nil, nil)
	orders.On(0).Insert(3)
	f.catchUp()
	f.Produce(truncate)
	f.catchUp()
	f.Produce(late)
	f.catchUp()
	f.want("SELECT id FROM orders", "3")
}

func TestTheLogsOrderIsNotAlwaysThatOfTheCommits(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "what string")
	orders.Position.Offset = 5000
	f.Produce(orders.Event("r", nil, orders.Row(1, "snapshot")))
	orders.Insert(2, "first")
	repeat := orders.Insert(3, "repeated")
	orders.Delete(3)
	orders.Delete(2)
	f.catchUp()

	orders.Position.Offset, orders.Now = 4900, testkit.Epoch.Add(-time.Second)
	orders.Update(nil, orders.Row(1, "under way during the snapshot"))
	orders.Position.Offset, orders.Now = 5150, testkit.Epoch.Add(time.Minute)
	orders.Insert(2, "waited for the delete")
	f.Produce(&kgo.Record{Topic: repeat.Topic, Key: repeat.Key, Value: repeat.Value})
	f.catchUp()
	f.want("SELECT id, what FROM orders ORDER BY id", "1 under way during the snapshot; 2 waited for the delete")
}

func TestEventsWithoutTheirKey(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "doc string")
	orders.Insert(1, "large")
	orders.Insert(2, "gone")
	f.project()
	for _, r := range []*kgo.Record{orders.On(1).Event("u", orders.Row(1), orders.Row(9, unchanged)), orders.On(2).Event("d", orders.Row(2), nil)} {
		r.Key = nil // as from a connector that lags behind the rename of a key column
		f.Produce(r)
	}
	f.catchUp()
	f.want("SELECT id, doc FROM orders", "9 large")
}

func TestAnyInterleavingOfPartitionsEndsEqual(t *testing.T) {
	f := start(t)
	deliveries, want := churn.Histories(f.table)
	for _, records := range deliveries {
		f.Produce(records...)
		f.catchUp()
	}
	for name, rows := range want {
		f.want("SELECT id, n, a, b FROM "+name+" ORDER BY id", rows)
	}
}
