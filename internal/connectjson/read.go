package connectjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	"github.com/colid/colid/avroid"
)

// The errors of Read for data that is not a record of this format at all.
var (
	ErrNotJSON  = errors.New("it is not JSON")
	ErrNoSchema = errors.New("it is JSON without a schema")
	// ErrNotStruct is for a payload that has no fields, such as a key of one string.
	ErrNotStruct = errors.New("its schema is not a struct, so it has no columns")
)

// A SchemaError says that a record's schema cannot be used.
type SchemaError struct{ Reason error }

func (e *SchemaError) Error() string { return e.Reason.Error() }

// MayHaveSchema reports whether data looks like an object with a schema and a payload, in either order.
// It spares Read the keys that plainly have none.
func MayHaveSchema(data []byte) bool {
	return bytes.HasPrefix(data, []byte(start)) ||
		bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) && bytes.Contains(data, []byte(`"schema"`)) && bytes.Contains(data, []byte(`"payload"`))
}

const (
	// start is how JsonConverter begins every record.
	start          = `{"schema":`
	beforePayload  = `,"payload":`
	maxSchemaBytes = 8 << 20
)

// A Cache derives each schema once, so that equal schemas are one *avroid.Schema. It is safe for concurrent use.
type Cache struct{ byText sync.Map }

type derived struct {
	connect *schema
	avro    *avroid.Schema
	// prefix is all that JsonConverter writes before a payload of this schema.
	prefix []byte
}

func (c *Cache) derive(text []byte) (*derived, error) {
	if known, found := c.byText.Load(string(text)); found {
		return known.(*derived), nil
	}
	if len(text) > maxSchemaBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxSchemaBytes>>20)
	}
	d := &derived{prefix: []byte(start + string(text) + beforePayload)}
	err := json.Unmarshal(text, &d.connect)
	if wrong, found := errors.AsType[*json.UnmarshalTypeError](err); found && wrong.Field != "" {
		return nil, fmt.Errorf("its member %.100q is not laid out as in Kafka Connect's schemas", wrong.Field)
	}
	if err != nil {
		return nil, errors.New("it is not laid out as Kafka Connect's schemas are")
	}
	if err := d.connect.prepare(); err != nil {
		return nil, err
	}
	if d.connect.kind == kindStruct {
		d.connect.Optional = false // a null payload is no value at all
		avro, err := json.Marshal(recordNames{}.toAvro(d.connect))
		if err == nil {
			d.avro, err = avroid.Parse(string(avro))
		}
		if err != nil {
			return nil, err
		}
	}
	known, _ := c.byText.LoadOrStore(string(text), d)
	return known.(*derived), nil
}

// A Reader reads the keys or the values of one partition, on one goroutine at a time. The zero Reader is ready.
type Reader struct {
	last    *derived
	decoder decoder
	body    []byte
}

// Read returns a record's Avro schema and body, which is valid until the next call. Both are nil for a null payload,
// which Connect reads as it does a tombstone. A payload that does not match its schema gives an *avroid.RecordError.
func (r *Reader) Read(cache *Cache, data []byte) (*avroid.Schema, []byte, error) {
	payload, err := r.open(cache, data)
	if err != nil || string(payload) == "null" {
		return nil, nil, err
	}
	if r.last.avro == nil {
		return nil, nil, ErrNotStruct
	}
	body, err := r.decoder.transcode(r.body[:0], payload, r.last.connect)
	if err != nil {
		return nil, nil, err
	}
	r.body = body
	return r.last.avro, body, nil
}

// Release lets go of the last record, and of each buffer that has grown beyond a number of bytes.
func (r *Reader) Release(limit int) {
	d := &r.decoder
	d.input = nil
	for _, buffer := range []*[]byte{&r.body, &d.unquoted, &d.bytes} {
		if cap(*buffer) > limit {
			*buffer = nil
		}
	}
}

// Numeric reports whether the last record wrote a decimal as a number, as decimal.format=NUMERIC does.
func (r *Reader) Numeric() bool { return r.decoder.numeric }

// open finds the payload. A schema is most of a record, and is not parsed again while it stays the same.
func (r *Reader) open(cache *Cache, data []byte) (payload []byte, err error) {
	if r.last != nil && bytes.HasPrefix(data, r.last.prefix) && data[len(data)-1] == '}' {
		return bytes.Trim(data[len(r.last.prefix):len(data)-1], " \t\r\n"), nil
	}
	var members map[string]json.RawMessage
	if _, malformed := errors.AsType[*json.SyntaxError](json.Unmarshal(data, &members)); malformed {
		return nil, ErrNotJSON
	}
	text, payload := members["schema"], members["payload"]
	switch {
	case len(members) != 2 || text == nil || payload == nil:
		return nil, ErrNoSchema
	case string(payload) == "null":
		return payload, nil
	case text[0] != '{':
		return nil, ErrNoSchema
	}
	d, err := cache.derive(text)
	if err != nil {
		return nil, &SchemaError{Reason: err}
	}
	r.last = d
	return payload, nil
}
