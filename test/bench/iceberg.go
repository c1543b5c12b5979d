package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/colid/colid/test/internal/harness"
	"github.com/colid/colid/test/internal/lake"
)

const (
	icebergTable = "public.orders"
	// icebergInterval is both sinks' commit interval. It is short so that the wait for a last commit does not count for much.
	icebergInterval = time.Second
)

// An icebergRig loads backlogs into tables in local directories.
type icebergRig struct {
	*rig
	*lake.Services
	// connect is nil if Kafka Connect is not among the contenders.
	connect *harness.Connect
}

func (r *rig) newIcebergRig() (s *icebergRig, err error) {
	if r.binary == "" { // a given one has its own colid-iceberg beside it
		if _, err := harness.IcebergBinary(); err != nil {
			return nil, err
		}
	}
	s = &icebergRig{rig: r}
	s.Services, err = lake.NewServices()
	return s, err
}

func (r *rig) iceberg(ctx context.Context) error {
	s, err := r.newIcebergRig()
	if err != nil {
		return err
	}
	defer s.Close()
	events := r.records / 2
	if slices.Contains(r.contenders, "connect") {
		if s.connect, err = r.startSinkWorker(ctx, "test/java/iceberg-sink"); err != nil {
			return err
		}
		defer s.connect.Close()
	}
	inserts, err := s.compare(ctx, events, false)
	if err != nil {
		return err
	}
	mixed, err := s.compare(ctx, events, true)
	if err != nil {
		return err
	}
	r.heading("The Iceberg sink", fmt.Sprintf("Events of %d columns in 6 partitions, into a local directory, with a commit every %s.", len(backlogColumns), icebergInterval))
	names := []string{"colid", "Iceberg's Connect sink"}
	r.table(slices.Concat([][]string{sinkHead}, sinkRows(count(events)+" inserts", names, inserts), sinkRows(count(events)+" inserts, updates and deletes", names, mixed)))
	fmt.Fprintf(r.report, "\nThe mix runs at %s times the speed of colid's inserts.\n", number(mixed[0].median(sample.perSecond)/inserts[0].median(sample.perSecond)))
	return nil
}

// compare leaves the Connect sink out of a mix, since it only appends.
func (s *icebergRig) compare(ctx context.Context, events int, mixed bool) ([]samples, error) {
	b, err := s.loadBacklog(ctx, events, mixed)
	if err != nil {
		return nil, err
	}
	defer s.deleteTopics(ctx, b.topic, "canonical."+b.topic)
	inNewWarehouse := func(load func(context.Context, *backlog, *lake.Warehouse) (sample, error)) func() (sample, error) {
		return func() (sample, error) {
			w, err := s.Warehouse(ctx, lake.Directory, lake.Files)
			if err != nil {
				return sample{}, err
			}
			defer os.RemoveAll(w.Properties["warehouse"])
			return load(ctx, b, w)
		}
	}
	loads := []func() (sample, error){inNewWarehouse(s.runColid)}
	if s.connect != nil && !mixed {
		loads = append(loads, inNewWarehouse(s.runConnect))
		if _, err := loads[1](); err != nil { // warms the JVM up
			return nil, err
		}
	}
	return s.rounds(loads...)
}

// runColid has the worker catch up first, and returns the cost of the sink alone.
func (s *icebergRig) runColid(ctx context.Context, b *backlog, w *lake.Warehouse) (sample, error) {
	target := fmt.Sprintf("{iceberg: %s, commit_interval: %s}", w.YAML(), icebergInterval)
	if _, err := s.runOnBacklog(ctx, b, target, "run"); err != nil {
		return sample{}, err
	}
	used, err := s.runOnBacklog(ctx, b, target, "sink", "copy")
	if err != nil {
		return sample{}, err
	}
	used.records = b.records
	return used, checkIceberg(w, b, "epoch_us(updated_at)")
}

// runConnect returns the cost from the sink's first commit of offsets to its last, since its coordinator is slow to start.
func (s *icebergRig) runConnect(ctx context.Context, b *backlog, w *lake.Warehouse) (sample, error) {
	name := newJob().name
	if err := s.createTopics(ctx, 1, name); err != nil {
		return sample{}, err
	}
	config := harness.AvroConverters(s.Registry)
	maps.Copy(config, map[string]string{
		"connector.class": "org.apache.iceberg.connect.IcebergSinkConnector", "tasks.max": strconv.Itoa(min(runtime.NumCPU(), int(b.partitions))),
		"topics": b.topic, "consumer.override.max.poll.records": "5000",
		"transforms": "row", "transforms.row.type": "io.debezium.transforms.ExtractNewRecordState",
		"iceberg.tables": icebergTable, "iceberg.tables.auto-create-enabled": "true",
		"iceberg.catalog.type": "hadoop", "iceberg.catalog.warehouse": w.Properties["warehouse"],
		"iceberg.hadoop.fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
		"iceberg.control.topic":       name, "iceberg.control.commit.interval-ms": fmt.Sprint(icebergInterval.Milliseconds()),
		// A task that joins late would keep the first commit waiting for half a minute.
		"iceberg.control.commit.timeout-ms": "3000", "iceberg.kafka.bootstrap.servers": s.Broker,
	})
	if err := s.connect.PutConnector(ctx, name, config); err != nil {
		return sample{}, err
	}
	worker := &worker{process: s.connect.Process, started: time.Now(), progress: s.groupProgress("connect-" + name)}
	first, err := worker.await(ctx, 1)
	if err != nil {
		return sample{}, err
	}
	last, err := worker.await(ctx, b.offsets)
	if err == nil {
		err = s.connect.Await(ctx, name, func(context.Context) error { return checkIceberg(w, b, "updated_at") })
	}
	return last.since(first), cmp.Or(err, s.connect.DeleteConnector(ctx, name))
}

// checkIceberg has DuckDB see whether the table has the backlog's rows, each in its last version. The expression gives a
// row's updated_at in microseconds.
func checkIceberg(w *lake.Warehouse, b *backlog, updatedAt string) error {
	const modulus = 1_000_000_007
	var sum int64
	for _, row := range b.rows {
		sum += (int64(firstID+row.number) ^ row.updatedAt) % modulus
	}
	got, err := w.Aggregate(icebergTable, fmt.Sprintf("count(*), sum(xor(id, %s) %% %d)", updatedAt, modulus))
	if want := []string{fmt.Sprint(len(b.rows)), fmt.Sprint(sum)}; err == nil && !slices.Equal(got, want) {
		return fmt.Errorf("the table's count and checksum are %v, want %v", got, want)
	}
	return err
}

func (r *rig) icebergMemory(ctx context.Context) error {
	s, err := r.newIcebergRig()
	if err != nil {
		return err
	}
	defer s.Close()
	changes := r.records / 10
	rows := [][]string{{"keys", "first load: seconds", "peak MiB", "restart: seconds", "peak MiB"}}
	for _, keys := range []int{r.records / 2, r.records * 5} {
		first, restart, err := s.loadAndRestart(ctx, keys, changes)
		if err != nil {
			return err
		}
		rows = append(rows, []string{count(keys), number(first.wall), number(first.peak), number(restart.wall), number(restart.peak)})
	}
	r.heading("The Iceberg sink's memory", fmt.Sprintf("After a restart, the sink reads the table's keys and applies %s inserts, updates and deletes.", count(changes)))
	r.table(rows)
	return nil
}

func (s *icebergRig) loadAndRestart(ctx context.Context, keys, changes int) (first, restart sample, err error) {
	w, err := s.Warehouse(ctx, lake.Directory, lake.Files)
	if err != nil {
		return first, restart, err
	}
	defer os.RemoveAll(w.Properties["warehouse"])
	b, err := s.loadBacklog(ctx, keys, false)
	if err != nil {
		return first, restart, err
	}
	defer s.deleteTopics(ctx, b.topic, "canonical."+b.topic)
	if first, err = s.runColid(ctx, b, w); err == nil {
		err = s.extendBacklog(ctx, b, changes, true)
	}
	if err == nil {
		restart, err = s.runColid(ctx, b, w)
	}
	return first, restart, err
}
