package iceberg

import (
	"bytes"
	"encoding/binary"

	"github.com/apache/iceberg-go"

	"github.com/colid/colid/internal/sink"
)

// maxBound is the longest text that a manifest gets as a bound.
const maxBound = 64

// columnMetrics let a reader skip a file.
type columnMetrics struct {
	values, nulls int64
	lower, upper  []byte
}

// add keeps a reference to the cell until keepBounds.
func (m *columnMetrics) add(cell sink.Cell, k kind) {
	if cell.Kind != sink.Value {
		m.nulls++
		return
	}
	m.values++
	switch {
	case k >= kindFloat: // such cells do not sort
	case m.values == 1:
		m.lower, m.upper = cell.Data, cell.Data
	case bytes.Compare(cell.Data, m.upper) > 0:
		m.upper = cell.Data
	case bytes.Compare(cell.Data, m.lower) < 0:
		m.lower = cell.Data
	}
}

func (m *columnMetrics) keepBounds() { m.lower, m.upper = bytes.Clone(m.lower), bytes.Clone(m.upper) }

func withMetrics(file *iceberg.DataFileBuilder, fields []field, metrics []columnMetrics) *iceberg.DataFileBuilder {
	counts, nulls, lower, upper := map[int]int64{}, map[int]int64{}, map[int][]byte{}, map[int][]byte{}
	for i, f := range fields {
		m := metrics[i]
		if f.kind >= kindList {
			continue
		}
		counts[f.id], nulls[f.id] = m.values+m.nulls, m.nulls
		isShort := max(len(m.lower), len(m.upper)) <= maxBound
		if len(m.lower) > 0 && f.kind != kindBinary && (isShort || f.id == deletedPath.id) {
			lower[f.id], upper[f.id] = boundOf(m.lower, f.kind), boundOf(m.upper, f.kind)
		}
	}
	return file.ValueCounts(counts).NullValueCounts(nulls).LowerBoundValues(lower).UpperBoundValues(upper)
}

// boundOf returns a cell in Iceberg's form for a single value.
func boundOf(cell []byte, k kind) []byte {
	switch k {
	case kindInt, kindDate:
		return binary.LittleEndian.AppendUint32(nil, uint32(intOf(cell)))
	case kindLong, kindTime, kindTimestamp, kindTimestampTz:
		return binary.LittleEndian.AppendUint64(nil, uint64(intOf(cell)))
	case kindDecimal:
		bound, _ := iceberg.DecimalLiteral{Val: decimalOf(cell)}.MarshalBinary() // it has no way to fail
		return bound
	}
	return cell
}

// hasNoValues reports whether a file's metrics show a column to be all nulls.
func hasNoValues(file iceberg.DataFile, id int) bool {
	nulls, known := file.NullValueCounts()[id]
	return known && nulls == file.Count()
}
