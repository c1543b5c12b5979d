//go:build integration

package downstream_test

import (
	"encoding/binary"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/colid/colid/test/internal/harness"
	"github.com/colid/colid/test/internal/scenario"
)

// export writes a topic's keys or values, each with its schema, for the readers in other languages.
func export(s *scenario.Scenario, file, topic string, keys bool) string {
	type record struct {
		Schema string `json:"schema"`
		Body   []byte `json:"body"`
	}
	registry, err := sr.NewClient(sr.URLs(s.Registry.URL()))
	s.Check(err)
	var records []record
	for _, r := range s.Records(topic) {
		data := r.Value
		if keys {
			data = r.Key
		}
		if data != nil {
			schema, err := registry.SchemaByID(s.Ctx, int(binary.BigEndian.Uint32(data[1:])))
			s.Check(err)
			records = append(records, record{schema.Schema, data[5:]})
		}
	}
	text, err := json.Marshal(records)
	s.Check(err)
	return s.Write(file, string(text))
}

func java(s *scenario.Scenario, arguments ...string) (string, error) {
	cmd, err := harness.Java(s.Ctx, "test/java/connect", "colid.test.ReadAvro", arguments...)
	s.Check(err)
	return harness.Output(cmd)
}

func python(s *scenario.Scenario, arguments ...string) (string, error) {
	bin, err := harness.Venv(s.Ctx, "test/downstream/requirements.txt")
	s.Check(err)
	cmd := exec.CommandContext(s.Ctx, filepath.Join(bin, "python"), append([]string{"-B"}, arguments...)...)
	return harness.Output(cmd)
}

func TestOtherReadersThroughEveryOrdinaryChange(t *testing.T) {
	s := scenario.New(t, "readers", "public")
	s.Capture(`CREATE TYPE mood AS ENUM ('calm');
		CREATE TABLE orders (id serial PRIMARY KEY, client_id bigint NOT NULL, tags text[], code int, amount numeric(10,2) DEFAULT 1.5, note text DEFAULT 'none',
			"Größe in cm" real, day date, seen timestamp(3), zoned timestamptz, a numeric, b numeric, cost money, m mood, p point, blob bytea)`,
		map[string]string{"field.name.adjustment.mode": "avro", "column.propagate.source.type": ".*"})
	const rest = "'none', 1.5, '1815-12-10', now(), now(), 3.14159, -1e30, 12.34, 'calm', '(1,2)', '\\x00ff')"
	s.Exec(2, "INSERT INTO orders VALUES (1, 101, '{a,b}', 11, 19.99, "+rest, "INSERT INTO orders VALUES (2, 102, '{}', -12, -0.01, "+rest)
	describe := func(file string) {
		s.CatchUp()
		s.Write(file, s.Colid(0, "catalog", "show", "--topic", s.Topic, "--format", "iceberg").Stdout)
	}
	s.Configure(routing)
	describe("before.json")
	s.Apply(routing, renameClient)
	for _, step := range [][2]string{
		{"RENAME client_id TO customer_id", "(3, 103, '13')"},
		{"ALTER code TYPE bigint", "(4, 104, '5000000000')"},
		{"ALTER code TYPE text", "(5, 105, '007')"},
		{"ALTER seen TYPE timestamp(6), ALTER customer_id DROP NOT NULL", "(6, NULL, NULL)"},
		{"DROP a, DROP note", "(7, 107, NULL)"},
	} {
		s.Exec(1, "ALTER TABLE orders "+step[0], "INSERT INTO orders (id, customer_id, code) VALUES "+step[1])
	}
	s.Exec(3, "DELETE FROM orders WHERE id = 3", "ALTER TABLE orders ADD channel text NOT NULL DEFAULT 'web'", "INSERT INTO orders (id, customer_id, tags) VALUES (8, 108, '{c}')")
	describe("after.json")

	values, keys := export(s, "records.json", s.Output, false), export(s, "keys.json", s.Output, true)
	for name, run := range map[string]func(arguments ...string) (string, error){
		"Java": func(arguments ...string) (string, error) { return java(s, arguments...) },
		"fastavro": func(arguments ...string) (string, error) {
			return python(s, append([]string{"read_avro.py"}, arguments...)...)
		},
	} {
		// These readers go by name, and find an old record's value under the old one.
		rows, err := run(values, "id", "client_id", "customer_id", "code", "__dpone__nc__code", "Gr__e_in_cm", "channel")
		s.Check(err)
		wantLines(t, name, rows,
			"1 101 null 11 null 1.5 null", "2 102 null -12 null 1.5 null", "3 103 103 13 null null null", "4 104 104 5000000000 null null null",
			"5 105 105 null 007 null null", "6 null null null null null null", "7 107 107 null null null null", "deleted", "8 108 108 null null null web")
		ids, err := run(keys, "id")
		s.Check(err)
		wantLines(t, name+"'s keys", ids, strings.Fields("1 2 3 4 5 6 7 3 3 8")...)
	}
	wantLines(t, "Confluent's client", confluentRead(s, "id", "client_id", "amount"),
		"1 | 1 101 19.99", "2 | 2 102 -0.01", "3 | 3 103 1.50", "4 | 4 104 1.50", "5 | 5 105 1.50", "6 | 6 None 1.50", "7 | 7 107 1.50",
		"3 | deleted", "3 | tombstone", "8 | 8 108 1.50")
	if _, err := java(s, export(s, "source.json", s.Topic, false), "id"); err == nil || !strings.Contains(err.Error(), "not BACKWARD compatible") {
		t.Errorf("of Debezium's own schemas Java says: %v", err)
	}

	table, err := python(s, "read_iceberg.py", s.Dir)
	s.Check(err)
	wantLines(t, "pyiceberg", table,
		"1:id:int", "2:customer_id:long", "3:tags:list<string>", // 4 is the list's element, and 18 the mirror client_id
		"5:code:long", "6:amount:decimal(10, 2)", "7:note:string", "8:Gr__e_in_cm:float", "9:day:date", "10:seen:timestamp",
		"11:zoned:timestamptz", "12:a:string", "13:b:string", "14:cost:string", "15:m:string", "16:p:string", "17:blob:binary",
		"19:__dpone__nc__code:string", "20:__dpone__nc__seen:long", "21:channel:string",
		"1 101 19.99 ['a', 'b'] None", "2 102 -0.01 [] None", "8 108 1.50 ['c'] web")
}
