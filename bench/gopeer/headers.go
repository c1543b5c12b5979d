package main

import (
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"
)

// headers adds colid's three headers to the records of one topic as cheaply as colid does, so that the copy stays a
// fair limit: the topic and the partition are spelled once, and the memory is reused. Reset it after each flush.
type headers struct {
	topic      []byte
	partitions [][]byte
	added      []kgo.RecordHeader
	digits     []byte
}

func (h *headers) reset() { h.added, h.digits = h.added[:0], h.digits[:0] }

// addTo replaces a record's headers, since the benchmark's have none.
func (h *headers) addTo(r *kgo.Record) {
	if h.topic == nil {
		h.topic = []byte(r.Topic)
	}
	for len(h.partitions) <= int(r.Partition) {
		h.partitions = append(h.partitions, []byte(strconv.Itoa(len(h.partitions))))
	}
	first, digits := len(h.added), len(h.digits)
	h.digits = strconv.AppendInt(h.digits, r.Offset, 10)
	h.added = append(h.added,
		kgo.RecordHeader{Key: "colid.source.topic", Value: h.topic},
		kgo.RecordHeader{Key: "colid.source.partition", Value: h.partitions[r.Partition]},
		kgo.RecordHeader{Key: "colid.source.offset", Value: h.digits[digits:]})
	r.Headers = h.added[first:]
}
