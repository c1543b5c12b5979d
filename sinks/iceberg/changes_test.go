package iceberg

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	tables "github.com/apache/iceberg-go/table"

	"github.com/colid/colid/internal/sink"
)

func TestColumnsAreRenamedWidenedAddedAndDropped(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "client_id int", "ratio float", "legacy string")
	orders.Insert(1, 101, 0.1, "one")
	orders.Insert(2, 102, 0.5, "two")
	orders.Insert(3, 103, 0.5, "three")
	f.catchUp()

	f.apply(alias("client_id", "customer_id"))
	orders.Alter("rename client_id customer_id", "retype customer_id long", "retype ratio double", "drop legacy", "add paid boolean")
	orders.Update(nil, orders.Row(2, int64(8_000_000_000), 0.1, true))
	orders.Delete(3)
	for range 2 {
		f.catchUp()
		f.wantColumns("orders", "1:id int; 2:customer_id long; 3:ratio double; 4:__dpone__dropped__legacy_4 string; 6:paid boolean")
		f.want("orders", "id customer_id ratio paid __dpone__dropped__legacy_4", "1 101 0.10000000149011612 null one; 2 8000000000 0.1 true null")
		f.must(os.RemoveAll(f.load("orders").Location())) // a copy that starts from the whole history ends the same
	}
}

func TestARenameAndASwapWriteNoDataFile(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "a string", "b string", "c string")
	orders.Insert(1, "was a", "was b", "was c")
	orders.Insert(2, "deleted", "later", "on")
	f.catchUp()
	files, before := f.files("orders", "data"), tables.WithSnapshotID(f.load("orders").CurrentSnapshot().SnapshotID)

	f.apply(`schema_identity: {enabled: true, columns: {
		  d: {id: third, aliases: [c]},
		  b: {id: first, since: "2026-01-02T00:00:00Z", aliases: [{name: a, until: "2026-01-02T00:00:00Z"}]},
		  a: {id: second, since: "2026-01-02T00:00:00Z", aliases: [{name: b, until: "2026-01-02T00:00:00Z"}]}}}`)
	orders.Alter("rename a spare", "rename b a", "rename spare b", "rename c d")
	orders.At("2026-01-02T00:00:01Z").Delete(3) // shows the new names, and has no row
	f.catchUp()
	f.wantColumns("orders", "1:id int; 2:b string; 3:a string; 4:d string")
	f.want("orders", "id a b d", "1 was b was a was c; 2 later deleted on")
	if now := f.files("orders", "data"); !slices.Equal(now, files) {
		t.Errorf("the data files were %v, and are %v", files, now)
	}

	orders.Delete(2)
	orders.Update(nil, orders.Row(1, unchanged, "now a", unchanged))
	f.catchUp()
	f.want("orders", "id a b d", "1 now a was a was c")
	f.want("orders", "id a b c", "1 was a was b was c; 2 deleted later on", before)
}

func TestAKeyThatWidensLosesAndRestoresNothing(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "n int")
	late := orders.On(1).Event("c", nil, orders.Row(4, 0))
	orders.On(0)
	for _, id := range []int{-1, 1, 2, 3, 4} {
		orders.Insert(id, 1)
	}
	orders.Delete(4)
	f.catchUp()

	orders.Alter("retype id long key")
	orders.Update(nil, orders.Row(-1, 2))
	orders.Delete(2)
	orders.Insert(int64(1<<32+1), 3)
	f.catchUp()
	f.Produce(late)
	orders.Delete(3)
	f.catchUp()
	f.wantColumns("orders", "1:id long; 2:n int")
	f.want("orders", "id n", "-1 2; 1 1; 4294967297 3")
}

func TestACompanionTakesTheNameOnceItsParentHasNoValues(t *testing.T) {
	f := start(t)
	f.settings = "schema_evolution: {on_type_change: new_column}"
	orders := f.table("orders", "id int key", "code int")
	orders.Insert(1, 7)
	orders.Alter("retype code string")
	orders.Insert(2, "SAVE")
	f.catchUp()
	f.want("orders", "id code __dpone__nc__code", "1 7 null; 2 null SAVE")

	f.Produce(orders.Event("r", nil, orders.Row(1, "C7")), orders.Event("r", nil, orders.Row(2, "SAVE")))
	f.catchUp()
	f.wantColumns("orders", "1:id int; 2:__dpone__dropped__code_2 int; 3:code string")
	f.want("orders", "id code", "1 C7; 2 SAVE")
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
	f.want("orders", "id body", "1 null; 2 new2; 3 null; 4 null")

	f.apply(alias("doc", "body"))
	f.catchUp()
	f.want("orders", "id body other", "1 old1 large; 2 new2 large; 3 old3 large; 4 null large")
	orders.Update(nil, orders.Row(3, unchanged, "small"))
	f.catchUp()
	f.want("orders", "id body other", "1 old1 large; 2 new2 large; 3 old3 small; 4 null large")
}

func TestARenamedTableIsRenamedAndAnotherMayTakeItsName(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "n int")
	orders.Insert(1, 1)
	f.catchUp()

	sales := f.Table("shop.archive.sales", 3, "id int key", "n int").WithLog("postgresql")
	sales.Source.Schema, sales.Position, sales.Now = "archive", orders.Position, orders.Now
	f.topLevel = []string{"tables: {shop.archive.sales: {continues: shop.public.orders}}"}
	f.apply("")
	sales.On(1).Insert(2, 2)
	f.catchUp()
	f.want("archive/sales", "id n", "1 1; 2 2")

	// This is how a worker leaves it that dies between its commit and the rename.
	f.must(os.Rename(filepath.Join(f.dir, "archive/sales"), filepath.Join(f.dir, "public/orders")))
	f.catchUp()
	f.Table("other.public.orders", 1, "id int key").WithLog("postgresql").Insert(7)
	sales.Delete(1)
	f.catchUp()
	f.want("archive/sales", "id n", "2 2")
	f.want("orders", "id", "7")
}

func TestATableThatGetsAKeyKeepsEachRowsLastEvent(t *testing.T) {
	f := start(t)
	orders, broken := f.table("orders", "id int", "n int"), f.table("broken", "id int")
	orders.Insert(1, 1)
	orders.Insert(2, 1)
	orders.Update(orders.Row(1, 1), orders.Row(1, 2))
	f.Produce(orders.Event("d", orders.Row(2, 1), nil))
	broken.Insert(nil)
	f.catchUp()
	f.want("orders", "__colid_op id n", "c 1 1; c 2 1; d 2 1; u 1 2")

	orders.Alter("retype id int key")
	orders.Insert(3, 1)
	broken.Alter("retype id int key")
	broken.Insert(1)
	f.wantHold(f.try(), "broken", sink.CodeKeyChanged, "1 rows of the copy have no value")
	f.want("orders", "id n", "1 2; 3 1")
	orders.Update(nil, orders.Row(1, 3))
	f.try()
	f.want("orders", "id n", "1 3; 3 1")
}
