package sinks

import (
	"bytes"
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kgo"
)

// The headers that say where an output record came from, in decimal text.
const (
	HeaderTopic     = "colid.source.topic"
	HeaderPartition = "colid.source.partition"
	HeaderOffset    = "colid.source.offset"
)

// A Writer produces the outcomes of one source partition, in order, from one goroutine at a time.
// It writes within whatever transaction its client has open.
type Writer struct {
	// OmitSource leaves out the three headers that say where a record came from. Dead letters keep theirs.
	OmitSource bool

	client           *kgo.Client
	answers          *Answers
	topic, partition []byte
	chunk            *chunk
}

// Answers gathers what becomes of the records of a client's Writers.
type Answers struct {
	// Failed is called, from any goroutine, for each record that is not written.
	Failed  func(topic string, err error)
	pending sync.WaitGroup
}

// Wait returns once every record of released Writers has its answer. A flush alone does not
// wait for a record that the client refused without buffering it.
func (a *Answers) Wait() { a.pending.Wait() }

// NewWriter returns the Writer of one source partition.
func NewWriter(client *kgo.Client, source string, partition int32, answers *Answers) *Writer {
	return &Writer{client: client, answers: answers, topic: []byte(source), partition: strconv.AppendInt(nil, int64(partition), 10)}
}

const (
	// coordinatesRoom is the most that our three headers take besides the topic's name.
	coordinatesRoom = 120
	chunkRecords    = 128
	chunkBytes      = 56 << 10
)

// A chunk is the memory of a run of output records. It is reused once the broker has answered for all of them.
type chunk struct {
	records []kgo.Record
	headers []kgo.RecordHeader
	bytes   []byte
	// unanswered starts at chunkRecords and one more, and the Writer gives back what it does not use.
	unanswered atomic.Int32
	answers    *Answers
	promise    func(*kgo.Record, error)
}

var chunks sync.Pool

func (c *chunk) answer(r *kgo.Record, err error) {
	if err != nil {
		c.answers.Failed(r.Topic, err)
	}
	c.release(1)
}

func (c *chunk) release(n int) {
	if c.unanswered.Add(int32(-n)) != 0 {
		return
	}
	c.answers.pending.Done()
	if cap(c.bytes) <= 4*chunkBytes {
		clear(c.records)
		clear(c.headers)
		c.records, c.headers, c.bytes, c.answers = c.records[:0], c.headers[:0], c.bytes[:0], nil
		chunks.Put(c)
	}
}

// Buffer returns the buffer to which the next record's key and value should be appended.
func (w *Writer) Buffer() []byte {
	if c := w.chunk; c != nil && len(c.records) < chunkRecords && len(c.bytes) < chunkBytes {
		return c.bytes
	}
	full := w.chunk
	c, pooled := chunks.Get().(*chunk)
	if !pooled {
		c = &chunk{}
		c.promise = c.answer
	}
	if full != nil { // a busy partition: spare the new chunk its growing
		c.records, c.headers = slices.Grow(c.records, len(full.records)), slices.Grow(c.headers, len(full.headers))
		c.bytes = slices.Grow(c.bytes, chunkBytes+chunkBytes/8)
	}
	w.Release()
	c.unanswered.Store(chunkRecords + 1)
	w.answers.pending.Add(1)
	c.answers, w.chunk = w.answers, c
	return c.bytes
}

// Release lets go of the buffer. Call it after each batch.
func (w *Writer) Release() {
	if c := w.chunk; c != nil {
		w.chunk = nil
		c.release(chunkRecords + 1 - len(c.records))
	}
}

// Write produces a source record's canonical form, unless that is too large for the topic, which Topic.Check tells beforehand.
// buffer is what Buffer returned, with key and value appended. Nothing of source is kept.
func (w *Writer) Write(ctx context.Context, to *Topic, partition int32, source *kgo.Record, buffer, key, value []byte) (fits bool) {
	c := w.chunk
	first := len(c.headers)
	for _, h := range source.Headers {
		if keepsHeader(h.Key, key, source.Key) {
			c.headers = append(c.headers, h)
		}
	}
	if size(key, value, c.headers[first:])+coordinatesRoom+len(w.topic) > to.MaxBytes {
		c.headers = c.headers[:first]
		return false
	}
	for i := first; i < len(c.headers); i++ { // the source's memory is reused before the broker answers
		if h, at := &c.headers[i], len(buffer); len(h.Value) > 0 {
			buffer = append(buffer, h.Value...)
			h.Value = buffer[at:]
		}
	}
	if !w.OmitSource {
		digits := len(buffer)
		buffer = strconv.AppendInt(buffer, source.Offset, 10)
		c.headers = append(c.headers, kgo.RecordHeader{Key: HeaderTopic, Value: w.topic},
			kgo.RecordHeader{Key: HeaderPartition, Value: w.partition}, kgo.RecordHeader{Key: HeaderOffset, Value: buffer[digits:]})
	}
	c.bytes, c.records = buffer, slices.Grow(c.records, 1)[:len(c.records)+1]
	r := &c.records[len(c.records)-1] // cleared, and filled in place since a Record is large
	r.Topic, r.Partition, r.Timestamp, r.Context = to.Name, partition, source.Timestamp, ctx
	r.Key, r.Value, r.Headers = key, value, c.headers[first:len(c.headers):len(c.headers)]
	w.client.Produce(ctx, r, c.promise)
	return true
}

// keepsHeader drops coordinates from an earlier pass through colid, and headers that name the source's schema,
// which would make readers decode with the wrong one. A key that was copied as it is still needs its own.
func keepsHeader(name string, key, sourceKey []byte) bool {
	if name == "__key_schema_id" || strings.HasPrefix(name, "apicurio.key.") {
		return key != nil && bytes.Equal(key, sourceKey)
	}
	return name != "__value_schema_id" && !strings.HasPrefix(name, "apicurio.value.") && !strings.HasPrefix(name, "colid.source.")
}

// size is an upper bound on a batch that holds only this record, before compression.
func size(key, value []byte, headers []kgo.RecordHeader) int {
	const batchOverhead, headerOverhead = 128, 10
	total := batchOverhead + len(key) + len(value)
	for _, h := range headers {
		total += headerOverhead + len(h.Key) + len(h.Value)
	}
	return total
}
