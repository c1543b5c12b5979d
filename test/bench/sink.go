package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/colid/colid/test/internal/harness"
)

const sinkConfig = `name: %[1]s
kafka: {brokers: [%[2]q]}
registry: {url: %[3]q}
topics: [%[1]s]
sinks: {copy: %[4]s}
`

// A sinkRig loads backlogs into one target.
type sinkRig struct {
	*rig
	*copyTarget
	// jdbc is nil if Kafka Connect is not among the contenders.
	jdbc *harness.Connect
	// digests has, by topic, the table that the first contender made. The others must make the same.
	digests map[string]string
}

func (r *rig) sink(ctx context.Context) (err error) {
	s := &sinkRig{rig: r, digests: map[string]string{}}
	if s.copyTarget, err = startCopyTarget(ctx); err != nil {
		return err
	}
	defer s.Close()
	if slices.Contains(r.contenders, "connect") {
		if err := s.startJDBC(ctx); err != nil {
			return err
		}
		defer s.jdbc.Close()
	}
	r.heading("The PostgreSQL sink", fmt.Sprintf("Events of %d columns in 6 partitions. CPU is the sink's and PostgreSQL's together.", len(backlogColumns)))
	rows := [][]string{sinkHead}
	for _, load := range []struct {
		title  string
		events int
		mixed  bool
	}{{"inserts", r.records / 10, false}, {"inserts, updates and deletes", r.records / 10, true}, {"inserts", r.records, false}} {
		more, err := s.compare(ctx, count(load.events)+" "+load.title, load.events, load.mixed)
		if err != nil {
			return err
		}
		rows = append(rows, more...)
	}
	r.table(rows)
	return nil
}

// compare leaves the JDBC sink out of the large backlog, which is there for memory and for a long first load.
func (s *sinkRig) compare(ctx context.Context, title string, events int, mixed bool) (rows [][]string, err error) {
	b, err := s.loadBacklog(ctx, events, mixed)
	if err != nil {
		return nil, err
	}
	defer s.deleteTopics(ctx, b.topic, "canonical."+b.topic)
	target := fmt.Sprintf("{postgres_url: %q}", s.URL("postgres"))
	if _, err := s.runOnBacklog(ctx, b, target, "run"); err != nil {
		return nil, err
	}
	checked := func(load func() (sample, error)) func() (sample, error) {
		return func() (sample, error) {
			used, err := s.copyTarget.measure(ctx, load)
			if err != nil {
				return used, err
			}
			used.records = events
			return used, s.checkTable(ctx, b)
		}
	}
	names := []string{"colid"}
	loads := []func() (sample, error){checked(func() (sample, error) { return s.runOnBacklog(ctx, b, target, "sink", "copy") })}
	if !mixed {
		var plain func() (sample, error)
		names, loads = append(names, "a plain `COPY`"), append(loads, func() (_ sample, err error) {
			if plain == nil { // from the table that colid has just made
				if plain, err = s.dump(ctx, s.dir); err != nil {
					return sample{}, err
				}
			}
			return checked(plain)()
		})
	}
	if s.jdbc != nil && events < s.records {
		names, loads = append(names, "Debezium's JDBC sink"), append(loads, checked(func() (sample, error) { return s.runJDBC(ctx, b) }))
	}
	all, err := s.rounds(loads...)
	return sinkRows(title, names, all), err
}

var sinkHead = []string{"backlog", "sink", "events a second", "events a CPU-second", "peak MiB", "colid against it, by wall time and by CPU"}

// sinkRows reports the contenders on one backlog. The first is colid.
func sinkRows(title string, names []string, all []samples) (rows [][]string) {
	for i, runs := range all {
		ratios, peak := "", ""
		if i > 0 {
			ratios = fmt.Sprintf("%s times, %s times", number(all[0].median(sample.perSecond)/runs.median(sample.perSecond)),
				number(all[0].median(sample.perCPUSecond)/runs.median(sample.perCPUSecond)))
		}
		if runs[0].peak > 0 {
			peak = runs.spread(sample.peakMiB)
		}
		rows = append(rows, []string{title, names[i], runs.spread(sample.perSecond), runs.spread(sample.perCPUSecond), peak, ratios})
	}
	return rows
}

func (s *sinkRig) checkTable(ctx context.Context, b *backlog) error {
	rows, digest, err := s.digest(ctx)
	s.digests[b.topic] = cmp.Or(s.digests[b.topic], digest)
	if err == nil && (rows != len(b.rows) || digest != s.digests[b.topic]) {
		return fmt.Errorf("the table has %d rows with the digest %s, want %d with %s", rows, digest, len(b.rows), s.digests[b.topic])
	}
	return err
}

// runOnBacklog returns the cost of a whole process of colid, its start included. The target is the YAML of the sink named copy.
func (r *rig) runOnBacklog(ctx context.Context, b *backlog, target string, arguments ...string) (_ sample, err error) {
	binary, path := r.binary, filepath.Join(r.dir, b.topic+".yaml")
	if binary == "" {
		if binary, err = harness.ColidBinary(); err != nil {
			return sample{}, err
		}
	}
	if err := os.WriteFile(path, fmt.Appendf(nil, sinkConfig, b.topic, r.Broker, r.Registry, target), 0o600); err != nil {
		return sample{}, err
	}
	if r.profiles != "" {
		arguments = append(arguments, "--cpu-profile", filepath.Join(r.profiles, arguments[0]+".prof"))
	}
	cmd := exec.CommandContext(ctx, binary, append(arguments, "--until-caught-up", "--config", path)...)
	cmd.Env = append(os.Environ(), r.env...)
	w, err := r.startWorker(cmd, "")
	if err != nil {
		return sample{}, err
	}
	return w.awaitExit()
}

// startSinkWorker starts Kafka Connect with a plugin. Its JVM has the optimising compiler, and a larger heap than in the tests.
func (r *rig) startSinkWorker(ctx context.Context, project string) (*harness.Connect, error) {
	plugins, err := harness.PluginPath(ctx, project)
	if err != nil {
		return nil, err
	}
	return harness.StartConnect(ctx, []string{r.Broker}, map[string]string{"plugin.path": plugins}, "-Xms1g", "-Xmx2g", "-XX:+UseParallelGC")
}

// startJDBC also warms the JVM up.
func (s *sinkRig) startJDBC(ctx context.Context) (err error) {
	if s.jdbc, err = s.startSinkWorker(ctx, harness.JDBCSinkPlugin); err != nil {
		return err
	}
	b, err := s.loadBacklog(ctx, s.records/10, true)
	if err == nil {
		_, err = s.runJDBC(ctx, b)
	}
	return err
}

// runJDBC returns the cost from the moment at which the task runs until its offsets are committed.
func (s *sinkRig) runJDBC(ctx context.Context, b *backlog) (sample, error) {
	name, config := newJob().name, harness.JDBCSink(s.Registry, b.topic, s.Port, "postgres", "orders")
	config["connection.url"] += "?reWriteBatchedInserts=true"
	config["batch.size"], config["consumer.override.max.poll.records"], config["use.reduction.buffer"] = "5000", "5000", "true"
	if err := s.jdbc.PutConnector(ctx, name, config); err != nil {
		return sample{}, err
	}
	w := &worker{process: s.jdbc.Process, started: time.Now(), progress: s.groupProgress("connect-" + name)}
	before, err := w.usage()
	if err != nil {
		return sample{}, err
	}
	after, err := w.await(ctx, b.offsets)
	return after.since(before), cmp.Or(err, s.jdbc.DeleteConnector(ctx, name))
}
