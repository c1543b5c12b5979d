package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/colid/colid/test/internal/released"
)

var contenderNames = []string{"copy", "bare", "headers", "colid", "twin", "release", "telemetry", "streams", "goavro", "connect"}

// A turn has this fraction of the backlog. Records in JSON are over ten times as large.
const (
	avroTurnsPerBacklog = 40
	jsonTurnsPerBacklog = 200
)

// throughput races the contenders on Avro records.
func (r *rig) throughput(ctx context.Context) error {
	model := orders("orders", r.records/avroTurnsPerBacklog, 20)
	results, err := r.race(ctx, model, r.chosen(
		entrant{contender: r.titledColid("colid, a second time", colidSetup{name: "twin"})},
		entrant{contender: r.plainCopy()},
		entrant{contender: r.colidWithoutHeaders()},
		entrant{contender: r.copyWithHeaders()},
		entrant{contender: r.plainColid()},
		entrant{contender: r.streams(), slowness: 2, jvm: true},
		entrant{contender: r.releasedColid(colidSetup{})},
		entrant{contender: r.observedColid()},
		entrant{contender: r.goavro(), slowness: 8},
		entrant{contender: r.connect(), slowness: 4, jvm: true},
	))
	if err != nil {
		return err
	}
	workload := r.workload(model, "Avro")
	r.heading("Throughput", workload+".")
	r.printRace(results, []comparison{
		{"colid against the copy with headers", "colid", "headers", 0.85},
		{"colid without headers against the plain copy", "bare", "copy", 0.75},
		{"colid against the plain copy", "colid", "copy", 0.75},
		{"colid against Kafka Streams", "colid", "streams", 5},
		{"colid against goavro maps", "colid", "goavro", 10},
		{"colid against Kafka Connect", "colid", "connect", 0},
		{"colid against its last release", "colid", "release", 0.95},
		{"telemetry on against off", "telemetry", "colid", 0},
		{"colid against itself, which shows the error", "twin", "colid", 0},
	})
	results = slices.DeleteFunc(results, func(r result) bool { return r.name == "twin" })
	if r.chart == "" || len(results) == 0 {
		return nil
	}
	return drawChart(r.chart, workload, results)
}

// jsonThroughput races those contenders that read Kafka Connect's JSON with schemas.
func (r *rig) jsonThroughput(ctx context.Context) error {
	model := orders("json", r.records/jsonTurnsPerBacklog, 20)
	model.json = true
	results, err := r.race(ctx, model, r.chosen(
		entrant{contender: r.copyWithHeaders()},
		entrant{contender: r.releasedColid(colidSetup{config: jsonFormat})},
		entrant{contender: r.colid(colidSetup{name: "colid", config: jsonFormat})},
		entrant{contender: r.connect(), slowness: 4, jvm: true},
	))
	if err != nil {
		return err
	}
	r.heading("JSON", r.workload(model, "JSON")+".")
	r.printRace(results, []comparison{
		{"colid against Kafka Connect", "colid", "connect", 5},
		{"colid against the copy with headers", "colid", "headers", 0},
		{"colid against its last release", "colid", "release", 0.95},
	})
	return nil
}

func (r *rig) chosen(entrants ...entrant) []entrant {
	return slices.DeleteFunc(entrants, func(e entrant) bool { return !slices.Contains(r.contenders, e.name) })
}

func (r *rig) workload(model *source, format string) string {
	return fmt.Sprintf("%d rounds of %s Debezium updates in %s, %s bytes each, exactly once, %s, commits every %s",
		r.turns, count(model.records), format, count(int(model.meanBytes())), r.compression, r.commitInterval)
}

func (r *rig) titledColid(title string, setup colidSetup) contender {
	c := r.colid(setup)
	c.title = title
	return c
}

func (r *rig) colidWithoutHeaders() contender {
	c := r.titledColid("colid without headers", colidSetup{name: "bare", omitHeaders: true})
	c.expected = func(v values, row string) {
		copied(v, row)
		normalised(v, row)
	}
	return c
}

// releasedColid is the binary of -release, or else the last release, which it builds.
func (r *rig) releasedColid(setup colidSetup) contender {
	setup.name, setup.binary = "release", r.release
	return contender{setup.name, "colid, last release", normalised, func(ctx context.Context, j job) (_ *worker, err error) {
		if setup.binary == "" {
			setup.binary, err = released.Binary()
		}
		if err != nil {
			return nil, fmt.Errorf("building the last release: %w", err)
		}
		return r.startColid(ctx, j, setup, "run")
	}}
}
