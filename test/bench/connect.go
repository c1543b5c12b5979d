package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/test/internal/harness"
)

// Connect is exactly once only in distributed mode.
const connectWorker = `bootstrap.servers=%[1]s
listeners=%[2]s
group.id=%[3]s
exactly.once.source.support=enabled
config.storage.topic=%[3]s.config
config.storage.replication.factor=1
status.storage.topic=%[3]s.status
status.storage.replication.factor=1
status.storage.partitions=1
offset.storage.topic=%[3]s.offsets
offset.storage.replication.factor=1
offset.storage.partitions=1
key.converter=org.apache.kafka.connect.converters.ByteArrayConverter
value.converter=%[8]s
value.converter.registry=%[4]s
producer.compression.type=%[5]s
producer.batch.size=%[6]d
producer.linger.ms=%[7]d
plugin.discovery=service_load
`

func (r *rig) connect() contender {
	return contender{"connect", "Kafka Connect (rename only)", replaced, r.startConnect}
}

// launchConnect starts a worker with no connector, and returns the address of its REST API.
func (r *rig) launchConnect(ctx context.Context, group, converter string) (w *worker, url string, err error) {
	port, err := harness.FreePort()
	if err != nil {
		return nil, "", err
	}
	url = "http://" + harness.Loopback(port)
	path := filepath.Join(r.dir, group+".properties")
	config := fmt.Appendf(nil, connectWorker, r.Broker, url, group, r.Registry, r.compression, jvmBatchBytes, jvmLingerMS, converter)
	if err := os.WriteFile(path, config, 0o600); err != nil {
		return nil, "", err
	}
	w, err = r.startJava(ctx, group, "org.apache.kafka.connect.cli.ConnectDistributed", path)
	if err != nil {
		return nil, "", err
	}
	return w, url, w.process.Await(ctx, func(ctx context.Context) error { return call(ctx, http.MethodGet, url+"/health", nil) })
}

func (r *rig) startConnect(ctx context.Context, j job) (*worker, error) {
	s, group, converter := j.sources[0], "connect-"+j.name, "colid.bench.AvroConverter"
	if s.json {
		converter = "org.apache.kafka.connect.json.JsonConverter"
	}
	if err := r.createTopics(ctx, s.partitions, j.output(s)); err != nil {
		return nil, err
	}
	w, url, err := r.launchConnect(ctx, group, converter)
	if err != nil {
		return nil, err
	}
	config, err := json.Marshal(map[string]string{
		"connector.class":                  "colid.bench.TopicSource",
		"tasks.max":                        strconv.Itoa(jvmThreads(s)),
		"job.brokers":                      r.Broker,
		"job.registry":                     r.Registry,
		"job.converter":                    converter,
		"job.from":                         s.topic,
		"job.to":                           j.output(s),
		"exactly.once.support":             "required",
		"transaction.boundary":             "interval",
		"transaction.boundary.interval.ms": strconv.FormatInt(r.commitInterval.Milliseconds(), 10),
		"transforms":                       "rename",
		"transforms.rename.type":           "colid.bench.ReplaceInRows",
		"transforms.rename.renames":        "remarks:note",
		"transforms.rename.exclude":        "client_id",
	})
	if err != nil {
		return nil, err
	}
	offsets, err := r.reader([]string{group + ".offsets"})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, offsets.Close)
	done := map[int32]int64{}
	w.progress = func(context.Context) (position, error) { return position{s.topic: done}, readOffsets(offsets, done) }
	return w, call(ctx, http.MethodPut, url+"/connectors/"+j.name+"/config", config)
}

// readOffsets takes in what Connect has committed to its offsets topic. Asking its REST API would cost it CPU.
func readOffsets(offsets *kgo.Client, done map[int32]int64) error {
	fetches := offsets.PollFetches(nil) //nolint:staticcheck // nil is how franz-go is told not to wait
	for record := range fetches.RecordsAll() {
		var (
			connector string
			from      struct{ Partition int32 }
			offset    struct{ Next int64 }
		)
		if err := json.Unmarshal(record.Key, &[]any{&connector, &from}); err != nil {
			return err
		}
		if err := json.Unmarshal(record.Value, &offset); err != nil {
			return err
		}
		done[from.Partition] = offset.Next
	}
	return fetches.Err()
}
