package sink

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/colid/colid/resolver"
)

// check asks the target what no event says: whether a parent has lost its last value, and whether rows lack a large one.
// Either may read the whole table, so checks take at most a twentieth of the time.
func (t *table) check(ctx context.Context) error {
	if t.checked || time.Now().Before(t.nextCheck) || len(contested(t.state.Columns)) == 0 && !t.committed.MayLack {
		return nil
	}
	t.drain(ctx)
	if t.store == nil {
		return nil
	}
	started := time.Now()
	for _, c := range contested(t.state.Columns) {
		has, err := t.store.HasValues(ctx, t.state, c)
		if err != nil {
			return err
		}
		if !has {
			t.state.Columns[t.state.Index(c.ID)].HasValues = false
			t.unplanned, t.touched = true, true
		}
	}
	if err := t.planIfNeeded(); err != nil {
		return err
	}
	if err := t.checkLargeValues(ctx); err != nil {
		return err
	}
	t.checked, t.nextCheck = true, time.Now().Add(max(20*time.Since(started), time.Second, t.target.CommitInterval()))
	return nil
}

func (t *table) checkLargeValues(ctx context.Context) error {
	if !t.committed.MayLack {
		return nil
	}
	if t.drain(ctx); t.store == nil { // a companion may just have taken its parent's name
		return nil
	}
	// In a family of several, only one column has the value.
	columns := slices.DeleteFunc(slices.Clone(t.state.Columns), func(c Column) bool {
		return c.Dropped || !c.MayBeLarge() || slices.ContainsFunc(t.state.Columns, func(other Column) bool {
			return other.Family == c.Family && other.ID != c.ID && !other.Dropped
		})
	})
	rows, err := t.store.Incomplete(ctx, t.state, columns)
	if err != nil {
		return err
	}
	if rows == 0 {
		if len(contested(t.state.Columns)) == 0 { // or else the column that stays is still to be checked
			t.committed.MayLack, t.state.MayLack, t.touched = false, false, true
		}
		delete(t.warnings, CodeValueMissing)
		return nil
	}
	t.warn(resolver.Finding{Code: CodeValueMissing, Fixes: []resolver.Fix{refreshFix(t.entry.Topic)},
		Message: fmt.Sprintf("%d rows have a null for a large value, which their events left unchanged and no earlier event has brought", rows)})
	return nil
}

// releaseIfIdle ends the hold of a table that has nothing to commit. A commit ends any other.
func (t *table) releaseIfIdle(ctx context.Context) error {
	if t.hold == nil || t.touched || t.uncommitted != nil || len(t.ready)+len(t.waiting) > 0 || slices.ContainsFunc(t.writes, func(w *write) bool { return w.table == t }) {
		return nil
	}
	ranges, err := t.cluster.Ranges(ctx, t.state.Output)
	if err == nil && t.hasReached(ranges) {
		t.release()
	}
	return err
}

// expire forgets old deleted keys, once an hour. It waits until the table has caught up, since a backlog may need them.
func (t *table) expire(ctx context.Context) error {
	if !t.committed.HasDeleted || time.Now().Before(t.nextExpiry) {
		return nil
	}
	if t.expireAfter == nil {
		ranges, err := t.cluster.Ranges(ctx, t.state.Output)
		if err != nil {
			return err
		}
		t.expireAfter = ranges
	}
	for p, r := range t.expireAfter {
		if p.Topic == t.committed.Output && t.committed.Offsets[p.Number] < r.End {
			return nil
		}
	}
	t.nextExpiry, t.expireAfter = time.Now().Add(time.Hour), nil
	t.await()
	if t.store == nil {
		return nil
	}
	return t.store.Expire(ctx)
}
