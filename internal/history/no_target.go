package history

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/outcome"
	"github.com/colid/colid/internal/projector"
	"github.com/colid/colid/internal/registry"
	"github.com/colid/colid/sinks"
)

// noTarget is a dry run's. It judges each record as the registry and the topics would, and only counts.
type noTarget struct {
	*Replay
	table                  *catalog.State
	topic, deadLetterTopic sinks.Topic
	// verdicts has the registry's answer by key and value schema. It is nil if a replay would register nothing.
	verdicts map[[2]string]error
}

func (r *Replay) newNoTarget(ctx context.Context, table *catalog.State) (_ *noTarget, err error) {
	t := &noTarget{Replay: r, table: table}
	first := r.sources()[0] // the one that a new topic is made like
	need := sinks.Need{Name: r.output, Source: first.topic, Partitions: int32(len(first.ends)), ByKey: r.isByKey(*table)}
	if t.topic, err = sinks.Preview(ctx, r.cluster.Admin, need); err != nil {
		return nil, fmt.Errorf("finding the limits of the output topic: %w", err)
	}
	need.Name, need.ByKey, need.DeadLetter = table.Settings.DeadLetterTopic, false, true
	if t.deadLetterTopic, err = sinks.Preview(ctx, r.cluster.Admin, need); err != nil {
		return nil, fmt.Errorf("finding the limits of the dead-letter topic: %w", err)
	}
	if r.output != newTopicOutput && table.Settings.Format != "json" {
		t.verdicts = map[[2]string]error{}
	}
	return t, nil
}

func (t *noTarget) write(ctx context.Context, r *kgo.Record, lane *projector.Lane, out *projector.Result) (bool, error) {
	err := refusal(&t.topic)
	if err == nil {
		err = t.checkSchemas(ctx, lane)
	}
	if err == nil {
		err = t.topic.Check(r, out.Key, out.Value)
	}
	if err == nil && out.Routed > 0 {
		t.tally("routed", r)
	}
	return err == nil, err
}

func refusal(t *sinks.Topic) error {
	if t.Err == nil {
		return nil
	}
	return outcome.OutputRefused(t.Name, t.Err)
}

func (t *noTarget) checkSchemas(ctx context.Context, lane *projector.Lane) error {
	if t.verdicts == nil {
		return nil
	}
	key, value := lane.Schemas()
	verdict, asked := t.verdicts[[2]string{key, value}]
	if !asked {
		verdict = errors.Join(t.askRegistry(ctx, t.output+"-key", key), t.askRegistry(ctx, t.output+"-value", value))
		t.verdicts[[2]string{key, value}] = verdict
	}
	return verdict
}

func (t *noTarget) askRegistry(ctx context.Context, subject, schema string) error {
	if schema == "" {
		return nil
	}
	_, err := outcome.ThroughOutages(ctx, t.log, func() (struct{}, error) {
		err := t.registry.CheckCompatible(ctx, subject, schema)
		if refused, found := errors.AsType[*registry.RefusedError](err); found {
			err = outcome.Blocked(projector.CodeRegistryRefused, refused.Error())
		}
		return struct{}{}, err
	})
	return err
}

func (t *noTarget) deadLetter(r *kgo.Record, why outcome.Outcome) (outcome.Outcome, error) {
	err := refusal(&t.deadLetterTopic)
	if err == nil {
		err = t.deadLetterTopic.CheckDeadLetter(r, sinks.Reason{Code: why.Finding.Code, Message: why.Finding.Message, Output: t.output})
	}
	if err != nil {
		why = outcome.OfRecord(err, t.table, r)
	}
	if why.Action == outcome.DeadLetter {
		t.tally(why.Finding.Code, r)
	}
	return why, nil
}

func (t *noTarget) hold(r *kgo.Record, why outcome.Outcome) error {
	t.tally(why.Finding.Code, r)
	return nil
}

const offsetsPerTally = 5

func (t *noTarget) tally(code string, r *kgo.Record) {
	i := slices.IndexFunc(t.report.Tallies, func(tally Tally) bool { return tally.Code == code })
	if i < 0 {
		i = len(t.report.Tallies)
		t.report.Tallies = append(t.report.Tallies, Tally{Code: code})
	}
	tally := &t.report.Tallies[i]
	tally.Records++
	if len(tally.First) == offsetsPerTally {
		return
	}
	at := RecordOffset{Partition: r.Partition, Offset: r.Offset}
	if r.Topic != t.report.Topic {
		at.Topic = r.Topic
	}
	tally.First = append(tally.First, at)
}
