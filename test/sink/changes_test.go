//go:build integration

package sink_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/colid/colid/consumer"
	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/internal/testkit"
)

func TestColumnsAreRenamedWidenedAddedAndDropped(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "client_id int", "ratio float", "legacy string")
	orders.Insert(1, 101, 0.1, "one")
	orders.Insert(2, 102, 0.5, "two")
	orders.Insert(3, 103, 0.5, "three")
	f.catchUp()
	f.exec("CREATE VIEW report AS SELECT id, legacy FROM orders; CREATE INDEX by_client ON orders (client_id)")

	f.apply(alias("client_id", "customer_id"))
	orders.Alter("rename client_id customer_id", "retype customer_id long", "retype ratio double", "drop legacy", "add paid boolean")
	orders.Update(nil, orders.Row(2, int64(8_000_000_000), 0.1, true))
	orders.Delete(3)
	f.catchUp()
	f.wantColumns("orders", "id integer; customer_id bigint; ratio double precision; __dpone__dropped__legacy_4 text; paid boolean")
	f.want("SELECT id, customer_id, ratio, paid FROM orders ORDER BY id", "1 101 0.10000000149011612 null; 2 8000000000 0.1 t")
	f.want("SELECT * FROM report ORDER BY id", "1 one; 2 null")
	f.want("SELECT pg_get_indexdef('by_client'::regclass, 1, true)", "customer_id")

	// A copy that starts from the whole history ends the same.
	f.exec("DROP TABLE orders CASCADE")
	f.catchUp()
	f.want("SELECT id, customer_id, ratio, paid, __dpone__dropped__legacy_4 FROM orders ORDER BY id", "1 101 0.10000000149011612 null one; 2 8000000000 0.1 t null")
}

func TestASwapMovesNoValue(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "a string", "b string")
	orders.Insert(1, "was a", "was b")
	f.catchUp()
	before := f.query("SELECT xmin FROM orders")

	f.apply(`schema_identity: {enabled: true, columns: {
		  b: {id: first, since: "2026-01-02T00:00:00Z", aliases: [{name: a, until: "2026-01-02T00:00:00Z"}]},
		  a: {id: second, since: "2026-01-02T00:00:00Z", aliases: [{name: b, until: "2026-01-02T00:00:00Z"}]}}}`)
	orders.Alter("rename a spare", "rename b a", "rename spare b")
	orders.At("2026-01-02T00:00:01Z").Insert(2, "now b", "now a")
	f.catchUp()
	f.want("SELECT id, a, b FROM orders ORDER BY id", "1 was b was a; 2 now a now b")
	f.want("SELECT xmin FROM orders WHERE id = 1", before)
}

func TestACompanionTakesTheNameOnceItsParentHasNoValues(t *testing.T) {
	f := start(t)
	f.settings = "schema_evolution: {on_type_change: new_column}"
	orders := f.table("orders", "id int key", "code int")
	orders.Insert(1, 7)
	orders.Alter("retype code string")
	orders.Insert(2, "SAVE")
	f.catchUp()
	f.want("SELECT id, code, __dpone__nc__code FROM orders ORDER BY id", "1 7 null; 2 null SAVE")

	f.Produce(orders.Event("r", nil, orders.Row(1, "C7")), orders.Event("r", nil, orders.Row(2, "SAVE")))
	f.catchUp()
	f.wantColumns("orders", "id integer; __dpone__dropped__code_2 integer; code text")
	f.want("SELECT id, code FROM orders ORDER BY id", "1 C7; 2 SAVE")
}

func TestALateMergeKeepsEachRowsNewestValue(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "doc string", "other string")
	for id := range 4 {
		orders.Insert(id+1, fmt.Sprint("old", id+1), "large")
	}
	orders.Alter("rename doc body")
	orders.Update(nil, orders.Row(2, "new2", "large"))
	orders.Update(nil, orders.Row(3, unchanged, "large"))
	orders.Update(nil, orders.Row(4, nil, unchanged))
	f.catchUp()
	f.want("SELECT body FROM orders ORDER BY id", "null; new2; null; null")

	f.apply(alias("doc", "body"))
	f.catchUp()
	f.want("SELECT body, other FROM orders ORDER BY id", "old1 large; new2 large; old3 large; null large")
	orders.Update(nil, orders.Row(3, unchanged, "small"))
	f.catchUp()
	f.want("SELECT body, other FROM orders WHERE id = 3", "old3 small")

	f.exec("DROP TABLE orders")
	f.catchUp()
	f.want("SELECT body, other FROM orders ORDER BY id", "old1 large; new2 large; old3 small; null large")
}

func TestAHandOverToAReplayRepeatsNoRow(t *testing.T) {
	f := start(t)
	orders, events := f.table("orders", "id int key", "doc string"), f.table("events", "what string")
	orders.Insert(1, "large")
	orders.Insert(2, "gone")
	orders.Update(nil, orders.Row(1, unchanged))
	orders.Delete(2)
	events.Insert("same")
	events.Insert("same")
	f.catchUp()

	orders.Insert(3, "only in the replay")
	events.Insert("only in the replay")
	for _, topic := range []string{orders.Topic, events.Topic} {
		_, err := consumer.Replay(f.ctx, f.Config, consumer.ReplayOptions{Topic: topic, To: "v2." + topic, Options: consumer.Options{Logger: f.log()}})
		f.must(err)
	}
	f.apply(`output_topic: "v2.{topic}"`)
	orders.Insert(4, "after")
	events.Insert("after")
	f.catchUp()
	f.want("SELECT id, doc FROM orders ORDER BY id", "1 large; 3 only in the replay; 4 after")
	f.want("SELECT what, __colid_op FROM events ORDER BY __colid_version", "same c; same c; only in the replay c; after c")
}

func TestARenamedTableIsRenamed(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "n int")
	orders.Insert(1, 1)
	f.catchUp()
	f.exec("CREATE VIEW report AS SELECT id, n FROM orders")

	sales := f.Table("shop.archive.sales", 3, "id int key", "n int").WithLog("postgresql")
	sales.Source.Schema, sales.Position, sales.Now = "archive", orders.Position, orders.Now
	f.topLevel = []string{"tables: {shop.archive.sales: {continues: shop.public.orders}}"}
	f.apply("")
	sales.On(1).Insert(2, 2)
	f.catchUp()
	f.want("SELECT id, n FROM archive.sales ORDER BY id", "1 1; 2 2")
	f.want("SELECT count(*), to_regclass('orders') FROM report", "2 null")
}

func TestAnotherKeyWaitsForTheRowsBeforeIt(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "code string")
	orders.On(1).Insert(1, nil)
	orders.On(1).Update(nil, orders.Row(1, "a"))
	orders.On(2).Insert(2, "b")
	f.project()
	orders.Alter("retype id int", "retype code string key")
	orders.On(0).Update(nil, orders.Row(7, "a"))
	orders.On(0).Insert(2, "c")
	f.approve(orders.Topic)
	f.catchUp()
	f.want("SELECT code, id FROM orders ORDER BY code", "a 7; b 2; c 2")
	f.want("SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'orders'::regclass", "PRIMARY KEY (code)")
}

func TestATableThatGetsAKeyKeepsEachRowsLastEvent(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int", "n int")
	orders.Insert(1, 1)
	orders.Insert(2, 1)
	orders.Insert(nil, 1)
	orders.Update(orders.Row(1, 1), orders.Row(1, 2))
	f.Produce(orders.Event("d", orders.Row(2, 1), nil))
	f.catchUp()
	f.want("SELECT __colid_op, id, n FROM orders ORDER BY __colid_version", "c 1 1; c 2 1; c null 1; u 1 2; d 2 1")

	orders.Alter("retype id int key")
	orders.Insert(3, 1)
	f.wantHold("orders", sink.CodeKeyChanged, `DELETE FROM "public"."orders" WHERE num_nulls("id") > 0`)
	f.exec(`DELETE FROM "public"."orders" WHERE num_nulls("id") > 0`)
	f.catchUp()
	f.want("SELECT id, n FROM orders ORDER BY id", "1 2; 3 1")
}

func TestFlatRowsAndTheirTombstones(t *testing.T) {
	f := start(t)
	f.sinkKeys = `schema: copies, topics: '.*orders'`
	orders := f.Table("shop.public.orders", 1, "id int key", "n int")
	f.table("left_out", "id int key").Insert(1)
	orders.Flat = true
	orders.Insert(1, 1)
	orders.Insert(2, 1)
	f.catchUp()
	orders.Delete(1)
	orders.Delete(2)
	orders.Insert(2, 2)
	f.catchUp()
	f.wantColumns("copies.orders", "id integer; n integer")
	f.want("SELECT id, n FROM copies.orders", "2 2")
	f.want("SELECT tablename FROM pg_tables WHERE schemaname IN ('copies', 'public')", "orders")
}

func TestAKeyIsHeldIfEarlierEventsDoNotSayWhichRowsRemain(t *testing.T) {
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
	for name, table := range map[string]*testkit.Table{"twins": twins, "moved": moved} {
		fix := `DELETE FROM "public"."` + name + `"`
		if h := holds[table.Topic]; h.Code != sink.CodeKeyChanged || !strings.Contains(h.Fixes[0].Note, fix) {
			t.Fatalf("%s has the hold %+v and the rows %s", name, h, f.query("SELECT id, n FROM "+name))
		}
		f.exec(fix)
		f.Produce(table.Event("r", nil, table.Row(1, 1)))
	}
	f.catchUp()
	f.want("SELECT id, n FROM twins ORDER BY id", "1 1; 2 2")
	f.want("SELECT id, n FROM moved ORDER BY id", "1 1; 2 2")
}

func TestALateMergeIntoAWiderType(t *testing.T) {
	const token = "0b9f7c1e-5d55-4a0c-9d0e-3c6f6f0a1b2c"
	f := start(t)
	orders := f.table("orders", "id int key", "code string")
	orders.Insert(1, "old")
	orders.Alter("drop code", "add token uuid")
	orders.Insert(2, token)
	f.catchUp()
	f.apply(alias("code", "token"))
	f.catchUp()
	f.want("SELECT token FROM orders ORDER BY id", "old; "+token)
}

func TestAKeyThatComesBackInAnotherSpellingKeepsItsRow(t *testing.T) {
	f := start(t)
	prices, ratios := f.table("prices", "id numeric key", "n int"), f.table("ratios", "id double key", "n int")
	number := func(unscaled byte, scale int) testkit.Values {
		return testkit.Values{"scale": scale, "value": []byte{unscaled}}
	}
	prices.Insert(number(15, 1), 1)
	prices.Insert(number(10, 0), 1)
	prices.Insert(number(1, 0), 1)
	prices.Insert(number(0, 0), 1)
	ratios.Insert(0.0, 1)
	f.catchUp()
	prices.Delete(number(1, 0))
	prices.Insert(number(100, 2), 2)
	prices.Delete(number(0, 0))
	prices.Insert(number(0, 1), 2)
	ratios.Delete(0.0)
	ratios.Insert(math.Copysign(0, -1), 2)
	f.catchUp()
	f.want("SELECT id, n FROM prices ORDER BY id", "0.0 2; 1.00 2; 1.5 1; 10 1")
	f.want("SELECT id, n FROM ratios", "-0 2")
}

func TestAMissingLargeValueIsReportedOnceACompanionHasTheName(t *testing.T) {
	f := start(t)
	f.settings = "schema_evolution: {on_type_change: new_column}"
	orders := f.table("orders", "id int key", "doc json")
	orders.Insert(2, "[]")
	orders.Alter("retype doc string")
	orders.Update(nil, orders.Row(1, unchanged))
	f.catchUp()
	orders.Update(nil, orders.Row(2, "small"))
	f.catchUp()
	f.want("SELECT id, doc FROM orders ORDER BY id", "1 null; 2 small")
	if w := f.status().Tables[0].Warnings; len(w) != 1 || w[0].Code != sink.CodeValueMissing {
		t.Errorf("the warnings are %+v", w)
	}
}
