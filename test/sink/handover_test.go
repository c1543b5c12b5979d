//go:build integration

package sink_test

import (
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/consumer"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/internal/testkit"
)

// moveToReplay makes a replay the table's output.
func (f *fixture) moveToReplay(table *testkit.Table, from time.Time) {
	f.t.Helper()
	_, err := consumer.Replay(f.ctx, f.Config, consumer.ReplayOptions{Topic: table.Topic, To: "v2." + table.Topic, From: from, Options: consumer.Options{Logger: f.log()}})
	f.must(err)
	f.apply(`output_topic: "v2.{topic}"`)
}

// wantGap checks that orders is held for records that it cannot get, and that a copy which is built anew says what it lacks.
func (f *fixture) wantGap(code, rebuilt string) {
	f.t.Helper()
	if h := f.try()["shop.public.orders"]; h.Code != code {
		f.t.Fatalf("the hold is %+v, and the rows are %s", h, f.query("SELECT id FROM orders ORDER BY id"))
	}
	f.exec("DROP TABLE orders")
	f.catchUp()
	f.want("SELECT id FROM orders ORDER BY id", rebuilt)
	if w := f.status().Tables[0].Warnings; len(w) != 1 || w[0].Code != sink.CodePartialHistory {
		f.t.Errorf("the warnings are %+v", w)
	}
}

func TestAHandOverWaitsForTheRowsAfterAChangeOfKey(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "code string")
	orders.Insert(1, "a")
	f.catchUp()
	orders.Alter("retype id int", "retype code string key")
	orders.Insert(2, "b")
	f.approve(orders.Topic)
	f.project()
	f.apply(`output_topic: "v2.{topic}"`)
	orders.Insert(3, "c")
	f.catchUp()
	f.want("SELECT id FROM orders ORDER BY id", "1; 2; 3")

	f.apply(`output_topic: "v3.{topic}"`)
	orders.Insert(4, "d")
	f.catchUp()
	f.want("SELECT id FROM orders ORDER BY id", "1; 2; 3; 4")
}

func TestAHandOverWaitsForAnOpenTransaction(t *testing.T) {
	f := start(t)
	events := f.table("events", "n int")
	events.Insert(1)
	f.catchUp()
	c := f.open()
	worker, err := kgo.NewClient(c.Options(kgo.TransactionalID("still on the old output"))...)
	f.must(err)
	defer worker.Close()
	f.must(worker.BeginTransaction())
	ranges, err := c.Ranges(f.ctx, "canonical."+events.Topic)
	f.must(err)
	f.must(c.Read(f.ctx, ranges, func(r *kgo.Record) error {
		f.must(worker.ProduceSync(f.ctx, &kgo.Record{Topic: r.Topic, Value: r.Value, Headers: r.Headers}).FirstErr())
		return cluster.ErrEnough
	}))

	f.apply(`output_topic: "v2.{topic}"`)
	events.Insert(2)
	f.project()
	f.startSink(sink.Options{InstanceID: "a"})
	time.Sleep(4 * time.Second) // long enough for a sink that does not wait to move on
	f.must(worker.EndTransaction(f.ctx, kgo.TryCommit))
	f.await("SELECT max(n) FROM events", "2")
	f.want("SELECT n FROM events ORDER BY n", "1; 1; 2")
}

func TestAHandOverIsHeldIfAnOutputWasMissed(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key")
	orders.Insert(1)
	f.catchUp()
	f.apply(`output_topic: "v2.{topic}"`)
	orders.Insert(2)
	f.project()
	f.apply(`output_topic: "v3.{topic}"`)
	orders.Insert(3)
	f.wantGap(sink.CodeRetentionGap, "3")
}

func TestAHandOverIsHeldIfTheOldOutputHasLostRecords(t *testing.T) {
	for _, how := range []string{"expired", "deleted", "replayed"} {
		t.Run(how, func(t *testing.T) {
			f := start(t)
			orders := f.table("orders", "id int key")
			old := "canonical." + orders.Topic
			orders.Insert(1)
			f.catchUp()
			orders.Insert(2)
			f.project()
			if how == "replayed" {
				f.moveToReplay(orders, time.Time{})
			} else {
				f.apply(`output_topic: "v2.{topic}"`)
			}
			ends, err := f.Admin.ListEndOffsets(f.ctx, old)
			f.must(err)
			if how == "deleted" {
				_, err = f.Admin.DeleteTopic(f.ctx, old)
			} else {
				_, err = f.Admin.DeleteRecords(f.ctx, kadm.OffsetsList(ends.Offsets().Sorted()).Offsets())
			}
			f.must(err)
			orders.Insert(3)
			if how != "replayed" {
				f.wantGap(sink.CodeRetentionGap, "3")
				return
			}
			f.catchUp()
			f.want("SELECT id FROM orders ORDER BY id", "1; 2; 3")
		})
	}
}

func TestAHoldOutlastsAReplayThatStartsAfterIt(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id string key")
	orders.Insert("1")
	orders.Insert("bad\x00")
	orders.Insert("2")
	orders.Delete("bad\x00")
	from := orders.Now
	orders.Insert("3")
	f.wantHold("orders", sink.CodeBadValue, "--from-time")
	f.moveToReplay(orders, from)
	f.wantGap(sink.CodeBadValue, "3")
}
