package sink

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/outcome"
	"github.com/colid/colid/resolver"
)

const (
	// tick is the longest that the loop goes without looking at the group, the catalog and the holds.
	tick = 200 * time.Millisecond
	// maxPoll bounds the events of one round of batches.
	maxPoll = 20_000
	// lastCommit is how long a worker that has been told to stop waits for its commits.
	lastCommit = 10 * time.Second
)

// A worker is one process of a sink. Only its writes run on other goroutines than Run's.
type worker struct {
	Options
	cluster    *cluster.Cluster
	name       string
	settings   config.Sink
	target     Target
	group      *group
	rejoinedAt time.Time
	// client reads the owned tables' partitions, outside the group, from the target's offsets.
	client *kgo.Client

	// known has the sink's tables by ID, as of catalogLength, and partitions counts those of the outputs that exist.
	known         map[string]*catalog.Entry
	catalogLength int64
	partitions    map[string]int
	listed        time.Time
	unlisted      bool

	// tables are the owned ones by ID, and byOutput the open ones by the topic that they read.
	tables, byOutput map[string]*table
	writes           []*write
	writing          sync.WaitGroup
	fatal            error
	reportedAt       time.Time

	// ends is set under UntilCaughtUp.
	ends map[cluster.Partition]cluster.Range
}

// Run keeps a sink's tables until ctx ends, and then returns nil. Outages are retried.
// Under UntilCaughtUp, holds come back as a *HeldError.
func Run(ctx context.Context, c *cluster.Cluster, name string, target Target, o Options) (err error) {
	w := &worker{
		Options: o, cluster: c, name: name, settings: c.Config.Sinks[name], target: target,
		catalogLength: -1, tables: map[string]*table{}, byOutput: map[string]*table{},
	}
	if w.client, err = kgo.NewClient(c.Options(cluster.Fetching()...)...); err != nil {
		return err
	}
	defer w.client.Close()
	if w.group, err = join(ctx, c, name, o); err != nil {
		return err
	}
	defer func() { w.group.leave(ctx) }()
	if o.UntilCaughtUp {
		if err := w.pinEnds(ctx); err != nil {
			return err
		}
	}

	working, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastCommit, stop) })()
	err = w.loop(ctx, working)
	w.drainAll(working)
	w.report(working, true)
	for _, t := range w.tables {
		t.close()
	}
	return err
}

func (w *worker) loop(ctx, working context.Context) error {
	var nextTend time.Time
	for ctx.Err() == nil && w.fatal == nil {
		if time.Now().After(nextTend) {
			w.tend(working)
			nextTend = time.Now().Add(tick)
		}
		if w.UntilCaughtUp {
			if done, err := w.finish(working); done {
				return err
			}
		}
		polling, cancel := context.WithTimeout(ctx, w.patience())
		fetches := w.client.PollRecords(polling, maxPoll)
		cancel()
		w.takeFetches(working, fetches)
		w.flush(working)
		if len(w.tables) == 0 {
			nextTend = time.Time{}
		}
	}
	return w.fatal
}

// takeFetches reads the catalog first, which then knows every column and every epoch that the records can have.
func (w *worker) takeFetches(ctx context.Context, fetches kgo.Fetches) {
	var err error
	if !fetches.Empty() {
		err = w.cluster.Catalog.Sync(ctx)
		w.findTables()
	}
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		t := w.byOutput[fetched.Topic]
		if t == nil {
			return
		}
		if err := cmp.Or(err, t.planIfNeeded()); err != nil {
			t.fail(err, nil)
			return
		}
		t.takeAll(ctx, fetched.FetchPartition)
	})
}

// patience is short until the group has given us tables.
func (w *worker) patience() time.Duration {
	if _, joined := w.group.assignment(); !joined && len(w.partitions) > 0 {
		return tick / 10
	}
	return tick
}

// tend follows the catalog and the group, and does for each table what no record brings about.
func (w *worker) tend(ctx context.Context) {
	w.fatal = errors.Join(w.fatal, w.cluster.Catalog.Err(), w.stayInGroup(ctx))
	if w.fatal != nil {
		return
	}
	w.findTables()
	if err := w.listOutputs(ctx); outcome.IsOutage(err) {
		w.Logger.Warn("cannot look for new tables", "error", err)
	}
	w.followAssignment()
	if _, joined := w.group.assignment(); w.OnReady != nil {
		w.OnReady(joined || len(w.partitions) == 0)
	}
	for _, t := range w.tables {
		if err := t.tend(ctx); err != nil {
			t.fail(err, nil)
		}
	}
	w.report(ctx, false)
}

func (t *table) tend(ctx context.Context) error {
	if t.store == nil {
		if time.Now().Before(t.retryAt) || t.hold != nil && t.UntilCaughtUp && !t.awaitsHandOver() {
			return nil
		}
		if err := t.open(ctx); err != nil {
			return err
		}
	}
	if moves, err := t.mayHandOver(ctx); err != nil {
		return err
	} else if moves {
		t.drain(ctx)
		t.close()
		return nil
	}
	if len(t.reading)+len(t.waiting) < t.partitions[t.state.Output] {
		if err := t.read(ctx); err != nil {
			return err
		}
	}
	if err := errors.Join(t.planIfNeeded(), t.changeKey(ctx)); err != nil || t.store == nil {
		return err
	}
	if err := errors.Join(t.releaseIfIdle(ctx), t.expire(ctx)); err != nil {
		return err
	}
	return t.check(ctx)
}

// findTables follows the catalog.
func (w *worker) findTables() {
	length := w.cluster.Catalog.Length()
	if length == w.catalogLength {
		return
	}
	w.catalogLength, w.known = length, Tables(w.cluster, w.name)
	for id, t := range w.tables {
		if entry := w.known[id]; entry != nil && entry != t.entry {
			t.entry, t.unplanned = entry, true
			clear(t.layouts)
		}
	}
	for _, entry := range w.known {
		if w.partitions[entry.Settings.OutputTopic] == 0 {
			w.unlisted = true
		}
	}
}

// listOutputs finds new output topics and new partitions, and a catalog that did not exist at the start.
func (w *worker) listOutputs(ctx context.Context) error {
	pause := 10 * time.Second
	if len(w.known) == 0 || w.unlisted {
		pause = 500 * time.Millisecond
	}
	if time.Since(w.listed) < pause {
		return nil
	}
	w.listed = time.Now()
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	if err := w.cluster.Catalog.Sync(ctx); err != nil {
		return err
	}
	w.findTables()
	var outputs []string
	for _, entry := range w.known {
		outputs = append(outputs, entry.Settings.OutputTopic)
	}
	if len(outputs) == 0 {
		return nil
	}
	topics, err := w.cluster.Admin.ListTopics(ctx, outputs...)
	if err != nil {
		return err
	}
	w.partitions = map[string]int{}
	for name, topic := range topics {
		if len(topic.Partitions) > 0 {
			w.partitions[name] = len(topic.Partitions)
		}
	}
	w.group.subscribe(slices.Collect(maps.Keys(w.partitions)))
	w.unlisted = len(w.partitions) < len(outputs)
	return nil
}

func (w *worker) followAssignment() {
	assigned, _ := w.group.assignment()
	for id, t := range w.tables {
		if entry := w.known[id]; entry == nil || !assigned[entry.Settings.OutputTopic] {
			t.close()
			delete(w.tables, id)
		}
	}
	for id, entry := range w.known {
		if w.tables[id] == nil && assigned[entry.Settings.OutputTopic] {
			w.tables[id] = &table{worker: w, id: id, entry: entry, batch: &Batch{}, warnings: map[string]resolver.Finding{}}
		}
	}
}
