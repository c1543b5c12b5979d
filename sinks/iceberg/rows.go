package iceberg

import (
	"bytes"
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/iceberg-go"

	"github.com/colid/colid/internal/sink"
)

const (
	// fileBytes is the size at which a data file ends. It also bounds how long a compaction keeps rows waiting.
	fileBytes = 64 << 20
	// maxBuffered bounds the memory of all tables' open files, each of which takes openFileBytes and its pending rows.
	maxBuffered   = 96 << 20
	openFileBytes = 256 << 10
)

func (t *table) writeRows(ctx context.Context, b *sink.Batch) error {
	if len(b.Events) == 0 {
		return nil
	}
	if len(b.After.Key) > 0 {
		if err := t.loadIndex(ctx); err != nil {
			return err
		}
		return b.Upsert(ctx, t)
	}
	var version []byte
	for i := range b.Events {
		e := &b.Events[i]
		if !b.Survives(e) {
			continue
		}
		version = e.Append(version[:0])
		if _, err := t.addRow(e.Row, valueCell(version), valueCell([]byte{e.Op})); err != nil {
			return err
		}
	}
	return nil
}

// addRow writes a row of t.fields, as fileWriter.add takes it.
func (t *table) addRow(row sink.Row, more ...sink.Cell) (at place, err error) {
	if t.writer == nil {
		t.writer, err = t.newParquetFile("", t.fields)
		if err != nil {
			return at, err
		}
		t.open = t.files.add(listedFile{})
	}
	at = place{t.open.number, uint32(t.writer.rows())}
	err = t.writer.add(row, more...)
	if err == nil && t.writer.size >= fileBytes {
		err = t.finishFile()
	}
	return at, err
}

func (t *table) finishFile() (err error) {
	if t.writer == nil {
		return nil
	}
	t.open.DataFile, err = t.writer.finish(iceberg.EntryContentData)
	t.buffered.Add(-t.reserved)
	t.open, t.writer, t.reserved = nil, nil, 0
	return err
}

func (t *table) limitMemory() error {
	if t.writer == nil {
		return nil
	}
	needed := openFileBytes + t.writer.memory()
	total := t.buffered.Add(needed - t.reserved)
	t.reserved = needed
	if total > maxBuffered {
		return t.finishFile()
	}
	return nil
}

func (t *table) LookUp(ctx context.Context, keys []sink.Row) ([]sink.Stored, error) {
	stored, wanted := make([]sink.Stored, len(keys)), make([][]byte, len(keys))
	for i, key := range keys {
		wanted[i] = key
	}
	err := t.index.Get(wanted, func(i int, value []byte) (err error) {
		entry := decodeEntry(value)
		if !t.files.isLive(entry.place) {
			return nil
		}
		stored[i].Live, stored[i].Place = true, entry.pack()
		stored[i].Version, err = sink.DecodeVersion(entry.version)
		if err != nil {
			return err
		}
		stored[i].Origins, err = sink.DecodeOrigins(entry.origins)
		return err
	})
	if err != nil {
		return nil, err
	}
	return stored, t.lookUpDeleted(ctx, keys, stored)
}

func (t *table) Put(ctx context.Context, rows []sink.Write) error {
	if err := t.complete(ctx, rows, func(w *sink.Write) bool { return len(w.Origins) > 0 }); err != nil {
		return err
	}
	var live, deleted entries
	var version []byte
	for i := range rows {
		w := &rows[i]
		if w.WasLive {
			t.files.deleteRow(unpackPlace(w.Place))
		}
		version = w.Append(version[:0])
		if w.Deleted {
			deleted.addDeleted(w.Key, version)
			continue
		}
		origins := sink.OriginsCell(w.Origins)
		at, err := t.addRow(w.Row, valueCell(version), origins)
		if err != nil {
			return err
		}
		live.addRow(w.Key, indexEntry{at, version, origins.Data})
	}
	if err := t.logKeys(ctx, &deleted); err != nil {
		return err
	}
	return live.putIn(t.index)
}

func (t *table) Complete(ctx context.Context, rows []sink.Write) error {
	return t.complete(ctx, rows, func(*sink.Write) bool { return true })
}

// A wantedCells is what some rows need of one file.
type wantedCells struct {
	positions roaring.Bitmap
	columns   []int
	rows      map[uint32][]*sink.Write
}

// complete fills in the Unchanged cells of the rows that may have some. It reads each file once.
func (t *table) complete(ctx context.Context, rows []sink.Write, mayLack func(*sink.Write) bool) error {
	byFile := map[uint32]*wantedCells{}
	var cells []sink.Cell
	for i := range rows {
		w := &rows[i]
		if !w.WasLive || !mayLack(w) {
			continue
		}
		cells = w.Row.Cells(cells)
		if !slices.ContainsFunc(cells, func(cell sink.Cell) bool { return cell.Kind == sink.Unchanged }) {
			continue
		}
		at := unpackPlace(w.Place)
		if t.writer != nil && at.file == t.open.number && int(at.position) >= t.writer.flushed {
			fillIn(w, t.writer.pendingRow(int(at.position)).Cells(nil))
			continue
		}
		if byFile[at.file] == nil {
			byFile[at.file] = &wantedCells{rows: map[uint32][]*sink.Write{}}
		}
		byFile[at.file].add(at.position, w, cells)
	}
	for number, wanted := range byFile {
		if err := t.readWanted(ctx, t.files.data[number], wanted); err != nil {
			return err
		}
	}
	return nil
}

func (c *wantedCells) add(position uint32, w *sink.Write, cells []sink.Cell) {
	c.positions.Add(position)
	c.rows[position] = append(c.rows[position], w)
	for column, cell := range cells {
		if cell.Kind == sink.Unchanged && !slices.Contains(c.columns, column) {
			c.columns = append(c.columns, column)
		}
	}
}

func (t *table) readWanted(ctx context.Context, f *dataFile, wanted *wantedCells) error {
	if f == t.open {
		if err := t.finishFile(); err != nil {
			return err
		}
	}
	fields, stored := make([]field, len(wanted.columns)), make([]sink.Cell, len(t.fields))
	for i, column := range wanted.columns {
		fields[i] = t.fields[column]
	}
	return readRows(ctx, t.fs, f.FilePath(), fields, &wanted.positions, func(position uint32, cells []sink.Cell) error {
		for i, column := range wanted.columns {
			stored[column] = cells[i]
		}
		for _, w := range wanted.rows[position] {
			fillIn(w, stored)
		}
		return nil
	})
}

func fillIn(w *sink.Write, stored []sink.Cell) {
	cells := w.Row.Cells(nil)
	for i, cell := range cells {
		if cell.Kind == sink.Unchanged {
			cells[i] = stored[i]
		}
	}
	w.Row = sink.RowOf(cells)
}

// scan reads the rows of some files that are not deleted. each may add and delete rows.
func (t *table) scan(ctx context.Context, files []*dataFile, fields []field, each func(at place, cells []sink.Cell) error) error {
	if slices.Contains(files, t.open) {
		if err := t.finishFile(); err != nil {
			return err
		}
	}
	for _, f := range files {
		err := readRows(ctx, t.fs, f.FilePath(), fields, f.live(), func(position uint32, cells []sink.Cell) error {
			return each(place{f.number, position}, cells)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// truncate deletes the rows that are older than the table's last truncate.
func (t *table) truncate(ctx context.Context) error {
	since := sink.AppendPosition(nil, t.state.Truncated)
	return t.scan(ctx, t.files.sorted(), []field{versionField}, func(at place, cells []sink.Cell) error {
		if bytes.Compare(cells[0].Data, since) < 0 {
			t.files.deleteRow(at)
		}
		return nil
	})
}
