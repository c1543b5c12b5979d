package consumer

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/outcome"
	"github.com/colid/colid/sinks"
)

// An assignment is the partitions that one rebalance gave this worker. Once published, only the loop touches it.
type assignment struct {
	partitions map[cluster.Partition]*partition
	// dirty partitions have a position to commit, and waiting ones are paused until a retry.
	dirty, waiting map[*partition]bool
	// unplaced says that some partition's first position in its output is not committed yet.
	unplaced bool
	// unowned lists the outputs that another pipeline may still be claiming at the same time.
	unowned []string
}

func newAssignment() *assignment {
	return &assignment{partitions: map[cluster.Partition]*partition{}, dirty: map[*partition]bool{}, waiting: map[*partition]bool{}}
}

// numbers returns, by topic and in order, the partitions that pass a test.
func (a *assignment) numbers(test func(*partition) bool) map[string][]int32 {
	numbers := map[string][]int32{}
	for _, p := range a.partitions {
		if test(p) {
			numbers[p.Topic] = append(numbers[p.Topic], p.Number)
		}
	}
	for _, some := range numbers {
		slices.Sort(some)
	}
	return numbers
}

func (s *session) onAssigned(ctx context.Context, client *kgo.Client, assigned map[string][]int32) {
	s.transacting.Lock()
	defer s.transacting.Unlock()
	// The client would abort the first transaction after any rebalance. Ending none makes it forget this one.
	_, _ = s.kafka.End(ctx, kgo.TryAbort)
	client.ResumeFetchPartitions(client.PauseFetchPartitions(nil)) // pauses outlive a rebalance
	s.assignment.Store(nil)
	if len(assigned) == 0 {
		s.assignment.Store(newAssignment())
	}
	s.setReady(true)
}

// place decides where each assigned partition starts. The client has by now waited out any open transaction on them.
func (s *session) place(ctx context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	pl, err := s.readPlacement(ctx, slices.Collect(maps.Keys(offsets)))
	if err != nil {
		return nil, s.failUnlessRevoked(ctx, err)
	}
	a, paused := newAssignment(), map[string][]int32{}
	for topic, numbers := range offsets {
		for number, fetched := range numbers {
			id := cluster.Partition{Topic: topic, Number: number}
			position, committed := pl.positions[id]
			if at := fetched.EpochOffset(); at.Offset >= 0 && (!committed || at.Offset != position.Offset) {
				return nil, fmt.Errorf("the offset of %s changed while it was being assigned", id)
			}
			p := s.newPartition(id, position)
			if err := pl.start(p); err != nil {
				s.fail(err)
				return nil, err
			}
			p.lane.Resume(p.position.Mark)
			if committed && p.position.Offset == position.Offset {
				p.epoch = fetched.EpochOffset().Epoch
			}
			numbers[number] = kgo.NewOffset().At(p.position.Offset).WithEpoch(p.epoch)
			a.partitions[id] = p

			output := p.position.Output
			claims := position.Output != output || position.IsHeldBy(outcome.CodeOutputTaken) && !p.paused
			if claims || s.isHandingOver(p) || s.isStarting(p) {
				a.unplaced, a.dirty[p] = true, true
			}
			if claims && !p.paused && !p.position.Written && pl.isUnowned(output) {
				a.unowned = append(a.unowned, output)
			}
			if p.position.Offset != position.Offset || p.position.Metadata() != position.Metadata() {
				a.dirty[p] = true
			}
			if p.paused {
				paused[topic] = append(paused[topic], number)
			}
			if p.held != nil {
				a.waiting[p] = true
				s.announce(p)
			}
		}
	}
	if err := pl.recallMarks(ctx, a); err != nil {
		return nil, s.failUnlessRevoked(ctx, err)
	}
	s.client.PauseFetchPartitions(paused)
	s.assignment.Store(a)
	return offsets, nil
}

// failUnlessRevoked returns err. A rebalance that cuts a placement short is followed by another placement.
func (s *session) failUnlessRevoked(ctx context.Context, err error) error {
	if ctx.Err() == nil {
		s.fail(err)
	}
	return err
}

// commitFirstPositions runs before an assignment's first record, so that an output with records and no offsets means loss.
// Of two pipelines that begin on one output at once, at least one then sees the other's offsets.
func (s *session) commitFirstPositions(ctx context.Context, a *assignment) error {
	for len(a.dirty) > 0 {
		if err := s.begin(a); err != nil {
			return err
		}
		if err := s.commit(); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	if len(a.unowned) > 0 {
		writers, err := s.cluster.OtherWriters(ctx)
		if err != nil {
			return err
		}
		if slices.ContainsFunc(a.unowned, func(output string) bool { return writers[output] != "" }) {
			return errRestart // the next placement holds them
		}
	}
	a.unplaced = false
	return errors.Join(s.recordHandOvers(ctx, a), s.recordStarts(ctx, a))
}

func (s *session) newPartition(id cluster.Partition, position cluster.Position) *partition {
	r := s.routes[id.Topic]
	return &partition{
		Partition: id, route: r, position: position, epoch: -1, ordinary: s.ordinaryTopic(&r.output),
		lane:   s.projector.Lane(id.Topic, r.output.Name),
		writer: sinks.NewWriter(s.client, id.Topic, id.Number, &s.answers),
	}
}
