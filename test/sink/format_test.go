//go:build integration

package sink_test

import (
	"os"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/internal/testkit/churn"
)

// sampleHistory writes the events from which the samples in testdata were made, and returns some that lag behind them.
func (f *fixture) sampleHistory() (orders *testkit.Table, lagging []*kgo.Record) {
	orders = f.table("orders", "id int key", "n int", "doc string")
	orders.Insert(1, 0, "untouched")
	lagging = append(lagging, orders.On(1).Event("c", nil, orders.Row(2, 0, "deleted later")), orders.Event("c", nil, orders.Row(3, 0, "large")))
	orders.On(0).Delete(2)
	orders.Update(nil, orders.Row(3, 1, unchanged))
	orders.Insert(4, 0, "moves")
	left, arrived := churn.ChangeKey(orders.On(1), 4, 0, orders.Row(5, 1, unchanged))
	f.Produce(left)
	return orders, append(lagging, arrived)
}

func TestATargetOfFormat1GoesOn(t *testing.T) {
	f := start(t)
	orders, lagging := f.sampleHistory()
	f.project()
	dump, err := os.ReadFile("testdata/target-v1.sql")
	f.must(err)
	f.exec(string(dump))
	f.exec("UPDATE orders SET doc = 'not read again' WHERE id = 1")
	f.exec("UPDATE _colid.deleted_keys SET written_at = '2020-01-01'; UPDATE _colid.changed_keys SET written_at = '2020-01-01'")

	f.Produce(lagging...)
	orders.Alter("add paid boolean")
	orders.Insert(6, 0, "new", true)
	f.catchUp()
	f.want("SELECT id, n, doc, paid FROM orders ORDER BY id", "1 0 not read again null; 3 1 large null; 5 1 moves null; 6 0 new t")
	f.catchUp() // old keys are forgotten only once the sink has caught up
	f.want("SELECT count(*) FROM _colid.deleted_keys", "0")

	f.exec(`UPDATE _colid.tables SET state = state || '{"format": 2}'`)
	f.wantHold("orders", sink.CodeState, "upgrade colid")
}
