//go:build integration

// Package sink_test runs the worker and the sink on the embedded broker, and reads the copy from a real PostgreSQL.
package sink_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/colid/colid/consumer"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/control"
	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/resolver"
	"github.com/colid/colid/sinks/postgres"
	"github.com/colid/colid/test/internal/harness"
)

const unchanged = "__debezium_unavailable_value"

var (
	server      *harness.Postgres
	databases   atomic.Int32
	startServer = sync.OnceValue(func() (err error) {
		server, err = harness.StartPostgres(context.Background())
		return err
	})
)

func TestMain(m *testing.M) {
	m.Run()
	if server != nil {
		server.Close()
	}
}

// A fixture is a broker, and a database of its own for the sink named copy.
type fixture struct {
	*testkit.Cluster
	t   *testing.T
	ctx context.Context
	db  *pgx.Conn
	// settings are every table's, and sinkKeys more keys of the sink.
	url, settings, sinkKeys string
	topLevel                []string
	// urlFile, if set, is where the config says that the URL is.
	urlFile string
}

func start(t *testing.T) *fixture {
	t.Helper()
	t.Parallel()
	harness.Require(t, startServer())
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	name := fmt.Sprint("copy", databases.Add(1))
	f := &fixture{Cluster: testkit.Start(t), t: t, ctx: ctx, url: server.URL(name)}
	f.must(server.Exec(ctx, "postgres", "CREATE DATABASE "+name))
	f.db = f.connect()
	return f
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) connect() *pgx.Conn {
	f.t.Helper()
	db, err := pgx.Connect(f.ctx, f.url)
	f.must(err)
	f.t.Cleanup(func() { _ = db.Close(context.Background()) })
	return db
}

// table makes a source table of PostgreSQL's with three partitions.
func (f *fixture) table(name string, columns ...string) *testkit.Table {
	return f.Table("shop.public."+name, 3, columns...).WithLog(resolver.PostgreSQL)
}

func (f *fixture) configure() string {
	url := fmt.Sprintf("%q", f.url)
	if f.urlFile != "" {
		url = fmt.Sprintf("{file: %q}", f.urlFile)
	}
	return f.Configure(f.settings, append(f.topLevel, fmt.Sprintf("sinks: {copy: {postgres_url: %s, %s}}", url, f.sinkKeys))...)
}

func (f *fixture) open() *cluster.Cluster {
	f.t.Helper()
	c, err := cluster.Open(f.ctx, f.configure())
	f.must(err)
	f.t.Cleanup(c.Close)
	return c
}

func (f *fixture) log() *slog.Logger { return slog.New(slog.NewTextHandler(f.t.Output(), nil)) }

// project runs the worker to the end of the source topics.
func (f *fixture) project() {
	f.t.Helper()
	f.must(consumer.Run(f.ctx, f.configure(), consumer.RunOptions{UntilCaughtUp: true, Options: consumer.Options{Logger: f.log()}}))
}

// apply publishes every table's settings.
func (f *fixture) apply(settings string) {
	f.t.Helper()
	f.settings = settings
	_, err := control.Apply(f.ctx, f.open(), false)
	f.must(err)
}

func (f *fixture) runSink(ctx context.Context, c *cluster.Cluster, o sink.Options) error {
	target, err := postgres.Open(ctx, c.Config, "copy")
	if err != nil {
		return err
	}
	defer target.Close()
	o.Logger = f.log()
	return sink.Run(ctx, c, "copy", target, o)
}

// startSink leaves a worker of the sink running until the test ends, or stop is called.
func (f *fixture) startSink(o sink.Options) (stop func()) {
	ctx, cancel := context.WithCancel(f.ctx)
	c, ended := f.open(), make(chan error, 1)
	go func() { ended <- f.runSink(ctx, c, o) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			f.t.Errorf("the sink ended with %v", err)
		}
	})
	f.t.Cleanup(stop)
	return stop
}

// try runs the worker and then the sink, and returns the sink's holds.
func (f *fixture) try() map[string]sink.Hold {
	f.t.Helper()
	f.project()
	err := f.runSink(f.ctx, f.open(), sink.Options{InstanceID: "once", UntilCaughtUp: true})
	f.must(f.ctx.Err())
	if held, found := errors.AsType[*sink.HeldError](err); found {
		return held.Holds
	}
	f.must(err)
	return nil
}

func (f *fixture) catchUp() {
	f.t.Helper()
	if holds := f.try(); holds != nil {
		f.t.Fatalf("held: %+v", holds)
	}
}

// wantHold catches up but for one table, and returns its hold.
func (f *fixture) wantHold(table, code, says string) sink.Hold {
	f.t.Helper()
	holds := f.try()
	h := holds["shop.public."+table]
	if len(holds) != 1 || h.Code != code || !strings.Contains(fmt.Sprint(h.Message, h.Fixes), says) {
		f.t.Fatalf("got the holds %+v, want %s, saying %q", holds, code, says)
	}
	return h
}

func (f *fixture) exec(sql string) {
	f.t.Helper()
	_, err := f.db.Exec(f.ctx, sql)
	f.must(err)
}

// query returns a result as PostgreSQL prints its values, with a space between them and a semicolon between rows.
func (f *fixture) query(sql string) string {
	results, err := f.db.PgConn().Exec(f.ctx, sql).ReadAll()
	if err != nil {
		return err.Error()
	}
	var rows []string
	for _, row := range results[0].Rows {
		var cells []string
		for _, cell := range row {
			if cell == nil {
				cell = []byte("null")
			}
			cells = append(cells, string(cell))
		}
		rows = append(rows, strings.Join(cells, " "))
	}
	return strings.Join(rows, "; ")
}

func (f *fixture) want(sql, want string) {
	f.t.Helper()
	if got := f.query(sql); got != want {
		f.t.Errorf("%s\n got %s\nwant %s", sql, got, want)
	}
}

func (f *fixture) await(sql, want string) {
	f.t.Helper()
	testkit.Eventually(f.t, sql+" gives "+want, func() bool { return f.query(sql) == want })
}

// wantColumns compares a table's columns and their types, without the sink's own.
func (f *fixture) wantColumns(table, want string) {
	f.t.Helper()
	f.want(`SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = '`+table+`'::regclass
		AND attnum > 0 AND NOT attisdropped AND attname !~ '^__colid_' ORDER BY attnum`, want)
}

// alias is the settings that declare one rename.
func alias(from, to string) string {
	return fmt.Sprintf("schema_identity: {enabled: true, columns: {%s: {id: renamed, aliases: [%s]}}}", to, from)
}
