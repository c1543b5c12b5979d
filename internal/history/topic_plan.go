package history

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/control"
	"github.com/colid/colid/internal/outcome"
	"github.com/colid/colid/resolver"
)

// prepare takes up the replay that the catalog has for the output topic, or makes the first pass and stores its plan.
func (r *Replay) prepare(ctx context.Context) error {
	entry, err := r.checkOutput(ctx)
	if err != nil {
		return err
	}
	if stored := entry.Outputs[r.output].Replay; stored != nil {
		if stored.Finished || sameRules(stored.Plan.Rules, entry.Settings.Settings) {
			return nil
		}
		r.warn(resolver.Finding{
			Code: "replay.settings_changed", Message: "the settings have changed since this replay began, and hold for the rest of it only",
			Fixes: []resolver.Fix{{Note: "to have all records under the new settings, replay to a new topic"}},
		})
	}
	return r.storePlan(ctx, entry)
}

func sameRules(a, b resolver.Settings) bool {
	return control.Digest(config.Table{Settings: a}) == control.Digest(config.Table{Settings: b})
}

// isByKey reports how the output is partitioned. A topic keeps the partitioning that it began with.
func (r *Replay) isByKey(table catalog.State) bool {
	if out := table.Outputs[r.output]; out.Replay != nil {
		return out.ByKey
	}
	return table.Settings.Partitioning == "key"
}

func (r *Replay) storePlan(ctx context.Context, entry *catalog.Entry) error {
	byKey := r.isByKey(entry.State)
	s, phases, err := r.firstPassToTopic(ctx, entry.State, byKey)
	if err != nil {
		return err
	}
	var warnings []resolver.Finding
	entry, err = r.cluster.Catalog.Update(ctx, r.topic, func(change *catalog.Change) error {
		warnings = nil
		out, rules := change.Outputs[r.output], change.Settings.Settings
		if stored := out.Replay; stored == nil {
			if err := r.checkOutputIsUnused(change.State); err != nil { // the first pass may have taken hours
				return err
			}
		} else if r.spec.Plan == nil || stored.Finished || sameRules(stored.Plan.Rules, rules) {
			return nil // another process was first
		}
		p, err := r.resolve(change.State, s.rows, nil)
		if err != nil {
			return err
		}
		planned := r.spec
		planned.Plan = &catalog.ReplayPlan{Table: p.state.Table, Rules: rules, Records: s.records}
		planned.Plan.EarlierPhases, planned.Plan.Phases = phases[:len(phases)-1], phases[len(phases)-1]
		if p.envelope != nil {
			planned.Plan.Envelope = p.envelope.String()
		}
		out.Replay, out.ByKey, warnings = &planned, byKey, p.warnings
		change.SetOutput(r.output, out)
		change.Note("a replay of %d records to %s is planned", s.records, r.output)
		p.store(change)
		return nil
	})
	if err != nil {
		return r.historyError(err)
	}
	r.warn(warnings...)
	return r.adopt(entry.Outputs[r.output].Replay)
}

// checkOutput refuses an output topic that is neither new nor this replay's. If the catalog has the replay, it takes that up.
func (r *Replay) checkOutput(ctx context.Context) (*catalog.Entry, error) {
	r.spec.Group = r.cluster.Config.Name + ".replay." + r.output
	// In this order, the records and offsets of another process of the same replay come with its entry.
	occupied, err := r.outputHasRecords(ctx)
	if err != nil {
		return nil, err
	}
	positions, err := r.cluster.Positions(ctx, r.spec.Group)
	if err = errors.Join(err, r.cluster.Catalog.Sync(ctx)); err != nil {
		return nil, err
	}
	entry := r.cluster.Catalog.Get(r.topic)
	if stored := entry.Outputs[r.output].Replay; stored != nil {
		if err := r.adopt(stored); err != nil {
			return nil, err
		}
		return entry, r.checkProgressIsIntact(ctx, occupied)
	}
	if occupied {
		return nil, r.refuse("holds records that are not this replay's")
	}
	if err := r.checkOutputIsUnused(entry.State); err != nil {
		return nil, err
	}
	if len(positions) > 0 {
		return nil, r.refuse("has an earlier replay's offsets in the group " + r.spec.Group)
	}
	return entry, control.CheckOutputIsFree(r.cluster.Catalog, r.topic, r.output)
}

func (r *Replay) adopt(stored *catalog.Replay) error {
	if !stored.From.Equal(r.spec.From) || !slices.Equal(stored.Promote, r.spec.Promote) {
		return r.refuse("has a replay with another --from-time or --promote")
	}
	r.spec = *stored
	return nil
}

func (r *Replay) refuse(why string) error {
	return outcome.Blocked("replay.output_taken", r.output+" "+why, "replay to a topic with a new name")
}

func (r *Replay) outputHasRecords(ctx context.Context) (found bool, err error) {
	ranges, err := r.cluster.Ranges(ctx, r.output)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	err = r.cluster.Read(ctx, ranges, func(*kgo.Record) error {
		found = true
		return cluster.ErrEnough
	})
	return found, err
}

func (r *Replay) checkOutputIsUnused(table catalog.State) error {
	_, carried := table.Table.Outputs[r.output]
	switch to := r.output; {
	case carried || to == table.Settings.OutputTopic:
		return r.refuse("is, or once was, the consumer's output")
	case to == table.Settings.DeadLetterTopic || to == r.cluster.Config.CatalogTopic() || slices.Contains(r.cluster.Catalog.Get(r.topic).Topics(), to) || r.cluster.Config.Lists(to):
		return r.refuse("is a source topic or one of colid's own")
	}
	return nil
}

// checkProgressIsIntact refuses to go on where the output and the group's offsets no longer tell one story.
func (r *Replay) checkProgressIsIntact(ctx context.Context, occupied bool) error {
	positions, err := r.cluster.Positions(ctx, r.spec.Group)
	if err != nil {
		return err
	}
	if occupied && len(positions) == 0 && !r.spec.Finished {
		return r.refuse("has part of a replay whose offsets have expired")
	}
	written := r.spec.Done.Written > 0
	for _, position := range positions {
		written = written || position.Outcomes.Written > 0
	}
	if !written || occupied {
		return nil
	}
	intact, err := r.cluster.HasBeenWritten(ctx, r.output)
	if intact || err != nil {
		return err
	}
	return r.refuse("was deleted after this replay had written to it")
}
