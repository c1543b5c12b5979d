package iceberg

import (
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/apache/iceberg-go"
	tables "github.com/apache/iceberg-go/table"

	"github.com/colid/colid/internal/sink"
)

// rowGroupBytes bounds the cells of a row group, all of which is read to get one row's unchanged value.
const rowGroupBytes = 8 << 20

// A fileWriter writes rows to one Parquet file.
type fileWriter struct {
	path    string
	fields  []field
	out     *countingWriter
	schema  *arrow.Schema
	parquet *pqarrow.FileWriter
	metrics []columnMetrics

	// flushed counts the rows that are in row groups. pending has the others, and ends says where each ends.
	flushed int
	pending sink.Row
	ends    []int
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

func newFileWriter(out io.WriteCloser, path string, fields []field) (w *fileWriter, err error) {
	w = &fileWriter{path: path, fields: fields, out: &countingWriter{file: out}, metrics: make([]columnMetrics, len(fields))}
	w.schema, err = tables.SchemaToArrowSchema(iceberg.NewSchema(0, icebergFields(fields)...), nil, true, false)
	if err != nil {
		return nil, errors.Join(err, out.Close())
	}
	properties := []parquet.WriterProperty{
		parquet.WithCompression(compress.Codecs.Zstd), parquet.WithCompressionLevel(1), parquet.WithStoreDecimalAsInteger(true),
		parquet.WithDictionaryDefault(false), parquet.WithDictionaryPageSizeLimit(64 << 10),
	}
	for _, f := range fields {
		properties = append(properties, parquet.WithDictionaryFor(f.name, f.kind == kindString))
	}
	w.parquet, err = pqarrow.NewFileWriter(w.schema, w.out, parquet.NewWriterProperties(properties...), pqarrow.DefaultWriterProps())
	if err != nil {
		return nil, errors.Join(err, out.Close())
	}
	return w, nil
}

func (w *fileWriter) rows() int { return w.flushed + len(w.ends) }

// add takes a row's first cells as they are packed, and then the others.
func (w *fileWriter) add(row sink.Row, more ...sink.Cell) error {
	w.pending = append(w.pending, row...)
	for _, cell := range more {
		w.pending = w.pending.Add(cell)
	}
	w.ends = append(w.ends, len(w.pending))
	if len(w.pending) < rowGroupBytes {
		return nil
	}
	return w.flush()
}

// pendingRow returns a row that is in no row group yet, by its position in the file.
func (w *fileWriter) pendingRow(position int) sink.Row {
	i := position - w.flushed
	if i == 0 {
		return w.pending[:w.ends[0]]
	}
	return w.pending[w.ends[i-1]:w.ends[i]]
}

func (w *fileWriter) flush() error {
	if len(w.ends) == 0 {
		return nil
	}
	builder := array.NewRecordBuilder(memory.DefaultAllocator, w.schema)
	defer builder.Release()
	builder.Reserve(len(w.ends))
	columns := builder.Fields()
	var cells []sink.Cell
	for i := range w.ends {
		cells = w.pendingRow(w.flushed + i).Cells(cells)
		for place, cell := range cells {
			build(columns[place], cell)
			w.metrics[place].add(cell, w.fields[place].kind)
		}
	}
	record := builder.NewRecordBatch()
	defer record.Release()
	for i := range w.metrics {
		w.metrics[i].keepBounds()
	}
	w.flushed, w.pending, w.ends = w.rows(), w.pending[:0], w.ends[:0]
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

// finish closes the file, and describes it for a manifest.
func (w *fileWriter) finish(content iceberg.ManifestEntryContent) (iceberg.DataFile, error) {
	err := w.flush()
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
