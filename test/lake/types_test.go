//go:build integration

package lake_test

import (
	"math"
	"strings"
	"testing"

	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/test/internal/lake"
)

// The mirror test has PostgreSQL's types from a real Debezium. These are the units and shapes that it does not send.
func TestEachUnitAndShapeKeepsItsValue(t *testing.T) {
	cases := []struct {
		column      string
		value       any
		typ, prints string
	}{
		{"a time_ms", 86_399_999, "time", "23:59:59.999"},
		{"b timestamp_ms", int64(-1), "timestamp", "1969-12-31 23:59:59.999"},
		{"c timestamp_us", int64(-63517780799876544), "timestamp", "0044-03-15 12:00:00.123456 BC"},
		{"d timestamp_ns", int64(1772368496789012000), "timestamp", "2026-03-01 12:34:56.789012"},
		{"e timestamptz", "+10000-01-01T09:00:00.000001+09:00", "timestamptz", "10000-01-01 00:00:00.000001+00"},
		{"f decimal(9,2)", "-9999999.99", "decimal(9, 2)", "-9999999.99"},
		{"g decimal(18,0)", "999999999999999999", "decimal(18, 0)", "999999999999999999"},
		{"h decimal(38,10)", "-" + strings.Repeat("9", 28) + ".0000000001", "decimal(38, 10)", "-" + strings.Repeat("9", 28) + ".0000000001"},
		{"i decimal(50,1)", strings.Repeat("9", 49) + ".5", "string", strings.Repeat("9", 49) + ".5"},
		{"j double", math.Copysign(0, -1), "double", "-0"},
		{"k string", "a\x00b", "string", "a\x00b"},
		{"l array<array<int>>", []any{[]any{1, 2}, []any{}}, "list<list<int>>", "{{1,2},{}}"},
		{"m map<long>", testkit.Values{"key": int64(7)}, "map<string, long>", "{(key,7)}"},
	}
	f := start(t, lake.Directory, lake.Files)
	columns, values, names, printed := []string{"id int key"}, []any{1}, "id", "1"
	for _, c := range cases {
		columns, values, names, printed = append(columns, c.column), append(values, c.value), names+" "+c.column[:1], printed+" "+c.prints
	}
	samples := f.table("samples", columns...)
	samples.Insert(values...)
	samples.Insert(2)
	f.catchUp()
	f.want("public.samples", names+": "+printed+"; 2"+strings.Repeat(" "+lake.Null, len(cases)))
	fields := f.describe("public.samples").Fields
	for _, c := range cases {
		if got := fields[c.column[:1]].Type; got != c.typ {
			t.Errorf("%s became %s, want %s", c.column, got, c.typ)
		}
	}
}

func TestFieldIDsAreColidsNestedOnesToo(t *testing.T) {
	f := start(t, lake.SQL, lake.Files)
	orders := f.table("orders", "id int key", "legacy int", "address struct<city:string,zip:int>", "tags array<string>")
	orders.Insert(1, 5, testkit.Values{"city": "Oslo", "zip": 150}, []string{"a"})
	f.catchUp()
	orders.Alter("drop legacy", "retype address struct<city:string,zip:long,floor:int>", "add note string")
	orders.Insert(2, testkit.Values{"city": "Rome", "zip": int64(1) << 40, "floor": 3}, nil, "new")
	f.catchUp()
	f.want("public.orders", `id __dpone__dropped__legacy_2 address tags note: 1 5 (Oslo,150,NULL) {a} \N; 2 \N (Rome,1099511627776,3) \N new`)

	fields, record := f.describe("public.orders").Fields, f.Cluster.Read("canonical." + orders.Topic)[1].After()
	for prefix, row := range map[string]testkit.Row{"": record, "address.": record.Row("address")} {
		for _, field := range row {
			if got := fields[prefix+field.Name].ID; got != field.ID && field.Name != "legacy" {
				t.Errorf("%s%s has the ID %d, and in colid %d", prefix, field.Name, got, field.ID)
			}
		}
	}
}
