package main

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/colid/colid/internal/embedded"
	"github.com/colid/colid/test/internal/harness"
)

// A figure counts only if its output was right, so the check must notice each way of being wrong.
func TestCheckNoticesWrongOutput(t *testing.T) {
	servers, err := embedded.Start(embedded.Options{})
	harness.Require(t, err)
	defer servers.Close()
	registry := srfake.New()
	defer registry.Close()
	r, err := newRig(options{}, cluster{Broker: servers.Brokers()[0], Registry: registry.URL()}, io.Discard)
	harness.Require(t, err)
	defer r.admin.Close()
	producer, err := kgo.NewClient(kgo.SeedBrokers(r.Broker), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.MetadataMinAge(10*time.Millisecond))
	harness.Require(t, err)
	defer producer.Close()
	s := orders("orders", 300, 20)
	harness.Require(t, s.prepare(t.Context(), r.registry))
	first, second := s.numbers[0][0], s.numbers[0][1]

	type records = []*kgo.Record
	for _, c := range []struct {
		name     string
		spoil    func(records) records
		expected rule
		want     string
	}{
		{"a true copy", slices.Clone[records], copied, ""},
		{"a copy in place of the job", slices.Clone[records], normalised, "wrong values"},
		{"no headers", slices.Clone[records], copiedWithHeaders, "colid.source.offset"},
		{"a lost record", func(all records) records { return all[1:] }, copied, "want record 0"},
		{"a lost last record", func(all records) records { return all[:len(all)-1] }, copied, "found 299 records"},
		{"a repeated record", func(all records) records { return append(all, s.record(299)) }, copied, "has only"},
		{"another order", func(all records) records {
			all[first], all[second] = all[second], all[first]
			return all
		}, copied, "want record"},
		{"another timestamp", func(all records) records {
			all[150].Timestamp = time.Now()
			return all
		}, copied, "want record 150"},
		{"another value", func(all records) records {
			all[sampleStride].Value = bytes.Replace(all[sampleStride].Value, []byte("@example"), []byte("@elpmaxe"), 1)
			return all
		}, copied, "before.email"},
	} {
		t.Run(c.name, func(t *testing.T) {
			all := make(records, s.records)
			for number := range all {
				all[number] = s.record(number)
			}
			j := newJob(s)
			all = c.spoil(all)
			for _, record := range all {
				record.Topic = j.output(s)
			}
			harness.Require(t, r.createTopics(t.Context(), s.partitions, j.output(s)))
			harness.Require(t, producer.ProduceSync(t.Context(), all...).FirstErr())
			err := r.check(t.Context(), j, endOf(s), c.expected)
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want an error with %q", err, c.want)
			}
		})
	}
}
