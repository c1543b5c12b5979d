package iceberg

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"
	storage "github.com/apache/iceberg-go/io"
	tables "github.com/apache/iceberg-go/table"

	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/resolver"
)

// The columns of a file of position deletes.
var (
	deletedPath     = field{id: 2147483546, name: "file_path", kind: kindString, required: true}
	deletedPosition = field{id: 2147483545, name: "pos", kind: kindLong, required: true}
	deleteFields    = []field{deletedPath, deletedPosition}
)

// A fileSet is a table's files, as they will be after the next commit.
type fileSet struct {
	// data is keyed by a number that is never used again in this process.
	data       map[uint32]*dataFile
	lastNumber uint32
	deletes    []*deleteFile
	// removed are files that the current snapshot has, in manifests.
	removed   []*listedFile
	manifests []iceberg.ManifestFile
}

// A listedFile is a file with its place in a manifest. It has no entry until it is committed, and no DataFile while it is open.
type listedFile struct {
	iceberg.DataFile
	entry    iceberg.ManifestEntry
	manifest string
}

type dataFile struct {
	listedFile
	number uint32
	// deleted has positions, and unsaved those of them that no file of deletes has yet.
	deleted, unsaved roaring.Bitmap
}

type deleteFile struct {
	listedFile
	// targets counts its rows by the number of their data file.
	targets map[uint32]int64
}

// A place is where a row is: the number of its file, and its position there.
type place struct{ file, position uint32 }

func (p place) pack() uint64 { return uint64(p.file)<<32 | uint64(p.position) }

func unpackPlace(n uint64) place { return place{uint32(n >> 32), uint32(n)} }

func (s *fileSet) add(listed listedFile) *dataFile {
	s.lastNumber++
	s.data[s.lastNumber] = &dataFile{listedFile: listed, number: s.lastNumber}
	return s.data[s.lastNumber]
}

// sorted returns the data files, the oldest first.
func (s *fileSet) sorted() []*dataFile {
	return slices.SortedFunc(maps.Values(s.data), func(a, b *dataFile) int { return cmp.Compare(a.number, b.number) })
}

func (s *fileSet) byPath() map[string]*dataFile {
	files := map[string]*dataFile{}
	for _, f := range s.data {
		files[f.FilePath()] = f
	}
	return files
}

func (s *fileSet) isLive(p place) bool {
	f := s.data[p.file]
	return f != nil && !f.deleted.Contains(p.position)
}

func (s *fileSet) deleteRow(p place) {
	if f := s.data[p.file]; f.deleted.CheckedAdd(p.position) {
		f.unsaved.Add(p.position)
	}
}

func (f *dataFile) live() *roaring.Bitmap { return roaring.Flip(&f.deleted, 0, uint64(f.Count())) }

func (f *dataFile) deletedRows() int64 { return int64(f.deleted.GetCardinality()) }

// obsoleteRows counts the deletes whose data file is gone.
func (s *fileSet) obsoleteRows(f *deleteFile) int64 {
	rows := f.Count()
	for number, count := range f.targets {
		if s.data[number] != nil {
			rows -= count
		}
	}
	return rows
}

var fixRewrite = resolver.Fix{Note: "have an engine rewrite the table into unpartitioned Parquet files with no equality deletes"}

// loadFiles reads a snapshot's manifests, and its deletes. A new table has no snapshot.
func loadFiles(ctx context.Context, fs storage.IO, snapshot *tables.Snapshot) (s *fileSet, err error) {
	s = &fileSet{data: map[uint32]*dataFile{}}
	if snapshot == nil {
		return s, nil
	}
	s.manifests, err = snapshot.Manifests(fs)
	if err != nil {
		return nil, err
	}
	var listed []listedFile
	for _, manifest := range s.manifests {
		for entry, err := range manifest.Entries(fs, true) {
			if err != nil {
				return nil, err
			}
			listed = append(listed, listedFile{entry.DataFile(), entry, manifest.FilePath()})
		}
	}
	slices.SortStableFunc(listed, func(a, b listedFile) int { return cmp.Compare(a.entry.SequenceNum(), b.entry.SequenceNum()) })
	for _, f := range listed {
		switch {
		case f.FileFormat() != iceberg.ParquetFile, f.SpecID() != 0, f.ContentType() == iceberg.EntryContentEqDeletes:
			return nil, foreign("the sink cannot work with its file "+f.FilePath(), fixRewrite)
		case f.ContentType() == iceberg.EntryContentData:
			s.add(f)
		default:
			s.deletes = append(s.deletes, &deleteFile{listedFile: f, targets: map[uint32]int64{}})
		}
	}
	byPath := s.byPath()
	for _, f := range s.deletes {
		err := f.read(ctx, fs, byPath, func(target *dataFile, position uint32) {
			target.deleted.Add(position)
			f.targets[target.number]++
		})
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

// read yields the deletes that are for one of the data files.
func (f *deleteFile) read(ctx context.Context, fs storage.IO, byPath map[string]*dataFile, each func(target *dataFile, position uint32)) error {
	all := roaring.Flip(roaring.New(), 0, uint64(f.Count()))
	return readRows(ctx, fs, f.FilePath(), deleteFields, all, func(_ uint32, cells []sink.Cell) error {
		if cells[1].Kind != sink.Value {
			return foreign("its file " + f.FilePath() + " has a delete with no position")
		}
		if target, position := byPath[string(cells[0].Data)], intOf(cells[1].Data); target != nil && position >= 0 && position < target.Count() {
			each(target, uint32(position))
		}
		return nil
	})
}
