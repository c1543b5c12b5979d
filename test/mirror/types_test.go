//go:build integration

package mirror_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/colid/colid/test/internal/harness"
	"github.com/colid/colid/test/internal/lake"
)

// Each type has three values, which must print in the copy as they do in the source.
var typeSamples = map[string][3]string{
	"smallint":         {"-32768", "0", "32767"},
	"bigint":           {"-9223372036854775808", "0", "9223372036854775807"},
	"real":             {"0.1", "NaN", "-Infinity"},
	"double precision": {"0.1", "1e308", "Infinity"},
	"numeric(12,2)":    {"-1234567890.12", "0", "0.01"},
	"numeric":          {"123456789012345678901234567890.123456789", "-0.5", "100"},
	"boolean":          {"true", "false", "true"},
	"text":             {"", "a\tb\n\\N", "日本語 🙂"},
	"bytea":            {"", `\x00ff`, `\x5c`},
	"date":             {"0044-03-15", "infinity", "-infinity"},
	"time":             {"00:00", "12:00:00.5", "23:59:59.999999"},
	"time(3)":          {"00:00", "12:00:00.5", "23:59:59.999"},
	"timetz":           {"00:00Z", "12:00:00.5Z", "23:59:59.999999Z"},
	"timestamp":        {"1969-12-31 23:59:59.999999", "infinity", "-infinity"},
	"timestamp(3)":     {"1969-12-31 23:59:59.999", "infinity", "-infinity"},
	"timestamptz":      {"2026-01-01 00:00:00.5+09", "infinity", "-infinity"},
	"interval":         {"1 year 2 months 3 days 04:05:06.78", "-36 hours", "0"},
	"uuid":             {"0b9f7c1e-5d55-4a0c-9d0e-3c6f6f0a1b2c", "00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff"},
	"json":             {`{"b": 1,  "a": 2}`, "null", `"é"`},
	"jsonb":            {`{"a": [1.50, null]}`, "null", "[]"},
	"xml":              {"<a/>", "text", "<a>é</a>"},
	"bit(12)":          {"001000000011", "000000000000", "111111111111"},
	"point":            {"(-0.1,1e10)", "(0,0)", "(1,2)"},
	"cidr":             {"10.0.0.0/8", "::1/128", "192.0.2.0/24"},
	"int4range":        {"[1,5)", "empty", "(,)"},
	"mood":             {"calm", "very happy", "calm"},
	"text[]":           {`{"a,b","\"",NULL}`, "{}", `{"NULL",""}`},
	"integer[]":        {"{1,NULL}", "{}", "{-1}"},
	"numeric(6,2)[]":   {"{-9999.99,NULL}", "{}", "{0}"},
}

// icebergSpellings has the values of types that Iceberg lacks, as the text that it gets and as PostgreSQL prints them.
var icebergSpellings = map[string]string{
	"00:00:00Z": "00:00:00+00", "12:00:00.5Z": "12:00:00.5+00", "23:59:59.999999Z": "23:59:59.999999+00",
	"P1Y2M3DT4H5M6.78S": "1 year 2 mons 3 days 04:05:06.78", "P0Y0M0DT-36H0M0S": "-36:00:00", "P0Y0M0DT0H0M0S": "00:00:00",

	`{"x":-0.1,"y":10000000000,"wkb":"AQEAAACamZmZmZm5vwAAACBfoAJC","srid":null}`: "(-0.1,10000000000)",
	`{"x":0,"y":0,"wkb":"AQEAAAAAAAAAAAAAAAAAAAAAAAAA","srid":null}`:              "(0,0)",
	`{"x":1,"y":2,"wkb":"AQEAAAAAAAAAAADwPwAAAAAAAABA","srid":null}`:              "(1,2)",
}

func TestEachTypeFromASnapshotAndFromTheLog(t *testing.T) {
	m := newMirror(t, "typed", lake.Directory, lake.Files)
	m.lake.asInSource = icebergSpellings
	m.source = createDatabase(t, m.Postgres, m.name)
	run := func(statement string) {
		_, err := m.source.ExecContext(t.Context(), statement)
		harness.Require(t, err)
	}
	var definitions strings.Builder
	var rows [3]string
	for typ, values := range typeSamples {
		fmt.Fprintf(&definitions, ", a_%s %s", strings.NewReplacer(" ", "_", "(", "_", ",", "_", ")", "", "[]", "_array").Replace(typ), typ)
		for i, value := range values {
			rows[i] += ", $$" + value + "$$"
		}
	}
	insert := func(firstID int) {
		for i, row := range rows {
			run(fmt.Sprintf("INSERT INTO samples VALUES (%d%s)", firstID+i, row))
		}
		run(fmt.Sprintf("INSERT INTO samples VALUES (%d)", firstID+len(rows)))
	}
	run("CREATE TYPE mood AS ENUM ('calm', 'very happy'); CREATE TABLE samples (id int PRIMARY KEY" + definitions.String() + ")")
	insert(10)
	connector := m.prepare()
	connector["interval.handling.mode"] = "string"
	m.capturePostgres(connector)
	insert(20)
	m.awaitEqual("the inserts")
}
