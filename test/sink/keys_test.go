//go:build integration

package sink_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/internal/sink"
)

func TestALateUpdateUnderTheFormerKeyIsHeld(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "code string")
	orders.On(1).Insert(1, "a")
	late := orders.Event("u", nil, orders.Row(1, "b"))
	f.project()
	orders.Alter("retype id int", "retype code string key")
	orders.On(0).Insert(2, "c")
	f.approve(orders.Topic)
	f.catchUp()

	f.Produce(late)
	if h := f.try()[orders.Topic]; h.Code != sink.CodeKeyChanged {
		t.Fatalf("the hold is %+v, and the rows are %s", h, f.query("SELECT id, code FROM orders ORDER BY code"))
	}
	f.exec("DROP TABLE orders")
	f.catchUp()
	f.want("SELECT id, code FROM orders ORDER BY code", "1 b; 2 c")
}

func TestRepeatedEventsUnderTheFormerKeyChangeNothing(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "code string")
	events := []*kgo.Record{orders.Insert(1, "a"), orders.Update(nil, orders.Row(1, "b"))}
	f.project()
	orders.Alter("retype id int", "retype code string key")
	events = append(events, orders.Insert(2, "c"))
	f.approve(orders.Topic)
	f.catchUp()

	for _, r := range events {
		f.Produce(&kgo.Record{Topic: r.Topic, Key: r.Key, Value: r.Value})
	}
	f.catchUp()
	f.want("SELECT id, code FROM orders ORDER BY code", "1 b; 2 c")
}

func TestAFlatTombstoneUnderAnotherKeyIsNotLost(t *testing.T) {
	f := start(t)
	orders := f.Table("shop.public.orders", 2, "id int key", "code string")
	orders.Flat = true
	orders.Insert(1, "a")
	orders.Insert(2, "b")
	orders.On(1).Insert(3, "c")
	late := orders.Event("d", orders.Row(3, "c"), nil)
	f.catchUp()
	orders.Alter("retype id int", "retype code string key")
	orders.On(0).Delete(1, "a")
	f.approve(orders.Topic)
	f.catchUp()
	f.want("SELECT id FROM orders ORDER BY id", "2; 3")

	f.Produce(late)
	f.wantHold("orders", sink.CodeKeyChanged, "drop the table")
	f.exec("DROP TABLE orders")
	f.catchUp()
	f.want("SELECT id FROM orders", "2")
}

func TestANewKeyThatRowsOfTheCopyShareIsHeld(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "code string")
	orders.Insert(1, "a")
	orders.Insert(2, "a")
	f.catchUp()
	orders.Alter("retype id int", "retype code string key") // with USING code || id, which sends no event
	orders.Insert(3, "a3")
	f.approve(orders.Topic)
	if h := f.try()[orders.Topic]; h.Code != sink.CodeKeyChanged {
		t.Fatalf("the hold is %+v, and the rows are %s", h, f.query("SELECT id, code FROM orders ORDER BY code"))
	}
	f.exec("DELETE FROM orders")
	f.Produce(orders.Event("r", nil, orders.Row(1, "a1")), orders.Event("r", nil, orders.Row(2, "a2")))
	f.catchUp()
	f.want("SELECT id, code FROM orders ORDER BY code", "1 a1; 2 a2; 3 a3")
}

func TestAFlatTombstoneMayBringATablesFirstKey(t *testing.T) {
	f := start(t)
	orders := f.Table("shop.public.orders", 1, "id int")
	orders.Flat = true
	orders.Insert(1)
	orders.Insert(2)
	f.catchUp()
	orders.Alter("retype id int key")
	orders.Delete(1)
	f.catchUp()
	f.want("SELECT id FROM orders", "2")
}
