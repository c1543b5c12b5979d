//go:build integration

package sink_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/colid/colid/consumer"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/control"
	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/sinks/postgres"
)

func (f *fixture) status() control.SinkStatus { return control.Sinks(f.ctx, f.open(), "")[0] }

// approve lets a table that the worker holds go on.
func (f *fixture) approve(topic string) {
	f.t.Helper()
	err := consumer.Run(f.ctx, f.configure(), consumer.RunOptions{UntilCaughtUp: true, Options: consumer.Options{Logger: f.log()}})
	if _, held := errors.AsType[*consumer.HeldError](err); !held {
		f.t.Fatalf("the worker ended with %v, want a hold", err)
	}
	_, err = control.Approve(f.ctx, f.open(), topic)
	f.must(err)
}

func TestAnExistingTableIsRefusedUntilItIsOffered(t *testing.T) {
	f := start(t)
	f.exec("CREATE TABLE orders (id int PRIMARY KEY, note varchar(9), mine text); INSERT INTO orders VALUES (1, 'old', 'kept'), (5, 'older', 'kept')")
	orders := f.table("orders", "id int key", "note string", "n int")
	orders.Insert(1, "new", 1)
	const offer = `ALTER TABLE "public"."orders" ADD COLUMN __colid_version bytea`
	f.wantHold("orders", sink.CodeTableExists, offer)
	f.want("SELECT * FROM orders ORDER BY id", "1 old kept; 5 older kept")
	if s := f.status(); !s.IsHeld() || s.Tables[0].Lag == 0 || len(s.Tables[0].Hold.Fixes) != 2 {
		t.Errorf("the status is %+v", s)
	}

	f.exec(example(t, "postgres-sink.md", "sql"))
	const retype = `ALTER TABLE "public"."orders" ALTER COLUMN "note" TYPE text`
	f.wantHold("orders", sink.CodeTableExists, retype)
	f.exec(retype)
	f.catchUp()
	f.want("SELECT id, note, n, mine FROM orders ORDER BY id", "1 new 1 kept; 5 older null kept")
	if s := f.status(); s.IsHeld() || s.Tables[0].Lag != 0 || s.Tables[0].Table != "public.orders" {
		t.Errorf("the status is %+v", s)
	}
}

func TestTwoSourcesNeverShareATable(t *testing.T) {
	f := start(t)
	f.table("orders", "id int key").Insert(1)
	f.catchUp()
	other := f.table("other", "id int key")
	other.Source.Table = "orders"
	other.Insert(2)
	f.wantHold("other", sink.CodeTableExists, "already the copy of shop.public.orders")
	f.want("SELECT id FROM orders", "1")
}

func TestALongReaderDelaysOnlyItsTableAndBlocksNoOtherReader(t *testing.T) {
	f := start(t)
	orders, others := f.table("orders", "id int key"), f.table("others", "id int key")
	orders.Insert(1)
	f.catchUp()
	reader, err := f.connect().Begin(f.ctx)
	f.must(err)
	_, err = reader.Exec(f.ctx, "SELECT * FROM orders")
	f.must(err)

	orders.Alter("add note string")
	orders.Insert(2, "new")
	others.Insert(7)
	f.project()
	f.startSink(sink.Options{InstanceID: "a"})
	f.await("SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'orders'::regclass AND database = (SELECT oid FROM pg_database WHERE datname = current_database())", "1")
	f.want("SELECT id FROM orders", "1") // it queues behind the sink, and would wait for ever without the lock timeout
	f.await("SELECT id FROM others", "7")
	f.must(reader.Commit(f.ctx))
	f.await("SELECT id, note FROM orders ORDER BY id", "1 null; 2 new")
}

func TestAViewThatStopsAWideningIsAHoldThatEndsWithIt(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "n int")
	orders.Insert(1, 1)
	f.catchUp()
	f.exec("CREATE VIEW report AS SELECT n FROM orders")
	orders.Alter("retype n long")
	orders.Insert(2, int64(8_000_000_000))
	f.wantHold("orders", sink.CodeRefused, "view report")

	f.startSink(sink.Options{InstanceID: "a"})
	f.exec("DROP VIEW report")
	f.await("SELECT n FROM orders ORDER BY id", "1; 8000000000")
	c := f.open()
	testkit.Eventually(t, "the hold is gone", func() bool { return !control.Sinks(f.ctx, c, "")[0].IsHeld() })
}

func TestAStaleWorkerIsFenced(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key")
	orders.Insert(1)
	f.catchUp()
	target, err := postgres.Open(f.ctx, f.open().Config, "copy")
	f.must(err)
	defer target.Close()
	stale, state, err := target.Open(f.ctx, orders.Topic)
	f.must(err)

	orders.Insert(2)
	f.catchUp()
	after := state
	after.Truncated.Epoch = 9
	if err := stale.Write(f.ctx, &sink.Batch{Before: state, After: after}); !errors.Is(err, sink.ErrFenced) {
		t.Errorf("the stale commit ended with %v", err)
	}
	f.want("SELECT id FROM orders ORDER BY id", "1; 2")
}

func TestWorkersShareTablesAndTakeOver(t *testing.T) {
	f := start(t)
	var tables []*testkit.Table
	for i := range 4 {
		tables = append(tables, f.table(fmt.Sprint("t", i), "n int"))
	}
	var mu sync.Mutex
	writers := map[string]string{}
	worker := func(name string) sink.Options {
		return sink.Options{InstanceID: name, OnCommit: func(topic string, events int) {
			mu.Lock()
			defer mu.Unlock()
			if events > 0 {
				writers[topic] = name
			}
		}}
	}
	stop := f.startSink(worker("a"))
	f.startSink(worker("b"))
	var want []string
	round := func() string {
		for _, table := range tables {
			table.On(int32(len(want) % 3)).Insert(len(want))
		}
		want = append(want, fmt.Sprint(len(want)))
		f.catchUp() // beside the others, and only until they have caught up too
		for i := range tables {
			f.want(fmt.Sprintf("SELECT n FROM t%d ORDER BY n", i), strings.Join(want, "; "))
		}
		mu.Lock()
		defer mu.Unlock()
		return fmt.Sprint(writers)
	}
	round()
	c := f.open()
	testkit.Eventually(t, "both are in the group", func() bool { return slices.Equal(control.Sinks(f.ctx, c, "")[0].Workers, []string{"a", "b"}) })
	testkit.Eventually(t, "both write", func() bool {
		who := round()
		return strings.Contains(who, ":a") && strings.Contains(who, ":b")
	})
	stop()
	round()
}

func TestRecordsLostToRetentionAreAHold(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key")
	orders.Insert(1)
	f.catchUp()
	orders.Insert(2)
	f.project()
	ends, err := f.Admin.ListEndOffsets(f.ctx, "canonical."+orders.Topic)
	f.must(err)
	_, err = f.Admin.DeleteRecords(f.ctx, kadm.OffsetsList(ends.Offsets().Sorted()).Offsets())
	f.must(err)
	orders.Insert(3)
	f.wantHold("orders", sink.CodeRetentionGap, "drop the table")

	f.exec("DROP TABLE orders")
	f.catchUp()
	f.want("SELECT id FROM orders", "3")
	if w := f.status().Tables[0].Warnings; len(w) != 1 || w[0].Code != sink.CodePartialHistory {
		t.Errorf("the warnings are %+v", w)
	}
}

// example returns the content of the manual's code block that starts so.
func example(t *testing.T, page, start string) string {
	t.Helper()
	text, err := os.ReadFile("../../docs/" + page)
	at := strings.Index(string(text), "```"+start)
	if err != nil || at < 0 {
		t.Fatalf("%s has no example that starts with %q: %v", page, start, err)
	}
	_, block, _ := strings.Cut(string(text[at:]), "\n")
	block, _, _ = strings.Cut(block, "```")
	return block
}

func TestTheManualsConfigLoads(t *testing.T) {
	t.Setenv("SHOP_URL", "postgres://source/shop")
	t.Setenv("COPY_URL", "postgres://target/shop")
	cfg, err := config.Parse("colid.yaml", example(t, "postgres-sink.md", "yaml"))
	if err != nil || cfg.Sinks["copy"].PostgresURL.Value != "postgres://target/shop" {
		t.Error(cfg, err)
	}
}

func TestTheLeastGrants(t *testing.T) {
	f := start(t)
	f.sinkKeys = "schema: shop"
	role, grants, _ := strings.Cut(example(t, "security.md", "sql\nCREATE ROLE colid_sink"), ";")
	f.exec(role)
	f.url = strings.Replace(f.url, "postgres@", "colid_sink@", 1)
	f.table("orders", "id int key").Insert(1)
	if _, err := postgres.Check(f.ctx, f.open().Config, "copy"); err == nil || !strings.Contains(err.Error(), "permission denied") {
		t.Errorf("with no grants the check ended with %v", err)
	}
	f.exec(grants)
	_, err := postgres.Check(f.ctx, f.open().Config, "copy")
	f.must(err)
	f.want("SELECT count(*) FROM pg_tables WHERE tableowner = 'colid_sink'", "0")
	f.catchUp()
	f.want("SELECT id FROM shop.orders", "1")
}

func TestARotatedLoginNeedsNoRestart(t *testing.T) {
	f := start(t)
	f.exec("CREATE ROLE before_rotation LOGIN SUPERUSER; CREATE ROLE after_rotation LOGIN SUPERUSER")
	f.urlFile = filepath.Join(f.Dir, "copy.url")
	logInAs := func(role string) {
		f.must(os.WriteFile(f.urlFile, []byte(strings.Replace(f.url, "postgres@", role+"@", 1)+"\r\n"), 0o600))
	}
	logInAs("before_rotation")
	orders := f.table("orders", "id int key")
	orders.Insert(1)
	f.project()
	f.startSink(sink.Options{InstanceID: "running"})
	f.await("SELECT id FROM orders", "1")

	logInAs("after_rotation")
	f.exec("ALTER ROLE before_rotation NOLOGIN")
	f.exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'before_rotation'")
	orders.Insert(2)
	f.project()
	f.await("SELECT id FROM orders ORDER BY id", "1; 2")
}
