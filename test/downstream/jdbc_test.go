//go:build integration

package downstream_test

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/colid/colid/test/internal/harness"
	"github.com/colid/colid/test/internal/scenario"
)

// A warehouse is a database whose table orders Debezium's JDBC sink fills from one topic.
type warehouse struct {
	*scenario.Scenario

	worker   *harness.Connect
	database string
	config   map[string]string
}

const ordersTable = "CREATE TABLE orders (id int PRIMARY KEY, client_id bigint, code int, amount numeric(10,2));"

// newWarehouse runs the setup in a new database, and starts the sink.
func newWarehouse(s *scenario.Scenario, name, topic, format, setup string) warehouse {
	w := warehouse{Scenario: s, worker: sinkWorker(s), database: s.Name + "_" + name}
	s.Check(s.Postgres.Exec(s.Ctx, "postgres", "CREATE DATABASE "+w.database))
	s.Check(s.Postgres.Exec(s.Ctx, w.database, setup))
	w.config = harness.JDBCSink(s.Registry.URL(), topic, s.Postgres.Port, w.database, "orders")
	if format == "json" {
		maps.Copy(w.config, scenario.JSON())
	}
	s.T.Cleanup(func() { _ = w.worker.DeleteConnector(context.WithoutCancel(s.Ctx), w.database) }) // it may never have started
	w.start()
	return w
}

func (w warehouse) start() { w.Check(w.worker.PutConnector(w.Ctx, w.database, w.config)) }

// stop first waits for the sink's offsets, or it might read records with a former column again, and add that column back.
func (w warehouse) stop() {
	w.Check(w.worker.Await(w.Ctx, w.database, func(ctx context.Context) error {
		group := "connect-" + w.database
		lags, err := w.Kafka.Admin.Lag(ctx, group)
		if lag := lags[group].Lag; err == nil && (lag.IsEmpty() || lag.Total() > 1) { // a transaction's marker stays unread
			return fmt.Errorf("the sink's group lags by %d", lag.Total())
		}
		return err
	}))
	w.Check(w.worker.DeleteConnector(w.Ctx, w.database))
}

// query returns a line for each row.
func query(ctx context.Context, s *scenario.Scenario, database, sql string) (text string, err error) {
	conn, err := pgx.Connect(ctx, s.Postgres.URL(database))
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	return text, conn.QueryRow(ctx, "SELECT string_agg(r::text, E'\\n' ORDER BY r) FROM ("+sql+") r").Scan(&text)
}

// await waits until a query gives the rows. It returns early if the sink fails.
func (w warehouse) await(sql, want string) error {
	return w.worker.Await(w.Ctx, w.database, func(ctx context.Context) error {
		got, err := query(ctx, w.Scenario, w.database, sql)
		if err == nil && got != want {
			err = fmt.Errorf("%s gives\n%s\nand not\n%s", sql, got, want)
		}
		return err
	})
}

// awaitSource runs colid, and waits until the warehouse's columns equal the whole of the source table.
func (w warehouse) awaitSource(columns string) {
	w.T.Helper()
	w.CatchUp()
	source, err := query(w.Ctx, w.Scenario, w.Name, "SELECT * FROM orders")
	w.Check(err)
	w.Check(w.await("SELECT "+columns+" FROM orders", source))
}

// planMigration returns a function that applies a phase.
func (w warehouse) planMigration() func(phase string) {
	w.Write("connection.json", fmt.Sprintf(`{"type": "postgres", "host": "127.0.0.1", "port": %d, "user": "postgres", "database": %q}`, w.Postgres.Port, w.database))
	pack := w.Colid(0, "schema", "migration", "plan", "--topic", w.Topic, "--table", "public.orders", "--target-connection", "connection.json", "--format", "json").Stdout
	var id struct {
		Pack string `json:"pack_id"`
	}
	w.Check(json.Unmarshal([]byte(pack), &id))
	w.Write("pack.json", pack)
	w.Write("approval.yaml", "pack_id: "+id.Pack+"\napproved_by: the test\n")
	return func(phase string) {
		w.T.Helper()
		w.Colid(0, "schema", "migration", "apply", "--plan", "pack.json", "--target-connection", "connection.json", "--approval", "approval.yaml", "--execute", "--phase", phase)
	}
}

// Two sinks load one history: one from the canonical topic, and one straight from Debezium's.
func TestASinkThatMatchesByName(t *testing.T) {
	for _, format := range []string{"avro", "json"} {
		t.Run(format, func(t *testing.T) {
			s := scenario.New(t, "sink_"+format, "public")
			var converters map[string]string
			if format == "json" {
				converters = scenario.JSON()
			}
			s.Capture(ordersTable+"INSERT INTO orders SELECT n, 100 + n, n, n * 1.25 FROM generate_series(1, 5) n", converters)
			s.Await(5)
			s.Configure("format: "+format, routing)
			s.CatchUp()
			with, without := newWarehouse(s, "with", s.Output, format, ordersTable), newWarehouse(s, "without", s.Topic, format, ordersTable)
			with.awaitSource("id, client_id, code, amount")

			s.Apply("format: "+format, routing, renameClient)
			phase := with.planMigration()
			phase("expand")
			s.Exec(4, "ALTER TABLE orders RENAME client_id TO customer_id",
				"UPDATE orders SET customer_id = 202 WHERE id = 2", "DELETE FROM orders WHERE id = 3", "INSERT INTO orders VALUES (6, 106, 6, 7.5)")
			with.awaitSource("id, client_id, code, amount") // readers of the old name go on
			phase("backfill")
			phase("validate")
			with.awaitSource("id, customer_id, code, amount")
			split := "(1,101,)\n(2,102,202)\n(4,104,)\n(5,105,)\n(6,,106)"
			s.Check(without.await("SELECT id, client_id, customer_id FROM orders", split))

			s.Apply("format: "+format, routing)
			s.Exec(1, "UPDATE orders SET customer_id = 206 WHERE id = 6")
			with.awaitSource("id, customer_id, code, amount")
			phase("contract")

			s.Exec(4, "ALTER TABLE orders ALTER code TYPE text", "UPDATE orders SET code = 'SAVE10', customer_id = NULL WHERE id = 2",
				"DELETE FROM orders WHERE id = 4", "INSERT INTO orders VALUES (7, 107, '007', 8.75)")
			with.awaitSource(`id, customer_id, coalesce("__dpone__nc__code", code::text), amount`)
			if err := without.await("SELECT max(id) FROM orders", "(7)"); err == nil || !strings.Contains(err.Error(), `column "code" is of type integer`) {
				t.Errorf("without colid the sink gives: %v", err)
			}
			s.Check(with.await("SELECT column_name FROM information_schema.columns WHERE table_name = 'orders'", "(__dpone__nc__code)\n(amount)\n(code)\n(customer_id)\n(id)"))
		})
	}
}

// The output's key keeps its first field name, so the sink must be told the new one when the table loses the old.
func TestASinkWhoseKeyColumnIsRenamed(t *testing.T) {
	s := scenario.New(t, "sink_key", "public")
	s.Capture(ordersTable+"INSERT INTO orders SELECT n, 100 + n, n, n * 1.25 FROM generate_series(1, 5) n", nil)
	s.Await(5)
	s.Configure()
	s.CatchUp()
	w := newWarehouse(s, "with", s.Output, "avro", ordersTable)
	w.awaitSource("id, client_id, code, amount")

	s.Apply(scenario.Renames("id", "order_id"))
	phase := w.planMigration()
	phase("expand")
	s.Exec(4, "ALTER TABLE orders RENAME id TO order_id",
		"UPDATE orders SET code = 22 WHERE order_id = 2", "DELETE FROM orders WHERE order_id = 3", "INSERT INTO orders VALUES (6, 106, 6, 7.5)")
	w.awaitSource("id, client_id, code, amount")
	phase("backfill")
	phase("validate")
	s.Apply()
	s.Exec(1, "UPDATE orders SET code = 66 WHERE order_id = 6")
	w.awaitSource("order_id, client_id, code, amount")

	w.stop()
	phase("contract")
	w.config["transforms"] = "key"
	w.config["transforms.key.type"] = "org.apache.kafka.connect.transforms.ReplaceField$Key"
	w.config["transforms.key.renames"] = "id:order_id"
	w.start()
	s.Exec(4, "UPDATE orders SET code = 11 WHERE order_id = 1", "DELETE FROM orders WHERE order_id = 4", "INSERT INTO orders VALUES (7, 107, 7, 8.75)")
	w.awaitSource("order_id, client_id, code, amount")
	s.Check(w.await("SELECT column_name FROM information_schema.columns WHERE table_name = 'orders'", "(amount)\n(client_id)\n(code)\n(order_id)"))
}

func TestASinkCreatesTheSourcesOwnTypes(t *testing.T) {
	s := scenario.New(t, "sink_types", "public")
	s.Capture("CREATE TABLE orders (id int PRIMARY KEY, old_note varchar(2000), host inet); INSERT INTO orders VALUES (1, 'a', '10.0.0.1')",
		map[string]string{"column.propagate.source.type": ".*"})
	s.Await(1)
	s.Configure(scenario.Renames("old_note", "note"))
	s.CatchUp()
	w := newWarehouse(s, "with", s.Output, "avro", "SELECT")
	w.awaitSource("id, note, host")
	s.Check(w.await("SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = 'orders'::regclass AND attnum > 0",
		"(host,inet)\n(id,integer)\n(note,\"character varying(2000)\")"))
}
