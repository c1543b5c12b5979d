package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/colid/colid/test/internal/harness"
)

// A rig is what every section works with.
type rig struct {
	options
	cluster

	admin    *kadm.Client
	registry *sr.Client
	dir      string
	report   io.Writer
}

func newRig(o options, c cluster, report io.Writer) (*rig, error) {
	r := &rig{options: o, cluster: c, report: report}
	var err error
	if r.dir, err = harness.TempDir("bench"); err != nil {
		return nil, err
	}
	if r.registry, err = sr.NewClient(sr.URLs(c.Registry)); err != nil {
		return nil, err
	}
	r.admin, err = kadm.NewOptClient(kgo.SeedBrokers(c.Broker), kgo.MetadataMinAge(50*time.Millisecond))
	if err != nil {
		return nil, err
	}
	r.admin.SetTimeoutMillis(120_000) // for a thousand topics at once
	return r, nil
}

// A job is one contender's pass over some sources, with a group and output topics of its own.
type job struct {
	name    string
	sources []*source
}

func newJob(sources ...*source) job {
	return job{"run" + strconv.FormatInt(time.Now().UnixMicro(), 36), sources}
}

func (j job) output(s *source) string { return j.name + "." + s.topic }

func (j job) outputs() []string {
	topics := make([]string, len(j.sources))
	for i, s := range j.sources {
		topics[i] = j.output(s)
	}
	return topics
}

func topicsOf(sources []*source) []string {
	topics := make([]string, len(sources))
	for i, s := range sources {
		topics[i] = s.topic
	}
	return topics
}

// load fills the sources' topics, which have equally many partitions, but for those that a kept cluster has already.
func (r *rig) load(ctx context.Context, sources ...*source) error {
	for _, s := range sources {
		if err := s.prepare(ctx, r.registry); err != nil {
			return fmt.Errorf("registering the schemas of %s: %w", s.topic, err)
		}
	}
	existing, err := r.admin.ListTopics(ctx, topicsOf(sources)...)
	if err != nil {
		return err
	}
	missing := slices.DeleteFunc(slices.Clone(sources), func(s *source) bool { return existing.Has(s.topic) })
	if len(missing) > 0 {
		log.Printf("loading %s records into %s", count(endOf(missing...).total()), describe(missing))
		if err := r.createTopics(ctx, missing[0].partitions, topicsOf(missing)...); err != nil {
			return err
		}
		if err := r.produce(ctx, missing); err != nil {
			return err
		}
	}
	loaded, err := r.endOffsets(ctx, topicsOf(sources)...)
	if want := endOf(sources...).total(); err == nil && loaded != want {
		return fmt.Errorf("found %d records in %s, not %d: a load was cut short, so start a new cluster", loaded, describe(sources), want)
	}
	return err
}

func describe(sources []*source) string {
	if len(sources) == 1 {
		return sources[0].topic
	}
	return count(len(sources)) + " topics"
}

// producer returns the client that writes sources.
func (r *rig) producer() (*kgo.Client, error) {
	return kgo.NewClient(kgo.SeedBrokers(r.Broker), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.SnappyCompression()), kgo.ProducerBatchMaxBytes(128<<10),
		kgo.MaxBufferedBytes(32<<20), kgo.MetadataMinAge(50*time.Millisecond))
}

func (r *rig) produce(ctx context.Context, sources []*source) error {
	client, err := r.producer()
	if err != nil {
		return err
	}
	defer client.Close()
	produced := kgo.AbortingFirstErrPromise(client)
	for _, s := range sources {
		for number := range s.records {
			client.Produce(ctx, s.record(number), produced.Promise())
		}
	}
	return cmp.Or(client.Flush(ctx), produced.Err())
}

func (r *rig) createTopics(ctx context.Context, partitions int32, topics ...string) error {
	created, err := r.admin.CreateTopics(ctx, partitions, 1, nil, topics...)
	if err := cmp.Or(err, created.Error()); err != nil {
		return fmt.Errorf("creating topics: %w", err)
	}
	return harness.Await(ctx, func(ctx context.Context) error {
		_, err := r.endOffsets(ctx, topics...)
		return err
	})
}

// deleteTopics frees disk and partitions. A failure costs no figure, so it is only logged.
func (r *rig) deleteTopics(ctx context.Context, topics ...string) {
	if _, err := r.admin.DeleteTopics(ctx, topics...); err != nil {
		log.Print("deleting topics: ", err)
	}
}

// endOffsets returns the sum of the topics' end offsets.
func (r *rig) endOffsets(ctx context.Context, topics ...string) (int, error) {
	ends, err := r.admin.ListEndOffsets(ctx, topics...)
	total := 0
	ends.Each(func(end kadm.ListedOffset) { total += int(end.Offset) })
	return total, cmp.Or(err, ends.Error())
}

// groupProgress reads a group's committed offsets. Sources have no gaps, so these count records.
func (r *rig) groupProgress(group string) func(context.Context) (position, error) {
	return func(ctx context.Context) (position, error) {
		offsets, err := r.admin.FetchOffsets(ctx, group)
		done := position{}
		offsets.Each(func(o kadm.OffsetResponse) { done.set(o.Topic, o.Partition, max(0, o.At)) })
		return done, cmp.Or(err, offsets.Error())
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
