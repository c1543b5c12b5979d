package consumer

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/outcome"
	"github.com/colid/colid/internal/projector"
	"github.com/colid/colid/resolver"
	"github.com/colid/colid/sinks"
)

// A partition is one assigned source partition.
type partition struct {
	cluster.Partition
	route  *route
	lane   *projector.Lane
	writer *sinks.Writer
	// ordinary is the output with the client's own limit on a record, or nil if the output has had a large record.
	ordinary *sinks.Topic
	// keyed shows a key to the partitioner.
	keyed kgo.Record

	// position is what the open transaction will commit, and epoch the leader epoch of the record before it.
	position cluster.Position
	epoch    int32
	moved    bool
	polled   [][]*kgo.Record

	// A paused partition is held, is waiting out an outage, or has reached the end of a replay.
	paused  bool
	held    *resolver.Finding
	outage  error
	retryAt time.Time
	// entry is the table's revision when the partition was last tried.
	entry     *catalog.Entry
	announced string

	outcomes        cluster.Outcomes
	routed, aliased int64
	newest          resolver.Time
}

// byKey puts a key where Kafka's default partitioner would.
var byKey = kgo.StickyKeyPartitioner(nil).ForTopic("")

// work gives a partition's polled records their outcomes, up to the first that cannot have one.
func (s *session) work(ctx context.Context, p *partition) error {
	defer p.writer.Release()
	defer p.lane.Release()
	p.entry = s.cluster.Catalog.Get(p.Topic)
	p.lane.Refresh()
	p.writer.OmitSource = s.cluster.Config.Kafka.OmitsSourceHeaders()
	end := int64(-1)
	if s.replay != nil {
		end = s.ends[p.Partition]
	}
	refused := s.refusal(&p.route.output)
	gate := s.gate(ctx, p)

	for _, records := range p.polled {
		for _, r := range records {
			switch {
			case r.Offset < p.position.Offset:
				continue
			case end >= 0 && r.Offset >= end:
				p.moveTo(end, p.epoch)
				p.paused = true
				return nil
			case r.Attrs.IsControl():
			default:
				if err := s.take(ctx, p, r, cmp.Or(gate.refusal(r.Offset), refused)); err != nil || p.paused {
					return err
				}
			}
			p.moveTo(r.Offset+1, r.LeaderEpoch)
			r.Recycle()
		}
	}
	return nil
}

func (p *partition) moveTo(offset int64, epoch int32) {
	p.position.Offset, p.position.Hold, p.position.Outage = offset, nil, nil
	p.epoch, p.moved = epoch, true
}

// take gives one record its outcome, or else pauses the partition at it. refused, if set, keeps it from being written.
func (s *session) take(ctx context.Context, p *partition, r *kgo.Record, refused error) error {
	err := refused
	if err == nil {
		err = s.write(ctx, p, r)
	}
	if err == nil {
		return nil
	}
	o := outcome.OfRecord(err, &p.entry.State, r)
	if o.Action == outcome.DeadLetter {
		err = s.deadLetter(ctx, p, r, o.Finding)
		if err == nil {
			p.outcomes.DeadLetters++
			return nil
		}
		o = outcome.OfRecord(err, &p.entry.State, r)
	}
	if o.Action == outcome.Stop {
		return err
	}
	if p.position.Offset != r.Offset { // compaction or an aborted transaction lies between
		p.moveTo(r.Offset, r.LeaderEpoch)
	}
	p.epoch = r.LeaderEpoch
	switch {
	case errors.Is(err, errNeedsRoom):
		p.paused = true
		s.fail(errRestart)
	case o.Action == outcome.Retry:
		p.waitOut(err)
	default:
		p.hold(o.Finding)
	}
	return nil
}

func (s *session) write(ctx context.Context, p *partition, r *kgo.Record) error {
	var out projector.Result
	buffer, err := p.lane.Project(ctx, p.writer.Buffer(), r, &out)
	if err != nil {
		return err
	}
	if out.Ignored {
		p.outcomes.LeftOut++
		return nil
	}
	to, number := &p.route.output, p.Number
	if p.route.byKey && out.Key != nil {
		p.keyed.Key = out.Key
		number = int32(byKey.Partition(&p.keyed, int(to.Partitions)))
	} else if p.route.byKey {
		number %= to.Partitions
	}
	if err := s.produce(p, to, number, r, buffer, &out); err != nil {
		return err
	}
	p.outcomes.Written++
	p.position.Written = true
	p.routed, p.newest = p.routed+int64(out.Routed), max(p.newest, out.Time)
	if out.Aliased {
		p.aliased++
	}
	return nil
}

func (s *session) produce(p *partition, to *sinks.Topic, number int32, r *kgo.Record, buffer []byte, out *projector.Result) error {
	key, value := out.Key, out.Value
	if p.ordinary != nil && (key != nil || !to.Compacted) {
		written := p.writer.Write(s.open.ctx, p.ordinary, number, r, buffer, key, value)
		if written {
			return nil
		}
	}
	if err := to.Check(r, key, value); err != nil {
		return err
	}
	return s.produceLarge(to, sizeOf(key, value, r.Headers), func(to *sinks.Topic) {
		p.writer.Write(s.open.ctx, to, number, r, buffer, key, value)
	})
}

func (p *partition) takeProgress() Progress {
	done := Progress{
		Topic: p.Topic, Partition: p.Number, Output: p.route.output.Name, Routed: p.routed, Aliased: p.aliased,
		Written: p.outcomes.Written, DeadLetters: p.outcomes.DeadLetters, LeftOut: p.outcomes.LeftOut,
	}
	if p.newest != 0 {
		done.Newest = time.UnixMilli(int64(p.newest))
	}
	p.outcomes, p.routed, p.aliased, p.newest = cluster.Outcomes{}, 0, 0, 0
	return done
}
