package iceberg

import (
	"cmp"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	tables "github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"

	"github.com/colid/colid/internal/sink"
)

const (
	// rowGroupBytes bounds the cells of a row group, all of which is read to get one row's unchanged value.
	rowGroupBytes = 8 << 20
	// rowGroupCells bounds their number, since a null takes one byte here and up to 16 while it is encoded.
	rowGroupCells = 1 << 20
)

// A fileWriter writes rows to one Parquet file. It encodes one row group on another goroutine while it takes the rows of the next.
type fileWriter struct {
	path   string
	fields []field
	// pending has the rows from the position flushed on, and size is the bytes that the file is known to have.
	pending rowBuffer
	flushed int
	size    int64

	// The fields below belong to the goroutine, until encoding has been waited for.
	encoding errgroup.Group
	group    rowBuffer
	out      *countingWriter
	schema   *arrow.Schema
	parquet  *pqarrow.FileWriter
	metrics  []columnMetrics
}

// A rowBuffer has rows one after the other, and where each ends.
type rowBuffer struct {
	cells sink.Row
	ends  []int
}

func (b *rowBuffer) row(i int) sink.Row {
	if i == 0 {
		return b.cells[:b.ends[0]]
	}
	return b.cells[b.ends[i-1]:b.ends[i]]
}

type countingWriter struct {
	file  io.WriteCloser
	count int64
}

func (w *countingWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	w.count += int64(n)
	return n, err
}

func newFileWriter(out io.WriteCloser, path string, fields []field) *fileWriter {
	return &fileWriter{path: path, fields: fields, out: &countingWriter{file: out}, metrics: make([]columnMetrics, len(fields))}
}

func (w *fileWriter) rows() int { return w.flushed + len(w.pending.ends) }

// memory returns about how many bytes the writer holds.
func (w *fileWriter) memory() int64 {
	held := int64(cap(w.pending.cells) + cap(w.group.cells))
	if w.flushed > 0 { // the encoder and the storage have buffers too
		return max(held, 2*rowGroupBytes)
	}
	return held
}

// add takes a row's first cells as they are packed, and then the others.
func (w *fileWriter) add(row sink.Row, more ...sink.Cell) error {
	const ownCells = 256
	b := &w.pending
	if needed := len(b.cells) + len(row) + ownCells; needed > cap(b.cells) { // append's small steps would copy each row five times
		room := min(max(2*needed, len(w.group.cells)), rowGroupBytes+rowGroupBytes/64)
		b.cells = append(make(sink.Row, 0, max(room, needed)), b.cells...)
	}
	b.cells = append(b.cells, row...)
	for _, cell := range more {
		b.cells = b.cells.Add(cell)
	}
	b.ends = append(b.ends, len(b.cells))
	if len(b.cells) < rowGroupBytes && len(b.ends)*len(w.fields) < rowGroupCells {
		return nil
	}
	return w.flush()
}

// pendingRow returns a row that is in no row group yet, by its position in the file.
func (w *fileWriter) pendingRow(position int) sink.Row { return w.pending.row(position - w.flushed) }

func (w *fileWriter) flush() error {
	if err := w.encoding.Wait(); err != nil || len(w.pending.ends) == 0 {
		return err
	}
	w.flushed, w.size = w.rows(), w.out.count
	w.group, w.pending = w.pending, rowBuffer{w.group.cells[:0], w.group.ends[:0]}
	w.encoding.Go(w.encodeGroup)
	return nil
}

// A sample is what some rows of a group show of one column.
type sample struct {
	rows, bytes, longest int
	distinct             map[string]bool
}

func (w *fileWriter) sampleGroup() []sample {
	const sampled = 256
	samples := make([]sample, len(w.fields))
	for i := range samples {
		samples[i].distinct = map[string]bool{}
	}
	var cells []sink.Cell
	for i := 0; i < len(w.group.ends); i += 1 + len(w.group.ends)/sampled {
		cells = w.group.row(i).Cells(cells)
		for place, cell := range cells {
			s := &samples[place]
			s.rows, s.bytes, s.longest = s.rows+1, s.bytes+len(cell.Data), max(s.longest, len(cell.Data))
			if w.fields[place].kind == kindString {
				s.distinct[string(cell.Data)] = true
			}
		}
	}
	return samples
}

// start gives a dictionary to the text columns whose values repeat, and bounds to the columns whose values are short and sort.
// Past its limit the library would leave out one bound of two, and readers that take it for an empty text would skip rows.
// The bounds of floats would leave out NaN, which SQL sorts above all numbers.
func (w *fileWriter) start(samples []sample) (err error) {
	const short = 512
	w.schema, err = tables.SchemaToArrowSchema(iceberg.NewSchema(0, icebergFields(w.fields)...), nil, true, false)
	if err != nil {
		return err
	}
	properties := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Zstd), parquet.WithCompressionLevel(1), parquet.WithStoreDecimalAsInteger(true),
		parquet.WithDictionaryDefault(false), parquet.WithDataPageSize(256 << 10), parquet.WithStats(false), parquet.WithMaxStatsSize(math.MaxInt32),
	}
	for i, f := range w.fields {
		properties = append(properties,
			parquet.WithDictionaryFor(f.name, f.kind == kindString && 2*len(samples[i].distinct) < samples[i].rows),
			parquet.WithStatsFor(f.name, f.kind < kindFloat && samples[i].longest <= short))
	}
	w.parquet, err = pqarrow.NewFileWriter(w.schema, w.out, parquet.NewWriterProperties(properties...), pqarrow.DefaultWriterProps())
	return err
}

func (w *fileWriter) encodeGroup() error {
	samples, rows := w.sampleGroup(), len(w.group.ends)
	if w.parquet == nil {
		if err := w.start(samples); err != nil {
			return err
		}
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, w.schema)
	defer builder.Release()
	builder.Reserve(rows)
	columns := builder.Fields()
	for i, column := range columns {
		if text, hasData := column.(interface{ ReserveData(int) }); hasData {
			text.ReserveData(min(samples[i].bytes*rows/samples[i].rows*9/8, len(w.group.cells)))
		}
	}
	var cells []sink.Cell
	for i := range rows {
		cells = w.group.row(i).Cells(cells)
		for place, cell := range cells {
			build(columns[place], cell)
			w.metrics[place].add(cell, w.fields[place].kind)
		}
	}
	for i := range w.metrics {
		w.metrics[i].keepBounds()
	}
	record := builder.NewRecordBatch()
	defer record.Release()
	return w.parquet.Write(record)
}

func build(builder array.Builder, cell sink.Cell) {
	if cell.Kind != sink.Value {
		builder.AppendNull()
		return
	}
	switch b := builder.(type) {
	case *array.StringBuilder:
		b.BinaryBuilder.Append(cell.Data)
	case *array.BinaryBuilder:
		b.Append(cell.Data)
	case *array.BooleanBuilder:
		b.Append(cell.Data[0] == 1)
	case *array.Int32Builder:
		b.Append(int32(intOf(cell.Data)))
	case *array.Int64Builder:
		b.Append(intOf(cell.Data))
	case *array.Date32Builder:
		b.Append(arrow.Date32(intOf(cell.Data)))
	case *array.Time64Builder:
		b.Append(arrow.Time64(intOf(cell.Data)))
	case *array.TimestampBuilder:
		b.Append(arrow.Timestamp(intOf(cell.Data)))
	case *array.Decimal128Builder:
		b.Append(decimalOf(cell.Data))
	case *array.Float32Builder:
		b.Append(float32(floatOf(cell.Data)))
	case *array.Float64Builder:
		b.Append(floatOf(cell.Data))
	default:
		buildNested(builder, sink.Row(cell.Data).Cells(nil))
	}
}

func buildNested(builder array.Builder, parts []sink.Cell) {
	switch b := builder.(type) {
	case *array.ListBuilder:
		b.Append(true)
		for _, element := range parts {
			build(b.ValueBuilder(), element)
		}
	case *array.MapBuilder:
		b.Append(true)
		for entry := range slices.Chunk(parts, 2) {
			build(b.KeyBuilder(), entry[0])
			build(b.ItemBuilder(), entry[1])
		}
	case *array.StructBuilder:
		b.Append(true)
		parts = append(parts, make([]sink.Cell, b.NumField()-len(parts))...)
		for i, part := range parts {
			build(b.FieldBuilder(i), part)
		}
	}
}

// abandon leaves a file that is not whole.
func (w *fileWriter) abandon() {
	_ = w.encoding.Wait()
	w.out.file.Close()
}

// finish closes the file, and describes it for a manifest.
func (w *fileWriter) finish(content iceberg.ManifestEntryContent) (iceberg.DataFile, error) {
	err := cmp.Or(w.flush(), w.encoding.Wait())
	if err == nil {
		err = w.parquet.Close()
	}
	if err := errors.Join(err, w.out.file.Close()); err != nil {
		return nil, err
	}
	file, err := iceberg.NewDataFileBuilder(*iceberg.UnpartitionedSpec, content, w.path, iceberg.ParquetFile, nil, nil, nil, int64(w.flushed), w.out.count)
	if err != nil {
		return nil, err
	}
	return withMetrics(file, w.fields, w.metrics).Build(), nil
}
