package sink

import "encoding/binary"

// A Cell is one column's value, as the target's Encoder wrote it.
type Cell struct {
	Kind CellKind
	Data []byte
}

// CellKind says what a Cell holds.
type CellKind uint8

// Unchanged stands for the value that the row had before. So does absent, which only an event has: the null of a
// dropped column, in an event that leaves a large value out. That value may be this column's, after an undeclared rename.
const (
	Null CellKind = iota
	Unchanged
	absent
	Value
)

// A Row is cells packed into one slice, in the order of the table's columns or of its key.
type Row []byte

// Add appends a cell.
func (r Row) Add(c Cell) Row {
	r = binary.AppendUvarint(r, uint64(c.Kind)+uint64(len(c.Data)))
	return append(r, c.Data...)
}

// RowOf packs cells.
func RowOf(cells []Cell) (r Row) {
	for _, c := range cells {
		r = r.Add(c)
	}
	return r
}

// Cells unpacks the row into the room of dst.
func (r Row) Cells(dst []Cell) []Cell {
	for dst = dst[:0]; len(r) > 0; {
		head, size := binary.Uvarint(r)
		kind := CellKind(min(head, uint64(Value)))
		end := size + int(head) - int(kind)
		dst, r = append(dst, Cell{kind, r[size:end]}), r[end:]
	}
	return dst
}
