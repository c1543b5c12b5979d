package iceberg

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	tables "github.com/apache/iceberg-go/table"
	"github.com/linkedin/goavro/v2"

	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/internal/testkit"
)

func named(primitive, name string, parameters ...string) string {
	return fmt.Sprintf(`{"type":%q,"connect.name":"io.debezium.%s","connect.parameters":{%s}}`, primitive, name, strings.Join(parameters, ","))
}

func decimal(precision, scale int) string {
	return fmt.Sprintf(`{"type":"bytes","connect.name":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"%d","connect.decimal.precision":"%d"}}`, scale, precision)
}

const (
	unsignedLong    = `{"type":"long","connect.parameters":{"__debezium.source.column.type":"BIGINT UNSIGNED"}}`
	variableDecimal = `{"type":"record","name":"io.debezium.data.VariableScaleDecimal","fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}`
	point           = `{"type":"record","name":"io.debezium.data.geometry.Point","fields":[{"name":"x","type":"double"},{"name":"y","type":"double"}]}`
)

type object = map[string]any

// A typeCase is a value in goavro's terms, and the type and the text that it must become. A time's text is its stored number.
type typeCase struct {
	avro        string
	value       any
	typ, stored string
}

// produceRow writes one row with a column for each case.
func (f *fixture) produceRow(table *testkit.Table, source string, cases ...typeCase) {
	f.t.Helper()
	fields, row := []string{}, object{}
	for i, c := range cases {
		fields, row[fmt.Sprint("c", i)] = append(fields, fmt.Sprintf(`{"name":"c%d","type":%s}`, i, c.avro)), c.value
	}
	schema := fmt.Sprintf(`{"type":"record","name":"Envelope","fields":[{"name":"after","type":{"type":"record","name":"Value","fields":[%s]}},
		{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"ts_ms","type":"long"},%s]}},{"name":"op","type":"string"}]}`,
		strings.Join(fields, ","), source)
	codec, err := goavro.NewCodec(schema)
	f.must(err)
	table.TxID++
	body, err := codec.BinaryFromNative(nil, object{"after": row, "op": "c", "source": object{"ts_ms": table.TxID, "lsn": table.TxID, "file": "binlog.1", "pos": table.TxID}})
	f.must(err)
	table.Raw(nil, testkit.Frame(f.Register(table.Topic+"-value", schema), body))
}

const (
	fromPostgres = `{"name":"lsn","type":"long"}`
	fromMySQL    = `{"name":"file","type":"string"},{"name":"pos","type":"long"}`
)

func storedText(column arrow.Array) string {
	switch c := column.(type) {
	case *array.Date32:
		return fmt.Sprint(int32(c.Value(0)))
	case *array.Time64:
		return fmt.Sprint(int64(c.Value(0)))
	case *array.Timestamp:
		return fmt.Sprint(int64(c.Value(0)))
	case *array.Decimal128:
		return c.Value(0).BigInt().String()
	}
	return column.ValueStr(0)
}

func (f *fixture) wantCases(name string, cases []typeCase) {
	f.t.Helper()
	stored := f.load(name)
	all, err := stored.Scan().ToArrowTable(f.ctx)
	f.must(err)
	defer all.Release()
	for i, c := range cases {
		typ, text := stored.Schema().Field(i).Type.String(), storedText(all.Column(i).Data().Chunk(0))
		if typ != c.typ || text != c.stored {
			f.t.Errorf("%v of %s is the %s %s, want the %s %s", c.value, c.avro, typ, text, c.typ, c.stored)
		}
	}
}

// rewrite has the sink read all of a table's rows and write them again, as its compaction does.
func (f *fixture) rewrite(topic string) {
	f.t.Helper()
	target, err := Open(f.ctx, f.open().Config, "lake", f.log())
	f.must(err)
	opened, state, err := target.Open(f.ctx, topic)
	f.must(err)
	defer opened.Close()
	f.must(opened.Write(f.ctx, &sink.Batch{Before: state, After: state}))
	f.must(opened.(*table).rewriteRows(f.ctx, opened.(*table).files.sorted()))
	f.must(opened.Commit(f.ctx))
}

func TestEachTypeKeepsItsValueAlsoWhenItIsWrittenAgain(t *testing.T) {
	const infinity = "9223372036854775807"
	postgres := []typeCase{
		{`"boolean"`, true, "boolean", "true"},
		{`{"type":"int","connect.type":"int16"}`, -32768, "int", "-32768"},
		{`"int"`, math.MinInt32, "int", "-2147483648"},
		{`"long"`, int64(math.MinInt64), "long", "-9223372036854775808"},
		{`"float"`, float32(0.1), "float", "0.1"},
		{`"float"`, float32(math.Inf(-1)), "float", "-Inf"},
		{`"double"`, math.NaN(), "double", "NaN"},
		{`"double"`, math.Copysign(0, -1), "double", "-0"},
		{decimal(5, 2), []byte{0xff}, "decimal(5, 2)", "-1"},
		{decimal(18, 2), []byte{0x80, 0, 0, 0, 0}, "decimal(18, 2)", "-549755813888"},
		{decimal(38, 10), []byte{0xff, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}, "decimal(38, 10)", "-1329227995784915872903807060280344576"},
		{decimal(20, 0), []byte{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x80}, "decimal(20, 0)", "128"},
		{decimal(50, 2), []byte{1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}, "string", "3402823669209384634633746074317682114.56"},
		{decimal(4, -2), []byte{12}, "string", "1200"},
		{variableDecimal, object{"scale": 2, "value": []byte{100}}, "string", "1.00"},
		{`"string"`, "a NUL \x00 and 🙂", "string", "a NUL \x00 and 🙂"},
		{`"string"`, "", "string", ""},
		{`"bytes"`, []byte{0, 0xff}, "binary", "AP8="},
		{named("int", "time.Date"), -719163, "date", "-719163"},
		{named("int", "time.Date"), -2147472692, "date", "2147483647"},
		{named("int", "time.Date"), -2147472691, "date", "-2147483647"},
		{named("int", "time.Time"), 86_399_999, "time", "86399999000"},
		{named("long", "time.MicroTime"), int64(86_399_999_999), "time", "86399999999"},
		{named("long", "time.NanoTime"), int64(1000), "time", "1"},
		{named("long", "time.Timestamp"), int64(-1), "timestamp", "-1000"},
		{named("long", "time.Timestamp"), int64(9223372036825200000), "timestamp", infinity},
		{named("long", "time.MicroTimestamp"), int64(-9223372036832400000), "timestamp", "-" + infinity},
		{named("long", "time.MicroTimestamp"), int64(-63517780799876544), "timestamp", "-63517780799876544"},
		{named("long", "time.NanoTimestamp"), int64(1772368496789012000), "timestamp", "1772368496789012"},
		{`{"type":"long","logicalType":"timestamp-millis"}`, int64(1500), "timestamptz", "1500000"},
		{named("string", "time.ZonedTimestamp"), "1970-01-01T09:00:00.000001+09:00", "timestamptz", "1"},
		{named("string", "time.ZonedTimestamp"), "1969-12-31T23:59:59.5Z", "timestamptz", "-500000"},
		{named("string", "time.ZonedTimestamp"), "+10000-01-01T00:00:00Z", "timestamptz", "253402300800000000"},
		{named("string", "time.ZonedTimestamp"), "-0043-03-15T12:00:00.123456Z", "timestamptz", "-63517780799876544"},
		{named("string", "time.ZonedTimestamp"), "-infinity", "timestamptz", "-" + infinity},
		{named("string", "time.ZonedTime"), "10:00:00.25Z", "string", "10:00:00.25Z"},
		{named("string", "time.IsoDate"), "1969-12-31Z", "date", "-1"},
		{named("string", "time.IsoTime"), "00:00:01.789Z", "time", "1789000"},
		{named("string", "time.IsoTimestamp"), "2026-03-01T12:34:56.789012000Z", "timestamp", "1772368496789012"},
		{named("long", "time.MicroDuration"), int64(-86_400_500_000), "long", "-86400500000"},
		{named("string", "data.Uuid"), "0b9f7c1e-5d55-4a0c-9d0e-3c6f6f0a1b2c", "string", "0b9f7c1e-5d55-4a0c-9d0e-3c6f6f0a1b2c"},
		{named("bytes", "data.Bits", `"length":"12"`), []byte{0x03, 0x02}, "string", "001000000011"},
		{point, object{"x": -0.1, "y": 2.0}, "string", `{"x":-0.1,"y":2}`},
		{`{"type":"array","items":["null","string"]}`, []any{goavro.Union("string", ""), nil}, "list<string>", `["",null]`},
		{`{"type":"array","items":{"type":"array","items":"int"}}`, []any{[]any{}, []any{1, 2}}, "list<list<int>>", "[[],[1,2]]"},
		{`{"type":"map","values":["null","long"]}`, object{"k": nil}, "map<string, long>", `[{"key":"k","value":null}]`},
	}
	mysql := []typeCase{
		{unsignedLong, int64(-1), "decimal(20, 0)", "18446744073709551615"},
		{named("long", "time.MicroTime"), int64(-3_020_399_000_000), "long", "-3020399000000"},
		{named("int", "time.Year"), 2155, "int", "2155"},
	}
	f := start(t)
	f.produceRow(f.table("postgres", "id int"), fromPostgres, postgres...)
	f.produceRow(f.table("mysql", "id int"), fromMySQL, mysql...)
	f.catchUp()
	f.wantCases("mysql", mysql)
	f.wantCases("postgres", postgres)
	f.rewrite("shop.public.postgres")
	f.wantCases("postgres", postgres)
}

func TestValuesThatWouldBeCutAreHeld(t *testing.T) {
	f := start(t)
	cases := []struct {
		avro  string
		value any
		says  string
	}{
		{named("long", "time.NanoTimestamp"), int64(1001), "finer than a microsecond"},
		{named("string", "time.ZonedTimestamp"), "2026-01-01T00:00:00.0000001Z", "finer than a microsecond"},
		{named("string", "time.ZonedTimestamp"), "yesterday", "not a date or time"},
		{named("long", "time.Timestamp"), int64(math.MaxInt64 / 500), "out of Iceberg's range"},
		{named("int", "time.Time"), 86_400_000, "out of Iceberg's range"},
		{decimal(2, 0), []byte{100}, "more digits"},
		{`"string"`, "\xff", "not UTF-8"},
	}
	for i, c := range cases {
		f.produceRow(f.table(fmt.Sprint("t", i), "id int"), fromPostgres, typeCase{avro: c.avro, value: c.value})
	}
	holds := f.try()
	for i, c := range cases {
		f.wantHold(holds, fmt.Sprint("t", i), sink.CodeBadValue, c.says)
	}
	f.sinkKeys = "on_bad_value: write_null"
	f.catchUp()
	f.want("t0", "c0", "null")
}

func TestATypeWidensOnlyAsIcebergLetsIt(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int")
	write := func(integer string, n any, precision int, digits ...byte) {
		f.produceRow(orders, fromMySQL, typeCase{avro: integer, value: n}, typeCase{avro: decimal(precision, 2), value: digits})
	}
	write(`"int"`, 1, 9, 0x9c)
	f.catchUp()
	write(unsignedLong, int64(math.MaxInt64), 50, 0xfe)
	f.catchUp()
	f.wantColumns("orders", "1:c0 long; 2:c1 decimal(38, 2)")
	f.rewrite(orders.Topic)
	f.want("orders", "c0 c1", "1 -1; 9223372036854775807 -0.02")
	write(unsignedLong, int64(-1), 50, 1)
	f.wantHold(f.try(), "orders", sink.CodeBadValue, "c0: it has more digits")
}

func TestNestedFieldsHaveTheCatalogsIDs(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "address struct<city:string,zip:int>", "lines array<struct<sku:string>>", "tags map<int>")
	orders.Insert(1, object{"city": "Oslo", "zip": 150}, []object{{"sku": "a"}}, object{"k": 1})
	orders.Insert(2, object{}, []object{}, nil)
	f.catchUp()
	orders.Alter("retype address struct<town:string,zip:long>", "retype lines array<struct<sku:string,n:int>>")
	orders.Insert(3, object{"town": "Bergen", "zip": int64(1 << 40)}, []object{{"sku": "b", "n": 2}}, nil)
	f.catchUp()
	f.apply(alias("address.city", "address.town"))
	f.catchUp()

	schema := f.load("orders").Schema()
	catalog := f.open().Catalog.Get(orders.Topic).Table
	for _, c := range catalog.Columns {
		for _, id := range append(c.InnerIDs, c.ID) {
			if _, found := schema.FindFieldByID(id); !found && c.MirrorOf == 0 {
				t.Errorf("no field has the ID %d, of %s", id, c.Name)
			}
		}
	}
	f.wantColumns("orders", "1:id int; 2:address <3:town string, 4:zip long, 11:__dpone__dropped__town_11 string>; "+
		"5:lines <6:element <7:sku string, 12:n int>>; 8:tags <9:key string, 10:value int>")
	f.want("orders", "id lines tags", `1 [{"n":null,"sku":"a"}] [{"key":"k","value":1}]; 2 [] null; 3 [{"n":2,"sku":"b"}] null`)
	const merged = `{"__dpone__dropped__town_11":null,`
	f.want("orders", "id address", `1 `+merged+`"town":"Oslo","zip":150}; 2 `+merged+`"town":null,"zip":null}; 3 `+merged+`"town":"Bergen","zip":1099511627776}`)
}

func TestALateMergeOfTwoStructsKeepsTheirFields(t *testing.T) {
	f := start(t)
	orders, wider := f.table("orders", "id int key", "address struct<city:string,zip:int>"), f.table("wider", "id int key", "address struct<city:string>")
	orders.Insert(1, object{"city": "Oslo", "zip": 150})
	wider.Insert(1, object{"city": "Oslo"})
	orders.Alter("rename address place", "retype place struct<zip:int,city:string>")
	wider.Alter("rename address place", "retype place struct<city:string,zip:int>")
	orders.Insert(2, object{"city": "Bergen", "zip": 5003})
	wider.Insert(2, object{"city": "Bergen", "zip": 5003})
	f.catchUp()
	f.apply(alias("address", "place"))
	for range 2 {
		holds := f.try()
		f.want("orders", "id place", `1 {"city":"Oslo","zip":150}; 2 {"city":"Bergen","zip":5003}`)
		if h := holds[wider.Topic]; !strings.Contains(h.Message, errNoSuchField.Error()) {
			t.Errorf("the hold is %+v", h)
		}
		f.must(errors.Join(os.RemoveAll(f.load("orders").Location()), os.RemoveAll(f.load("wider").Location()))) // and again from the start
	}
}

func TestAFileIsSkippedOnlyIfItsBoundsAllow(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "name string", "price decimal(9,2)", "paid boolean")
	orders.Insert(-5, "b", "-1.50", true)
	orders.Insert(300, "ä", "2.00", false)
	f.catchUp()
	orders.Insert(1000, strings.Repeat("z", 100), nil)
	f.catchUp()
	for _, c := range []struct {
		filter iceberg.BooleanExpression
		files  int
		want   string
	}{
		{iceberg.EqualTo(iceberg.Reference("id"), int32(-5)), 1, "-5"},
		{iceberg.GreaterThan(iceberg.Reference("id"), int32(300)), 1, "1000"},
		{iceberg.GreaterThan(iceberg.Reference("name"), "c"), 2, "1000; 300"},
		{iceberg.LessThan(iceberg.Reference("price"), "-1.49"), 1, "-5"},
		{iceberg.IsNull(iceberg.Reference("paid")), 1, "1000"},
	} {
		f.want("orders", "id", c.want, tables.WithRowFilter(c.filter))
		if tasks, err := f.load("orders").Scan(tables.WithRowFilter(c.filter)).PlanFiles(f.ctx); err != nil || len(tasks) != c.files {
			t.Errorf("%s reads %d files: %v", c.filter, len(tasks), err)
		}
	}
}

func TestALongTextHidesNoRowFromAFilter(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "name string")
	for id, name := range []string{"a", "m", strings.Repeat("z", 5000)} {
		orders.On(0).Insert(id, name)
	}
	f.catchUp()
	f.want("orders", "id", "1", tables.WithRowFilter(iceberg.EqualTo(iceberg.Reference("name"), "m")))
}

func TestNamesStayText(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "_file string", "__colid_version string")
	orders.Source.Schema, orders.Source.Table = "..", "a/b %20?#"
	orders.Insert(1, "x", "y")
	f.catchUp()
	f.want("%2E%2E/a%2Fb %2520?#", "id _file_2 source__colid_version", "1 x y")
}
