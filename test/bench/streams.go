package main

import (
	"context"
	"fmt"
	"os/exec"
	"runtime"
	"slices"

	"github.com/colid/colid/test/internal/harness"
)

// startJava starts a class of bench/jvm, with the collector that spends least CPU on a record.
func (r *rig) startJava(ctx context.Context, group, class string, arguments ...string) (*worker, error) {
	classpath, err := harness.Classpath(ctx, "bench/jvm")
	if err != nil {
		return nil, err
	}
	flags := []string{"-Xms512m", "-Xmx512m", "-XX:+UseParallelGC", "-Djava.net.preferIPv4Stack=true", "-Dlog4j2.level=WARN"}
	w, err := r.startWorker(exec.CommandContext(ctx, "java", slices.Concat(flags, []string{"-cp", classpath, class}, arguments)...), group)
	w.stop = func() error { // only once all its work is committed
		w.process.Kill()
		return nil
	}
	return w, err
}

// Both JVM peers get the larger batches that Kafka's guides advise for throughput.
const (
	jvmBatchBytes = 256 << 10
	jvmLingerMS   = 100
)

// jvmThreads lets a JVM use every core, as Go does.
func jvmThreads(s *source) int { return min(runtime.NumCPU(), int(s.partitions)) }

func (r *rig) streams() contender {
	return contender{"streams", "Kafka Streams", normalised, r.startStreams}
}

func (r *rig) startStreams(ctx context.Context, j job) (*worker, error) {
	s := j.sources[0]
	if err := r.createTopics(ctx, s.partitions, j.output(s)); err != nil {
		return nil, err
	}
	schemaID, err := r.registerPeerSchema(ctx, j)
	if err != nil {
		return nil, err
	}
	return r.startJava(ctx, j.name, "colid.bench.StreamsJob",
		"job.registry="+r.Registry, "job.schema="+schemaID, "job.from="+s.topic, "job.to="+j.output(s),
		"application.id="+j.name, "bootstrap.servers="+r.Broker, "state.dir="+r.dir,
		"processing.guarantee=exactly_once_v2",
		fmt.Sprint("commit.interval.ms=", r.commitInterval.Milliseconds()),
		fmt.Sprint("num.stream.threads=", jvmThreads(s)),
		"producer.compression.type="+r.compression,
		fmt.Sprint("producer.batch.size=", jvmBatchBytes),
		fmt.Sprint("producer.linger.ms=", jvmLingerMS))
}
