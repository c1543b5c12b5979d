package main

import (
	"fmt"
	"os"
	"testing"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/projector"
	"github.com/colid/colid/internal/registry"
	"github.com/colid/colid/test/internal/harness"
)

// BenchmarkRecord is colid's own work on the records of the throughput sections, with no broker and no Kafka client.
// There are too many records for the processor to learn their branches.
func BenchmarkRecord(b *testing.B) {
	for _, format := range []string{"avro", "json"} {
		b.Run(format, func(b *testing.B) {
			s := orders("orders", 4000, 20)
			s.json = format == "json"
			lane := newLane(b, s, format)
			var (
				buffer []byte
				out    projector.Result
				err    error
			)
			ctx, records := b.Context(), s.span(0, s.records)
			project := func() {
				for _, next := range records {
					buffer, err = lane.Project(ctx, buffer[:0], next.record, &out)
					if err != nil {
						b.Fatal(err)
					}
				}
			}
			project()
			records = records[s.perVersion:]
			var passes []float64
			for b.Loop() {
				start, _ := cpuTime(os.Getpid())
				project()
				end, err := cpuTime(os.Getpid())
				if err != nil {
					b.Skip("the benchmark needs Linux: ", err)
				}
				passes = append(passes, float64(end-start)/float64(len(records)))
			}
			b.ReportMetric(quantile(passes, 0.5), "CPU-ns/record")
			b.ReportMetric(quantile(passes, 0.05), "fastest-CPU-ns/record")
		})
	}
}

func newLane(b *testing.B, s *source, format string) *projector.Lane {
	server := newRegistry()
	b.Cleanup(server.Close)
	schemas, err := registry.New(server.URL())
	harness.Require(b, err)
	harness.Require(b, s.prepare(b.Context(), schemas.API))
	text := fmt.Sprintf(colidConfig, "record", "localhost:9092", "compression: snappy", server.URL(), "100ms", s.topic, "keep")
	c, err := config.Parse("colid.yaml", text+"  format: "+format+"\n")
	harness.Require(b, err)
	store := catalog.NewMemory(s.topic, catalog.State{Settings: c.Table(s.topic)})
	return projector.New(projector.Options{Store: store, Registry: schemas}).Lane(s.topic, "out")
}
