// Package connectjson reads and writes Kafka Connect's JSON with schemas, by way of Avro.
//
// A Reader turns a record into Avro bytes under a schema derived from the record's own, as Connect's Avro
// converters would have written it. The resolver and the projection then run as for any Avro record, and
// a Writer turns the result back. Nothing is rounded on the way, and no default takes the place of a null.
package connectjson

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
)

// A schema is a Connect schema as JsonConverter writes it, with its members in that order.
type schema struct {
	Type       string            `json:"type"`
	Fields     []*schema         `json:"fields,omitzero"`
	Items      *schema           `json:"items,omitempty"`
	Keys       *schema           `json:"keys,omitempty"`
	Values     *schema           `json:"values,omitempty"`
	Optional   bool              `json:"optional"`
	Name       string            `json:"name,omitempty"`
	Version    int               `json:"version,omitempty"`
	Doc        string            `json:"doc,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Default    json.RawMessage   `json:"default,omitempty"`
	// Field is the name that a struct gives this member.
	Field string `json:"field,omitempty"`

	kind kind
	// bits is a number's width, and scale a decimal's.
	bits, scale int
	// nullTag is the Avro byte that makes an optional value null.
	nullTag byte
	// label is what comes before a member's value: a comma unless it is the first, the quoted name and a colon.
	label string
}

type kind uint8

const (
	kindBoolean kind = iota
	kindInteger
	kindFloat
	kindString
	kindBytes
	kindDecimal
	kindArray
	kindObject // a map with string keys
	kindPairs  // any other map
	kindStruct
)

const (
	decimalName = "org.apache.kafka.connect.data.Decimal"
	// idParameter carries a column's ID, under the name that Iceberg gives it in Avro.
	idParameter = "field-id"
	// maxDigits bounds the work for one decimal. Debezium gives PostgreSQL's negative scales as up to 2047.
	maxDigits = 2048
)

var primitives = map[string]struct {
	avro string
	kind kind
	bits int
}{
	"boolean": {"boolean", kindBoolean, 0},
	"int8":    {"int", kindInteger, 8},
	"int16":   {"int", kindInteger, 16},
	"int32":   {"int", kindInteger, 32},
	"int64":   {"long", kindInteger, 64},
	"float":   {"float", kindFloat, 32},
	"double":  {"double", kindFloat, 64},
	"string":  {"string", kindString, 0},
	"bytes":   {"bytes", kindBytes, 0},
}

// prepare checks a schema, and settles all that reading and writing would otherwise look up for each value.
func (s *schema) prepare() error {
	if s == nil {
		return errors.New("a type is missing")
	}
	switch s.Type {
	case "array":
		s.kind = kindArray
		return s.Items.prepare()
	case "map":
		s.kind = kindPairs
		if s.Keys != nil && s.Keys.Type == "string" {
			s.kind = kindObject
		}
		return cmp.Or(s.Keys.prepare(), s.Values.prepare())
	case "struct":
		s.kind = kindStruct
		for i, f := range s.Fields {
			if f == nil || f.Field == "" {
				return fmt.Errorf("field %d has no name", i+1)
			}
			if err := f.prepare(); err != nil {
				return fmt.Errorf("field %s: %w", f.Field, err)
			}
			quoted, _ := json.Marshal(f.Field)
			f.label = string(quoted) + ":"
			if i > 0 {
				f.label = "," + f.label
			}
		}
		return nil
	}
	p, known := primitives[s.Type]
	if !known {
		return fmt.Errorf("Kafka Connect has no type %q", s.Type) //nolint:staticcheck // a proper name
	}
	s.kind, s.bits = p.kind, p.bits
	if s.kind == kindBytes && s.Name == decimalName {
		scale, err := strconv.Atoi(s.Parameters["scale"])
		if err != nil || scale < -maxDigits || scale > maxDigits {
			return fmt.Errorf("a decimal needs a scale of at most %d digits", maxDigits)
		}
		s.kind, s.scale = kindDecimal, scale
	}
	return nil
}
