package iceberg

import (
	"encoding/binary"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/colid/colid/avroid"
	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/resolver"
)

var errNotUTF8 = errors.New("the text is not UTF-8")

func (*target) Encoder(from avroid.Column, to sink.Column, log resolver.Log) sink.Encoder {
	return encoder(from, fieldOf(to, log), log)
}

func encoder(from avroid.Column, to field, log resolver.Log) sink.Encoder {
	inner := func(part field) sink.Encoder {
		return encoder(avroid.Column{Type: from.Type.Of[0], Fields: from.Fields}, part, log)
	}
	switch {
	case from.Type.Kind == resolver.Array && to.kind == kindList:
		return listEncoder(inner(to.parts[0]))
	case from.Type.Kind == resolver.Map && to.kind == kindMap:
		return mapEncoder(inner(to.parts[1]))
	case from.Type.Kind == resolver.Record && to.kind == kindStruct:
		return structEncoder(from.Fields, to.parts, log)
	}
	own := primitiveType(from.Type, log)
	if to.unsigned && own.kind == kindLong && from.Type.Native.Type == "" {
		own = field{kind: kindDecimal, precision: 20, unsigned: true}
	}
	encode, convert := primitiveEncoder(from.Type, own), converter(own, to)
	if convert == nil {
		return encode
	}
	var cell []byte
	return func(dst []byte, v avroid.Value) (_ []byte, err error) {
		cell, err = encode(cell[:0], v)
		if err != nil {
			return dst, err
		}
		return convert(dst, cell)
	}
}

// primitiveEncoder writes a cell of the type that primitiveType gives.
func primitiveEncoder(from resolver.Type, own field) sink.Encoder {
	switch from.Kind {
	case resolver.Boolean:
		return func(dst []byte, v avroid.Value) ([]byte, error) { return appendBool(dst, v.Bool()), nil }
	case resolver.Int, resolver.Long:
		return integerEncoder(from, own)
	case resolver.Float, resolver.Double:
		return func(dst []byte, v avroid.Value) ([]byte, error) { return appendFloat(dst, v.Float()), nil }
	case resolver.Bytes, resolver.Fixed:
		if from.Meaning == sink.BitString {
			return func(dst []byte, v avroid.Value) ([]byte, error) {
				return sink.AppendBits(dst, v.Bytes(), from.Size), nil
			}
		}
		return func(dst []byte, v avroid.Value) ([]byte, error) { return append(dst, v.Bytes()...), nil }
	case resolver.String, resolver.Enum:
		if own.kind != kindString {
			return func(dst []byte, v avroid.Value) ([]byte, error) { return appendISO(dst, string(v.Bytes()), own.kind) }
		}
		return appendText
	}
	switch {
	case own.kind == kindDecimal:
		return decimalEncoder(own.precision)
	case own.kind == kindDigits, from.Meaning == sink.VariableDecimal:
		return func(dst []byte, v avroid.Value) ([]byte, error) { return v.AppendDecimal(dst, from.Scale) }
	}
	return func(dst []byte, v avroid.Value) ([]byte, error) { return v.AppendJSON(dst) }
}

func integerEncoder(from resolver.Type, own field) sink.Encoder {
	switch {
	case own.kind == kindDate:
		return func(dst []byte, v avroid.Value) ([]byte, error) { return appendDays(dst, v.Int()), nil }
	case from.Scale > 0:
		return microsecondEncoder(from.Scale, own.kind)
	case own.unsigned:
		return func(dst []byte, v avroid.Value) ([]byte, error) {
			return appendDecimal(dst, decimal128.FromU64(uint64(v.Int()))), nil
		}
	}
	return func(dst []byte, v avroid.Value) ([]byte, error) { return appendInt(dst, v.Int()), nil }
}

func appendText(dst []byte, v avroid.Value) ([]byte, error) {
	text := v.Bytes()
	if !utf8.Valid(text) {
		return dst, errNotUTF8
	}
	return append(dst, text...), nil
}

func decimalEncoder(precision int) sink.Encoder {
	return func(dst []byte, v avroid.Value) ([]byte, error) {
		var wide [16]byte
		digits, sign := v.Bytes(), byte(0)
		if len(digits) > 0 && digits[0] >= 0x80 { // two's complement
			sign = 0xff
			binary.BigEndian.PutUint64(wide[:], ^uint64(0))
			binary.BigEndian.PutUint64(wide[8:], ^uint64(0))
		}
		for len(digits) > len(wide) && digits[0] == sign && digits[1]&0x80 == sign&0x80 {
			digits = digits[1:]
		}
		if len(digits) > len(wide) {
			return dst, errTooManyDigits
		}
		copy(wide[len(wide)-len(digits):], digits)
		n := decimal128.New(int64(binary.BigEndian.Uint64(wide[:])), binary.BigEndian.Uint64(wide[8:]))
		if !n.FitsInPrecision(int32(precision)) {
			return dst, errTooManyDigits
		}
		return appendDecimal(dst, n), nil
	}
}

// partEncoder makes a cell of a value that may be null. The cell lasts until the next call.
func partEncoder(encode sink.Encoder) func(avroid.Value) (sink.Cell, error) {
	var data []byte
	return func(v avroid.Value) (_ sink.Cell, err error) {
		if v.IsNull() {
			return sink.Cell{}, nil
		}
		data, err = encode(data[:0], v)
		return valueCell(data), err
	}
}

func listEncoder(element sink.Encoder) sink.Encoder {
	encode := partEncoder(element)
	return func(dst []byte, v avroid.Value) ([]byte, error) {
		for item := range v.Items() {
			cell, err := encode(item)
			if err != nil {
				return dst, err
			}
			dst = sink.Row(dst).Add(cell)
		}
		return dst, nil
	}
}

func mapEncoder(value sink.Encoder) sink.Encoder {
	encode := partEncoder(value)
	return func(dst []byte, v avroid.Value) ([]byte, error) {
		for key, item := range v.Entries() {
			if !utf8.Valid(key) {
				return dst, errNotUTF8
			}
			cell, err := encode(item)
			if err != nil {
				return dst, err
			}
			dst = sink.Row(dst).Add(valueCell(key)).Add(cell)
		}
		return dst, nil
	}
}

// structEncoder skips mirrors, which have no ID. After a merge two fields may feed one, and a value wins over a null.
func structEncoder(from []avroid.Column, to []field, log resolver.Log) sink.Encoder {
	places, encoders := make([]int, len(from)), make([]func(avroid.Value) (sink.Cell, error), len(from))
	for i, source := range from {
		places[i] = placeOf(to, source.ID)
		if places[i] >= 0 {
			encoders[i] = partEncoder(encoder(source, to[places[i]], log))
		}
	}
	cells := make([]sink.Cell, len(to))
	return func(dst []byte, v avroid.Value) (_ []byte, err error) {
		clear(cells)
		for i, item := range slices.Collect(v.Items()) {
			if from[i].ID == 0 || item.IsNull() {
				continue
			}
			if places[i] < 0 {
				return dst, errNoSuchField
			}
			cells[places[i]], err = encoders[i](item)
			if err != nil {
				return dst, err
			}
		}
		return appendStruct(dst, cells), nil
	}
}
