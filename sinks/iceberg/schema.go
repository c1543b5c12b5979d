package iceberg

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/resolver"
)

// A kind is an Iceberg type, and with it the form of a cell. A cell keeps its bytes when its column widens.
type kind uint8

const (
	// Text and binary are their bytes.
	kindString kind = iota
	kindBinary
	// kindDigits is a string with the digits of a decimal that Iceberg has no type for.
	kindDigits
	kindBoolean
	// Whole numbers, dates and times take 8 bytes, and decimals 16, which sort as the values do.
	kindInt
	kindLong
	kindDate
	kindTime
	kindTimestamp
	kindTimestampTz
	kindDecimal
	// Both floats have the bits of a float64.
	kindFloat
	kindDouble
	// These are a sink.Row: of the elements, of keys and values in turn, and of the fields up to the last that is not null.
	kindList
	kindMap
	kindStruct
)

const maxPrecision = 38

// A field is a column or a part of one.
type field struct {
	id               int
	name, doc        string
	kind             kind
	precision, scale int
	// unsigned is for MySQL's BIGINT UNSIGNED.
	unsigned bool
	required bool
	// parts are a list's element, a map's key and value, or a struct's fields.
	parts      []field
	mergedInto int
}

// The sink's own columns have IDs far above the catalog's.
var (
	versionField   = field{id: 1_000_000_001, name: sink.VersionColumn, kind: kindBinary}
	unchangedField = field{id: 1_000_000_002, name: sink.UnchangedColumn, kind: kindString}
	opField        = field{id: 1_000_000_003, name: sink.OpColumn, kind: kindString}
)

// metadataColumns are the names that Iceberg keeps for itself.
var metadataColumns = []string{"", "_file", "_pos", "_deleted", "_spec_id", "_partition", "_row_id", "_last_updated_sequence_number"}

func (*target) ColumnName(name string, id int) string {
	if slices.Contains(metadataColumns, name) {
		return fmt.Sprintf("%s_%d", name, id)
	}
	return name
}

// rowFields returns the table's columns, and then the sink's own two.
func rowFields(s sink.State, hasKey bool) []field {
	if hasKey {
		return append(fieldsOf(s.Columns, s.Log), versionField, unchangedField)
	}
	return append(fieldsOf(s.Columns, s.Log), versionField, opField)
}

func fieldsOf(columns []sink.Column, log resolver.Log) []field {
	fields := make([]field, len(columns))
	for i, c := range columns {
		fields[i] = fieldOf(c, log)
	}
	return fields
}

func fieldOf(c sink.Column, log resolver.Log) field {
	f := nestedType(*cmp.Or(c.FirstType, &c.Type), c.Type, c.InnerIDs, fieldsOf(c.Fields, log), log)
	f.id, f.name, f.mergedInto = c.ID, c.Name, c.MergedInto
	return f
}

func nestedType(first, now resolver.Type, innerIDs []int, fields []field, log resolver.Log) field {
	inner := func(name string, ids []int) field {
		part := nestedType(first.Of[0], now.Of[0], ids[1:], fields, log)
		part.id, part.name = ids[0], name
		return part
	}
	switch first.Kind {
	case resolver.Record:
		return field{kind: kindStruct, parts: fields}
	case resolver.Array:
		return field{kind: kindList, parts: []field{inner("element", innerIDs)}}
	case resolver.Map:
		return field{kind: kindMap, parts: []field{{id: innerIDs[0], name: "key", required: true}, inner("value", innerIDs[1:])}}
	}
	return promoted(primitiveType(first, log), primitiveType(now, log))
}

// promoted returns the widest type towards now that Iceberg lets a column of the first type take.
func promoted(first, now field) field {
	switch {
	case first.kind == now.kind && first.scale == now.scale, first.kind == kindFloat && now.kind == kindDouble:
		return now
	case first.kind == kindInt:
		first.kind = kindLong
	case first.kind == kindDecimal && now.kind != kindLong:
		first.precision = maxPrecision
	}
	first.unsigned = now.unsigned
	return first
}

var textKinds = map[string]kind{
	resolver.ZonedTimestamp: kindTimestampTz, sink.ISOTimestamp: kindTimestamp, sink.ISODate: kindDate, sink.ISOTime: kindTime,
}

var numberKinds = map[string]kind{
	resolver.Date: kindDate, resolver.TimeOfDay: kindTime, resolver.Timestamp: kindTimestamp, resolver.Instant: kindTimestampTz,
}

// primitiveType returns the type that holds a column's values. Stored tables have these, so a change here needs a migration.
func primitiveType(t resolver.Type, log resolver.Log) field {
	switch t.Kind {
	case resolver.Boolean:
		return field{kind: kindBoolean}
	case resolver.Int, resolver.Long:
		return integerType(t, log)
	case resolver.Float:
		return field{kind: kindFloat}
	case resolver.Double:
		return field{kind: kindDouble}
	case resolver.Decimal:
		if t.Scale < 0 || t.Scale > t.Precision || t.Precision > maxPrecision {
			return field{kind: kindDigits, scale: t.Scale}
		}
		return field{kind: kindDecimal, precision: t.Precision, scale: t.Scale}
	case resolver.Bytes, resolver.Fixed:
		if t.Meaning != sink.BitString {
			return field{kind: kindBinary}
		}
	case resolver.String:
		return field{kind: textKinds[t.Meaning]}
	}
	return field{kind: kindString}
}

func integerType(t resolver.Type, log resolver.Log) field {
	temporal, isTemporal := numberKinds[t.Meaning]
	switch {
	case t.Meaning == resolver.Duration, t.Meaning == resolver.TimeOfDay && log == resolver.MySQL: // which runs from -838 to 838 hours
		return field{kind: kindLong, doc: "microseconds"}
	case isTemporal:
		return field{kind: temporal}
	case sink.IsUnsigned(t):
		return field{kind: kindDecimal, precision: 20, unsigned: true}
	case t.Kind == resolver.Long:
		return field{kind: kindLong}
	}
	return field{kind: kindInt}
}

var primitives = map[kind]iceberg.Type{
	kindString: iceberg.StringType{}, kindDigits: iceberg.StringType{}, kindBinary: iceberg.BinaryType{}, kindBoolean: iceberg.BooleanType{},
	kindInt: iceberg.Int32Type{}, kindLong: iceberg.Int64Type{}, kindFloat: iceberg.Float32Type{}, kindDouble: iceberg.Float64Type{},
	kindDate: iceberg.DateType{}, kindTime: iceberg.TimeType{}, kindTimestamp: iceberg.TimestampType{}, kindTimestampTz: iceberg.TimestampTzType{},
}

func (f field) icebergType() iceberg.Type {
	switch f.kind {
	case kindDecimal:
		return iceberg.DecimalTypeOf(f.precision, f.scale)
	case kindList:
		return &iceberg.ListType{ElementID: f.parts[0].id, Element: f.parts[0].icebergType()}
	case kindMap:
		return &iceberg.MapType{KeyID: f.parts[0].id, KeyType: f.parts[0].icebergType(), ValueID: f.parts[1].id, ValueType: f.parts[1].icebergType()}
	case kindStruct:
		return &iceberg.StructType{FieldList: icebergFields(f.parts)}
	}
	return primitives[f.kind]
}

func icebergFields(fields []field) []iceberg.NestedField {
	nested := make([]iceberg.NestedField, len(fields))
	for i, f := range fields {
		nested[i] = iceberg.NestedField{ID: f.id, Name: f.name, Type: f.icebergType(), Required: f.required, Doc: f.doc}
	}
	return nested
}

func placeOf(fields []field, id int) int {
	return slices.IndexFunc(fields, func(f field) bool { return f.id == id })
}
