package iceberg

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/colid/colid/internal/sink"
)

const (
	// Files under smallBytes are joined once there are manyDataFiles or manyDeleteFiles of them.
	smallBytes      = fileBytes / 4
	manyDataFiles   = 16
	manyDeleteFiles = 8
	// A file is written again once half of its rows, and manyDeadRows, are dead.
	manyDeadRows = 10_000
)

// A candidate is a file of either kind, with the rows in it that have no effect any more.
type candidate[F any] struct {
	file              F
	bytes, rows, dead int64
}

// choose returns the files that are worth writing again, up to about one full file.
func choose[F any](files []candidate[F], many int) (chosen []F) {
	slices.SortStableFunc(files, func(a, b candidate[F]) int { return cmp.Compare(a.bytes, b.bytes) })
	small, smallerBytes := 0, int64(0)
	for small < len(files) && files[small].bytes < smallBytes {
		small, smallerBytes = small+1, smallerBytes+files[small].bytes
	}
	if small < many {
		small = 0
	}
	// A file that outweighs all smaller ones waits for them to catch up, so that a row is written only a few times.
	for small > 2 && 2*files[small-1].bytes > smallerBytes {
		small, smallerBytes = small-1, smallerBytes-files[small-1].bytes
	}
	var total int64
	for i, f := range files {
		if total < fileBytes && (i < small || f.dead >= manyDeadRows && 2*f.dead >= f.rows) {
			chosen, total = append(chosen, f.file), total+f.bytes
		}
	}
	return chosen
}

// compact commits the same rows in fewer files. It takes at most a fifth of the table's time.
func (t *table) compact(ctx context.Context) error {
	started := time.Now()
	if started.Before(t.nextCompaction) {
		return nil
	}
	var candidates []candidate[*dataFile]
	for _, f := range t.files.sorted() {
		candidates = append(candidates, candidate[*dataFile]{f, f.FileSizeBytes(), f.Count(), f.deletedRows()})
	}
	chosen := choose(candidates, manyDataFiles)
	if len(chosen)+len(t.chooseDeletes()) == 0 {
		return nil
	}
	t.begin()
	t.draft.compacts = true
	if err := t.rewriteRows(ctx, chosen); err != nil {
		return err
	}
	if err := t.rewriteDeletes(ctx); err != nil {
		return err
	}
	err := t.commitDraft(ctx)
	t.nextCompaction = time.Now().Add(4 * time.Since(started))
	return err
}

func (t *table) rewriteRows(ctx context.Context, files []*dataFile) error {
	slices.SortFunc(files, func(a, b *dataFile) int { return cmp.Compare(a.number, b.number) })
	keyPlaces := make([]int, len(t.state.Key))
	for i, id := range t.state.Key {
		keyPlaces[i] = placeOf(t.fields, id)
	}
	var moved entries
	var key sink.Row
	err := t.scan(ctx, files, t.fields, func(_ place, cells []sink.Cell) error {
		at, err := t.addRow(nil, cells...)
		if err != nil || t.index == nil {
			return err
		}
		key = key[:0]
		for _, place := range keyPlaces {
			key = key.Add(cells[place])
		}
		moved.addRow(key, indexEntry{at, cells[len(cells)-2].Data, cells[len(cells)-1].Data})
		if !moved.isFull() {
			return nil
		}
		return moved.putIn(t.index)
	})
	if err != nil {
		return err
	}
	for _, f := range files {
		delete(t.files.data, f.number)
		t.files.removed = append(t.files.removed, &f.listedFile)
	}
	if moved.count() > 0 {
		if err := moved.putIn(t.index); err != nil {
			return err
		}
	}
	return t.finishFile()
}

func (t *table) chooseDeletes() []*deleteFile {
	var candidates []candidate[*deleteFile]
	for _, f := range t.files.deletes {
		candidates = append(candidates, candidate[*deleteFile]{f, f.FileSizeBytes(), f.Count(), t.files.obsoleteRows(f)})
	}
	return choose(candidates, manyDeleteFiles)
}

// rewriteDeletes takes some files of deletes out, and leaves what they still delete to be saved again.
func (t *table) rewriteDeletes(ctx context.Context) error {
	chosen, byPath := t.chooseDeletes(), t.files.byPath()
	for _, f := range chosen {
		if err := f.read(ctx, t.fs, byPath, func(target *dataFile, position uint32) { target.unsaved.Add(position) }); err != nil {
			return err
		}
	}
	t.files.removeDeletes(func(f *deleteFile) bool { return slices.Contains(chosen, f) })
	return nil
}
