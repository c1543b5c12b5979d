// Package edit describes how one value differs from another as a list of edits to its JSON form, and applies such lists.
//
// It works on the Go values, and knows their types only by reflection. So a new field needs no code here,
// what two values share in memory is never looked into, and only what differs is marshalled.
package edit

import (
	"bytes"
	"cmp"
	"encoding"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// An Edit changes one place. Its path has the names of members, the keys of maps and the indexes of lists.
type Edit struct {
	Path []string `json:"path"`
	// Set replaces the value.
	Set json.RawMessage `json:"set,omitempty"`
	// Remove takes a key out of a map, or this many elements out of a list.
	Remove int `json:"remove,omitempty"`
	// Insert is a list of elements to put before the index.
	Insert json.RawMessage `json:"insert,omitempty"`
}

// ErrUnknownField says that a text has a field which the Go type lacks. All the rest of it has been read.
var ErrUnknownField = errors.New("unknown field")

// Unmarshal is json.Unmarshal, but reports a field that it has passed over as ErrUnknownField.
func Unmarshal[T any](text []byte, into *T) error { return unmarshal(text, reflect.ValueOf(into)) }

func unmarshal(text []byte, pointer reflect.Value) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	strict := decoder.Decode(pointer.Interface())
	if strict == nil && decoder.InputOffset() == int64(len(text)) {
		trim(pointer.Elem())
		return nil
	}
	pointer.Elem().SetZero()
	if err := json.Unmarshal(text, pointer.Interface()); err != nil || strict == nil {
		return err
	}
	return fmt.Errorf("%w %s", ErrUnknownField, strings.TrimPrefix(strict.Error(), "json: unknown field "))
}

// trim takes from a value's lists the spare room that decoding has left, since the value may be kept for months.
func trim(v reflect.Value) {
	switch l := layoutOf(v.Type()); {
	case l.whole:
	case v.Kind() == reflect.Struct:
		for _, m := range l.members {
			if field := v.FieldByIndex(m.index); !isScalar(field) {
				trim(field)
			}
		}
	case v.Kind() == reflect.Slice:
		if v.Cap() > v.Len() {
			v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		}
		for i := range v.Len() {
			trim(v.Index(i))
		}
	}
}

// A layout is how encoding/json sees a type.
type layout struct {
	// whole marks a type that is compared and replaced in one piece.
	whole   bool
	members []member
}

type member struct {
	name  string
	index []int
}

var layouts sync.Map

func layoutOf(t reflect.Type) *layout {
	if known, found := layouts.Load(t); found {
		return known.(*layout)
	}
	l := &layout{whole: isWhole(t)}
	if !l.whole && t.Kind() == reflect.Struct {
		l.members = membersOf(t)
	}
	layouts.Store(t, l)
	return l
}

func marshalsItself(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[json.Marshaler]()) || pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func isWhole(t reflect.Type) bool {
	if marshalsItself(t) {
		return true
	}
	switch t.Kind() {
	case reflect.Pointer:
		return false
	case reflect.Struct:
		return slices.ContainsFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool {
			return f.Anonymous && f.Type.Kind() == reflect.Pointer // its members come and go with it
		})
	case reflect.Slice:
		return t.Elem().Kind() == reflect.Uint8
	case reflect.Map:
		key := reflect.Zero(t.Key())
		return marshalsItself(t.Key()) || key.Kind() != reflect.String && !key.CanInt()
	}
	return true
}

// membersOf lists a struct's own members, and then those of the structs that it embeds unless their names are taken.
func membersOf(t reflect.Type) []member {
	var own, embedded []member
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		name, _, _ := strings.Cut(tag, ",")
		switch {
		case f.Anonymous && tag == "" && f.Type.Kind() == reflect.Struct:
			for _, inner := range membersOf(f.Type) {
				embedded = append(embedded, member{inner.name, slices.Concat(f.Index, inner.index)})
			}
		case f.IsExported() && tag != "-":
			own = append(own, member{cmp.Or(name, f.Name), f.Index})
		}
	}
	for _, m := range embedded {
		if findMember(own, m.name) < 0 {
			own = append(own, m)
		}
	}
	return own
}

func findMember(members []member, name string) int {
	return slices.IndexFunc(members, func(m member) bool { return m.name == name })
}
