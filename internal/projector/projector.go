// Package projector turns a source record into its canonical form. It looks the record's projection up,
// or else resolves the schema, stores the table, registers the output schemas, compiles and caches.
// The stream, replay and dry runs all go through it.
package projector

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/colid/colid/avroid"
	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/connectjson"
	"github.com/colid/colid/internal/outcome"
	"github.com/colid/colid/internal/registry"
	"github.com/colid/colid/resolver"
)

// Options say where a Projector's tables and schemas are.
type Options struct {
	Store    catalog.Store
	Registry *registry.Client
	// DryRun registers nothing, so the output's schema IDs are zero. It goes with a catalog.Memory.
	DryRun bool
	// Bare writes keys and values as plain Avro with no frame, whatever the source's format. It goes with DryRun.
	Bare bool
	// Pinned refuses to give out an ID, for a Store that is only a copy of the catalog.
	Pinned bool
	// Approved accepts whatever waits for an operator's word.
	Approved bool
	// Envelope is the source schema whose envelope every output takes, where that loses nothing.
	Envelope *avroid.Schema
	// Prover, if set, lets the source prove which column each field is.
	Prover Prover
	// Report, if set, gets each change that this process stores, and each warning once.
	Report func(topic string, f resolver.Finding, warning bool)
}

// A Projector holds the projections of many tables. It is safe for concurrent use.
type Projector struct {
	Options
	tables      sync.Map
	jsonSchemas connectjson.Cache
}

// New returns a Projector with nothing cached.
func New(o Options) *Projector { return &Projector{Options: o} }

// A table caches the plans of one source topic and output. They hold for one revision.
type table struct {
	*Projector
	topic, output string

	mu       sync.Mutex
	revision int
	plans    map[schemas][]*plan
	checked  bool
	reported map[[2]string]bool
	// series resolves against the revision in seriesOf, for a Projector that is Pinned.
	series   *resolver.Series
	seriesOf *catalog.Entry
}

// schemas are a record's. The value's is nil for a tombstone, and the key's for a key that is missing or copied as it is.
type schemas struct {
	key, value         *avroid.Schema
	keyJSON, valueJSON bool
	proof              *resolver.Proof
}

// A plan projects records of one pair of schemas from one source table, as far as it reaches.
type plan struct {
	schemas
	source avroid.Source
	reach  resolver.Reach
	// position is that of the record that the plan was made for.
	position         resolver.Position
	keyOut, valueOut target
	ignored, aliased bool
}

// A target is a projection and the framing that its output gets. With no projection, bytes are copied.
type target struct {
	projection *avroid.Projection
	frame      frame
	// json takes the place of the frame where the source is Kafka Connect's JSON.
	json *connectjson.Writer
}

func (t *target) schema(source *avroid.Schema) string {
	if t.projection == nil {
		return source.String()
	}
	return t.projection.Schema()
}

func (p *Projector) table(topic, output string) *table {
	t, _ := p.tables.LoadOrStore([2]string{topic, output},
		&table{Projector: p, topic: topic, output: output, plans: map[schemas][]*plan{}, reported: map[[2]string]bool{}})
	return t.(*table)
}

// maxPlans bounds the plans of one pair of schemas. More are needed only around a change.
const maxPlans = 32

// plan returns the record's plan, and its position with its epoch. passed is as for resolver.Observation.
func (l *Lane) plan(ctx context.Context, s schemas, row Sighting, passed bool) (*plan, resolver.Position, error) {
	t := l.table
	t.mu.Lock()
	defer t.mu.Unlock()
	t.moveTo(t.Store.Get(t.topic))
	for _, p := range t.plans[s] {
		if position, within := p.reach.Locate(&l.mark, row.Position, row.Time, row.Snapshot); within && p.source == row.Source && !passed {
			return p, position, nil
		}
	}
	ctx, span := otel.Tracer("colid").Start(ctx, "resolve "+t.topic,
		trace.WithAttributes(attribute.String("messaging.destination.name", t.topic)))
	defer span.End()

	seen := row.Observation()
	seen.Output, seen.Approved, seen.Mark, seen.Passed = t.output, t.Approved, l.mark, passed
	p, entry, err := t.build(ctx, s, seen)
	if _, blocked := errors.AsType[*resolver.BlockedError](err); blocked && !l.synced {
		// Another worker may know more. Only the newest revision may hold a partition.
		if err := t.Store.Sync(ctx); err != nil {
			return nil, resolver.Position{}, err
		}
		l.synced = true
		if t.Store.Get(t.topic).Revision() != t.revision {
			p, entry, err = t.build(ctx, s, seen)
		}
	}
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
		return nil, resolver.Position{}, err
	}
	p.source = row.Source
	if entry.Revision() == t.revision {
		t.makeRoom()
		known := t.plans[s]
		t.plans[s] = append(known[max(len(known)-maxPlans, 0):], p)
	}
	return p, p.position, nil
}

// maxPinnedSchemas bounds the pairs of schemas that have plans in a replay, which meets all that a table has ever had.
const maxPinnedSchemas = 128

// makeRoom drops the plans of any one pair of schemas. They are made again if their records come back.
func (t *table) makeRoom() {
	for s := range t.plans {
		if !t.Pinned || len(t.plans) < maxPinnedSchemas {
			return
		}
		delete(t.plans, s)
	}
}

func (t *table) moveTo(e *catalog.Entry) {
	if e.Revision() > t.revision {
		t.revision = e.Revision()
		clear(t.plans)
	}
}

// build stores the table first and registers afterwards, so that no schema ever has an ID that the catalog lacks.
func (t *table) build(ctx context.Context, s schemas, seen resolver.Observation) (*plan, *catalog.Entry, error) {
	if s.value != nil && isHousekeeping(s.value.Name()) {
		t.report(resolver.Finding{Code: "stream.left_out", Message: s.value.Name() + " records are Debezium's own, and are left out"}, true)
		return &plan{schemas: s, reach: resolver.Everywhere(), ignored: true}, t.Store.Get(t.topic), nil
	}
	if !t.checked && !t.DryRun && !t.Pinned && t.Registry != nil && !s.valueJSON {
		if err := cluster.CheckIDsAreKnown(ctx, t.Registry, t.Store, t.topic, t.output); err != nil {
			return nil, nil, err
		}
		t.checked = true
	}
	var r resolver.Resolution
	var p *plan
	series := t.pinnedSeries()
	entry, err := t.Store.Update(ctx, t.topic, func(c *catalog.Change) (err error) {
		if !t.Pinned {
			series = resolver.NewSeries(c.Table, c.Settings.Settings)
		}
		if r, err = series.Resolve(seen); err != nil {
			return err
		}
		if r.Changed {
			t.seriesOf = nil
		}
		if t.Pinned && r.Table.LastID != c.Table.LastID {
			return outcome.Blocked(CodeUnplanned, "a record needs a column that the first pass did not find", "replay to a new topic")
		}
		if p, err = t.compile(s, r, c.State); err != nil {
			return err
		}
		if r.Changed {
			c.Table = r.Table
		}
		for _, change := range r.Changes {
			c.Note("%s", change.Message)
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	}
	t.moveTo(entry)
	for _, f := range r.Changes {
		t.report(f, false)
	}
	for _, f := range slices.Concat(r.Warnings, t.ruleWarnings(s.key, s.value)) {
		t.report(f, true)
	}
	if !p.ignored {
		err = errors.Join(t.register(ctx, "-key", s.key, &p.keyOut), t.register(ctx, "-value", s.value, &p.valueOut))
	}
	return p, entry, err
}

// pinnedSeries spares a replay of a long history the work of reading its table again for each schema.
// Nobody else writes to a pinned Store, so the revision cannot change before the Update.
func (t *table) pinnedSeries() *resolver.Series {
	if !t.Pinned {
		return nil
	}
	if e := t.Store.Get(t.topic); e != t.seriesOf {
		t.series, t.seriesOf = resolver.NewSeries(e.Table, e.Settings.Settings), e
	}
	return t.series
}

func (t *table) compile(s schemas, r resolver.Resolution, state catalog.State) (_ *plan, err error) {
	p := &plan{schemas: s, reach: r.Reach, position: r.Position, ignored: r.Ignored, aliased: usesAlias(r.Row.Bindings)}
	options := avroid.Options{NullConflicts: r.NullConflicts, Placeholder: state.Settings.Placeholder}
	if s.key != nil && len(r.Key.Columns) > 0 {
		options := options
		options.KeyRecord = r.KeyRecord
		p.keyOut.projection, err = avroid.Compile(s.key, r.Key, options)
	}
	if s.value != nil && !r.Ignored && err == nil {
		options.Envelope = t.Envelope
		p.valueOut.projection, err = avroid.Compile(s.value, r.Row, options)
	}
	if s.keyJSON && !t.Bare && err == nil {
		p.keyOut.json, err = connectjson.NewWriter(p.keyOut.schema(s.key))
	}
	if s.valueJSON && !t.Bare && err == nil {
		p.valueOut.json, err = connectjson.NewWriter(p.valueOut.schema(s.value))
	}
	if err != nil {
		return nil, outcome.Blocked(CodeUnprojectable, err.Error(), "skip the records of this schema")
	}
	return p, nil
}

func usesAlias(bindings []resolver.Binding) bool {
	for _, b := range bindings {
		if b.Alias && b.Column != 0 || usesAlias(b.Fields) {
			return true
		}
	}
	return false
}

func (t *table) register(ctx context.Context, suffix string, source *avroid.Schema, out *target) error {
	if source == nil || t.DryRun || out.json != nil {
		return nil
	}
	id, err := t.Registry.Register(ctx, t.output+suffix, out.schema(source))
	if refused, found := errors.AsType[*registry.RefusedError](err); found {
		return outcome.Blocked(CodeRegistryRefused, refused.Error(),
			"if a name now has another type, give the newcomer another canonical name, or replay to a new topic",
			fmt.Sprintf("or lower the compatibility level of the subject %s, if its readers allow that", refused.Subject))
	}
	out.frame = confluentFrame(id)
	return err
}

func (t *table) report(f resolver.Finding, warning bool) {
	key := [2]string{f.Code, f.Message}
	if t.Report == nil || t.reported[key] {
		return
	}
	if warning {
		t.reported[key] = true
	}
	t.Report(t.topic, f, warning)
}
