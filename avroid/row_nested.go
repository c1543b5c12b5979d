package avroid

import (
	"iter"

	"github.com/colid/colid/resolver"
)

// A Column is a field of a canonical record, with its field-id.
type Column struct {
	ID   int
	Type resolver.Type
	// Fields are those of the record that Type is, or that its arrays and maps hold.
	Fields []Column
}

// Columns returns the row's columns, in the order of Schema.Fields.
func (r *RowReader) Columns() []Column { return columnsOf(r.schema.row, r.schema.Fields()) }

func columnsOf(record *node, fields []resolver.Field) []Column {
	columns := make([]Column, len(fields))
	for i, f := range record.fields {
		columns[i] = Column{ID: property[int](f.props, "field-id"), Type: fields[i].Type}
		if inner, _ := columnsIn(f.typ); inner != nil {
			columns[i].Fields = columnsOf(inner, fields[i].Fields)
		}
	}
	return columns
}

// Entries yields a map's keys and values.
func (v Value) Entries() iter.Seq2[[]byte, Value] {
	return func(yield func([]byte, Value) bool) {
		c, element := v.cursor, v.typ.of[0]
		for count, _, at := c.block(v.at); count > 0; count, _, at = c.block(at) {
			for range count {
				key, start := c.span(at)
				c.emptyItems = 0 // the scan has applied that limit
				at = c.skip(element, start, 0)
				if !yield(key, c.value(element, start)) {
					return
				}
			}
		}
	}
}
