package checker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// patience bounds the wait for a transaction that a killed writer left open.
const patience = 90 * time.Second

// KafkaReader streams topics under read_committed, up to their high watermarks: a transaction that never ends is an error
// and cannot hide records. A missing topic has none.
func KafkaReader(brokers []string) Reader {
	return func(ctx context.Context, topic string, visit func(*kgo.Record)) error {
		return ReadLog(ctx, brokers, topic, kgo.ReadCommitted(), func(record *kgo.Record) {
			if !record.Attrs.IsControl() {
				visit(record)
			}
		})
	}
}

// ReadLog visits a topic's records and the markers of its transactions.
func ReadLog(ctx context.Context, brokers []string, topic string, level kgo.IsolationLevel, visit func(*kgo.Record)) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(brokers...), kgo.FetchIsolationLevel(level),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.FetchMaxPartitionBytes(256<<10), kgo.KeepControlRecords())
	if err != nil {
		return err
	}
	defer client.Close()
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	if err := cmp.Or(err, ends.Error()); errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil
	} else if err != nil {
		return err
	}
	unread, starts := map[int32]int64{}, map[int32]kgo.Offset{}
	for partition, end := range ends[topic] {
		if end.Offset > 0 {
			unread[partition], starts[partition] = end.Offset, kgo.NewOffset().AtStart()
		}
	}
	client.AddConsumePartitions(map[string]map[int32]kgo.Offset{topic: starts})
	for len(unread) > 0 {
		pollCtx, cancel := context.WithTimeout(ctx, patience)
		fetches := client.PollFetches(pollCtx)
		cancel()
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading %s up to the offsets %v: %w", topic, unread, err)
		}
		for record := range fetches.RecordsAll() {
			visit(record)
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
		}
	}
	return nil
}
