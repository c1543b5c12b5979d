package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"
)

// An entrant is a contender in a race.
type entrant struct {
	contender

	// slowness divides the records of its turns, so that all turns take about as long. Zero means one.
	slowness int
	jvm      bool
}

// jvmWarmUp is how many full turns' records a JVM handles before it is measured.
const jvmWarmUp = 12

// A result is an entrant's samples, one for each round.
type result struct {
	contender

	samples samples
}

// A runner is an entrant at work on a topic of its own.
type runner struct {
	entrant

	job     job
	worker  *worker
	samples samples
}

// race compares the CPU time of contenders on a machine whose speed varies from second to second. They all start once
// and stay up. In each round they take short turns on the same records, so that a ratio within a round is of work done
// at nearly the same time: put those that you compare side by side. Every other round goes backwards.
//
// A turn has as many records as the model, whose own topic is not used.
func (r *rig) race(ctx context.Context, model *source, entrants []entrant) ([]result, error) {
	if err := model.prepare(ctx, r.registry); err != nil {
		return nil, err
	}
	producer, err := r.producer()
	if err != nil {
		return nil, err
	}
	defer producer.Close()
	var runners []*runner
	for _, e := range entrants {
		j := newJob()
		j.sources = []*source{model.emptyCopy(model.topic + "_" + j.name)}
		defer r.deleteTopics(ctx, j.sources[0].topic, j.output(j.sources[0]))
		if err := r.createTopics(ctx, model.partitions, j.sources[0].topic); err != nil {
			return nil, err
		}
		w, err := e.start(ctx, j)
		if err != nil {
			return nil, fmt.Errorf("starting %s: %w", e.name, err)
		}
		run := &runner{entrant: e, job: j, worker: w}
		runners = append(runners, run)
		if err := run.warmUp(ctx, producer, model); err != nil {
			return nil, fmt.Errorf("warming up %s: %w", e.name, err)
		}
	}
	order := slices.Clone(runners)
	for round := range r.turns {
		records := model.span((jvmWarmUp+round)*model.records, model.records)
		for _, run := range order {
			used, err := run.turn(ctx, producer, records[:run.share(len(records))])
			if err != nil {
				return nil, fmt.Errorf("%s: %w", run.name, err)
			}
			run.samples = append(run.samples, used)
		}
		slices.Reverse(order)
		log.Printf("round %d of %d, CPU nanoseconds a record:%s", round+1, r.turns, lastTurns(runners))
	}
	return r.finish(ctx, runners)
}

func (e entrant) share(records int) int { return max(records/max(e.slowness, 1), 1) }

// warmUp takes the worker past its start, the schemas and a JVM's compiler.
func (run *runner) warmUp(ctx context.Context, producer *kgo.Client, model *source) error {
	turns, records := 1, run.share(model.records)
	if run.jvm {
		turns, records = jvmWarmUp, model.records
	}
	for turn := range turns {
		used, err := run.turn(ctx, producer, model.span(turn*records, records))
		if err != nil {
			return err
		}
		log.Printf("warming up %s: %.0f CPU nanoseconds a record", run.name, 1e9/used.perCPUSecond())
	}
	return nil
}

// turn freezes the idle worker while the records are written, so that it wakes to a backlog. It returns the cost
// from then until the last of them is committed.
func (run *runner) turn(ctx context.Context, producer *kgo.Client, records []numbered) (sample, error) {
	w, s := run.worker, run.job.sources[0]
	before := endOf(s).total()
	if err := w.process.Signal(syscall.SIGSTOP); err != nil {
		return sample{}, w.failure(err)
	}
	produced := kgo.AbortingFirstErrPromise(producer)
	for _, next := range records {
		record := *next.record
		record.Topic = s.topic
		s.numbers[record.Partition] = append(s.numbers[record.Partition], int32(next.number))
		producer.Produce(ctx, &record, produced.Promise())
	}
	writing := cmp.Or(producer.Flush(ctx), produced.Err())
	start, err := w.usage()
	if err := cmp.Or(writing, err, w.process.Signal(syscall.SIGCONT)); err != nil {
		return sample{}, err
	}
	start.records = before
	end, err := w.await(ctx, before+len(records))
	return end.since(start), err
}

func lastTurns(runners []*runner) (text string) {
	for _, run := range runners {
		text += fmt.Sprintf(" %s %.0f", run.name, 1e9/run.samples[len(run.samples)-1].perCPUSecond())
	}
	return text
}

// finish stops the workers, and checks all that they wrote.
func (r *rig) finish(ctx context.Context, runners []*runner) (results []result, err error) {
	for _, run := range runners {
		if err := run.worker.stop(); err != nil {
			return nil, fmt.Errorf("%s: %w", run.name, err)
		}
	}
	for _, run := range runners {
		if err := r.check(ctx, run.job, endOf(run.job.sources...), run.expected); err != nil {
			return nil, fmt.Errorf("%s: %w", run.name, err)
		}
		results = append(results, result{run.contender, run.samples})
	}
	return results, nil
}

// A comparison is of two entrants' records per CPU-second, by their names. least is the target, or zero.
type comparison struct {
	title, of, against string
	least              float64
}

// printRace prints each entrant's cost, and those comparisons whose entrants took part.
func (r *rig) printRace(results []result, comparisons []comparison) {
	byName := map[string]samples{}
	rows := [][]string{{"worker", "records per CPU-second", "peak MiB"}}
	for _, result := range results {
		s := result.samples
		byName[result.name] = s
		rows = append(rows, []string{result.title, s.spread(sample.perCPUSecond), number(s[len(s)-1].peak)})
	}
	r.table(rows)
	rows = [][]string{{"records per CPU-second", "median ratio", "its 95% interval", "range of the rounds", "target"}}
	for _, c := range comparisons {
		of, against := byName[c.of], byName[c.against]
		if of == nil || against == nil {
			continue
		}
		ratios := make([]float64, len(of))
		for round := range of {
			ratios[round] = of[round].perCPUSecond() / against[round].perCPUSecond()
		}
		median, goal := quantile(ratios, 0.5), "none"
		if c.least > 0 {
			goal = target(median >= c.least, "at least %g", c.least)
		}
		interval := "too few rounds"
		if low, high, found := medianInterval(ratios); found {
			interval = number(low) + "–" + number(high)
		}
		rows = append(rows, []string{c.title, number(median), interval, number(slices.Min(ratios)) + "–" + number(slices.Max(ratios)), goal})
	}
	r.table(rows)
}
