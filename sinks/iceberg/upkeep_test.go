package iceberg

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	tables "github.com/apache/iceberg-go/table"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestATableStaysRightAndFitOverManyCommits(t *testing.T) {
	f := start(t)
	f.sinkKeys, f.topLevel = "commit_interval: 1ms, expire_snapshots_after: 400ms", []string{"commit_interval: 10ms"}
	orders := f.table("orders", "id string key", "n int", "doc string")
	random, docs, rows := rand.New(rand.NewPCG(1, 1)), map[string]string{}, map[string]string{}
	compactions := 0
	f.intercept = func(commit func() error) error {
		err := commit()
		if f.load("orders").CurrentSnapshot().Summary.Operation == tables.OpReplace {
			compactions++
		}
		return err
	}
	events, stop := f.startBoth()
	const rounds, perRound = 26, 20
	for round := range rounds {
		var records []*kgo.Record
		for range perRound {
			id := fmt.Sprint("key", random.IntN(200))
			switch doc, exists := docs[id]; {
			case !exists:
				docs[id] = fmt.Sprint("doc", round)
				rows[id], records = fmt.Sprint(id, " ", round, " ", docs[id]), append(records, orders.Event("c", nil, orders.Row(id, round, docs[id])))
			case random.IntN(3) == 0:
				delete(docs, id)
				delete(rows, id)
				records = append(records, orders.Event("d", orders.Row(id), nil))
			default:
				rows[id], records = fmt.Sprint(id, " ", round, " ", doc), append(records, orders.Event("u", nil, orders.Row(id, round, unchanged)))
			}
		}
		f.Produce(records...)
		f.awaitEvents(events, (round+1)*perRound)
	}
	stop()
	f.want("orders", "id n doc", strings.Join(slices.Sorted(maps.Values(rows)), "; "))
	f.wantNoStrayFiles("orders")
	stored := f.load("orders")
	summary := stored.CurrentSnapshot().Summary.Properties
	if compactions == 0 || summary.GetInt("total-data-files", 99) > manyDataFiles+4 || summary.GetInt("total-delete-files", 99) > manyDeleteFiles+4 {
		t.Errorf("after %d compactions the table has %v", compactions, summary)
	}
	snapshots, keyFiles := len(stored.Metadata().Snapshots()), len(f.files("orders", keyFolder))
	if _, err := os.Stat(metadataPath(stored.Location(), 1)); err == nil || snapshots >= rounds || keyFiles > 8 {
		t.Errorf("the table has %d snapshots and %d files of keys, or its first metadata", snapshots, keyFiles)
	}
}

func TestASnapshotAgesFromWhenItIsReplaced(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key")
	for id := range 2 {
		orders.Insert(id)
		f.catchUp()
	}
	reading := tables.WithSnapshotID(f.load("orders").CurrentSnapshot().SnapshotID)
	f.sinkKeys = "expire_snapshots_after: 2s"
	time.Sleep(2 * time.Second)
	orders.Delete(1)
	f.catchUp()
	f.want("orders", "id", "0; 1", reading)
	if left := len(f.load("orders").Metadata().Snapshots()); left != 2 {
		t.Errorf("%d snapshots are left", left)
	}
}

func TestExpiryKeepsTheFilesOfTagsAndOfSnapshotsThatItDoesNotRead(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key")
	var snapshots []int64
	for id := range 7 { // each row has a file of its own, which two snapshots have
		orders.Insert(id)
		orders.Delete(id - 2)
		f.catchUp()
		snapshots = append(snapshots, f.load("orders").CurrentSnapshot().SnapshotID)
	}
	f.change("orders", tables.NewSetSnapshotRefUpdate("first", snapshots[0], tables.TagRef, 0, 0, 0), tables.NewSetSnapshotRefUpdate("second", snapshots[1], tables.TagRef, 0, 0, 0))
	f.must(expire(f.ctx, f.load("orders"), 0, 3))
	if got := heirs(f.load("orders"), 4); !slices.Equal(got, snapshots[5:6]) || len(f.files("orders", "data")) != 6 {
		t.Errorf("the heirs are %v of %v, and the files %v", got, snapshots, f.files("orders", "data"))
	}
	for place, rows := range map[int]string{0: "0", 1: "0; 1", 4: "3; 4", 5: "4; 5", 6: "5; 6"} {
		f.want("orders", "id", rows, tables.WithSnapshotID(snapshots[place]))
	}
	f.wantNoStrayFiles("orders")
}

func TestChoosingFilesToCompact(t *testing.T) {
	files := func(count int, bytes, dead int64) (list []candidate[int64]) {
		return slices.Repeat([]candidate[int64]{{file: bytes, bytes: bytes, rows: 90_000, dead: dead}}, count)
	}
	for name, c := range map[string]struct {
		files []candidate[int64]
		want  []int64
	}{
		"too few small ones":         {slices.Concat(files(3, 10, 0), files(9, fileBytes, 0)), nil},
		"enough small ones":          {slices.Concat(files(1, fileBytes, 0), files(4, 10, 0)), []int64{10, 10, 10, 10}},
		"one outweighs the rest":     {slices.Concat(files(1, 1000, 0), files(3, 10, 0)), []int64{10, 10, 10}},
		"half is dead":               {slices.Concat(files(1, fileBytes-1, 45_000), files(1, fileBytes, 44_999)), []int64{fileBytes - 1}},
		"no more than one full file": {files(3, fileBytes, 80_000), []int64{fileBytes}},
	} {
		if got := choose(c.files, 4); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

// Such large rows fill several row groups of one file.
func TestUnchangedValuesAreFoundInAnyRowGroup(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "n int", "doc string", "padding string")
	var want []string
	for id := range 30 {
		orders.Insert(id+10, 0, fmt.Sprint("doc", id), strings.Repeat("x", 700<<10))
		want = append(want, fmt.Sprint(id+10, " 1 doc", id))
	}
	for id := range 30 {
		orders.Update(nil, orders.Row(id+10, 1, unchanged, "short"))
	}
	f.catchUp()
	f.want("orders", "id n doc", strings.Join(want, "; "))
}
