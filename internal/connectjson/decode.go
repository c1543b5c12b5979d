package connectjson

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/colid/colid/avroid"
)

// A decoder turns a payload into Avro bytes.
type decoder struct {
	tokens
	bytes   []byte
	numeric bool
}

func malformed(message string) error {
	return &avroid.RecordError{Code: avroid.CodeMalformed, Message: message}
}

func invalid() error { return malformed("the payload is not valid JSON in UTF-8") }

func (d *decoder) transcode(dst, payload []byte, s *schema) ([]byte, error) {
	d.input, d.at, d.numeric = payload, 0, false
	dst, err := d.value(dst, s)
	if err != nil {
		return nil, err
	}
	d.peek() // past white space
	if d.at < len(payload) {
		return nil, malformed("something follows the payload")
	}
	return dst, nil
}

func (d *decoder) value(dst []byte, s *schema) ([]byte, error) {
	first := d.peek()
	if first == 'n' && d.takeExactly("null") {
		return appendNull(dst, s)
	}
	if s.Optional {
		dst = append(dst, s.nullTag^2)
	}
	switch {
	case first == '"':
		return d.fromText(dst, s)
	case first == '-', first >= '0' && first <= '9':
		return d.fromNumber(dst, s)
	case first == '{' && s.kind == kindStruct:
		return d.members(dst, s)
	case first == '{' && s.kind == kindObject:
		return d.collection(dst, s, '}')
	case first == '[' && (s.kind == kindArray || s.kind == kindPairs):
		return d.collection(dst, s, ']')
	case first == '{', first == '[':
		return nil, misfit(s)
	case d.takeExactly("true"):
		return fitting(append(dst, 1), s.kind == kindBoolean, s)
	case d.takeExactly("false"):
		return fitting(append(dst, 0), s.kind == kindBoolean, s)
	}
	return nil, invalid()
}

func fitting(dst []byte, fits bool, s *schema) ([]byte, error) {
	if !fits {
		return nil, misfit(s)
	}
	return dst, nil
}

func appendNull(dst []byte, s *schema) ([]byte, error) {
	if !s.Optional {
		return nil, malformed("the value is null or missing, and is not optional")
	}
	return append(dst, s.nullTag), nil
}

func misfit(s *schema) error {
	if s.kind == kindDecimal {
		return malformed("the value is not exactly a decimal of scale " + strconv.Itoa(s.scale))
	}
	return malformed("the value is not of the type " + s.Type)
}

func (d *decoder) fromText(dst []byte, s *schema) (_ []byte, err error) {
	text, valid := d.text()
	switch {
	case !valid:
		return nil, invalid()
	case s.kind == kindString:
		return appendSized(dst, text), nil
	case s.kind == kindBytes, s.kind == kindDecimal:
		d.bytes, err = base64.StdEncoding.AppendDecode(d.bytes[:0], text)
		return fitting(appendSized(dst, d.bytes), err == nil, s)
	case s.kind == kindFloat && slices.Contains([]string{"NaN", "Infinity", "-Infinity"}, string(text)):
		return appendFloat(dst, text, s)
	}
	return nil, misfit(s)
}

func (d *decoder) fromNumber(dst []byte, s *schema) ([]byte, error) {
	n, valid := d.number()
	switch {
	case !valid:
		return nil, invalid()
	case s.kind == kindInteger && n.hasValue:
		beyond := n.value >> (s.bits - 1) // nothing but the sign, if the value fits
		return fitting(binary.AppendVarint(dst, n.value), beyond == 0 || beyond == -1, s)
	case s.kind == kindInteger:
		value, err := strconv.ParseInt(string(n.text), 10, s.bits)
		return fitting(binary.AppendVarint(dst, value), err == nil, s)
	case s.kind == kindFloat:
		return appendFloat(dst, n.text, s)
	case s.kind == kindDecimal:
		unscaled, exact := parseDecimal(string(n.text), s.scale)
		d.numeric = true
		return fitting(appendSized(dst, unscaled), exact, s)
	}
	return nil, misfit(s)
}

func appendFloat(dst, text []byte, s *schema) ([]byte, error) {
	value, err := strconv.ParseFloat(string(text), s.bits)
	if s.bits == 32 {
		return fitting(binary.LittleEndian.AppendUint32(dst, math.Float32bits(float32(value))), err == nil, s)
	}
	return fitting(binary.LittleEndian.AppendUint64(dst, math.Float64bits(value)), err == nil, s)
}

func appendSized(dst, content []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(content))), content...)
}

// members reads a struct. Connect writes every member in order and with no white space, so that all before a value is known.
func (d *decoder) members(dst []byte, s *schema) (_ []byte, err error) {
	d.at++ // the brace
	read := 0
	for ; read < len(s.Fields) && d.takeExactly(s.Fields[read].label); read++ {
		dst, err = d.value(dst, s.Fields[read])
		if err != nil {
			return nil, within(s.Fields[read], err)
		}
	}
	if read == len(s.Fields) && d.take('}') {
		return dst, nil
	}
	return d.otherMembers(dst, s, read)
}

// otherMembers reads the rest of a struct, in any layout. Members that are out of order are set aside until the end.
func (d *decoder) otherMembers(dst []byte, s *schema, read int) (_ []byte, err error) {
	rest := s.Fields[read:]
	var aside map[*schema][]byte
	for ; !d.take('}'); read++ {
		if read > 0 && !d.take(',') {
			return nil, invalid()
		}
		name, valid := d.text()
		if !valid || !d.take(':') {
			return nil, invalid()
		}
		i := slices.IndexFunc(rest, func(f *schema) bool { return f.Field == string(name) })
		if i < 0 || aside[rest[i]] != nil {
			return nil, strayMember(s, string(name))
		}
		f := rest[i]
		if i == 0 {
			dst, err = d.value(dst, f)
			rest = rest[1:]
		} else {
			if aside == nil {
				aside = map[*schema][]byte{}
			}
			aside[f], err = d.value([]byte{}, f)
		}
		if err != nil {
			return nil, within(f, err)
		}
	}
	for _, f := range rest {
		if encoded, found := aside[f]; found {
			dst = append(dst, encoded...)
			continue
		}
		dst, err = appendNull(dst, f)
		if err != nil {
			return nil, within(f, err)
		}
	}
	return dst, nil
}

func strayMember(s *schema, name string) error {
	if slices.ContainsFunc(s.Fields, func(f *schema) bool { return f.Field == name }) {
		return malformed(fmt.Sprintf("the member %.100q comes twice", name))
	}
	return malformed(fmt.Sprintf("the member %.100q is not in the schema", name))
}

// within names the innermost field that an error is about.
func within(f *schema, err error) error {
	if bad, found := errors.AsType[*avroid.RecordError](err); found && bad.Column == "" {
		bad.Column = f.Field
	}
	return err
}

// collection writes an array or a map as one Avro block.
func (d *decoder) collection(dst []byte, s *schema, closing byte) (_ []byte, err error) {
	d.at++ // the opening bracket
	start, count := len(dst), int64(0)
	for ; !d.take(closing); count++ {
		if count > 0 && !d.take(',') {
			return nil, invalid()
		}
		dst, err = d.item(dst, s)
		if err != nil {
			return nil, err
		}
	}
	if count > 0 {
		var size [binary.MaxVarintLen64]byte
		dst = slices.Insert(dst, start, binary.AppendVarint(size[:0], count)...)
	}
	return append(dst, 0), nil
}

func (d *decoder) item(dst []byte, s *schema) (_ []byte, err error) {
	switch s.kind {
	case kindArray:
		return d.value(dst, s.Items)
	case kindObject:
		key, valid := d.text()
		if !valid || !d.take(':') {
			return nil, invalid()
		}
		return d.value(appendSized(dst, key), s.Values)
	}
	if !d.take('[') {
		return nil, misfit(s)
	}
	dst, err = d.value(dst, s.Keys)
	if err != nil {
		return nil, err
	}
	if !d.take(',') {
		return nil, misfit(s)
	}
	dst, err = d.value(dst, s.Values)
	if err != nil {
		return nil, err
	}
	return fitting(dst, d.take(']'), s)
}
