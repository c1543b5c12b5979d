//go:build integration

package lake_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/colid/colid/resolver"
	"github.com/colid/colid/test/internal/lake"
)

const renameAndSwap = `schema_identity: {enabled: true, columns: {
  customer_id: {id: renamed, aliases: [client_id]},
  b: {id: first, since: "2026-01-02T00:00:00Z", aliases: [{name: a, until: "2026-01-02T00:00:00Z"}]},
  a: {id: second, since: "2026-01-02T00:00:00Z", aliases: [{name: b, until: "2026-01-02T00:00:00Z"}]}}}`

func TestARenameAndASwapWriteNoDataFile(t *testing.T) {
	f := start(t, lake.REST, lake.Files)
	orders := f.table("orders", "id int key", "client_id int", "a string", "b string")
	for id := range 3 {
		orders.Insert(id, 100+id, fmt.Sprint("a", id), fmt.Sprint("b", id))
	}
	f.catchUp()
	before := f.describe("public.orders")

	f.settings = renameAndSwap
	f.colid("apply")
	orders.Alter("rename client_id customer_id", "rename a spare", "rename b a", "rename spare b")
	orders.At("2026-01-02T00:00:01Z").Delete(2) // brings the new schema, and no row
	f.catchUp()
	f.want("public.orders", "id customer_id b a: 0 100 a0 b0; 1 101 a1 b1")
	after := f.describe("public.orders")
	if len(before.DataFiles) == 0 || !slices.Equal(before.DataFiles, after.DataFiles) {
		t.Errorf("the data files were %v, and are %v", before.DataFiles, after.DataFiles)
	}
	for was, is := range map[string]string{"client_id": "customer_id", "a": "b", "b": "a"} {
		if before.Fields[was] != after.Fields[is] {
			t.Errorf("%s was %+v, and %s is %+v", was, before.Fields[was], is, after.Fields[is])
		}
	}

	orders.Insert(3, 103, "a3", "b3")
	f.catchUp()
	f.want("public.orders", "id customer_id b a: 0 100 a0 b0; 1 101 a1 b1; 3 103 a3 b3")
	f.wantSnapshot("public.orders", before.Snapshots[len(before.Snapshots)-1].ID, "id client_id a b: 0 100 a0 b0; 1 101 a1 b1; 2 102 a2 b2")
}

func TestARenamedTableKeepsItsFiles(t *testing.T) {
	inEachWarehouse(t, func(f *fixture) {
		orders := f.table("orders", "id int key", "n int")
		orders.Insert(1, 10)
		orders.Insert(2, 20)
		f.catchUp()
		before := f.describe("public.orders")

		sales := f.Table("shop.archive.sales", 1, "id int key", "n int").WithLog(resolver.PostgreSQL)
		sales.Source.Schema, sales.Position, sales.Now = "archive", orders.Position, orders.Now
		sales.Delete(1)
		f.topLevel = []string{"tables: {shop.archive.sales: {continues: shop.public.orders}}"}
		f.colid("apply")
		f.catchUp()
		f.want("archive.sales", "id n: 2 20")
		tables, err := f.Tables()
		f.must(err)
		if after := f.describe("archive.sales"); fmt.Sprint(tables) != "[archive.sales]" || !slices.Equal(before.DataFiles, after.DataFiles) {
			f.t.Errorf("the tables are %v. The data files were %v, and are %v", tables, before.DataFiles, after.DataFiles)
		}
	})
}

func TestAKeyThatWidensLosesAndRestoresNothing(t *testing.T) {
	const large = int64(1)<<32 + 1 // equal to the key 1 in its low 32 bits
	f := start(t, lake.Directory, lake.Files)
	orders := f.table("orders", "id int key", "doc string")
	for _, id := range []int{-1, 1, 2, 3, 4} {
		orders.Insert(id, fmt.Sprint("old", id))
	}
	f.catchUp()
	orders.Delete(4)
	f.catchUp()

	orders.Alter("retype id long")
	orders.Insert(large, "large")
	orders.Delete(-1)
	orders.Update(nil, orders.Row(2, "new2"))
	f.catchUp()
	f.want("public.orders", "id doc: 1 old1; 2 new2; 3 old3; 4294967297 large")
	if key := f.describe("public.orders").Fields["id"]; key.Type != "long" || key.ID != 1 {
		t.Errorf("the key is %+v", key)
	}

	orders.Update(nil, orders.Row(1, unchanged))
	orders.Delete(3)
	f.catchUp()
	f.want("public.orders", "id doc: 1 old1; 2 new2; 4294967297 large")

	// Enough commits for the sink to compact files of both widths.
	f.sinkKeys = "commit_interval: 20ms"
	f.configure()
	f.serve("run")
	f.serve("sink", "lake")
	want := []string{"id doc: 1 old1; 2 new2; 4294967297 large"}
	for id := 500; id < 540 && !hasCompacted(f.describe("public.orders")); id++ {
		orders.Insert(id, "more")
		want = append(want, fmt.Sprint(id, " more"))
		f.await("public.orders", strings.Join(want, "; "))
	}
	if !hasCompacted(f.describe("public.orders")) {
		t.Fatal("the sink has not compacted")
	}
	f.want("public.orders", strings.Join(want, "; "))
}

func hasCompacted(table lake.Description) bool {
	for _, snapshot := range table.Snapshots {
		if snapshot.Operation == "replace" {
			return true
		}
	}
	return false
}
