package sink

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/colid/colid/internal/outcome"
)

const (
	// maxBatchBytes bounds the cells of one batch.
	maxBatchBytes = 8 << 20
	// Writers is how many tables a worker writes at once.
	Writers    = 4
	firstRetry = 250 * time.Millisecond
	lastRetry  = 30 * time.Second
)

// A write is one table's batches on their way to the target.
type write struct {
	table   *table
	store   Table
	batches []*Batch
	commits bool
	mayLack bool
	// done counts the batches that are written, and err is why the next step failed.
	done int
	err  error
}

func (w *write) run(ctx context.Context) {
	for _, b := range w.batches {
		b.After.MayLack = w.mayLack
		w.err = w.store.Write(ctx, b)
		if w.err != nil {
			return
		}
		w.done, w.mayLack = w.done+1, b.After.MayLack
	}
	if w.commits {
		w.err = w.store.Commit(ctx)
	}
}

// written sums up the batches that a table has written and not yet committed.
type written struct {
	state               State
	events              int
	truncates, handOver bool
	// advances says that the offsets have moved, as they also do for records that bring no event.
	advances bool
}

// flush waits for the writes under way, and starts writing all that the tables have taken since.
func (w *worker) flush(ctx context.Context) {
	w.await()
	for _, t := range w.tables {
		t.startWrite(ctx)
	}
}

func (t *table) startWrite(ctx context.Context) {
	if t.store == nil {
		return
	}
	if t.touched {
		t.cut()
	}
	commits := !time.Now().Before(t.nextCommit)
	if len(t.ready) == 0 && (t.uncommitted == nil || !commits) {
		return
	}
	next := &write{table: t, store: t.store, batches: t.ready, commits: commits, mayLack: t.committed.MayLack}
	if t.uncommitted != nil {
		next.mayLack = t.uncommitted.state.MayLack
	}
	t.ready, t.writes = nil, append(t.writes, next)
	t.writing.Go(func() { next.run(ctx) })
}

// drain returns once all that the table has taken is committed, or has failed.
func (t *table) drain(ctx context.Context) {
	t.await()
	t.nextCommit = time.Time{}
	t.startWrite(ctx)
	t.await()
}

// drainAll is drain for every table.
func (w *worker) drainAll(ctx context.Context) {
	w.await()
	for _, t := range w.tables {
		t.nextCommit = time.Time{}
	}
	w.flush(ctx)
	w.await()
}

func (w *worker) await() {
	w.writing.Wait()
	for _, done := range w.writes {
		t := done.table
		if t.store != nil && t.store != done.store { // it has been opened again since
			continue
		}
		for _, b := range done.batches[:done.done] {
			t.didWrite(b)
		}
		if t.uncommitted != nil && (done.commits && done.err == nil || w.target.CommitInterval() == 0) {
			t.didCommit()
		}
		if done.err != nil && t.store != nil {
			t.fail(done.err, nil)
		}
	}
	w.writes = nil
}

func (t *table) didWrite(b *Batch) {
	if t.uncommitted == nil {
		t.uncommitted = &written{}
	}
	sum := t.uncommitted
	sum.state, sum.events = b.After, sum.events+len(b.Events)
	sum.truncates, sum.handOver = sum.truncates || b.Truncates(), sum.handOver || b.After.Output != b.Before.Output
	sum.advances = sum.advances || b.After.Exists() && !maps.Equal(b.After.Offsets, b.Before.Offsets)
}

func (t *table) didCommit() {
	sum := t.uncommitted
	t.committed, t.uncommitted = sum.state, nil
	t.checked = t.checked && sum.events == 0 && !sum.truncates
	if sum.advances {
		t.nextCommit = time.Now().Add(t.target.CommitInterval())
	}
	if t.OnCommit != nil {
		t.OnCommit(t.entry.Topic, sum.events)
	}
	if t.store == nil || !t.committed.Exists() {
		return
	}
	if h := t.hold; h != nil && h.Record != nil && t.committed.Offsets[h.Record.Partition] <= h.Record.Offset && !sum.handOver {
		return
	}
	t.release()
}

func (t *table) release() {
	if t.hold != nil {
		t.Logger.Info("the table is no longer held", "topic", t.entry.Topic)
	}
	t.hold, t.failures = nil, 0
}

// close forgets all that the table has not committed.
func (t *table) close() {
	if t.store != nil {
		t.stopReading(slices.Collect(maps.Keys(t.reading))...)
		delete(t.byOutput, t.state.Output)
		t.writing.Wait()
		t.store.Close()
	}
	t.store, t.ready, t.batch = nil, nil, &Batch{}
}

// fail closes the table, to be opened again after a while. record is the one that the error is about, if any.
func (t *table) fail(err error, record *RecordID) {
	t.close()
	t.retryAt = time.Now().Add(min(firstRetry<<min(t.failures, 10), lastRetry))
	t.failures++
	finding, _, held := outcome.FindingOf(err)
	switch {
	case held && t.hold != nil && t.hold.Code == finding.Code:
		t.hold.Finding, t.hold.Record = finding, record
	case held:
		t.hold = &Hold{Finding: finding, Record: record, Since: time.Now().UTC().Truncate(time.Millisecond)}
		t.Logger.Warn("the table is held", "topic", t.entry.Topic, "code", finding.Code, "cause", finding.Message)
	case outcome.IsOutage(err):
		t.Logger.Warn("will try the table again", "topic", t.entry.Topic, "error", err)
	default:
		t.fatal = err
	}
}
