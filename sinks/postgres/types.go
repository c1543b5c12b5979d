package postgres

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/colid/colid/avroid"
	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/resolver"
)

// The types of the target, as format_type spells them.
const (
	timestampType   = "timestamp without time zone"
	timestamptzType = "timestamp with time zone"
	timeType        = "time without time zone"
	timetzType      = "time with time zone"
	unsignedType    = "numeric(20,0)"
)

var textMeanings = map[string]string{
	resolver.UUID: "uuid", resolver.XML: "xml", resolver.JSON: "json", resolver.ZonedTimestamp: timestamptzType, resolver.ZonedTime: timetzType,
	sink.ISODate: "date", sink.ISOTime: timeType, sink.ISOTimestamp: timestampType, sink.ISOInterval: "interval",
}

var numberMeanings = map[string]string{
	resolver.Date: "date", resolver.TimeOfDay: timeType, resolver.Timestamp: timestampType, resolver.Instant: timestamptzType,
	resolver.Duration: "interval", sink.Year: "smallint",
}

// sqlType returns the type that holds every value of a column. Stored tables have these, so a change here needs a migration.
func sqlType(t resolver.Type, log resolver.Log, key bool) string {
	switch t.Kind {
	case resolver.Boolean:
		return "boolean"
	case resolver.Int, resolver.Long:
		return integerType(t, log)
	case resolver.Float:
		return "real"
	case resolver.Double:
		return "double precision"
	case resolver.Decimal:
		if t.Scale < 0 || t.Scale > t.Precision || t.Precision > 1000 {
			return "numeric"
		}
		return fmt.Sprintf("numeric(%d,%d)", t.Precision, t.Scale)
	case resolver.Bytes, resolver.Fixed:
		if t.Meaning == sink.BitString {
			return "bit varying"
		}
		return "bytea"
	case resolver.String, resolver.Enum, resolver.Null:
		switch typ := textMeanings[t.Meaning]; {
		case typ == "json" && (key || strings.EqualFold(t.Native.Type, "jsonb")):
			return "jsonb"
		case typ != "":
			return typ
		}
		return "text"
	case resolver.Array:
		if element := t.Of[0]; element.Kind != resolver.Array {
			element.Native.Type = strings.TrimPrefix(t.Native.Type, "_")
			return sqlType(element, log, key) + "[]"
		}
	case resolver.Struct:
		if t.Meaning == sink.VariableDecimal {
			return "numeric"
		}
		if t.Meaning == sink.Point && log == resolver.PostgreSQL { // MySQL's also has a reference system
			return "point"
		}
	}
	if key {
		return "jsonb"
	}
	return "json"
}

func integerType(t resolver.Type, log resolver.Log) string {
	switch typ := numberMeanings[t.Meaning]; {
	case typ == timeType && log == resolver.MySQL: // it runs from -838 to 838 hours
		return "interval"
	case typ != "":
		return typ
	case sink.IsUnsigned(t):
		return unsignedType
	case t.Kind == resolver.Long:
		return "bigint"
	case t.Size > 0:
		return "smallint"
	}
	return "integer"
}

// Encoder writes the text that the column's type reads.
func (*target) Encoder(from avroid.Column, to sink.Column, log resolver.Log) sink.Encoder {
	return encoder(from.Type, to.Type, log)
}

func encoder(from, to resolver.Type, log resolver.Log) sink.Encoder {
	switch typ := sqlType(to, log, false); {
	case strings.HasSuffix(typ, "[]") && from.Kind == resolver.Array:
		return arrayEncoder(encoder(from.Of[0], to.Of[0], log))
	case from.Kind == resolver.String || from.Kind == resolver.Enum:
		return textEncoder(typ)
	case strings.HasPrefix(typ, "json"):
		return func(dst []byte, v avroid.Value) ([]byte, error) { return v.AppendJSON(dst) }
	case typ == "point":
		return appendPoint
	case typ == "boolean":
		return func(dst []byte, v avroid.Value) ([]byte, error) { return strconv.AppendBool(dst, v.Bool()), nil }
	case typ == "bytea":
		return func(dst []byte, v avroid.Value) ([]byte, error) {
			return hex.AppendEncode(append(dst, `\x`...), v.Bytes()), nil
		}
	case typ == "bit varying":
		return func(dst []byte, v avroid.Value) ([]byte, error) {
			return sink.AppendBits(dst, v.Bytes(), from.Size), nil
		}
	case from.Kind == resolver.Decimal || from.Kind == resolver.Struct:
		return func(dst []byte, v avroid.Value) ([]byte, error) { return v.AppendDecimal(dst, from.Scale) }
	case typ == "real":
		return func(dst []byte, v avroid.Value) ([]byte, error) { return appendFloat(dst, v.Float(), 32), nil }
	case isFloat(from):
		return func(dst []byte, v avroid.Value) ([]byte, error) { return appendFloat(dst, v.Float(), 64), nil }
	case numberMeanings[from.Meaning] != "" && from.Meaning != sink.Year:
		return timeEncoder(from.Scale, typ)
	case sink.IsUnsigned(from) || sink.IsUnsigned(to) && from.Kind == resolver.Long && from.Native.Type == "":
		return func(dst []byte, v avroid.Value) ([]byte, error) {
			return strconv.AppendUint(dst, uint64(v.Int()), 10), nil
		}
	}
	return func(dst []byte, v avroid.Value) ([]byte, error) { return strconv.AppendInt(dst, v.Int(), 10), nil }
}

// SpellKey leaves out the zeros at the end of a fraction, and the sign of a zero.
func (*target) SpellKey(c sink.Column, cell []byte) []byte {
	switch {
	case isDecimal(c.Type) && bytes.IndexByte(cell, '.') >= 0:
		return bytes.TrimSuffix(bytes.TrimRight(cell, "0"), []byte("."))
	case isFloat(c.Type) && string(cell) == "-0":
		return cell[1:]
	}
	return cell
}

func isDecimal(t resolver.Type) bool {
	return t.Kind == resolver.Decimal || t.Meaning == sink.VariableDecimal
}

func isFloat(t resolver.Type) bool { return t.Kind == resolver.Float || t.Kind == resolver.Double }

func textEncoder(typ string) sink.Encoder {
	isJSON, isTime := strings.HasPrefix(typ, "json"), typ == "date" || strings.HasPrefix(typ, "time")
	return func(dst []byte, v avroid.Value) ([]byte, error) {
		switch text := v.Bytes(); {
		case bytes.IndexByte(text, 0) >= 0:
			return dst, errors.New("the text has a NUL character")
		case !utf8.Valid(text):
			return dst, errors.New("the text is not UTF-8")
		case isJSON && !json.Valid(text):
			return dst, errors.New("the text is not JSON")
		case isTime:
			return appendISO(dst, text, typ)
		default:
			return append(dst, text...), nil
		}
	}
}

func arrayEncoder(element sink.Encoder) sink.Encoder {
	var text []byte
	return func(dst []byte, v avroid.Value) (_ []byte, err error) {
		dst = append(dst, '{')
		first := len(dst)
		for item := range v.Items() {
			if len(dst) > first {
				dst = append(dst, ',')
			}
			if item.IsNull() {
				dst = append(dst, "NULL"...)
				continue
			}
			if text, err = element(text[:0], item); err != nil {
				return dst, err
			}
			dst = append(dst, '"')
			for _, b := range text {
				if b == '"' || b == '\\' {
					dst = append(dst, '\\')
				}
				dst = append(dst, b)
			}
			dst = append(dst, '"')
		}
		return append(dst, '}'), nil
	}
}

func appendFloat(dst []byte, value float64, bits int) []byte {
	switch {
	case math.IsInf(value, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(value, -1):
		return append(dst, "-Infinity"...)
	}
	return strconv.AppendFloat(dst, value, 'g', -1, bits)
}

func appendPoint(dst []byte, v avroid.Value) ([]byte, error) {
	fields := slices.Collect(v.Items())
	if len(fields) < 2 || fields[0].IsNull() || fields[1].IsNull() {
		return dst, errors.New("the point has no coordinates")
	}
	dst = appendFloat(append(dst, '('), fields[0].Float(), 64)
	return append(appendFloat(append(dst, ','), fields[1].Float(), 64), ')'), nil
}
