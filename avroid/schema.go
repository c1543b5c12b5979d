// Package avroid turns Avro schemas into the resolver's fields, and resolved columns into Avro again.
//
// A record goes through two steps. Schema.Scan walks it once, checks every length and notes where each
// field lies. Projection.Append then copies those spans into the output. Names, types and policy are all
// settled by Compile, so neither step builds a value or allocates.
package avroid

import (
	"errors"
	"fmt"
	"sync"

	"github.com/colid/colid/resolver"
)

// A Schema is a parsed source schema: a Debezium envelope, a flat row, or a key. It is safe for concurrent use.
type Schema struct {
	root *node
	// row is the record that holds the columns: root, or an envelope's before and after.
	row    *node
	reader *reader
	slots  int
	// derived is behind a pointer, since a Schema is comparable.
	*derived

	time        slot
	source      sourceSlots
	sourceBlock slot
}

type derived struct {
	tags []pathTags
	// shape is equal for two schemas that scan alike.
	shape func() string
}

var errTooWide = fmt.Errorf("it has more than the limit of %d columns", maxColumns)

// Parse reads a schema. references are the texts of the schemas that it refers to, each after those that it needs.
func Parse(text string, references ...string) (*Schema, error) {
	root, err := parseNode(text, references...)
	if err != nil {
		return nil, fmt.Errorf("not a usable Avro schema: %w", err)
	}
	s := &Schema{root: root, derived: &derived{shape: sync.OnceValue(func() string { return shapeOf(root) })}}
	if root.kind != kindRecord {
		s.reader = newReader(&node{fields: []field{{typ: root}}}, &s.slots)
		return s, nil
	}
	s.reader = newReader(root, &s.slots)
	err = s.findRow()
	if err == nil {
		budget := maxColumns
		err = checkSize(s.row, 0, &budget)
	}
	if err != nil {
		return nil, fmt.Errorf("not a usable Avro schema: %w", err)
	}
	return s, nil
}

// findRow finds Debezium's fields by name, since their order and number vary between versions.
func (s *Schema) findRow() error {
	record := func(name string) *step {
		if i := s.root.field(name); i >= 0 && s.reader.steps[i].op == opRecord {
			return &s.reader.steps[i]
		}
		return nil
	}
	after, source := record("after"), record("source")
	if source != nil && holdsDocuments(s.root) {
		s.row = &node{kind: kindRecord, name: "Value"} // a document is one text, and has no columns
		s.readSource(source)
		return nil
	}
	if after == nil || source == nil || s.root.field("op") < 0 {
		s.row = s.root
		s.time = s.reader.slot("__source_ts_ms", opLong)
		s.reader.watchDeleted("__deleted")
		s.reader.watchDeleted("__op")
		s.findPosition(nil)
		return nil
	}
	s.row = after.typ
	for _, part := range []*step{record("before"), after} {
		if part == nil {
			continue
		}
		if part.typ != s.row && shapeOf(part.typ) != shapeOf(s.row) {
			return errors.New("before and after have different columns")
		}
		part.op, part.inner = opInner, newReader(part.typ, &s.slots)
	}
	s.readSource(source)
	return nil
}

// readSource makes the scan look into an envelope's source block.
func (s *Schema) readSource(source *step) {
	source.op, source.inner = opInner, newReader(source.typ, &s.slots)
	s.time = source.inner.slot("ts_ms", opLong)
	s.findPosition(source.inner)
}

// checkSize counts columns as they unfold, which a small schema can multiply by naming one record many times.
func checkSize(record *node, depth int, budget *int) error {
	for _, f := range record.fields {
		*budget--
		if *budget < 0 {
			return errTooWide
		}
		inner, levels := columnsIn(f.typ)
		if depth+levels >= maxSchemaDepth {
			return errTooDeep
		}
		if inner != nil {
			if err := checkSize(inner, depth+levels+1, budget); err != nil {
				return err
			}
		}
	}
	return nil
}

// IsRecord reports whether the schema has fields. One that has none, such as a string key, cannot be projected.
func (s *Schema) IsRecord() bool { return s.row != nil }

// Name returns the full name of the schema's record.
func (s *Schema) Name() string { return s.root.name }

// Timed reports whether records carry Debezium's source time.
func (s *Schema) Timed() bool { return s.time.step != nil }

// String returns the schema as one self-contained JSON text.
func (s *Schema) String() string { return s.root.String() }

// Fields returns the row's columns.
func (s *Schema) Fields() []resolver.Field {
	if s.row == nil {
		return nil
	}
	return fieldsOf(s.row, s.tags...)
}

// LastFieldID returns the highest field-id in the row, or zero if the schema is not canonical.
func (s *Schema) LastFieldID() int {
	var highest func(record *node) int
	highest = func(record *node) (id int) {
		if record == nil {
			return 0
		}
		for _, f := range record.fields {
			inner, levels := columnsIn(f.typ)
			id = max(id, property[int](f.props, "field-id"), highest(inner))
			for n := f.typ.bare(); levels > 0; n, levels = n.of[0].bare(), levels-1 {
				id = max(id, property[int](n.props, "element-id"), property[int](n.props, "value-id"))
			}
		}
		return id
	}
	return highest(s.row)
}
