package iceberg

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	tables "github.com/apache/iceberg-go/table"

	"github.com/colid/colid/consumer"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/control"
	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/resolver"
)

const unchanged = "__debezium_unavailable_value"

// These tests mostly wait for the broker, so more of them run at once than there are cores.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "8") // the command line is parsed later, and wins
	m.Run()
}

// A lake is a warehouse that tests read with the library's scanner, which the sink does not use.
type lake struct {
	t   *testing.T
	ctx context.Context
	dir string
}

func (l lake) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l lake) log() *slog.Logger { return slog.New(slog.NewTextHandler(l.t.Output(), nil)) }

// load finds a table as the manual tells readers to. name is NAME or NAMESPACE/NAME.
func (l lake) load(name string) *tables.Table {
	l.t.Helper()
	if !strings.Contains(name, "/") {
		name = "public/" + name
	}
	hint, err := os.ReadFile(filepath.Join(l.dir, name, "metadata", "version-hint.text"))
	l.must(err)
	path, err := filepath.EvalSymlinks(filepath.Join(l.dir, name, "metadata", "v"+string(hint)+".metadata.json"))
	l.must(err)
	loaded, err := tables.NewFromLocation(l.ctx, strings.Split(name, "/"), path, localFS, directory(l.dir))
	l.must(err)
	return loaded
}

// rows returns some columns, in the order of their text, with a space between values and a semicolon between rows.
func (l lake) rows(name, columns string, options ...tables.ScanOption) string {
	l.t.Helper()
	schema, records, err := l.load(name).Scan(options...).ToArrowRecords(l.ctx)
	l.must(err)
	var rows []string
	for record, err := range records {
		l.must(err)
		for i := range int(record.NumRows()) {
			var values []string
			for column := range strings.FieldsSeq(columns) {
				if !schema.HasField(column) {
					l.t.Fatalf("%s has no column %s, only %s", name, column, l.columns(name))
				}
				value := record.Column(schema.FieldIndices(column)[0]).ValueStr(i)
				values = append(values, strings.ReplaceAll(value, "(null)", "null"))
			}
			rows = append(rows, strings.Join(values, " "))
		}
		record.Release()
	}
	slices.Sort(rows)
	return strings.Join(rows, "; ")
}

func (l lake) want(name, columns, want string, options ...tables.ScanOption) {
	l.t.Helper()
	if got := l.rows(name, columns, options...); got != want {
		l.t.Errorf("%s of %s\n got %.2000s\nwant %.2000s", columns, name, got, want)
	}
}

func describe(f iceberg.NestedField) string {
	text := f.Type.String()
	if nested, isNested := f.Type.(iceberg.NestedType); isNested {
		var parts []string
		for _, part := range nested.Fields() {
			parts = append(parts, describe(part))
		}
		text = "<" + strings.Join(parts, ", ") + ">"
	}
	return strconv.Itoa(f.ID) + ":" + f.Name + " " + text
}

// columns returns a table's IDs, names and types, without the sink's own.
func (l lake) columns(name string) string {
	var columns []string
	for _, f := range l.load(name).Schema().Fields() {
		if !strings.HasPrefix(f.Name, sink.OwnPrefix) {
			columns = append(columns, describe(f))
		}
	}
	return strings.Join(columns, "; ")
}

func (l lake) wantColumns(name, want string) {
	l.t.Helper()
	if got := l.columns(name); got != want {
		l.t.Errorf("the columns of %s\n got %s\nwant %s", name, got, want)
	}
}

// files returns the names of the files in one of a table's folders.
func (l lake) files(name, folder string) []string {
	paths, err := filepath.Glob(filepath.Join(l.load(name).Location(), folder, "*"))
	l.must(err)
	return paths
}

// A fixture is a broker, and the sink named lake with its directory.
type fixture struct {
	*testkit.Cluster
	lake
	// settings are every table's, and sinkKeys more keys of the sink.
	settings, sinkKeys string
	topLevel           []string
	// intercept, if set, takes the place of each commit to a copy.
	intercept func(commit func() error) error
}

func newLake(t *testing.T) lake {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return lake{t, ctx, t.TempDir()}
}

func start(t *testing.T) *fixture {
	t.Parallel()
	return &fixture{lake: newLake(t), Cluster: testkit.Start(t)}
}

// table makes a source table of PostgreSQL's with three partitions.
func (f *fixture) table(name string, columns ...string) *testkit.Table {
	return f.Table("shop.public."+name, 3, columns...).WithLog(resolver.PostgreSQL)
}

func (f *fixture) configure() string {
	return f.Configure(f.settings, append(f.topLevel, fmt.Sprintf("sinks: {lake: {iceberg: {warehouse: %q}, %s}}", f.dir, f.sinkKeys))...)
}

func (f *fixture) open() *cluster.Cluster {
	f.t.Helper()
	c, err := cluster.Open(f.ctx, f.configure())
	f.must(err)
	f.t.Cleanup(c.Close)
	return c
}

// apply publishes every table's settings.
func (f *fixture) apply(settings string) {
	f.t.Helper()
	f.settings = settings
	_, err := control.Apply(f.ctx, f.open(), false)
	f.must(err)
}

// approve accepts the change at which the worker holds.
func (f *fixture) approve(topic string) {
	f.t.Helper()
	err := consumer.Run(f.ctx, f.configure(), consumer.RunOptions{UntilCaughtUp: true, Options: consumer.Options{Logger: f.log()}})
	if _, held := errors.AsType[*consumer.HeldError](err); !held {
		f.t.Fatalf("the worker ended with %v, want a hold", err)
	}
	_, err = control.Approve(f.ctx, f.open(), topic)
	f.must(err)
}

// project runs the worker to the end of the source topics.
func (f *fixture) project() {
	f.t.Helper()
	f.must(consumer.Run(f.ctx, f.configure(), consumer.RunOptions{UntilCaughtUp: true, Options: consumer.Options{Logger: f.log()}}))
}

func (f *fixture) runSink(ctx context.Context, c *cluster.Cluster, o sink.Options) error {
	opened, err := Open(ctx, c.Config, "lake", f.log())
	if err != nil {
		return err
	}
	defer opened.Close()
	t := opened.(*target)
	if f.intercept != nil {
		t.catalog = intercepted{t.catalog, f.intercept}
	}
	o.Logger, o.InstanceID = f.log(), "only"
	return sink.Run(ctx, c, "lake", opened, o)
}

type intercepted struct {
	tableCatalog
	intercept func(commit func() error) error
}

func (c intercepted) CommitTable(ctx context.Context, name tables.Identifier, conditions []tables.Requirement, updates []tables.Update) (metadata tables.Metadata, location string, err error) {
	commit := func() (err error) {
		metadata, location, err = c.tableCatalog.CommitTable(ctx, name, conditions, updates)
		return err
	}
	if slices.Equal(name, nameListTable) {
		err = commit()
	} else {
		err = c.intercept(commit)
	}
	return metadata, location, err
}

// startBoth leaves the worker and the sink running until the test ends, or stop is called. It counts the events that the sink has committed.
func (f *fixture) startBoth() (events *atomic.Int64, stop func()) {
	ctx, cancel := context.WithCancel(f.ctx)
	c, ended, events := f.open(), make(chan error, 2), new(atomic.Int64)
	go func() {
		ended <- consumer.Run(ctx, f.Config, consumer.RunOptions{Options: consumer.Options{Logger: f.log()}})
	}()
	go func() {
		ended <- f.runSink(ctx, c, sink.Options{OnCommit: func(_ string, n int) { events.Add(int64(n)) }})
	}()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := errors.Join(<-ended, <-ended); err != nil {
			f.t.Error(err)
		}
	})
	f.t.Cleanup(stop)
	return events, stop
}

func (f *fixture) awaitEvents(events *atomic.Int64, count int) {
	f.t.Helper()
	testkit.Eventually(f.t, fmt.Sprint(count, " events are committed"), func() bool { return events.Load() >= int64(count) })
}

// try runs the worker and then the sink, and returns the sink's holds.
func (f *fixture) try() map[string]sink.Hold {
	f.t.Helper()
	f.project()
	err := f.runSink(f.ctx, f.open(), sink.Options{UntilCaughtUp: true})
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

func (f *fixture) wantHold(holds map[string]sink.Hold, table, code, says string) {
	f.t.Helper()
	if h := holds["shop.public."+table]; h.Code != code || !strings.Contains(fmt.Sprint(h.Message, h.Fixes), says) {
		f.t.Errorf("%s has the hold %+v, want %s, saying %q", table, h, code, says)
	}
}

// alias is the settings that declare one rename.
func alias(from, to string) string {
	return fmt.Sprintf("schema_identity: {enabled: true, columns: {%s: {id: renamed, aliases: [%s]}}}", to, from)
}
