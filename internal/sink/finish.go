package sink

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/colid/colid/internal/outcome"
)

// pinEnds notes the end offsets, and then reads the catalog, which so knows all that the records before them need.
func (w *worker) pinEnds(ctx context.Context) (err error) {
	if err := w.listOutputs(ctx); err != nil {
		return fmt.Errorf("listing the output topics: %w", err)
	}
	if w.ends, err = w.cluster.Ranges(ctx, slices.Collect(maps.Keys(w.partitions))...); err != nil {
		return err
	}
	return w.cluster.Catalog.Sync(ctx)
}

// finish reports whether every table is held or at its end, be it ours or another worker's.
func (w *worker) finish(ctx context.Context) (done bool, err error) {
	if _, joined := w.group.assignment(); !joined && len(w.ends) > 0 || !w.ownTablesAreDone() {
		return false, nil
	}
	w.drainAll(ctx)
	for _, t := range w.tables {
		t.nextCheck = time.Time{}
		if t.hold != nil && t.hold.Code == CodeTableExists && !t.retried { // another table may have left that name meanwhile
			t.hold, t.retryAt, t.retried = nil, time.Time{}, true
		}
	}
	w.tend(ctx)
	w.drainAll(ctx)
	if !w.ownTablesAreDone() {
		return false, nil
	}
	holds := map[string]Hold{}
	var others []Status
	if len(w.tables) < len(w.partitions) {
		workers, err := Workers(ctx, w.cluster, w.name)
		if err != nil || len(workers) < 2 { // the rest are about to be ours
			return err != nil && !outcome.IsOutage(err), err
		}
		if others, err = statusUpTo(ctx, w.cluster, w.name, w.ends); err != nil {
			return !outcome.IsOutage(err), err
		}
	}
	for _, s := range others {
		switch {
		case w.tables[s.id] != nil:
		case s.Hold != nil:
			holds[s.Topic] = *s.Hold
		case s.Lag > 0:
			return false, nil
		}
	}
	for _, t := range w.tables {
		if t.store != nil {
			t.release()
		} else {
			holds[t.entry.Topic] = *t.hold
		}
	}
	if len(holds) > 0 {
		return true, &HeldError{holds}
	}
	return true, nil
}

func (w *worker) ownTablesAreDone() bool {
	w.followAssignment()
	for _, t := range w.tables {
		caughtUp := t.store != nil && t.state.Output == t.entry.Settings.OutputTopic && len(t.waiting) == 0 && t.hasReached(w.ends)
		held := t.store == nil && t.hold != nil && !t.awaitsHandOver()
		if !caughtUp && !held {
			return false
		}
	}
	return true
}
