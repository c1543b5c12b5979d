package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/sinks"
)

// tick is the longest that the loop goes without looking at holds and the catalog.
const tick = 250 * time.Millisecond

// A session is the life of one Kafka client. Its loop keeps three rules.
//
// The offsets that it commits are its own count of records that have an outcome, never the client's
// count of records polled. Pausing a held partition and committing as usual would lose the rest of the poll.
//
// A rebalance waits from the first poll of a transaction until its end, and takes every partition away,
// so nothing known about a partition outlives its assignment.
//
// A transaction that does not commit ends the session. The next starts from the committed offsets.
type session struct {
	*worker
	routes map[string]*route
	kafka  *kgo.GroupTransactSession
	client *kgo.Client

	// assignment is nil during a rebalance.
	assignment atomic.Pointer[assignment]
	// failure is the first error from outside the loop.
	failure atomic.Pointer[error]
	// transacting is held while a transaction is open.
	transacting sync.Mutex
	open        *transaction
	// writing is the newest transaction, for the callbacks of its records.
	writing atomic.Pointer[transaction]
	answers sinks.Answers
	// bufferBytes bounds memory under a slow broker. The client refuses a larger record.
	bufferBytes int
	large       map[string]*largeTopic

	// topics has the outputs and the dead-letter topics that are known to exist.
	topics        sync.Map
	introduced    map[string]bool
	catalogLength int64
	nextCheck     time.Time
	nextEndTest   time.Time
	nextOutageLog time.Time
}

// runSession returns the ID that the group gave this member, if any, and why the session ended.
func (w *worker) runSession(ctx context.Context) (member string, err error) {
	s := &session{worker: w, introduced: map[string]bool{}}
	s.answers.Failed = s.writeFailed
	starting, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	s.routes, err = w.currentRoutes(starting)
	if err != nil {
		return "", err
	}
	w.started = true
	if len(s.routes) == 0 {
		w.setReady(true)
		if w.ends != nil {
			return "", nil
		}
		sleep(ctx, time.Second)
		return "", errRestart
	}
	if w.isMisassigned(starting, s.routes) {
		w.leave(starting)
	}
	if err := s.connect(starting); err != nil {
		return "", err
	}
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { s.watch(watching) })

	err = s.loop(ctx)
	stop()
	member, _ = s.client.GroupMetadata()
	s.abandon(err)
	s.kafka.CloseAllowingRebalance()
	watcher.Wait()
	if !errors.Is(err, errRestart) {
		w.setReady(false)
	}
	return member, err
}

func (w *worker) setReady(ready bool) {
	if w.onReady != nil {
		w.onReady(ready)
	}
}

func (s *session) connect(ctx context.Context) (err error) {
	settings := s.cluster.Config.Kafka
	lowestLimit := s.makeRoom()
	for _, r := range s.routes {
		s.topics.Store(r.output.Name, &r.output)
	}
	options := append(cluster.Fetching(),
		kgo.ConsumerGroup(s.group), kgo.InstanceID(s.InstanceID),
		kgo.Balancers(kgo.StickyBalancer()), kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(settings.SessionTimeout), kgo.HeartbeatInterval(min(time.Second, settings.SessionTimeout/3)),
		kgo.RebalanceTimeout(settings.TransactionTimeout+5*time.Second),
		kgo.OnPartitionsAssigned(s.onAssigned), kgo.AdjustFetchOffsetsFn(s.place),
		kgo.OnPartitionsRevoked(func(context.Context, *kgo.Client, map[string][]int32) { s.assignment.Store(nil) }),

		kgo.TransactionalID(s.group+"."+s.InstanceID), kgo.TransactionTimeout(settings.TransactionTimeout),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), s.cluster.Compression(lowestLimit),
		kgo.ProducerLinger(10*time.Millisecond), kgo.MaxBufferedRecords(20_000), kgo.MaxBufferedBytes(s.bufferBytes),
		kgo.ProducerBatchMaxBytesFn(s.batchBytes), kgo.BrokerMaxWriteBytes(cluster.MaxRequestBytes),
	)
	s.kafka, err = kgo.NewGroupTransactSession(s.cluster.Options(options...)...)
	if err != nil {
		return err
	}
	s.client = s.kafka.Client()
	// Fence the predecessor before joining, or its open transaction would keep its offsets from us until it timed out.
	if _, _, err := s.client.ProducerID(ctx); err != nil {
		s.kafka.Close()
		return fmt.Errorf("starting transactions: %w", err)
	}
	s.client.AddConsumeTopics(slices.Collect(maps.Keys(s.routes))...)
	return nil
}

func (s *session) fail(err error) { s.failure.CompareAndSwap(nil, &err) }

func (s *session) loop(ctx context.Context) error {
	for {
		stop := s.reasonToStop(ctx)
		if stop != nil || s.open != nil && s.open.isDue(s.cluster.Config.CommitInterval) {
			if err := s.commit(); err != nil {
				return err
			}
		}
		if stop != nil {
			return stop
		}
		if s.open == nil {
			s.kafka.AllowRebalance()
			if done, err := s.isDone(ctx); done || err != nil {
				return err
			}
		}
		if err := s.step(ctx); err != nil {
			return err
		}
	}
}

func (s *session) reasonToStop(ctx context.Context) error {
	if failure := s.failure.Load(); failure != nil {
		return *failure
	}
	if ctx.Err() != nil || time.Now().Before(s.nextCheck) {
		return ctx.Err()
	}
	s.nextCheck = time.Now().Add(tick / 2)
	if err := s.cluster.Catalog.Err(); err != nil {
		return err
	}
	if length := s.cluster.Catalog.Length(); length != s.catalogLength {
		s.catalogLength = length
		for topic, r := range s.routes {
			if e := s.cluster.Catalog.Get(topic); e.Settings.DeadLetterTopic != r.deadLetter || e.Outputs[r.output.Name].ByKey != r.byKey ||
				s.replay == nil && e.Settings.OutputTopic != r.output.Name {
				return errRestart
			}
		}
	}
	if a := s.assignment.Load(); a != nil {
		return s.retryHolds(a)
	}
	return nil
}

// step polls once, and gives each record its outcome within the open transaction.
func (s *session) step(ctx context.Context) error {
	wait, most := tick, 0
	if s.open != nil {
		wait = time.Until(s.open.deadline(s.cluster.Config.CommitInterval))
	} else if s.ends != nil {
		wait = tick / 5
	}
	if s.limiter != nil {
		most = s.limiter.Burst()
	}
	polling, cancel := context.WithTimeout(ctx, wait)
	fetches := s.kafka.PollRecords(polling, most)
	cancel()

	a := s.assignment.Load()
	busy, behind, err := s.distribute(fetches, a)
	if err != nil || a == nil || len(busy) == 0 && len(a.dirty) == 0 {
		return err
	}
	// Only a poll with records holds a rebalance off, and only until a commit. Without that, the transaction must not poll again.
	unguarded := s.open == nil && (len(busy) == 0 || a.unplaced)
	if a.unplaced {
		if err := s.commitFirstPositions(ctx, a); err != nil {
			return err
		}
	}
	if s.open == nil {
		if err := s.begin(a); err != nil {
			return err
		}
	}
	s.introduceOutputs(busy)
	for some := range slices.Chunk(busy, cluster.OffsetsPerCommit) {
		if !s.open.hasRoomFor(some) {
			unguarded = true
			if err := s.commit(); err != nil {
				return err
			}
			if err := s.begin(a); err != nil {
				return err
			}
		}
		s.open.caughtUp = !behind
		if err := s.workOn(a, some); err != nil {
			return err
		}
	}
	if unguarded {
		err = s.commit()
	}
	if s.limiter != nil {
		_ = s.limiter.WaitN(ctx, min(fetches.NumRecords(), most)) // only ctx can fail it, and the loop sees that
	}
	return err
}

func (s *session) workOn(a *assignment, busy []*partition) error {
	// A partition that has to wait for the registry or the catalog steps aside, so that the transaction stays short.
	waiting, cancel := context.WithTimeout(s.open.ctx, s.cluster.Config.Kafka.TransactionTimeout/5)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(cluster.Parallel)
	for _, p := range busy {
		s.open.partitions[p] = true
		group.Go(func() error { return s.work(waiting, p) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	s.settle(a, busy)
	return nil
}

// introduceOutputs makes the client learn a poll's new outputs together. Left alone, it asks for the metadata of all
// its topics whenever it first writes to one. Only a record tells it of a topic, so it gets one that it must drop.
func (s *session) introduceOutputs(busy []*partition) {
	const noPartition = -1
	for _, p := range busy {
		if output := &p.route.output; output.Err == nil && !s.introduced[output.Name] {
			s.introduced[output.Name] = true
			s.client.TryProduce(s.open.ctx, &kgo.Record{Topic: output.Name, Partition: noPartition}, nil)
		}
	}
}

// distribute hands polled records to their partitions. behind says that the brokers have more.
func (s *session) distribute(fetches kgo.Fetches, a *assignment) (busy []*partition, behind bool, err error) {
	fetches.EachPartition(func(fetched kgo.FetchTopicPartition) {
		var p *partition
		if a != nil {
			p = a.partitions[cluster.Partition{Topic: fetched.Topic, Number: fetched.Partition}]
		}
		loss, truncated := errors.AsType[*kgo.ErrDataLoss](fetched.Err)
		switch {
		case fetched.Err == nil, fetched.Topic == "" && isAnyOf(fetched.Err, context.DeadlineExceeded, context.Canceled):
		case truncated && p != nil:
			p.polled = nil // the client fetches on from the cut, and hands those records over before this error
			p.losePosition(loss.ResetTo, "the broker has lost records that colid had read")
			s.announce(p)
			s.client.PauseFetchPartitions(map[string][]int32{p.Topic: {p.Number}})
			a.dirty[p], a.waiting[p] = true, true
		case errors.Is(fetched.Err, kerr.OffsetOutOfRange): // the next assignment finds out why
			s.fail(errRestart)
		case fetched.Topic == "":
			err = fetched.Err
		default:
			err = fmt.Errorf("reading %s: %w", fetched.Topic, fetched.Err)
		}
		switch records := fetched.Records; {
		case len(records) == 0:
		case p == nil:
			err = errors.New("records came for a partition that is not assigned")
		case !p.paused:
			if len(p.polled) == 0 {
				busy = append(busy, p)
			}
			p.polled = append(p.polled, records)
			behind = behind || records[len(records)-1].Offset+1 < fetched.LastStableOffset
		}
	})
	return busy, behind, err
}
