//go:build integration

// Package lake_test runs the Iceberg sink as a program on the embedded broker, and reads its tables with DuckDB, PyIceberg
// and Iceberg's Java library.
package lake_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/colid/colid/consumer"
	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/resolver"
	"github.com/colid/colid/test/internal/harness"
	"github.com/colid/colid/test/internal/lake"
)

var services *lake.Services

func TestMain(m *testing.M) {
	var err error
	if services, err = lake.NewServices(); err != nil {
		log.Fatal(err)
	}
	defer services.Close()
	m.Run()
}

// A fixture is a broker, and a warehouse for the sink named lake.
type fixture struct {
	*testkit.Cluster
	*lake.Warehouse
	t   *testing.T
	ctx context.Context
	// settings are every table's, and sinkKeys more keys of the sink.
	settings, sinkKeys string
	topLevel           []string
}

func start(t *testing.T, catalog lake.Catalog, storage lake.Storage) *fixture {
	t.Helper()
	t.Parallel()
	_, err := harness.IcebergBinary()
	harness.Require(t, err)
	warehouse, err := services.Warehouse(t.Context(), catalog, storage)
	harness.Require(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return &fixture{Cluster: testkit.Start(t), Warehouse: warehouse, t: t, ctx: ctx}
}

// inEachWarehouse runs a test on every catalog with every storage that it supports.
func inEachWarehouse(t *testing.T, test func(*fixture)) {
	t.Parallel()
	for _, catalog := range []lake.Catalog{lake.Directory, lake.SQL, lake.REST} {
		for _, storage := range []lake.Storage{lake.Files, lake.S3} {
			if catalog != lake.Directory || storage == lake.Files {
				t.Run(fmt.Sprint(catalog, " on ", storage), func(t *testing.T) { test(start(t, catalog, storage)) })
			}
		}
	}
}

func (f *fixture) must(err error) {
	f.t.Helper()
	harness.Require(f.t, err)
}

// table makes a source table of PostgreSQL's with one partition.
func (f *fixture) table(name string, columns ...string) *testkit.Table {
	return f.Table("shop.public."+name, 1, columns...).WithLog(resolver.PostgreSQL)
}

func (f *fixture) configure() string {
	return f.Configure(f.settings, append(f.topLevel, `http: {listen: "off"}`, fmt.Sprintf("sinks: {lake: {iceberg: %s, %s}}", f.YAML(), f.sinkKeys))...)
}

// colid runs a command that must succeed.
func (f *fixture) colid(arguments ...string) {
	f.t.Helper()
	f.configure()
	result, err := harness.RunColid(f.ctx, f.Dir, arguments...)
	if err != nil || result.Status != 0 {
		f.t.Fatalf("colid %s: status %d (%v)\n%s%s", strings.Join(arguments, " "), result.Status, err, result.Stdout, result.Stderr)
	}
}

// project runs the worker to the end of the source topics.
func (f *fixture) project() {
	f.t.Helper()
	logger := slog.New(slog.NewTextHandler(f.t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	f.must(consumer.Run(f.ctx, f.configure(), consumer.RunOptions{UntilCaughtUp: true, Options: consumer.Options{Logger: logger}}))
}

// catchUp runs the worker, and then a new process of the sink, which so has only the table to go on.
func (f *fixture) catchUp() {
	f.t.Helper()
	f.project()
	f.colid("sink", "lake", "--until-caught-up")
}

// serve leaves a command running.
func (f *fixture) serve(arguments ...string) *harness.Process {
	f.t.Helper()
	process, err := harness.StartColid(f.ctx, f.Dir, arguments...)
	f.must(err)
	f.t.Cleanup(func() {
		if process.Kill(); f.t.Failed() {
			f.t.Logf("the log of colid %s:\n%s", arguments[0], process.Log())
		}
	})
	return process
}

// text prints the source's columns and their rows, sorted: "id n: 1 a; 2 b".
func text(rows lake.Rows) string {
	withoutOwn := func(cells []string) string {
		var kept []string
		for i, cell := range cells {
			if !strings.HasPrefix(rows.Columns[i], "__colid_") {
				kept = append(kept, cell)
			}
		}
		return strings.Join(kept, " ")
	}
	var lines []string
	for _, cells := range rows.Cells {
		lines = append(lines, withoutOwn(cells))
	}
	slices.Sort(lines)
	return withoutOwn(rows.Columns) + ": " + strings.Join(lines, "; ")
}

// want compares a table as each reader sees it.
func (f *fixture) want(table, want string) {
	f.t.Helper()
	f.wantSnapshot(table, 0, want)
}

func (f *fixture) wantSnapshot(table string, snapshot int64, want string) {
	f.t.Helper()
	for _, reader := range lake.Readers {
		rows, err := f.ReadSnapshot(reader, table, snapshot)
		f.must(err)
		if got := text(rows); got != want {
			f.t.Errorf("%s in %s\n got %s\nwant %s", table, reader, got, want)
		}
	}
}

// await waits for a running sink.
func (f *fixture) await(table, want string) {
	f.t.Helper()
	f.must(harness.Await(f.ctx, func(context.Context) error {
		rows, err := f.Warehouse.Read(lake.Java, table)
		if err == nil && text(rows) != want {
			return fmt.Errorf("%s\n has %s\nwant %s", table, text(rows), want)
		}
		return err
	}))
}

func (f *fixture) describe(table string) lake.Description {
	f.t.Helper()
	description, err := f.Describe(table)
	f.must(err)
	return description
}
