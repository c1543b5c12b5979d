package history

import (
	"cmp"

	"github.com/colid/colid/avroid"
	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/projector"
	"github.com/colid/colid/resolver"
)

// These outputs are no legal topic names, so no table has promised them anything.
const (
	newTopicOutput = "(new)"
	filesOutput    = "(files)"
)

// A plan is what the resolver has made of a history.
type plan struct {
	// state has the table that the history leaves, with one layout for the job's output.
	state catalog.State
	// envelope is what all records get around their rows. It is nil if there are no rows.
	envelope          *avroid.Schema
	changes, warnings []resolver.Finding
}

// resolve settles a history. onStretch, if set, is told where the fields of each of rows.ordered() go.
// The error, if any, is a *resolver.BlockedError.
func (j *job) resolve(state catalog.State, rows *stretches, onStretch func(int, resolver.Mapping)) (*plan, error) {
	p := &plan{state: state, envelope: commonEnvelope(rows)}
	var err error
	p.state.Table, err = resolver.WalkHistory(state.Table, state.Settings.Settings, rows.observations(), j.output, j.promote, func(i int, step resolver.Resolution) {
		p.changes, p.warnings = append(p.changes, step.Changes...), append(p.warnings, step.Warnings...)
		if isFirstRow := i%2 == 0 && i/2 < len(rows.ordered()); isFirstRow && onStretch != nil {
			onStretch(i/2, step.Row)
		}
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// commonEnvelope has a place for the fields of every Debezium version in a history, and the newest rows' names.
func commonEnvelope(rows *stretches) *avroid.Schema {
	newest := rows.newest()
	if newest == nil {
		return nil
	}
	var oldestFirst []*avroid.Schema
	listed := map[*avroid.Schema]bool{newest.value: true}
	for _, run := range rows.ordered() {
		if !listed[run.value] {
			oldestFirst, listed[run.value] = append(oldestFirst, run.value), true
		}
	}
	return avroid.CommonEnvelope(append(oldestFirst, newest.value)...)
}

// store makes the plan's table the catalog's, so that no record has an ID that the catalog lacks.
func (p *plan) store(change *catalog.Change) {
	change.Table = p.state.Table
	for _, f := range p.changes {
		change.Note("%s", f.Message)
	}
}

// projectorFor returns the projector of the second pass. It gives out no ID that the plan lacks.
func (j *job) projectorFor(p *plan, o projector.Options) *projector.Projector {
	o.Pinned, o.Envelope = true, p.envelope
	return j.projector(p.state, o)
}

// projector returns one that works on a copy of the table, whatever live workers learn meanwhile.
func (j *job) projector(state catalog.State, o projector.Options) *projector.Projector {
	o.Store, o.Registry, o.Prover = catalog.NewMemory(j.topic, state), j.registry, j.prover
	return projector.New(o)
}

// lanes makes the lanes of a source. One that is no topic counts as the table's.
func (j *job) lanes(p *projector.Projector) func(topic string) *projector.Lane {
	return func(topic string) *projector.Lane { return p.Lane(cmp.Or(topic, j.topic), j.output) }
}

// isHousekeeping reports whether a value schema is of Debezium's own records, such as heartbeats.
func isHousekeeping(value *avroid.Schema) bool {
	return projector.IsHousekeepingRecord(nil, projector.Sighting{Value: value})
}
