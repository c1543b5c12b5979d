package iceberg

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/colid/colid/internal/sink"
)

// A draft is a commit in the making. Its files' names start with the table's UUID and the sequence number that it will have.
// Only one commit gets that number, so once it is in, any other file with that start is one that a dead or stale worker left.
type draft struct {
	sequenceNumber int64
	prefix         string
	created        []string
	// compacts says that it changes no row.
	compacts       bool
	mayBeCommitted bool
}

func (t *table) begin() {
	if t.draft == nil {
		next := t.stored.Metadata().LastSequenceNumber() + 1
		t.draft = &draft{sequenceNumber: next, prefix: fmt.Sprintf("%.8s-%08d-", t.stored.Metadata().TableUUID(), next)}
	}
}

func (t *table) pathOf(relative string) string {
	return strings.TrimSuffix(t.stored.Location(), "/") + "/" + relative
}

func (t *table) newPath(folder, suffix string) string {
	created := t.pathOf(folder + "/" + t.draft.prefix + uuid.NewString() + suffix)
	t.draft.created = append(t.draft.created, created)
	return created
}

func (t *table) newParquetFile(suffix string, fields []field) (*fileWriter, error) {
	created := t.newPath("data", suffix+".parquet")
	out, err := createFile(t.fs, created)
	if err != nil {
		return nil, err
	}
	return newFileWriter(out, created, fields), nil
}

func (t *table) commitDraft(ctx context.Context) error {
	if err := t.finishFile(); err != nil {
		return err
	}
	unneeded := t.dropEmptyFiles()
	if err := t.saveDeletes(); err != nil {
		return err
	}
	if err := t.saveKeys(ctx); err != nil {
		return err
	}
	if err := t.commitSnapshot(ctx); err != nil {
		t.learnOutcome(ctx)
		return err
	}
	for _, f := range t.keys.replaced {
		unneeded = append(unneeded, t.pathOf(f.Path))
	}
	if !t.swept {
		unneeded = append(unneeded, t.filesOfOtherDrafts()...)
	}
	removeFiles(t.fs, unneeded...)
	t.draft, t.keys.replaced, t.swept = nil, nil, true
	return nil
}

// learnOutcome lets Close remove the files of a commit that has failed for certain: another has its number.
// A catalog's error proves nothing, since a proxy may have sent the commit twice.
func (t *table) learnOutcome(ctx context.Context) {
	now, err := t.load(ctx, t.stored.Identifier())
	if err != nil || now.Metadata().TableUUID() != t.stored.Metadata().TableUUID() {
		return
	}
	for _, s := range now.Metadata().Snapshots() {
		if s.SequenceNumber == t.draft.sequenceNumber && !slices.Contains(t.draft.created, s.ManifestList) {
			t.draft.mayBeCommitted = false
		}
	}
}

func (t *table) filesOfOtherDrafts() []string {
	own := map[string]bool{}
	for _, created := range t.draft.created {
		own[path.Base(created)] = true
	}
	return slices.DeleteFunc(listFiles(t.fs, t.stored.Location()), func(found string) bool {
		return own[path.Base(found)] || !strings.HasPrefix(path.Base(found), t.draft.prefix)
	})
}

// dropEmptyFiles takes out the files that have no effect any more, and returns those of them that were never committed.
func (t *table) dropEmptyFiles() (unlisted []string) {
	s := t.files
	for _, f := range s.sorted() {
		if f.deletedRows() < f.Count() {
			continue
		}
		delete(s.data, f.number)
		if f.entry == nil {
			unlisted = append(unlisted, f.FilePath())
		} else {
			s.removed = append(s.removed, &f.listedFile)
		}
	}
	s.removeDeletes(func(f *deleteFile) bool { return s.obsoleteRows(f) == f.Count() })
	return unlisted
}

func (s *fileSet) removeDeletes(chosen func(*deleteFile) bool) {
	var kept []*deleteFile
	for _, f := range s.deletes {
		if chosen(f) {
			s.removed = append(s.removed, &f.listedFile)
		} else {
			kept = append(kept, f)
		}
	}
	s.deletes = kept
}

// saveDeletes writes one file with all unsaved deletes, in the order of path and position.
func (t *table) saveDeletes() error {
	files := slices.DeleteFunc(t.files.sorted(), func(f *dataFile) bool { return f.unsaved.IsEmpty() })
	if len(files) == 0 {
		return nil
	}
	slices.SortFunc(files, func(a, b *dataFile) int { return strings.Compare(a.FilePath(), b.FilePath()) })
	w, err := t.newParquetFile("-deletes", deleteFields)
	if err != nil {
		return err
	}
	saved := &deleteFile{targets: map[uint32]int64{}}
	var position []byte
	for _, f := range files {
		target := sink.Row{}.Add(valueCell([]byte(f.FilePath())))
		for n := range roaring.Values(&f.unsaved) {
			position = appendInt(position[:0], int64(n))
			if err := w.add(target, valueCell(position)); err != nil {
				w.abandon()
				return err
			}
		}
		saved.targets[f.number] = int64(f.unsaved.GetCardinality())
		f.unsaved.Clear()
	}
	saved.DataFile, err = w.finish(iceberg.EntryContentPosDeletes)
	t.files.deletes = append(t.files.deletes, saved)
	return err
}
