//go:build integration

package proof

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/resolver"
	"github.com/colid/colid/test/internal/harness"
)

const password = "hunter2"

var (
	databases      atomic.Int32
	stopPostgres   = func() {}
	sharedPostgres = sync.OnceValues(func() (*harness.Postgres, error) {
		p, err := harness.StartPostgres(context.Background())
		if err != nil {
			return nil, err
		}
		stopPostgres = p.Close
		return p, p.Exec(context.Background(), "postgres", "CREATE ROLE colid LOGIN")
	})
)

func TestMain(m *testing.M) {
	defer func() { stopPostgres() }()
	m.Run()
}

// A deployment is a colid.yaml in a directory, and the cluster that it names.
type deployment struct {
	t        *testing.T
	dir      string
	brokers  []string
	registry string
}

// configure writes a config that reads every table of the connector shop. more is added to the file.
func (d *deployment) configure(url string, more ...string) {
	text := fmt.Sprintf("name: shop\nkafka: {brokers: [%q]}\nregistry: {url: %q}\ntopic_pattern: 'shop\\..*'\nhttp: {listen: \"off\"}\n", d.brokers[0], d.registry)
	if url != "" {
		text += fmt.Sprintf("sources: {shop: {postgres_url: %q}}\n", url)
	}
	harness.Require(d.t, os.WriteFile(filepath.Join(d.dir, "colid.yaml"), []byte(text+strings.Join(more, "\n")+"\n"), 0o600))
}

func (d *deployment) rewriteConfig(from, to string) {
	path := filepath.Join(d.dir, "colid.yaml")
	text, err := os.ReadFile(path)
	harness.Require(d.t, err)
	harness.Require(d.t, os.WriteFile(path, []byte(strings.Replace(string(text), from, to, 1)), 0o600))
}

func (d *deployment) try(arguments ...string) harness.Result {
	d.t.Helper()
	ctx, cancel := context.WithTimeout(d.t.Context(), 3*time.Minute)
	defer cancel()
	result, err := harness.RunColid(ctx, d.dir, arguments...)
	if err != nil {
		d.t.Fatalf("colid %v: %v\n%s", arguments, err, result.Stderr)
	}
	if strings.Contains(result.Stdout+result.Stderr, password) {
		d.t.Errorf("colid %v shows the password:\n%s%s", arguments, result.Stdout, result.Stderr)
	}
	return result
}

// colid runs a command line, and checks its exit status and that it prints some texts.
func (d *deployment) colid(status int, line string, says ...string) string {
	d.t.Helper()
	result := d.try(strings.Fields(line)...)
	printed := result.Stdout + result.Stderr
	if result.Status != status || slices.ContainsFunc(says, func(text string) bool { return !strings.Contains(printed, text) }) {
		d.t.Fatalf("colid %s: got status %d, want %d and %q:\n%s", line, result.Status, status, says, printed)
	}
	return printed
}

func (d *deployment) catchUp(says ...string) string {
	d.t.Helper()
	return d.colid(0, "run --until-caught-up", says...)
}

func (d *deployment) startWorker(flags ...string) *harness.Process {
	worker, err := harness.StartColid(d.t.Context(), d.dir, append([]string{"run"}, flags...)...)
	harness.Require(d.t, err)
	d.t.Cleanup(worker.Kill)
	return worker
}

func (d *deployment) read(topic string) []testkit.Message {
	d.t.Helper()
	messages, err := testkit.ReadMessages(d.t.Context(), d.brokers, d.registry, topic)
	harness.Require(d.t, err)
	return messages
}

// wantRows compares a topic's rows, without their nulls, partition by partition.
func (d *deployment) wantRows(topic string, want ...string) {
	d.t.Helper()
	var got []string
	for _, m := range d.read(topic) {
		got = append(got, slices.DeleteFunc(m.After(), func(f testkit.Field) bool { return f.Value == nil }).String())
	}
	if !slices.Equal(got, want) {
		d.t.Fatalf("%s has\n%s\nwant\n%s", topic, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// A shop is a real database whose inserts go to an embedded broker, with their real transactions
// and positions, as Debezium would send them. It starts in a fraction of Debezium's time.
type shop struct {
	deployment
	cluster  *testkit.Cluster
	postgres *harness.Postgres
	database string
	conn     *pgx.Conn
	// field gives a column's name in records, or "" to leave it out.
	field  func(column string) string
	topics map[string]bool
	// partitions is how many each new topic has. A row goes to the one of its id.
	partitions int32
}

const directRename = "defaults: {schema_identity: {enabled: true, rename: {strategy: direct_rename}}}"

// startShop runs statements in a new database, and has a worker take its first look.
func startShop(t *testing.T, statements ...string) *shop {
	s := newShop(t)
	s.sql(statements...)
	s.catchUp()
	return s
}

func newShop(t *testing.T) *shop {
	t.Parallel()
	return openShop(t)
}

func openShop(t *testing.T) *shop {
	postgres, err := sharedPostgres()
	harness.Require(t, err)
	c := testkit.Start(t)
	s := &shop{
		deployment: deployment{t: t, dir: c.Dir, brokers: c.Brokers(), registry: c.RegistryURL()}, cluster: c, postgres: postgres,
		field: func(column string) string { return column }, topics: map[string]bool{}, partitions: 1,
	}
	s.database = s.newDatabase()
	s.conn, err = pgx.Connect(t.Context(), postgres.URL(s.database))
	harness.Require(t, err)
	t.Cleanup(func() { _ = s.conn.Close(context.Background()) })
	s.configure(s.url(s.database), directRename)
	return s
}

func (s *shop) newDatabase() string {
	name := fmt.Sprint("shop", databases.Add(1))
	harness.Require(s.t, s.postgres.Exec(s.t.Context(), "postgres", "CREATE DATABASE "+name))
	return name
}

// url is for the login that has no grants.
func (s *shop) url(database string) string {
	return strings.Replace(s.postgres.URL(database), "postgres@", "colid:"+password+"@", 1)
}

// admit lets colid's login in, or shuts it out.
func (s *shop) admit(allowed bool) {
	if allowed {
		s.sql("GRANT CONNECT ON DATABASE " + s.database + " TO PUBLIC")
		return
	}
	s.sql("REVOKE CONNECT ON DATABASE "+s.database+" FROM PUBLIC",
		"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'colid' AND datname = current_database()")
}

// sql runs statements, each in its own transaction unless one is BEGIN, and then sends the rows that they inserted.
func (s *shop) sql(statements ...string) {
	s.t.Helper()
	var records []*kgo.Record
	for _, statement := range statements {
		if strings.HasPrefix(statement, "INSERT") {
			records = append(records, s.insert(statement))
			continue
		}
		_, err := s.conn.Exec(s.t.Context(), statement)
		harness.Require(s.t, err)
	}
	s.cluster.Produce(records...)
}

// insert takes a statement of the form INSERT INTO table VALUES (...), for columns of int and text.
func (s *shop) insert(statement string) *kgo.Record {
	s.t.Helper()
	rows, err := s.conn.Query(s.t.Context(), statement+" RETURNING *, txid_current(), (pg_current_wal_insert_lsn() - '0/0')::int8", pgx.QueryExecModeExec)
	harness.Require(s.t, err)
	var specs []string
	var row []any
	values, err := pgx.CollectExactlyOneRow(rows, func(r pgx.CollectableRow) ([]any, error) {
		values, err := r.Values()
		for i, column := range r.FieldDescriptions()[:len(values)-2] {
			if name := s.field(column.Name); name != "" {
				specs = append(specs, name+cmp.Or(map[uint32]string{intOID: " int"}[column.DataTypeOID], " string"))
				row = append(row, values[i])
			}
		}
		return values, err
	})
	harness.Require(s.t, err)
	specs[0] += " key"

	schema, name, qualified := strings.Cut(strings.Fields(statement)[2], ".")
	if !qualified {
		schema, name = "public", schema
	}
	topic := "shop." + schema + "." + name
	if !s.topics[topic] {
		s.topics[topic] = true
		s.cluster.CreateTopic(topic, s.partitions)
	}
	table := s.cluster.Table(topic, 0, specs...).On(row[0].(int32) % s.partitions).WithLog(resolver.PostgreSQL)
	table.Source.Database, table.Source.Schema, table.Now = s.database, schema, time.Now()
	table.TxID, table.Position.Offset = values[len(values)-2].(int64), values[len(values)-1].(int64)-1
	return table.Event("c", nil, table.Row(row...))
}
