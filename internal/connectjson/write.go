package connectjson

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// A Writer writes records of one Avro schema as JsonConverter reads them. It is safe for concurrent use.
type Writer struct {
	root   *schema
	prefix []byte
}

// NewWriter takes a schema that avroid wrote. Each field-id becomes a parameter of that name.
func NewWriter(avroSchema string) (*Writer, error) {
	var root avroUnion
	if err := json.Unmarshal([]byte(avroSchema), &root); err != nil {
		return nil, err
	}
	s, err := definitions{}.fromAvro(&root)
	if err != nil {
		return nil, err
	}
	if err := s.prepare(); err != nil {
		return nil, err
	}
	text, err := json.Marshal(s)
	return &Writer{root: s, prefix: []byte(start + string(text) + beforePayload)}, err
}

// Append appends the record for a body, which must be valid under the schema. Decimals are numbers if numeric, else base64.
func (w *Writer) Append(dst, body []byte, numeric bool) []byte {
	e := encoder{unread: body, numeric: numeric}
	return append(e.value(append(dst, w.prefix...), w.root), '}')
}

type encoder struct {
	unread  []byte
	numeric bool
}

func (e *encoder) take(size int64) []byte {
	taken := e.unread[:size]
	e.unread = e.unread[size:]
	return taken
}

func (e *encoder) long() int64 {
	value, size := binary.Varint(e.unread)
	e.unread = e.unread[size:]
	return value
}

func (e *encoder) text(dst []byte) []byte {
	text := e.take(e.long())
	if plainPrefix(text) == len(text) {
		return append(append(append(dst, '"'), text...), '"')
	}
	dst, _ = jsontext.AppendQuote(dst, text) // valid UTF-8, since it came from JSON
	return dst
}

func (e *encoder) value(dst []byte, s *schema) []byte {
	if s.Optional && e.take(1)[0] == s.nullTag {
		return append(dst, "null"...)
	}
	switch s.kind {
	case kindBoolean:
		return strconv.AppendBool(dst, e.take(1)[0] == 1)
	case kindInteger:
		return strconv.AppendInt(dst, e.long(), 10)
	case kindFloat:
		return e.float(dst, s.bits)
	case kindString:
		return e.text(dst)
	case kindBytes, kindDecimal:
		content := e.take(e.long())
		if s.kind == kindDecimal && e.numeric {
			return appendDecimal(dst, content, s.scale)
		}
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), content), '"')
	case kindStruct:
		dst = append(dst, '{')
		for _, f := range s.Fields {
			dst = e.value(append(dst, f.label...), f)
		}
		return append(dst, '}')
	case kindObject:
		return closeWith(e.items(append(dst, '{'), s), '}')
	}
	return closeWith(e.items(append(dst, '['), s), ']')
}

func closeWith(dst []byte, closing byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, closing)
}

func (e *encoder) items(dst []byte, s *schema) []byte {
	for count := e.long(); count != 0; count = e.long() {
		if count < 0 { // the block's size follows
			count, _ = -count, e.long()
		}
		for range count {
			switch s.kind {
			case kindArray:
				dst = e.value(dst, s.Items)
			case kindObject:
				dst = e.value(append(e.text(dst), ':'), s.Values)
			default:
				dst = append(e.value(append(dst, '['), s.Keys), ',')
				dst = append(e.value(dst, s.Values), ']')
			}
			dst = append(dst, ',')
		}
	}
	return dst
}

// float writes the shortest digits that read back as the same value, and what JSON lacks as Connect spells it.
func (e *encoder) float(dst []byte, bits int) []byte {
	var value float64
	if bits == 32 {
		value = float64(math.Float32frombits(binary.LittleEndian.Uint32(e.take(4))))
	} else {
		value = math.Float64frombits(binary.LittleEndian.Uint64(e.take(8)))
	}
	switch {
	case math.IsNaN(value):
		return append(dst, `"NaN"`...)
	case math.IsInf(value, 1):
		return append(dst, `"Infinity"`...)
	case math.IsInf(value, -1):
		return append(dst, `"-Infinity"`...)
	}
	first := len(dst)
	dst = strconv.AppendFloat(dst, value, 'g', -1, bits)
	if !bytes.ContainsAny(dst[first:], ".e") {
		dst = append(dst, ".0"...) // or -0 would be read as an integer, and lose its sign
	}
	return dst
}
