package iceberg

import (
	"strconv"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/internal/testkit"
)

func TestAFirstKeyIsHeldIfEarlierEventsDoNotSayWhichRowsRemain(t *testing.T) {
	f := start(t)
	twins, moved := f.table("twins", "id int", "n int"), f.table("moved", "id int", "n int")
	twins.Insert(1, 1)
	twins.Insert(1, 2)
	f.Produce(twins.Event("d", twins.Row(1, 2), nil))
	moved.Insert(5, 1)
	moved.Update(moved.Row(5, 1), moved.Row(1, 1))
	f.catchUp()
	for _, table := range []*testkit.Table{twins, moved} {
		table.Alter("retype id int key")
		table.Insert(2, 2)
	}
	holds := f.try()
	f.wantHold(holds, "twins", sink.CodeKeyChanged, "rows have shared or changed it")
	f.wantHold(holds, "moved", sink.CodeKeyChanged, "rows have shared or changed it")
	f.want("twins", "__colid_op id n", "c 1 1; c 1 2; d 1 2")
}

func TestANewKeyThatRowsShareIsHeld(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "code string")
	records := []*kgo.Record{orders.Event("c", nil, orders.Row(0, "a"))}
	for id := 1; id <= batchKeys; id++ { // so that the two are counted apart
		records = append(records, orders.Event("c", nil, orders.Row(id, strconv.Itoa(id))))
	}
	f.Produce(append(records, orders.Event("c", nil, orders.Row(-1, "a")))...)
	f.catchUp()
	orders.Alter("retype id int", "retype code string key")
	orders.Insert(-2, "b")
	f.approve(orders.Topic)
	f.wantHold(f.try(), "orders", sink.CodeKeyChanged, "have the same value")
}

func TestWhichEventsAreThoseOfOneRow(t *testing.T) {
	for _, c := range []struct {
		ops        string
		flat, want bool
	}{
		{"c", false, true}, {"cuud", false, true}, {"rudcu", false, true}, {"crru", false, true}, {"udu", true, true},
		{"cc", false, false}, {"ccd", false, false}, {"rcd", false, false}, {"rrd", false, false},
		{"u", false, false}, {"cdu", false, false}, {"d", true, false}, {"ucd", true, false},
	} {
		var forwards, backwards tally
		for i := range c.ops {
			event := tallyOf([]byte{byte(i)}, []byte{c.ops[i]})
			forwards = decodeTally(forwards.plus(event).encode())
			if backwards.first != nil {
				event = event.plus(backwards)
			}
			backwards = event
		}
		if forwards.isOneRow(c.flat) != c.want || backwards.isOneRow(c.flat) != c.want {
			t.Errorf("%+v is judged otherwise", c)
		}
	}
}
