package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var codecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

// transact moves records exactly once until the context ends. With no job it leaves them as they are.
func transact(ctx context.Context, s settings, job *goavroJob) error {
	codec, known := codecs[s.compression]
	if !known {
		return fmt.Errorf("unknown compression %q", s.compression)
	}
	session, err := kgo.NewGroupTransactSession(
		kgo.SeedBrokers(s.brokers),
		kgo.ConsumerGroup(s.name),
		kgo.TransactionalID(s.name),
		kgo.ConsumeTopics(s.from),

		// Keep these as in colid's consumer/session.go and internal/cluster, or the copy is no fair limit.
		kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(100*time.Millisecond),
		kgo.HeartbeatInterval(time.Second),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(500*time.Millisecond),
		kgo.FetchMaxBytes(2<<20),
		kgo.FetchMaxPartitionBytes(1<<20),
		kgo.WithPools(&fetchMemory),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(codec),
		kgo.ProducerBatchMaxBytes(1<<20),
		kgo.ProducerLinger(10*time.Millisecond),
		kgo.MaxBufferedRecords(20_000),
		kgo.MaxBufferedBytes(8<<20),
	)
	if err != nil {
		return err
	}
	defer session.Close()
	var added headers
	for {
		first := session.PollFetches(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err := transaction(context.WithoutCancel(ctx), session, first, s, job, &added); err != nil {
			return err
		}
	}
}

// transaction writes the first fetches and all that arrive within the commit interval, and commits.
func transaction(ctx context.Context, session *kgo.GroupTransactSession, fetches kgo.Fetches, s settings, job *goavroJob, added *headers) error {
	if err := session.Begin(); err != nil {
		return err
	}
	interval, cancel := context.WithTimeout(ctx, s.commitInterval)
	defer cancel()
	added.reset()
	var failure atomic.Pointer[error]
	promise := func(record *kgo.Record, err error) {
		if err != nil {
			failure.CompareAndSwap(nil, new(err))
		}
		record.Recycle()
	}
	for {
		if err := fetches.Err(); err != nil && !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
		if job != nil {
			if err := job.rewrite(ctx, fetches); err != nil {
				return err
			}
		}
		for record := range fetches.RecordsAll() {
			if s.headers {
				added.addTo(record)
			}
			record.Topic = s.to
			session.Produce(ctx, record, promise)
		}
		if interval.Err() != nil {
			break
		}
		fetches = session.PollFetches(interval)
	}
	if err := session.Client().Flush(ctx); err != nil {
		return err
	}
	if err := failure.Load(); err != nil {
		return *err
	}
	_, err := session.End(ctx, kgo.TryCommit)
	return err
}
