package consumer

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/sinks"
)

type transaction struct {
	// ctx ends when the broker would give up on the transaction, and not on SIGTERM, which must let it commit.
	ctx    context.Context
	cancel context.CancelFunc
	span   trace.Span
	began  time.Time
	of     *assignment
	// partitions are those whose positions it commits, where these have changed.
	partitions map[*partition]bool
	// caughtUp says that the last poll left nothing at the brokers.
	caughtUp bool
	// failure is the first record that was not written. Ending a transaction does not look at those.
	failure atomic.Pointer[error]
}

// deadline is earlier when there is no backlog, since a commit then costs no throughput and saves latency.
func (t *transaction) deadline(interval time.Duration) time.Time {
	if t.caughtUp {
		interval /= 2
	}
	return t.began.Add(interval)
}

func (t *transaction) isDue(interval time.Duration) bool {
	return !time.Now().Before(t.deadline(interval))
}

func (t *transaction) hasRoomFor(partitions []*partition) bool {
	count := len(t.partitions)
	for _, p := range partitions {
		if !t.partitions[p] {
			count++
		}
	}
	return count <= cluster.OffsetsPerCommit
}

// takeChanged returns the partitions whose positions are to be committed: its own, and as many others as there is room for.
func (t *transaction) takeChanged() (changed []*partition) {
	for p := range t.of.dirty {
		if t.partitions[p] || len(t.partitions) < cluster.OffsetsPerCommit {
			t.partitions[p], changed = true, append(changed, p)
			delete(t.of.dirty, p)
		}
	}
	return changed
}

func (s *session) begin(a *assignment) error {
	s.transacting.Lock()
	t := &transaction{began: time.Now(), of: a, partitions: map[*partition]bool{}, caughtUp: true}
	t.ctx, t.cancel = context.WithTimeout(context.Background(), s.cluster.Config.Kafka.TransactionTimeout)
	t.ctx, t.span = otel.Tracer("colid").Start(t.ctx, "process", trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
		semconv.MessagingSystemNameKafka, semconv.MessagingOperationName("process"),
		semconv.MessagingOperationTypeProcess, semconv.MessagingConsumerGroupName(s.group)))
	s.open = t
	s.writing.Store(t)
	if s.assignment.Load() != a {
		return errRestart // a rebalance began, which only a poll with records holds off
	}
	return s.kafka.Begin()
}

// writeFailed is called for each record that a broker did not take.
func (s *session) writeFailed(topic string, err error) {
	if sinks.IsRefusal(err) {
		s.refusals.Store(topic, refusal{err: err, at: time.Now()})
	}
	err = fmt.Errorf("writing to %s: %w", topic, err)
	s.writing.Load().failure.CompareAndSwap(nil, &err)
}

var errAborted = errors.New("a rebalance or an expired session aborted the transaction")

// commit ends the open transaction, if there is one, with each partition's own position.
func (s *session) commit() error {
	t := s.open
	if t == nil {
		return nil
	}
	if err := s.client.Flush(t.ctx); err != nil {
		return fmt.Errorf("the brokers did not take a transaction's records in time: %w", err)
	}
	s.answers.Wait()
	if failure := t.failure.Load(); failure != nil {
		return *failure
	}

	// A member that the group has dropped only learns so from a callback that we are holding off.
	defer time.AfterFunc(2*time.Second, s.kafka.AllowRebalance).Stop()
	changed := t.takeChanged()
	committed, err := s.kafka.End(kgo.PreTxnCommitFnContext(t.ctx, func(request *kmsg.TxnOffsetCommitRequest) error {
		request.Topics = s.offsetsOf(changed)
		return nil
	}), kgo.TryCommit)
	if err != nil {
		return fmt.Errorf("committing: %w", err)
	} else if !committed {
		return errAborted
	}

	var progress []Progress
	var records int64
	took := time.Since(t.began)
	for _, p := range changed {
		done := p.takeProgress()
		done.Took = took
		progress, records = append(progress, done), records+done.Written+done.DeadLetters+done.LeftOut
	}
	t.span.SetAttributes(semconv.MessagingBatchMessageCount(int(records)))
	s.close(t)
	if s.OnCommit != nil {
		s.OnCommit(progress)
	}
	return nil
}

func (s *session) offsetsOf(changed []*partition) []kmsg.TxnOffsetCommitRequestTopic {
	var topics []kmsg.TxnOffsetCommitRequestTopic
	places := map[string]int{}
	for _, p := range changed {
		i, listed := places[p.Topic]
		if !listed {
			topic := kmsg.NewTxnOffsetCommitRequestTopic()
			topic.Topic, topic.TopicID = p.Topic, p.route.id
			i, places[p.Topic], topics = len(topics), len(topics), append(topics, topic)
		}
		offset := kmsg.NewTxnOffsetCommitRequestTopicPartition()
		offset.Partition, offset.Offset, offset.LeaderEpoch = p.Number, p.position.Offset, p.epoch
		if s.replay != nil {
			p.position.Outcomes.Add(p.outcomes) // once, since a commit that fails ends the session
		}
		p.position.Mark = p.lane.Mark()
		offset.Metadata = new(p.position.Metadata())
		topics[i].Partitions = append(topics[i].Partitions, offset)
	}
	return topics
}

// abandon aborts what a failed session has left open, so that readers need not wait for its
// timeout. If that fails too, the next session's first request does it.
func (s *session) abandon(cause error) {
	t := s.open
	if t == nil {
		return
	}
	t.span.SetStatus(codes.Error, fmt.Sprint(cause))
	t.span.SetAttributes(semconv.ErrorType(cause))
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	_, _ = s.kafka.End(ctx, kgo.TryAbort)
	s.close(t)
}

func (s *session) close(t *transaction) {
	t.span.End()
	t.cancel()
	s.open = nil
	s.transacting.Unlock()
}
