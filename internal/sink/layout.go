package sink

import (
	"fmt"
	"slices"

	"github.com/colid/colid/avroid"
	"github.com/colid/colid/resolver"
)

// A layout joins one canonical schema's fields to the table's columns.
type layout struct {
	reader *avroid.RowReader
	// inputs has, for each column, the fields that feed it, the newest first. After a merge there may be several.
	inputs [][]input
	// columns are the IDs that the schema feeds, in order.
	columns []int
}

type input struct {
	field  int
	encode Encoder
}

func (t *table) layoutOf(schema *avroid.Schema) (*layout, error) {
	if l := t.layouts[schema]; l != nil {
		return l, nil
	}
	reader, err := schema.RowReader(t.entry.Settings.Placeholder)
	if err != nil {
		return nil, Blocked(CodeForeign, err.Error())
	}
	if schema.IsEnvelope() && len(schema.Fields()) == 0 {
		return nil, Blocked(CodeForeign, "the records have documents and no columns",
			resolver.Fix{Note: fmt.Sprintf("flatten them on the connector, or leave the topic out with sinks.%s.topics", t.name)})
	}
	l := &layout{reader: reader, inputs: make([][]input, len(t.state.Columns))}
	sources := reader.Columns()
	for i, field := range slices.Backward(schema.Fields()) {
		id := reader.IDs[i]
		if id == 0 || id > t.entry.Table.LastID {
			return nil, Blocked(CodeForeign, fmt.Sprintf("the field %s has no ID that the catalog knows, so this pipeline did not write the record", field.Name), fixReplay)
		}
		place := t.state.Index(destination(t.entry.Table, id))
		if place < 0 {
			continue
		}
		column := t.state.Columns[place]
		if !fits(field.Type, column.Type) {
			return nil, Blocked(CodeTypeChanged, fmt.Sprintf("%s is %s in the target, and %s in the record", column.Name, column.Type, field.Type), fixReplay)
		}
		l.inputs[place] = append(l.inputs[place], input{i, t.target.Encoder(withFieldsOf(t.entry.Table, column.ID, sources[i]), column, t.state.Log)})
		l.columns = append(l.columns, column.ID)
	}
	slices.Sort(l.columns)
	t.layouts[schema] = l
	return l, nil
}

// withFieldsOf gives the fields of a record's column the IDs that take their values in a column of the table, and a mirror none.
// The two columns differ after a merge, which leaves each with its own fields. Those then go by name, as the source's do.
func withFieldsOf(table resolver.Table, column int, from avroid.Column) avroid.Column {
	for i, field := range from.Fields {
		known, _ := table.Column(field.ID)
		isNamesake := func(c resolver.Column) bool {
			return c.Within == column && c.MirrorOf == 0 && sourceName(table, c.ID) == sourceName(table, field.ID)
		}
		switch namesake := slices.IndexFunc(table.Columns, isNamesake); {
		case known.MirrorOf != 0:
			field.ID = 0
		case known.Within != column && namesake >= 0:
			field.ID = destination(table, table.Columns[namesake].ID)
		default:
			field.ID = destination(table, field.ID)
		}
		from.Fields[i] = withFieldsOf(table, field.ID, field)
	}
	return from
}

// cell encodes one column's value into the room of scratch. A value wins over a placeholder, and that over a null.
func (l *layout) cell(scratch []byte, column int, values []avroid.Value, placeholders bool) (Cell, error) {
	cell := Cell{Data: scratch[:0]}
	for _, in := range l.inputs[column] {
		switch v := values[in.field]; {
		case v.IsNull():
		case placeholders && v.IsPlaceholder():
			cell.Kind = Unchanged
		default:
			data, err := in.encode(scratch[:0], v)
			return Cell{Value, data}, err
		}
	}
	return cell, nil
}
