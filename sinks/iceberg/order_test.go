package iceberg

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/internal/control"
	"github.com/colid/colid/internal/sink"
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
	f.want("orders", "id n doc", "1 2 first; 3 2 null")
	if w := control.Sinks(f.ctx, f.open(), "")[0].Tables[0].Warnings; len(w) != 1 || w[0].Code != sink.CodeValueMissing {
		t.Errorf("the warnings are %+v", w)
	}

	f.Produce(lagging...)
	f.catchUp()
	f.want("orders", "id n doc", "1 2 second; 3 2 only here")
	if s := control.Sinks(f.ctx, f.open(), "")[0].Tables[0]; len(s.Warnings) != 0 || s.Table != "public.orders" || s.Lag != 0 {
		t.Errorf("the status is %+v", s)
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
	f.want("orders", "id", "3")
}

func TestAnyInterleavingOfPartitionsEndsEqual(t *testing.T) {
	f := start(t)
	deliveries, want := churn.Histories(f.table)
	for _, records := range deliveries {
		f.Produce(records...)
		f.catchUp()
	}
	for name, rows := range want {
		f.want(name, "id n a b", rows)
	}
}

func TestARecordWithoutItsHeadersIsHeld(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key")
	orders.Insert(1)
	f.project()
	written := f.Records("canonical." + orders.Topic)[0]
	f.Produce(&kgo.Record{Topic: written.Topic, Partition: written.Partition, Key: written.Key, Value: written.Value})
	f.wantHold(f.try(), "orders", sink.CodeForeign, "has no colid.source headers")
	f.want("orders", "id", "1")
}
