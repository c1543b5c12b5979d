package avroid_test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/colid/colid/avroid"
	"github.com/colid/colid/resolver"
)

const unchanged = "__debezium_unavailable_value"

var null = longs(0)

func some(value ...[]byte) []byte { return join(longs(1), join(value...)) }

func expect(t *testing.T, what string, p *pipeline, body, want []byte) {
	t.Helper()
	if got, err := p.project(nil, body); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s: %v\n got %x\nwant %x", what, err, got, want)
	}
}

func expectRefusal(t *testing.T, what string, p *pipeline, body []byte, code string) {
	t.Helper()
	if got, err := p.project(nil, body); codeOf(err) != code {
		t.Errorf("%s: got %x, %v; want %s", what, got, err, code)
	}
}

func TestTwoNamesInOneRow(t *testing.T) {
	const conflict = avroid.CodeConflict + ":new:old"
	schema := envelope(record("Value", "old", optional(`"string"`), "new", optional(`"string"`)))
	p := compile(t, renaming("new", "old"), avroid.Options{}, nil, schema)[0]
	a, b, mark := some(text("a")), some(text("b")), some(text(unchanged))
	insert := func(row ...[]byte) []byte { return event(nil, join(row...), monday) }

	expect(t, "equal values", p, insert(a, a), insert(a))
	expect(t, "only the alias", p, insert(a, null), insert(a))
	expect(t, "only the canonical name", p, insert(null, b), insert(b))
	expect(t, "neither", p, insert(null, null), insert(null))
	expect(t, "a placeholder and a value", p, insert(a, mark), insert(a))
	expect(t, "a placeholder and a null", p, insert(mark, null), insert(mark))
	expect(t, "the update that repairs a row", p, event(join(a, b), join(a, a), monday), event(b, a, monday))
	expectRefusal(t, "different values", p, insert(a, b), conflict)
	expectRefusal(t, "an empty string is a value", p, insert(a, some(text(""))), conflict)

	strict := compile(t, renaming("new", "old"), avroid.Options{NullConflicts: true}, nil, schema)[0]
	expectRefusal(t, "a null under alias_null: conflict", strict, insert(a, null), conflict)

	flat := compile(t, renaming("new", "old"), avroid.Options{}, nil, record("Row", "new", decimal(12, 2), "old", `"int"`, "__deleted", `"string"`))[0]
	got, err := flat.project(nil, join(unscaled("600"), longs(5), text("true")))
	if want := join(some(unscaled("600")), some(text("true"))); err != nil || !bytes.Equal(got, want) {
		t.Errorf("a flat delete is an old image: got %x, %v; want %x", got, err, want)
	}
	padded := join([]byte{0x88, 0}, []byte("true"))
	got, err = flat.project(nil, join(unscaled("600"), longs(5), padded))
	if want := join(some(unscaled("600")), some(padded)); err != nil || !bytes.Equal(got, want) {
		t.Errorf("a flat delete whose mark has an overlong length: got %x, %v; want %x", got, err, want)
	}
}

func TestARoutedPlaceholderIsNoNullInItsParent(t *testing.T) {
	var perByte []byte
	for _, b := range []byte(unchanged) {
		perByte = join(perByte, some(longs(int64(b))))
	}
	marks := map[string][]byte{
		`"string"`:                  text(unchanged),
		`"bytes"`:                   text(unchanged),
		array(optional(`"string"`)): join(longs(1), some(text(unchanged)), longs(0)),
		array(optional(`"long"`)):   join(longs(28), perByte, longs(0)),
		array(optional(date)):       join(longs(28), perByte, longs(0)),
		`{"type":"map","values":["null","string"]}`: join(longs(1), text(unchanged), some(text(unchanged)), longs(0)),
	}
	settings := resolver.Settings{Evolution: resolver.Evolution{OnTypeChange: "new_column"}}
	routed := func(parent, source string, o avroid.Options) *pipeline {
		return compile(t, settings, o, nil, record("Row", "v", parent), record("Row", "v", optional(source)))[1]
	}
	for parent, parentMark := range marks {
		for source, mark := range marks {
			if parent != source {
				expect(t, source+" beside "+parent, routed(parent, source, avroid.Options{}), some(mark), join(some(parentMark), some(mark)))
			}
		}
	}
	uuids := join(longs(1), some(text("b68a35a7-17ad-35b3-af2a-ae46edb4545a")), longs(0))
	expect(t, "an array of UUIDs", routed(`"string"`, array(optional(debezium("string", "data.Uuid"))), avroid.Options{}),
		some(uuids), join(some(text(unchanged)), some(uuids)))

	p := routed(`"bytes"`, `"string"`, avroid.Options{Placeholder: "same"})
	expect(t, "the configured placeholder", p, some(text("same")), join(some(text("same")), some(text("same"))))
	p = routed(`"bytes"`, `"string"`, avroid.Options{Placeholder: "hex:41ff"})
	expect(t, "a placeholder in hexadecimal", p, some(text("A\ufffd")), join(some(text("A\xff")), some(text("A\ufffd"))))
	expect(t, "any other text", p, some(text(unchanged)), join(null, some(text(unchanged))))
	expect(t, "a null", p, null, join(null, null))
	expect(t, "a parent with no placeholder", routed(`"long"`, `"string"`, avroid.Options{}), some(text(unchanged)), join(null, some(text(unchanged))))
}

func TestAPlaceholderIsNeverConvertedAsAValue(t *testing.T) {
	mark := longs(28)
	for _, b := range []byte(unchanged) {
		mark = join(mark, some(longs(int64(b))))
	}
	mark = join(mark, longs(0))
	ints := array(optional(`"int"`))
	expect(t, "into longs", converter(t, ints, array(`"long"`)), mark, some(mark))
	expect(t, "into decimals", converter(t, ints, array(decimal(12, 2))), mark, some(perByte(func(b byte) []byte { return unscaled(fmt.Sprint(100 * int(b))) })))
}

func TestSourceTime(t *testing.T) {
	var c avroid.Cursor
	for _, each := range []struct {
		schema string
		body   []byte
		want   resolver.Time
	}{
		{envelope(record("Value", "ts_ms", `"long"`)), event(nil, longs(5), monday), monday},
		{record("Row", "__source_ts_ms", optional(`"long"`)), some(longs(monday + 1)), monday + 1},
		{record("Row", "__source_ts_ms", optional(`"long"`)), null, 0},
		{record("Row", "ts_ms", `"long"`), longs(monday), 0},
	} {
		if err := parse(t, each.schema).Scan(&c, each.body); err != nil || c.Time != each.want {
			t.Errorf("%s: got %d, %v; want %d", each.schema, c.Time, err, each.want)
		}
	}
}

func TestAPaddedUnionTagIsRefusedAtAnyDepth(t *testing.T) {
	inner := record("Inner", "a", optional(`"int"`), "b", `"int"`)
	p := compile(t, resolver.Settings{}, avroid.Options{}, nil, record("Row", "s", inner))[0]
	expect(t, "a plain tag", p, longs(1, 5, 6), longs(1, 1, 5, 1, 6))
	expectRefusal(t, "a padded tag", p, join([]byte{0x82, 0}, longs(7, 8)), avroid.CodeMalformed)
}
