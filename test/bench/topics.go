package main

import (
	"context"
	"fmt"
)

const (
	schemasPerTopic  = 5
	recordsPerSchema = 4
	topicsTargetMiB  = 250
	// slack is how much more a topic may cost among many than among few.
	slack = 1.2
)

// manyTopics starts colid on topics that it has never seen, and then again on the catalog that this left.
// The broker gets each set of topics only when it is needed, since it slows down as they grow.
func (r *rig) manyTopics(ctx context.Context) error {
	rows := [][]string{{"topics", "seconds to catch up", "CPU-seconds", "peak MiB", "seconds to start again", "target"}}
	var sources []*source
	var previous sample
	for step, topics := range []int{r.topics / 10, r.topics, r.topics * 5} {
		fewer := len(sources)
		for i := fewer; i < topics; i++ {
			sources = append(sources, &source{
				topic: fmt.Sprint("shop.public.table_", i), partitions: 1, width: 20,
				records: schemasPerTopic * recordsPerSchema, versions: schemasPerTopic, perVersion: recordsPerSchema,
			})
		}
		if err := r.load(ctx, sources[fewer:]...); err != nil {
			return err
		}
		caughtUp, restarted, err := r.catchUpAndRestart(ctx, sources)
		if err != nil {
			return fmt.Errorf("%d topics: %w", topics, err)
		}
		against := func(what string, now, before float64) string {
			most := slack * float64(topics) / float64(fewer)
			return target(now <= most*before, "%.1f times the %s of %s, at most %.0f", now/before, what, count(fewer), most)
		}
		goal := "none"
		switch step {
		case 1:
			goal = against("time", caughtUp.wall, previous.wall) + "; " + target(caughtUp.peak < topicsTargetMiB, "under %d MiB", topicsTargetMiB)
		case 2:
			goal = against("time", caughtUp.wall, previous.wall) + "; " + against("memory", caughtUp.peak, previous.peak)
		}
		rows = append(rows, []string{count(topics), number(caughtUp.wall), number(caughtUp.cpu), number(caughtUp.peak), number(restarted.wall), goal})
		previous = caughtUp
	}
	r.heading("Many topics", fmt.Sprintf("Each has one partition, %d schemas and %d records. One run of each.", schemasPerTopic, schemasPerTopic*recordsPerSchema))
	r.table(rows)
	return nil
}

// catchUpAndRestart restarts colid before the check, which therefore shows too that the restart wrote nothing twice.
func (r *rig) catchUpAndRestart(ctx context.Context, sources []*source) (caughtUp, restarted sample, err error) {
	j := newJob(sources...)
	caughtUp, err = r.run(ctx, r.colid(colidSetup{name: "topics"}), j, func(ctx context.Context, w *worker) (sample, error) {
		used, err := w.await(ctx, endOf(sources...).total())
		if err != nil {
			return sample{}, err
		}
		if err := w.stop(); err != nil {
			return sample{}, err
		}
		second, err := r.startColid(ctx, j, colidSetup{name: "restart"}, "run", "--until-caught-up")
		if err != nil {
			return sample{}, err
		}
		restarted, err = second.awaitExit()
		return used, err
	})
	return caughtUp, restarted, err
}
