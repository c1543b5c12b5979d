//go:build integration

package fault

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/colid/colid/internal/embedded"
	"github.com/colid/colid/test/fault/internal/checker"
	"github.com/colid/colid/test/fault/internal/source"
	"github.com/colid/colid/test/internal/harness"
)

// deployment is one installation of colid, with its own name, source tables and registry.
type deployment struct {
	t        *testing.T
	name     string
	dir      string // configs and logs, kept if the test fails
	binary   string
	seed     uint64
	cluster  *cluster
	registry *embedded.Registry
	routes   map[string]route // by config file
	tables   []*table
	// byPattern says that workers find their topics by themselves, new ones too.
	byPattern bool

	// ctx ends with the test, or as soon as a worker exits unasked.
	ctx   context.Context
	abort context.CancelCauseFunc

	applying sync.Mutex

	traps         traps
	kafkaProxies  []*kafkaProxies
	registryProxy registryProxy
}

// table is a source table with its settings. A fault holds its lock across an alteration and what follows from it.
type table struct {
	sync.Mutex
	*source.Table

	settings tableSettings
	// topics are the source topics that the table has had or is about to have, and outputs those that can still be read.
	topics, outputs []string
	replays         int
}

var deployments atomic.Int64

func newDeployment(t *testing.T, seed uint64) *deployment {
	t.Helper()
	shared, err := oneBroker()
	harness.Require(t, err)
	return shared.deploy(t, seed)
}

func (c *cluster) deploy(t *testing.T, seed uint64) *deployment {
	t.Helper()
	d := &deployment{t: t, name: fmt.Sprintf("shop%d", deployments.Add(1)), seed: seed, cluster: c}
	d.ctx, d.abort = context.WithCancelCause(t.Context())
	var err error
	d.binary, err = harness.ColidBinary()
	harness.Require(t, err)
	d.registry, err = embedded.StartRegistry(0)
	harness.Require(t, err)
	t.Cleanup(d.registry.Close)
	d.dir, err = os.MkdirTemp("", "colid-fault-")
	harness.Require(t, err)
	t.Cleanup(d.keepEvidence)
	direct := route{kafkaConfig{d.cluster.Brokers(), sessionTimeout, transactionTimeout}, d.registry.URL()}
	d.routes = map[string]route{operatorConfig: direct}
	for site := range siteCount {
		d.routes[siteConfig(site)] = direct
	}
	return d
}

// interpose puts the proxies on the sites' routes. It waits until a set of sites is free.
func (d *deployment) interpose() {
	d.registryProxy.registry, d.registryProxy.traps = d.registry.Handler(), &d.traps
	taken := <-d.cluster.freeSites
	d.t.Cleanup(func() { d.cluster.freeSites <- taken })
	for site, listeners := range taken {
		proxy, err := startKafkaProxies(site, listeners, &d.traps)
		d.must(err)
		d.t.Cleanup(proxy.stop)
		d.kafkaProxies = append(d.kafkaProxies, proxy)
		registry := d.registryProxy.serve(site)
		d.t.Cleanup(registry.Close)
		route := d.routes[siteConfig(site)]
		route.kafka.Brokers, route.registry = proxy.addresses(), registry.URL
		d.routes[siteConfig(site)] = route
	}
}

func (d *deployment) must(err error) {
	d.t.Helper()
	if cause := context.Cause(d.ctx); err != nil && cause != nil {
		err = cause
	}
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *deployment) keepEvidence() {
	if !d.t.Failed() {
		_ = os.RemoveAll(d.dir)
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	var entries []byte
	err := checker.KafkaReader(d.cluster.Brokers())(ctx, d.catalogTopic(), func(r *kgo.Record) { entries = fmt.Appendf(entries, "%s\n", r.Value) })
	if err := errors.Join(err, os.WriteFile(filepath.Join(d.dir, "catalog.jsonl"), entries, 0o600)); err != nil {
		d.t.Logf("saving the catalog: %v", err)
	}
	transactions, err := d.transactions(ctx)
	if err := errors.Join(err, os.WriteFile(filepath.Join(d.dir, "transactions.log"), transactions, 0o600)); err != nil {
		d.t.Logf("saving the transactions: %v", err)
	}
	d.t.Logf("seed %d; the configs, logs, catalog and transactions are in %s", d.seed, d.dir)
}

func (d *deployment) catalogTopic() string { return "_colid." + d.name + ".catalog" }

// owns reports whether a topic is one of the deployment's.
func (d *deployment) owns(topic string) bool { return strings.Contains(topic, d.name+".") }

// createSource creates a topic whose schemas may change in any way.
func (d *deployment) createSource(ctx context.Context, topic string, partitions int32) error {
	return cmp.Or(d.cluster.CreateTopic(ctx, topic, partitions, nil),
		d.registry.SetCompat(topic+"-key", sr.CompatNone), d.registry.SetCompat(topic+"-value", sr.CompatNone))
}

func (d *deployment) addTable(name string, partitions int, log source.Log, settings tableSettings) *table {
	d.t.Helper()
	topic := d.name + ".public." + name
	d.must(d.createSource(d.ctx, topic, int32(partitions)))
	created, err := source.New(d.ctx, source.Options{
		Brokers: d.cluster.Brokers(), RegistryURL: d.registry.URL(), Topic: topic, Partitions: partitions, Log: log,
		Seed: d.seed<<8 + uint64(len(d.tables)),
	})
	d.must(err)
	d.t.Cleanup(created.Close)
	added := &table{Table: created, settings: settings, topics: []string{topic}, outputs: []string{"canonical." + topic}}
	d.tables = append(d.tables, added)
	d.must(d.writeConfigs())
	return added
}

func (d *deployment) command(ctx context.Context, arguments ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, d.binary, arguments...)
	cmd.Dir = d.dir
	return cmd
}

// colid runs a command to its end, and returns its exit status and all that it printed.
func (d *deployment) colid(ctx context.Context, arguments ...string) (int, string) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	process, err := harness.StartProcess(d.command(ctx, arguments...))
	if err != nil {
		return -1, err.Error()
	}
	status := process.Wait().ExitCode()
	d.note("commands", "colid %s: exit status %d\n%s", strings.Join(arguments, " "), status, process.Log())
	return status, process.Log()
}

// insist repeats a command until it exits with a status and prints a text, as an operator would through an outage.
func (d *deployment) insist(ctx context.Context, status int, text string, arguments ...string) error {
	return harness.Await(ctx, func(ctx context.Context) error {
		if got, output := d.colid(ctx, arguments...); got != status || !strings.Contains(output, text) {
			return fmt.Errorf("colid %s exited with %d, not %d and %q:\n%s", strings.Join(arguments, " "), got, status, text, output)
		}
		return nil
	})
}

// apply edits the settings and publishes them.
func (d *deployment) apply(ctx context.Context, edit func()) error {
	d.applying.Lock()
	defer d.applying.Unlock()
	edit()
	if err := d.writeConfigs(); err != nil {
		return err
	}
	return d.insist(ctx, 0, "", "apply")
}

func (d *deployment) openLog(name string) (*os.File, error) {
	return os.OpenFile(filepath.Join(d.dir, name+".log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
}

// note adds a line to one of the logs that a failed test leaves behind.
func (d *deployment) note(name, format string, arguments ...any) {
	if log, err := d.openLog(name); err == nil {
		defer log.Close()
		fmt.Fprintf(log, "== %s %s\n", time.Now().UTC().Format("15:04:05.000"), fmt.Sprintf(format, arguments...))
	}
}

// position is an offset for each partition of a topic.
type position map[int32]int64

func (d *deployment) committed(ctx context.Context, table *table) (position, error) {
	offsets, err := d.cluster.Admin.FetchOffsets(ctx, d.name)
	committed := position{}
	for partition, offset := range offsets[table.Topic()] {
		committed[partition] = offset.At
	}
	return committed, cmp.Or(err, offsets.Error())
}

// end returns the offsets after the last committed records of a table.
func (t *table) end(ctx context.Context) (position, error) {
	truth, err := t.Truth(ctx)
	if err != nil {
		return nil, err
	}
	end := position{}
	for partition, events := range truth.Events {
		if len(events) > 0 {
			end[int32(partition)] = events[len(events)-1].Offset + 1
		}
	}
	return end, nil
}

// reached returns nil once the group has committed a position.
func (d *deployment) reached(ctx context.Context, table *table, goal position) error {
	committed, err := d.committed(ctx, table)
	for partition, offset := range goal {
		if err == nil && committed[partition] < offset {
			return fmt.Errorf("the group is at %v in %s, short of %v", committed, table.Topic(), goal)
		}
	}
	return err
}

// awaitCaughtUp waits for the group to commit what a table has written so far, or by the time it was last renamed.
func (d *deployment) awaitCaughtUp(ctx context.Context, table *table) error {
	var topic string
	var end position
	return harness.Await(ctx, func(ctx context.Context) (err error) {
		if present := table.Topic(); present != topic {
			end, err = table.end(ctx)
			if err != nil {
				return err
			}
			topic = present
		}
		return d.reached(ctx, table, end)
	})
}

func (d *deployment) toCheck(table *table, held position) checker.Table {
	d.t.Helper()
	truth, err := table.Truth(d.ctx)
	d.must(err)
	return checker.Table{
		Truth: truth, Outputs: table.outputs, DeadLetters: "dead-letter." + table.topics[0], Held: held,
		Mirrors: table.settings.Identity.Rename.Strategy == "",
	}
}

func (d *deployment) inspect(toCheck checker.Table) *checker.Report {
	d.t.Helper()
	report, err := checker.Check(d.ctx, checker.KafkaReader(d.cluster.Brokers()), d.registry.URL(), toCheck)
	d.must(err)
	return report
}

// verify fails the test unless every promise is kept for all that a table has written, up to any held offsets.
func (d *deployment) verify(table *table, held position) *checker.Report {
	d.t.Helper()
	return d.requireKept(d.inspect(d.toCheck(table, held)))
}

func (d *deployment) requireKept(report *checker.Report) *checker.Report {
	d.t.Helper()
	for breach, examples := range report.Breaches {
		d.t.Errorf("%s:\n\t%s", breach, strings.Join(examples, "\n\t"))
	}
	return report
}

func pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(duration):
		return nil
	}
}
