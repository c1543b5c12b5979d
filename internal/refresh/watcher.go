package refresh

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/resolver"
)

const (
	// takeOverAfter is how long a stored request may go unsent before its worker counts as dead.
	takeOverAfter = 30 * time.Second
	// longestPause is how long a running snapshot is taken to go without writing a row, at most.
	longestPause = 10 * time.Second
	// repeatAfter is how long a signal may bring no row before it is sent once more. Debezium skips a table at any SQL
	// error, and the first query after an ALTER TABLE fails if its driver has cached the plan.
	repeatAfter = time.Minute
	// longestStart is how long a snapshot's first row is waited for. An empty table has none.
	longestStart = 24 * time.Hour
)

const whyUnanswered = "since the last signal brought no row"

// A Watcher warns of rewritten rows, and refreshes the tables of sources with refresh: auto. It is for one goroutine.
type Watcher struct {
	Cluster *cluster.Cluster
	// Look asks the sources, and stores what has changed.
	Look func(ctx context.Context) error
	// Report gets each warning once, and each refresh.
	Report func(topic string, f resolver.Finding, warning bool)

	// idle has the entry in which each table was last found to need nothing, by ID.
	idle map[string]*catalog.Entry
	// changes has the newest change that the pass before saw of each table that is due, and warned its last warning.
	changes, warned map[string]string
	// followed has when each running snapshot was last looked at.
	followed map[string]time.Time
}

// Pass goes over the tables once. A table is refreshed when two passes in a row have found the same newest change,
// so that a migration of many statements gets one snapshot. The last pass of a worker takes one look for that.
func (w *Watcher) Pass(ctx context.Context, last bool) error {
	if w.idle == nil {
		w.idle, w.changes, w.warned = map[string]*catalog.Entry{}, map[string]string{}, map[string]string{}
		w.followed = map[string]time.Time{}
	}
	if last {
		if err := w.Look(ctx); err != nil {
			return err
		}
	}
	var failures []error
	looked := last
	for _, topic := range w.Cluster.Catalog.Topics() {
		e := w.Cluster.Catalog.Get(topic)
		if w.idle[e.ID] == e || !w.Cluster.Config.Reads(topic) {
			continue
		}
		why, err := w.examine(ctx, e, last)
		if why == "" || err != nil {
			failures = append(failures, err)
			continue
		}
		before, waited := w.changes[e.ID]
		w.changes[e.ID] = standingOf(w.Cluster.Config, e).change
		if steady := waited && before == w.changes[e.ID]; !steady && !last {
			continue
		}
		if !looked {
			if err := w.Look(ctx); err != nil {
				return err
			}
			looked = true
		}
		failures = append(failures, w.refresh(ctx, e, why))
	}
	return errors.Join(failures...)
}

// examine warns of a table's rewritten rows, and returns why it is due for a refresh, or "".
func (w *Watcher) examine(ctx context.Context, e *catalog.Entry, last bool) (why string, err error) {
	cfg, asked := w.Cluster.Config, e.Refresh
	s := standingOf(cfg, e)
	warnings := Warnings(cfg, e)
	for _, f := range warnings {
		if w.warned[e.ID] != f.Message {
			w.warned[e.ID] = f.Message
			w.Report(e.Topic, f, true)
		}
	}
	source := cfg.Sources[s.prefix]
	auto := source.Refresh == "auto" && source.SignalTopic != "" && hasKey(e.Table) && !e.Looks.Merged && !e.Statements.Merged
	switch {
	case asked.ID != "" && !asked.Sent && time.Since(asked.At) < takeOverAfter:
		return "", nil
	case asked.ID != "" && !asked.Sent && source.SignalTopic != "":
		return "since an earlier request was stored and not sent", nil
	case auto && len(warnings) > 0:
		return "since its rows were rewritten", nil
	case asked.Sent && len(warnings) == 0 && !slices.Equal(asked.Covers, s.keys()): // so that they stay covered after the next change
		asked.Covers = s.keys()
		return "", w.amend(ctx, e, asked)
	case asked.Sent && asked.Change != "" && source.SignalTopic != "" && (!asked.Finished || auto && asked.Change != s.change):
		return w.followSnapshot(ctx, e, s, auto, last)
	}
	w.idle[e.ID] = e
	delete(w.changes, e.ID)
	return "", nil
}

// followSnapshot finds out whether a table's last snapshot never began, or the table was altered while it ran, which can end it early.
// Debezium marks no row as a snapshot's last, so a snapshot counts as running until it has written nothing for a while.
func (w *Watcher) followSnapshot(ctx context.Context, e *catalog.Entry, s standing, auto, last bool) (why string, err error) {
	if _, due := w.changes[e.ID]; !last && !due && time.Since(w.followed[e.ID]) < longestPause {
		return "", nil
	}
	now, asked := time.Now().UTC(), e.Refresh
	w.followed[e.ID] = now
	changed, since := asked.Change != s.change, now
	if changed && auto { // without a new request to follow, rows since the change would count as running for ever
		since = s.changedSince
	}
	since = since.Add(-longestPause)
	if since.Before(asked.At) {
		since = asked.At
	}
	running, err := hasSnapshotRowsSince(ctx, w.Cluster, e, since)
	if running && changed && auto {
		return "since it was altered during the last snapshot", nil
	}
	if running || err != nil {
		return "", err
	}
	if !asked.Finished && now.Sub(asked.At) < longestStart {
		started, err := hasSnapshotRowsSince(ctx, w.Cluster, e, asked.At)
		if err != nil {
			return "", err
		}
		if !started {
			return w.whyRepeat(ctx, e, s)
		}
	}
	asked.Finished, asked.At = true, now
	if changed {
		asked.Change = "" // nothing is left to compare
		return "", w.amend(ctx, e, asked)
	}
	if err := w.Look(ctx); err != nil || standingOf(w.Cluster.Config, w.Cluster.Catalog.Get(e.Topic)).change != s.change {
		return "", err
	}
	return "", w.amend(ctx, e, asked)
}

// whyRepeat is for a signal that has brought no row. Debezium reads one table at a time, so it may still be waiting for its turn.
func (w *Watcher) whyRepeat(ctx context.Context, e *catalog.Entry, s standing) (why string, err error) {
	if e.Refresh.Repeated || time.Since(e.Refresh.At) < repeatAfter {
		return "", nil
	}
	for _, topic := range w.Cluster.Catalog.Topics() {
		other := w.Cluster.Catalog.Get(topic)
		if !other.Refresh.Sent || other.Refresh.Finished || other.ID == e.ID || standingOf(w.Cluster.Config, other).prefix != s.prefix {
			continue
		}
		if busy, err := hasSnapshotRowsSince(ctx, w.Cluster, other, time.Now().Add(-longestPause)); busy || err != nil {
			return "", err
		}
	}
	return whyUnanswered, nil
}

func (w *Watcher) amend(ctx context.Context, e *catalog.Entry, r catalog.Refresh) error {
	if err := replace(ctx, w.Cluster, e.Topic, r.ID, r, ""); !errors.Is(err, errSuperseded) {
		return err
	}
	return nil
}

// refresh leaves a table alone that the look has found changed again, or that another worker has taken on.
func (w *Watcher) refresh(ctx context.Context, due *catalog.Entry, why string) error {
	cfg, e := w.Cluster.Config, w.Cluster.Catalog.Get(due.Topic)
	if e.Refresh.ID != due.Refresh.ID || standingOf(cfg, e).change != standingOf(cfg, due).change {
		return nil
	}
	signal, err := request(ctx, w.Cluster, e, why)
	switch {
	case errors.Is(err, errSuperseded):
		return nil
	case err != nil:
		return fmt.Errorf("refreshing %s: %w", e.Topic, err)
	}
	delete(w.warned, e.ID)
	delete(w.changes, e.ID)
	w.Report(e.Topic, resolver.Finding{Code: "source.refreshed", Message: fmt.Sprintf("Debezium is asked to snapshot %s again, %s", signal.Table, why)}, false)
	return nil
}
