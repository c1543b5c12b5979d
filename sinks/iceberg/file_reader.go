package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	storage "github.com/apache/iceberg-go/io"

	"github.com/colid/colid/internal/sink"
)

// A rowFunc gets a row's position in its file, and cells that last until it returns.
type rowFunc func(position uint32, cells []sink.Cell) error

// A fileReader reads some fields of some rows. It goes by ID, so any engine may have written the file, under any schema.
type fileReader struct {
	parquet *pqarrow.FileReader
	fields  []field
	leaves  []int
	wanted  roaring.IntPeekable
	each    rowFunc

	cells   []sink.Cell
	scratch [][]byte
}

func readRows(ctx context.Context, fs storage.IO, path string, fields []field, wanted *roaring.Bitmap, each rowFunc) error {
	in, err := fs.Open(path)
	if err != nil {
		return err
	}
	defer in.Close()
	properties := parquet.NewReaderProperties(memory.DefaultAllocator)
	properties.BufferedStreamEnabled, properties.BufferSize = true, 256<<10
	footer, err := file.NewParquetReader(in, file.WithReadProps(properties))
	if err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	r := fileReader{fields: fields, wanted: wanted.Iterator(), each: each, cells: make([]sink.Cell, len(fields)), scratch: make([][]byte, len(fields))}
	r.parquet, err = pqarrow.NewFileReader(footer, pqarrow.ArrowReadProperties{BatchSize: 2048}, memory.DefaultAllocator)
	if err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	for _, column := range r.parquet.Manifest.Fields {
		id := idOf(*column.Field)
		if id <= 0 {
			return foreign("the file " + path + " has no field IDs")
		}
		if placeOf(fields, id) >= 0 {
			r.leaves = appendLeaves(r.leaves, column)
		}
	}
	var start int64
	for group := range footer.NumRowGroups() {
		end := start + footer.MetaData().RowGroup(group).NumRows()
		if err := r.readGroup(ctx, group, start, end); err != nil {
			return fmt.Errorf("reading %s: %w", path, err)
		}
		start = end
	}
	if r.wanted.HasNext() {
		return foreign("the file " + path + " has fewer rows than its manifest says")
	}
	return nil
}

func idOf(f arrow.Field) int {
	text, _ := f.Metadata.GetValue("PARQUET:field_id")
	id, _ := strconv.Atoi(text)
	return id
}

func appendLeaves(leaves []int, column pqarrow.SchemaField) []int {
	if len(column.Children) == 0 {
		return append(leaves, column.ColIndex)
	}
	for _, child := range column.Children {
		leaves = appendLeaves(leaves, child)
	}
	return leaves
}

func (r *fileReader) wantsBefore(end int64) bool {
	return r.wanted.HasNext() && int64(r.wanted.PeekNext()) < end
}

func (r *fileReader) readGroup(ctx context.Context, group int, start, end int64) error {
	columns := make([]arrow.Array, len(r.fields))
	if len(r.leaves) == 0 || !r.wantsBefore(end) {
		return r.yield(columns, start, end)
	}
	records, err := r.parquet.GetRecordReader(ctx, r.leaves, []int{group})
	if err != nil {
		return err
	}
	defer records.Release()
	for r.wantsBefore(end) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if !records.Next() {
			return errors.Join(io.ErrUnexpectedEOF, records.Err())
		}
		record := records.RecordBatch()
		for i, column := range record.Columns() {
			columns[placeOf(r.fields, idOf(record.Schema().Field(i)))] = column
		}
		if err := r.yield(columns, start, start+record.NumRows()); err != nil {
			return err
		}
		start += record.NumRows()
	}
	return nil
}

// yield passes on the wanted rows from start to end. A nil column is one that the file lacks.
func (r *fileReader) yield(columns []arrow.Array, start, end int64) error {
	for r.wantsBefore(end) {
		position := r.wanted.Next()
		for i, column := range columns {
			cell, err := cellAt(r.scratch[i][:0], column, int(int64(position)-start), &r.fields[i])
			if err != nil {
				return err
			}
			r.cells[i], r.scratch[i] = cell, cell.Data
		}
		if err := r.each(position, r.cells); err != nil {
			return err
		}
	}
	return nil
}

// cellAt writes one value into the room of dst.
func cellAt(dst []byte, column arrow.Array, i int, f *field) (sink.Cell, error) {
	if column == nil || column.IsNull(i) {
		return sink.Cell{Data: dst}, nil
	}
	switch c := column.(type) {
	case *array.Int64:
		return valueCell(appendInt(dst, c.Value(i))), nil
	case *array.Int32:
		return valueCell(appendInt(dst, int64(c.Value(i)))), nil
	case *array.Boolean:
		return valueCell(appendBool(dst, c.Value(i))), nil
	case *array.Date32:
		return valueCell(appendInt(dst, int64(c.Value(i)))), nil
	case *array.Float32:
		return valueCell(appendFloat(dst, float64(c.Value(i)))), nil
	case *array.Float64:
		return valueCell(appendFloat(dst, c.Value(i))), nil
	case *array.Decimal128:
		return valueCell(appendDecimal(dst, c.Value(i))), nil
	case *array.Time64:
		if c.DataType().(*arrow.Time64Type).Unit == arrow.Microsecond {
			return valueCell(appendInt(dst, int64(c.Value(i)))), nil
		}
	case *array.Timestamp:
		if c.DataType().(*arrow.TimestampType).Unit == arrow.Microsecond {
			return valueCell(appendInt(dst, int64(c.Value(i)))), nil
		}
	case interface{ Value(int) string }:
		return valueCell(append(dst, c.Value(i)...)), nil
	case interface{ Value(int) []byte }:
		return valueCell(append(dst, c.Value(i)...)), nil
	case *array.Dictionary:
		return cellAt(dst, c.Dictionary(), c.GetValueIndex(i), f)
	case *array.Map:
		return collectionAt(dst, c, []arrow.Array{c.Keys(), c.Items()}, i, f)
	case array.ListLike:
		return collectionAt(dst, c, []arrow.Array{c.ListValues()}, i, f)
	case *array.Struct:
		return structAt(dst, c, i, f)
	}
	return sink.Cell{}, wrongType(column, f)
}

func wrongType(column arrow.Array, f *field) error {
	return foreign(fmt.Sprintf("a file has the type %s for %s", column.DataType(), f.name))
}

func collectionAt(dst []byte, column array.ListLike, parts []arrow.Array, i int, f *field) (sink.Cell, error) {
	if len(parts) != len(f.parts) {
		return sink.Cell{}, wrongType(column, f)
	}
	var scratch []byte
	for at, end := column.ValueOffsets(i); at < end; at++ {
		for n, part := range parts {
			cell, err := cellAt(scratch[:0], part, int(at), &f.parts[n])
			if err != nil {
				return cell, err
			}
			dst, scratch = sink.Row(dst).Add(cell), cell.Data
		}
	}
	return valueCell(dst), nil
}

func structAt(dst []byte, column *array.Struct, i int, f *field) (_ sink.Cell, err error) {
	stored, cells := column.DataType().(*arrow.StructType).Fields(), make([]sink.Cell, len(f.parts))
	for n := range f.parts {
		place := slices.IndexFunc(stored, func(s arrow.Field) bool { return idOf(s) == f.parts[n].id })
		if place < 0 {
			continue
		}
		cells[n], err = cellAt(nil, column.Field(place), i, &f.parts[n])
		if err != nil {
			return sink.Cell{}, err
		}
	}
	return valueCell(appendStruct(dst, cells)), nil
}
