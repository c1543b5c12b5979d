package iceberg

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	tables "github.com/apache/iceberg-go/table"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/internal/testkit"
)

// once intercepts only the next commit.
func (f *fixture) once(intercept func(commit func() error) error) {
	done := false
	f.intercept = func(commit func() error) error {
		if done {
			return commit()
		}
		done = true
		return intercept(commit)
	}
	f.t.Cleanup(func() {
		if !done {
			f.t.Error("there was no commit to intercept")
		}
	})
}

// wantNoStrayFiles checks that some snapshot has each data file and manifest, and that all which they name are there.
func (l lake) wantNoStrayFiles(name string) {
	l.t.Helper()
	named := map[string]bool{}
	for _, s := range l.load(name).Metadata().Snapshots() {
		named[s.ManifestList] = true
		manifests, err := s.Manifests(syncedFS{})
		l.must(err)
		for _, m := range manifests {
			named[m.FilePath()] = true
			for entry, err := range m.Entries(syncedFS{}, true) {
				l.must(err)
				named[entry.DataFile().FilePath()] = true
			}
		}
	}
	for _, path := range append(l.files(name, "data"), l.files(name, "metadata")...) {
		if ext := filepath.Ext(path); !named[path] && (ext == ".parquet" || ext == ".avro") {
			l.t.Errorf("no snapshot has %s", path)
		}
		delete(named, path)
	}
	if len(named) > 0 {
		l.t.Errorf("these files are gone: %v", named)
	}
}

// A table without a key would show a repeat as a second row.
func TestAFailedCommitRepeatsAndLosesNothing(t *testing.T) {
	f := start(t)
	events := f.table("events", "what string")
	errLost := errors.New("the connection is lost")

	events.Insert("files written, not committed")
	f.once(func(func() error) error { return errLost })
	f.catchUp()
	events.Insert("committed, not answered")
	f.once(func(commit func() error) error { return errors.Join(commit(), errLost) })
	f.catchUp()
	events.Insert("sent twice")
	f.once(func(commit func() error) error { return errors.Join(commit(), commit()) })
	f.catchUp()
	f.want("events", "what", "committed, not answered; files written, not committed; sent twice")
	f.wantNoStrayFiles("events")
}

func TestAStaleWriterIsFenced(t *testing.T) {
	f := start(t)
	events := f.table("events", "n int")
	events.Insert(1)
	f.catchUp()
	events.Insert(2)

	c := f.open()
	successor, err := Open(f.ctx, c.Config, "lake", f.log())
	f.must(err)
	f.once(func(commit func() error) error {
		err := sink.Run(f.ctx, c, "in-another-group", successor, sink.Options{InstanceID: "successor", Logger: f.log(), UntilCaughtUp: true})
		refusal := commit()
		if err != nil || !errors.Is(classify(refusal), sink.ErrFenced) {
			t.Errorf("the successor ended with %v, and the stale commit with %v", err, refusal)
		}
		return refusal
	})
	f.catchUp()
	f.want("events", "n", "1; 2")
	f.wantNoStrayFiles("events")
}

// A worker that believed in such a commit would remove the files of the one that has its sequence number.
func TestAVersionThatIsFreeAgainIsNoCommit(t *testing.T) {
	l := newLake(t)
	location := filepath.Join(l.dir, "files")
	l.must(directory(l.dir).CreateNamespace(l.ctx, tables.Identifier{"public"}, nil))
	created, err := directory(l.dir).CreateTable(l.ctx, tables.Identifier{"public", "orders"}, iceberg.NewSchema(0), catalog.WithLocation(location))
	l.must(err)
	l.must(errors.Join(writeMetadata(created.Metadata(), 2), writeMetadata(created.Metadata(), 3)))
	l.must(os.Remove(metadataPath(location, 2))) // and a killed worker has left the first
	if err := writeMetadata(created.Metadata(), 2); !errors.Is(err, sink.ErrFenced) {
		t.Errorf("got %v", err)
	}
}

// compactAndExpire does with the library what another engine would, and leaves none of the sink's snapshots.
func (l lake) compactAndExpire(name string) error {
	stored := l.load(name)
	tasks, err := stored.Scan().PlanFiles(l.ctx)
	if err != nil {
		return err
	}
	tx := stored.NewTransaction()
	if _, err := tx.RewriteDataFiles(l.ctx, []tables.CompactionTaskGroup{{Tasks: tasks}}, tables.RewriteDataFilesOptions{}); err != nil {
		return err
	}
	if _, err := tx.Commit(l.ctx); err != nil {
		return err
	}
	tx = l.load(name).NewTransaction()
	if err := tx.ExpireSnapshots(tables.WithOlderThan(0), tables.WithRetainLast(1)); err != nil {
		return err
	}
	if _, err := tx.Commit(l.ctx); !errors.Is(err, os.ErrNotExist) { // it removes some files twice
		return err
	}
	return nil
}

func TestAnotherEngineMayCompactAndExpire(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key", "n int", "doc string")
	late := orders.On(1).Event("c", nil, orders.Row(1, 0, "late"))
	orders.On(0)
	for id := range 5 {
		orders.Insert(id+1, 0, "large")
	}
	f.catchUp()
	orders.Delete(1)
	f.catchUp()

	orders.Delete(2)
	orders.Update(nil, orders.Row(3, 1, unchanged))
	f.once(func(commit func() error) error { // by now the sink has noted places in files that are about to go
		if err := f.compactAndExpire("orders"); err != nil || len(f.load("orders").Metadata().Snapshots()) != 1 {
			t.Errorf("the other engine has not done its work: %v", err)
		}
		return commit()
	})
	f.catchUp()
	f.want("orders", "id n doc", "3 1 large; 4 0 large; 5 0 large")

	f.must(f.compactAndExpire("orders"))
	f.Produce(late)
	orders.Delete(4)
	f.catchUp()
	f.want("orders", "id n doc", "3 1 large; 5 0 large")
}

func (l lake) change(name string, updates ...tables.Update) {
	l.t.Helper()
	_, _, err := directory(l.dir).CommitTable(l.ctx, tables.Identifier{"public", name}, nil, updates)
	l.must(err)
}

func TestWhatAnotherEngineSpoilsIsHeldUntilItIsUndone(t *testing.T) {
	f := start(t)
	var all []*testkit.Table
	for _, name := range []string{"rolled_back", "extended", "forgetful", "newer"} {
		all = append(all, f.table(name, "id int key"))
	}
	write := func(id int) {
		for _, table := range all {
			table.Insert(id)
			table.Delete(id - 1)
		}
	}
	write(1)
	f.catchUp()
	first := f.load("rolled_back").CurrentSnapshot().SnapshotID
	write(2)
	f.catchUp()
	second, schema := f.load("rolled_back").CurrentSnapshot().SnapshotID, f.load("extended").Schema()

	makeCurrent := func(id int64) tables.Update {
		return tables.NewSetSnapshotRefUpdate("main", id, tables.BranchRef, 0, 0, 0)
	}
	f.change("rolled_back", makeCurrent(first))
	own := iceberg.NestedField{ID: 1_000_000_004, Name: "mine", Type: iceberg.StringType{}}
	f.change("extended", tables.NewAddSchemaUpdate(iceberg.NewSchema(9, append(schema.Fields(), own)...)), tables.NewSetCurrentSchemaUpdate(-1))
	f.must(os.Remove(f.files("forgetful", keyFolder)[0]))
	f.change("newer", tables.NewSetPropertiesUpdate(iceberg.Properties{stateProperty: `{"format": 2}`}))
	_, err := directory(f.dir).CreateTable(f.ctx, tables.Identifier{"public", "taken"}, schema, catalog.WithLocation(filepath.Join(f.dir, "theirs")))
	f.must(err)
	all = append(all, f.table("taken", "id int key"))
	write(3)
	holds := f.try()
	f.wantHold(holds, "rolled_back", sink.CodeRefused, "rolled back")
	f.wantHold(holds, "extended", sink.CodeRefused, "the column mine")
	f.wantHold(holds, "forgetful", sink.CodeState, "remove the table's property colid.key-files")
	f.wantHold(holds, "newer", sink.CodeState, "upgrade colid")
	f.wantHold(holds, "taken", sink.CodeTableExists, "public.taken, which colid did not create")

	f.change("rolled_back", makeCurrent(second))
	f.change("extended", tables.NewSetCurrentSchemaUpdate(schema.ID))
	f.change("forgetful", tables.NewRemovePropertiesUpdate([]string{keyFilesProperty}))
	f.must(errors.Join(os.RemoveAll(f.load("newer").Location()), os.Remove(filepath.Join(f.dir, "public", "taken"))))
	f.catchUp()
	for _, table := range all {
		f.want(strings.TrimPrefix(table.Topic, "shop.public."), "id", "3")
	}
}

func TestChangedTypesAndLostStateAreHeld(t *testing.T) {
	f := start(t)
	var all []*testkit.Table
	for _, name := range []string{"widened", "nested", "stateless", "emptied"} {
		table := f.table(name, "id int key", "address struct<city:string>")
		table.Insert(1, object{"city": "Oslo"})
		table.Delete(2)
		all = append(all, table)
	}
	f.catchUp()
	retype := func(name string, place int, to iceberg.Type) {
		fields := f.load(name).Schema().Fields()
		fields[place].Type = to
		f.change(name, tables.NewAddSchemaUpdate(iceberg.NewSchema(9, fields...)), tables.NewSetCurrentSchemaUpdate(-1))
	}
	retype("widened", 0, iceberg.Int64Type{})
	retype("nested", 1, &iceberg.StructType{FieldList: icebergFields([]field{{id: 3, name: "city"}, {id: 1_000_000_004, name: "mine"}})})
	f.change("stateless", tables.NewRemovePropertiesUpdate([]string{stateProperty}))
	f.must(os.Truncate(f.files("emptied", keyFolder)[0], 0))
	for _, table := range all {
		table.Insert(3, nil)
	}
	holds := f.try()
	f.wantHold(holds, "widened", sink.CodeRefused, "id has the type long, and the sink writes int")
	f.wantHold(holds, "nested", sink.CodeRefused, "the column address.mine")
	f.wantHold(holds, "stateless", sink.CodeState, "has lost its offsets")
	f.wantHold(holds, "emptied", sink.CodeState, "has 0 bytes")
}

func TestCommitsKeepTheirIntervalAndStopWhileIdle(t *testing.T) {
	f := start(t)
	f.sinkKeys = "commit_interval: 1h"
	orders := f.table("orders", "id int key")
	orders.Insert(1)
	events, stop := f.startBoth()
	f.awaitEvents(events, 1)
	version := f.load("orders").MetadataLocation()

	orders.Insert(2)
	testkit.Eventually(t, "the sink has the second row", func() bool { return len(f.files("orders", "data")) == 2 })
	time.Sleep(500 * time.Millisecond) // two rounds of the loop
	if now := f.load("orders").MetadataLocation(); now != version {
		t.Errorf("%s was committed within the interval", now)
	}
	stop()
	f.want("orders", "id", "1; 2")

	version = f.load("orders").MetadataLocation()
	f.catchUp()
	if now := f.load("orders").MetadataLocation(); now != version {
		t.Errorf("%s was committed with nothing new", now)
	}
}

func TestRecordsWithoutRowsKeepTheIntervalToo(t *testing.T) {
	f := start(t)
	f.sinkKeys, f.topLevel = "commit_interval: 1h", []string{"commit_interval: 10ms"}
	orders := f.table("orders", "id int key")
	orders.Insert(1)
	f.catchUp()
	_, stop := f.startBoth()
	commits := func() int64 { return f.load("orders").CurrentSnapshot().SequenceNumber }
	before := commits()
	f.Produce(orders.On(0).Event("t", nil, nil))
	testkit.Eventually(t, "the sink has committed", func() bool { return commits() > before })
	before = commits()
	f.Produce(orders.Event("t", nil, nil))
	f.Await("canonical."+orders.Topic, 3)
	time.Sleep(500 * time.Millisecond) // two rounds of the loop
	if commits() != before {
		t.Error("a truncate was committed within the interval")
	}
	stop()
	f.want("orders", "id", "")
}

func TestAWorkerTakesItsInstanceIDBackOnce(t *testing.T) {
	f := start(t)
	orders := f.table("orders", "id int key")
	orders.Insert(1)
	f.project()
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	c, ended := f.open(), make(chan error, 1)
	go func() { ended <- f.runSink(ctx, c, sink.Options{}) }()
	fence := func() {
		fenced := make(chan struct{})
		f.Kafka.ControlKey(kmsg.Heartbeat.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			response := request.ResponseKind().(*kmsg.HeartbeatResponse)
			response.ErrorCode = kerr.FencedInstanceID.Code
			close(fenced)
			return response, nil, true
		})
		select {
		case <-fenced:
		case err := <-ended:
			t.Fatalf("the sink has ended early, with %v", err)
		}
	}
	fence()
	fence() // which takes a heartbeat from a member that has joined again
	if err := <-ended; err == nil || !strings.Contains(err.Error(), "give each its own with --instance-id") {
		t.Errorf("the sink has ended with %v", err)
	}
}
