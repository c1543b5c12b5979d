package sink

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/avroid"
	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/projector"
	"github.com/colid/colid/resolver"
)

// A table is one that this worker owns. Records fill its batch while its earlier batches are written.
type table struct {
	*worker
	id    string
	entry *catalog.Entry

	// store is nil while the table is closed. It is opened at retryAt.
	store    Table
	retryAt  time.Time
	failures int
	hold     *Hold
	warnings map[string]resolver.Finding

	// committed is what the target has, and state what it will have once ready and batch are written.
	committed, state State
	ready            []*Batch
	batch            *Batch
	// uncommitted is nil if all that is written is committed. It is not committed before nextCommit.
	uncommitted *written
	nextCommit  time.Time
	// unplanned says that the columns may need a change, and touched that state may differ from batch.Before.
	unplanned, touched bool
	decoder

	// reading has the partitions that the client fetches.
	reading map[int32]bool
	// waiting has the partitions that stand at a change of key.
	waiting map[int32]nextKey
	// outputMovedAt is when the table first found that the catalog has another output.
	outputMovedAt time.Time
	// checked says that no row has changed since the last check.
	checked               bool
	nextCheck, nextExpiry time.Time
	expireAfter           map[cluster.Partition]cluster.Range
	// retried is set under UntilCaughtUp, once a held table has had its second try.
	retried  bool
	reported string
}

type nextKey struct {
	at  resolver.Position
	key []int
}

// open takes the table over, and goes on from the state that the target has.
func (t *table) open(ctx context.Context) error {
	store, stored, err := t.target.Open(ctx, t.id)
	if err != nil {
		return err
	}
	t.committed, t.state, t.uncommitted = stored, stored.clone(), nil
	t.ready, t.batch, t.unplanned, t.checked = nil, &Batch{Before: stored}, true, false
	t.reading, t.waiting = map[int32]bool{}, map[int32]nextKey{}
	t.decoder = decoder{layouts: map[*avroid.Schema]*layout{}, lastDeleted: map[int32][]byte{}}
	settings := t.entry.Settings
	settings.Framing = "" // whatever the source's
	memory := catalog.NewMemory(t.entry.Topic, catalog.State{Settings: settings})
	t.lane = projector.New(projector.Options{Store: memory, Registry: t.cluster.Registry, DryRun: true}).Lane(t.entry.Topic, "")

	moves, err := t.mayHandOver(ctx)
	if err != nil {
		store.Close()
		return err
	}
	if moves {
		t.handOver()
	}
	t.store = store
	return t.read(ctx)
}

// hasReached reports whether each partition of the table's output has been taken to its end, or waits.
func (t *table) hasReached(ranges map[cluster.Partition]cluster.Range) bool {
	for p, r := range ranges {
		_, waits := t.waiting[p.Number]
		next, known := t.state.Offsets[p.Number]
		if !known {
			next = r.Start
		}
		if p.Topic == t.state.Output && !waits && next < r.End {
			return false
		}
	}
	return true
}

// read has the client fetch each partition that it does not fetch yet.
func (t *table) read(ctx context.Context) error {
	ranges, err := t.cluster.Ranges(ctx, t.state.Output)
	if err != nil {
		return err
	}
	if t.state.Offsets == nil {
		t.state.Offsets = map[int32]int64{}
	}
	starts := map[int32]kgo.Offset{}
	for p, r := range ranges {
		if _, waits := t.waiting[p.Number]; waits || t.reading[p.Number] {
			continue
		}
		next, known := t.state.Offsets[p.Number]
		if known && next < r.Start {
			return t.gap(p.Number)
		}
		if !known && r.Start > 0 {
			t.warn(resolver.Finding{Code: CodePartialHistory, Fixes: []resolver.Fix{refreshFix(t.entry.Topic)},
				Message: t.state.Output + " had lost its oldest records before the sink read it, so the copy may lack rows"})
		}
		t.state.Offsets[p.Number] = max(next, r.Start)
		starts[p.Number] = kgo.NewOffset().At(max(next, r.Start))
	}
	for number := range starts {
		t.reading[number] = true
	}
	t.byOutput[t.state.Output], t.touched = t, true
	t.client.AddConsumePartitions(map[string]map[int32]kgo.Offset{t.state.Output: starts})
	return nil
}

func (t *table) gap(partition int32) error {
	return Blocked(CodeRetentionGap, fmt.Sprintf("partition %d of %s no longer has offset %d, at which the sink must go on",
		partition, t.state.Output, t.state.Offsets[partition]), FixRebuild)
}

// stopReading drops what the client has fetched of the partitions too.
func (t *table) stopReading(partitions ...int32) {
	for _, number := range partitions {
		delete(t.reading, number)
	}
	t.client.RemoveConsumePartitions(map[string][]int32{t.state.Output: partitions})
}

// takeAll takes one partition's records, until one cannot pass.
func (t *table) takeAll(ctx context.Context, fetched kgo.FetchPartition) {
	number := fetched.Partition
	t.batch.expect(len(fetched.Records), len(t.state.Key) > 0)
	for _, r := range fetched.Records {
		if t.store == nil || !t.reading[number] {
			return
		}
		if r.Offset < t.state.Offsets[number] {
			continue
		}
		var err error
		if !r.Attrs.IsControl() {
			err = t.take(ctx, r)
		}
		switch {
		case errors.Is(err, errOtherKey):
			t.stopReading(number)
			return
		case err != nil:
			record := &RecordID{number, r.Offset}
			t.drain(ctx)
			t.fail(err, record)
			return
		}
		t.state.Offsets[number], t.touched = r.Offset+1, true
		r.Recycle()
		if t.batch.size > maxBatchBytes {
			t.flush(ctx)
		}
	}
	switch {
	case fetched.Err == nil || t.store == nil:
	case errors.Is(fetched.Err, kerr.OffsetOutOfRange):
		t.drain(ctx)
		t.fail(t.gap(number), nil)
	default:
		t.fail(fmt.Errorf("reading %s: %w", t.state.Output, fetched.Err), nil)
	}
}

// cut ends the batch, if it has anything to store.
func (t *table) cut() {
	t.batch.After, t.touched = t.state.clone(), false
	if len(t.batch.Events) > 0 || !reflect.DeepEqual(t.batch.Before, t.batch.After) {
		t.batch.places = nil
		t.ready = append(t.ready, t.batch)
		t.batch = &Batch{Before: t.batch.After}
	}
}

func (t *table) planIfNeeded() error {
	if !t.unplanned || !t.state.Exists() {
		return nil
	}
	return t.plan()
}

// plan changes the table's columns. The events so far have the old ones, and so end their batch.
func (t *table) plan() error {
	columns, err := Plan(t.state, t.entry.Table, t.target.ColumnName)
	if err != nil {
		return err
	}
	t.unplanned = false
	if reflect.DeepEqual(columns, t.state.Columns) {
		return nil
	}
	key, err := t.keyAmong(columns, t.state.Key)
	if err != nil {
		return err
	}
	if len(t.batch.Events) > 0 {
		t.cut()
	}
	t.state.Columns, t.state.Key = columns, key
	t.touched, t.checked = true, false
	clear(t.layouts)
	return nil
}

// keyAmong returns a key's IDs after any merges.
func (t *table) keyAmong(columns []Column, ids []int) (key []int, err error) {
	for _, id := range ids {
		id = destination(t.entry.Table, id)
		if !slices.ContainsFunc(columns, func(c Column) bool { return c.ID == id }) {
			return nil, Blocked(CodeForeign, fmt.Sprintf("the key has the ID %d, which is none of the table's columns", id), fixReplay)
		}
		key = append(key, id)
	}
	return key, nil
}

// changeKey gives the table its next key, once all that came before is in it.
func (t *table) changeKey(ctx context.Context) error {
	if len(t.waiting) == 0 {
		return nil
	}
	ranges, err := t.cluster.Ranges(ctx, t.state.Output)
	if err != nil || !t.hasReached(ranges) {
		return err
	}
	var first nextKey
	for _, change := range t.waiting {
		if first.key == nil || change.at.Compare(first.at) < 0 {
			first = change
		}
	}
	t.drain(ctx)
	if t.store == nil {
		return nil
	}
	key, err := t.keyAmong(t.state.Columns, first.key)
	if err != nil {
		return err
	}
	t.state.Key, t.state.KeySince = key, first.at
	for i := range t.state.Sources {
		t.state.Sources[i].HasKey = false
	}
	clear(t.waiting)
	return t.read(ctx)
}

func (t *table) warn(f resolver.Finding) {
	if t.warnings[f.Code].Message != f.Message {
		t.Logger.Warn(f.Message, "topic", t.entry.Topic, "code", f.Code)
	}
	t.warnings[f.Code] = f
}
