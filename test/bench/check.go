package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/test/internal/harness"
)

const (
	routedCode = "__dpone__nc__code"
	// One record in sampleStride is decoded. It is prime, so as not to keep step with any pattern in the source.
	sampleStride = 97
)

// values holds the type and text of each value that is not null, under a path such as after.note.
type values map[string]string

func (v values) add(prefix string, row harness.Row) {
	for _, field := range row {
		if nested, isRow := field.Value.(harness.Row); isRow {
			v.add(prefix+field.Name+".", nested)
		} else if field.Value != nil {
			v[prefix+field.Name] = fmt.Sprintf("%[1]T %[1]v", field.Value)
		}
	}
}

func (v values) move(from, to string) {
	if value, found := v[from]; found {
		v[to] = value
		delete(v, from)
	}
}

// A rule turns the values of a source row, whose paths start with a prefix, into those expected of a contender.
type rule func(v values, row string)

// headerPrefix starts the path of a header. The source's values come with the three that colid adds.
const headerPrefix = "header."

func copiedWithHeaders(values, string) {}

func copied(v values, _ string) {
	maps.DeleteFunc(v, func(path, _ string) bool { return strings.HasPrefix(path, headerPrefix) })
}

func replaced(v values, row string) {
	copied(v, row)
	v.move(row+"remarks", row+"note")
	delete(v, row+"client_id")
}

func normalised(v values, row string) {
	v.move(row+"remarks", row+"note")
	v.move(row+"client_id", row+"customer_id")
	if strings.HasPrefix(v[row+"code"], "string ") {
		v.move(row+"code", row+routedCode)
	}
}

// check reads a job's committed output to its end. It must hold exactly the source's records up to done, each in its
// partition, in order and with its timestamp; and the sample must decode to the values that the rule gives.
func (r *rig) check(ctx context.Context, j job, done position, expected rule) error {
	decoder, err := harness.NewDecoder(r.Registry)
	if err != nil {
		return err
	}
	sources, seen := map[string]*source{}, position{}
	for _, s := range j.sources {
		sources[j.output(s)] = s
	}
	err = r.readCommitted(ctx, j.outputs(), func(record *kgo.Record) error {
		s := sources[record.Topic]
		offset := seen[s.topic][record.Partition]
		seen.set(s.topic, record.Partition, offset+1)
		if offset >= done[s.topic][record.Partition] {
			return fmt.Errorf("the source's partition has only %d records done", offset)
		}
		number := int(s.numbers[record.Partition][offset])
		if got := numberOf(record.Key); got != number || !record.Timestamp.Equal(changeTime(number)) {
			return fmt.Errorf("found record %d of %s, want record %d of %s", got, record.Timestamp.UTC(), number, changeTime(number))
		}
		if number%sampleStride != 0 && number >= s.perVersion*s.versions {
			return nil
		}
		in := s.record(number)
		in.Headers = []kgo.RecordHeader{
			{Key: "colid.source.topic", Value: []byte(s.topic)},
			{Key: "colid.source.partition", Value: fmt.Append(nil, record.Partition)},
			{Key: "colid.source.offset", Value: fmt.Append(nil, offset)},
		}
		return compare(ctx, decoder, s, in, record, expected)
	})
	if err == nil && seen.total() != done.total() {
		err = fmt.Errorf("found %d records, want %d", seen.total(), done.total())
	}
	if err != nil {
		return fmt.Errorf("checking the output: %w", err)
	}
	return nil
}

func compare(ctx context.Context, decoder *harness.Decoder, s *source, in, out *kgo.Record, expected rule) error {
	want, got := values{}, values{}
	for record, v := range map[*kgo.Record]values{in: want, out: got} {
		for _, h := range record.Headers {
			v[headerPrefix+h.Key] = string(h.Value)
		}
		if s.json {
			if err := cmp.Or(v.addJSON("key.", record.Key), v.addJSON("", record.Value)); err != nil {
				return err
			}
			continue
		}
		message, err := decoder.Message(ctx, record)
		if err != nil {
			return err
		}
		v.add("key.", message.Key)
		v.add("", message.Value)
	}
	expected(want, "before.")
	expected(want, "after.")
	if !maps.Equal(want, got) {
		return fmt.Errorf("wrong values (-want +got):\n%s", gocmp.Diff(want, got))
	}
	return nil
}

// readCommitted visits the topics' committed records, up to their present ends, and keeps none.
func (r *rig) readCommitted(ctx context.Context, topics []string, visit func(*kgo.Record) error) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	ends, err := r.admin.ListEndOffsets(ctx, topics...)
	if err := cmp.Or(err, ends.Error()); err != nil {
		return err
	}
	type partition struct {
		topic  string
		number int32
	}
	unread := map[partition]int64{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			unread[partition{end.Topic, end.Partition}] = end.Offset
		}
	})
	client, err := r.reader(topics, kgo.KeepControlRecords()) // the last offset is often a marker's
	if err != nil {
		return err
	}
	defer client.Close()
	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if at := (partition{record.Topic, record.Partition}); record.Offset+1 >= unread[at] {
				delete(unread, at)
			}
			if record.Attrs.IsControl() {
				continue
			}
			if err := visit(record); err != nil {
				return fmt.Errorf("%s/%d@%d: %w", record.Topic, record.Partition, record.Offset, err)
			}
		}
	}
	return nil
}

func (r *rig) reader(topics []string, extra ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(extra, kgo.SeedBrokers(r.Broker), kgo.ConsumeTopics(topics...),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(500*time.Millisecond),
		kgo.MetadataMinAge(50*time.Millisecond))...)
}
