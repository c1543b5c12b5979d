//go:build integration

package fault

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/colid/colid/test/fault/internal/source"
	"github.com/colid/colid/test/internal/harness"
)

var (
	soak         = flag.Bool("soak", false, "run the soak")
	soakSeeds    = flag.Int("seeds", 5, "how many seeds the soak plays, counting up from -seed")
	soakFaults   = flag.Int("faults", 200, "how many faults the soak injects for each seed")
	soakTogether = flag.Int("together", 5, "how many of the soak's seeds share the brokers at a time")
	kinds        = flag.String("kinds", "", "inject only the faults whose names match this regular expression")
	seedFlag     = flag.String("seed", os.Getenv("COLID_FAULT_SEED"), "the seed of the faults and the data (default $COLID_FAULT_SEED, else 1)")
)

func seed(t *testing.T) uint64 {
	if *seedFlag == "" {
		return 1
	}
	seed, err := strconv.ParseUint(*seedFlag, 10, 64)
	harness.Require(t, err)
	return seed
}

// recordsPerFault keeps every partition busy. More would only lengthen the check.
const recordsPerFault = 1000

func threeBrokers(t *testing.T, deployments int) *cluster {
	t.Helper()
	c, err := newCluster(3, deployments)
	harness.Require(t, err)
	t.Cleanup(c.Close)
	return c
}

// TestFaults injects each fault once.
func TestFaults(t *testing.T) { play(threeBrokers(t, 1).deploy(t, seed(t)), len(faults)) }

// TestSoak plays its seeds side by side, each as a pipeline of its own, since a run mostly waits for timeouts.
// So each also meets the others' faults of the brokers, which count once.
func TestSoak(t *testing.T) {
	if !*soak {
		t.Skip("needs -args -soak")
	}
	c, first := threeBrokers(t, *soakTogether), seed(t)
	for i := range uint64(*soakSeeds) {
		t.Run(fmt.Sprint("seed ", first+i), func(t *testing.T) {
			t.Parallel()
			play(c.deploy(t, first+i), *soakFaults)
		})
	}
}

// fault is one kind of trouble. inject returns once the trouble has struck and been repaired, or with an error if it
// could not strike: no fault is counted that missed.
type fault struct {
	name   string
	inject func(injection) error
	// rare faults come in every third round, since they take long or cannot be undone.
	rare bool
}

var faults = []fault{
	{name: "SIGKILL", inject: injection.kill},
	{name: "SIGKILL with offsets in the transaction", inject: killAt(committing, loseRequest)},
	{name: "SIGKILL as the commit leaves", inject: killAt(committing, deliver)},
	{name: "SIGKILL, and the commit arrives after the restart", inject: injection.delayCommit},
	{name: "SIGTERM", inject: injection.terminate},
	{name: "SIGSTOP before the offsets are committed", inject: freezeAt(committingOffsets)},
	{name: "SIGSTOP before the commit", inject: freezeAt(committing)},
	{name: "two workers with one instance ID", inject: injection.twin},
	{name: "a worker joins during apply, and leaves", inject: injection.applyDuringRebalance},

	{name: "the group's coordinator is killed as it gets offsets", inject: loseBroker(groupCoordinator, committingOffsets, killBroker), rare: true},
	{name: "a transaction's coordinator is killed as it gets the commit", inject: loseBroker(transactionCoordinator, committing, killBroker), rare: true},
	{name: "the catalog's leader freezes as it gets an entry", inject: loseBroker(catalogLeader, writingCatalog, freezeBroker), rare: true},
	{name: "every leader and coordinator moves", inject: injection.moveLeaders, rare: true},
	{name: "connections are cut", inject: injection.cut},
	{name: "the broker's replies vanish", inject: injection.blackhole},
	{name: "a commit is lost", inject: loseAt(committing, loseRequest)},
	{name: "a commit's reply is lost", inject: loseAt(committing, loseReply)},
	{name: "an offset commit's reply is lost", inject: loseAt(committingOffsets, loseReply)},
	{name: "aborted transactions in the input", inject: injection.abortInput},
	{name: "a source topic gains a partition", inject: injection.addPartition, rare: true},

	{name: "an output is deleted", inject: injection.deleteOutput, rare: true},
	{name: "one partition's offset is deleted", inject: injection.deleteOffset, rare: true},
	{name: "another pipeline is pointed at an output", inject: injection.intrude},

	{name: "the connector repeats events", inject: injection.repeatEvents},
	{name: "the database fails over", inject: injection.failOver},
	{name: "the key is renamed", inject: injection.renameKey},
	{name: "a table is renamed", inject: injection.renameTable, rare: true},

	{name: "the registry lacks a new schema at first", inject: func(in injection) error { return registryOutage(lagging())(in) }},
	{name: "the registry is down", inject: registryOutage(unreachable)},
	{name: "the registry is slow", inject: registryOutage(slow), rare: true},
	{name: "the registry answers 401", inject: registryOutage(answering(http.StatusUnauthorized))},
	{name: "the registry answers 429", inject: registryOutage(answering(http.StatusTooManyRequests))},
	{name: "the registry answers 500", inject: registryOutage(answering(http.StatusInternalServerError))},

	{name: "the reply to a catalog write is lost", inject: loseAt(writingCatalog, loseReply)},
	{name: "SIGKILL as an ID is stored", inject: killAt(writingCatalog, deliver)},
	{name: "SIGKILL between storing an ID and registering its schema", inject: killAt(registeringSchema, loseRequest)},
	{name: "SIGKILL between registering a schema and using it", inject: killAt(schemaRegistered, loseReply)},
	{name: "workers meet different new schemas at once", inject: injection.diverge},
	{name: "a worker leaves and joins during a hold on a rename", inject: injection.holdOnRename},
	{name: "SIGKILL during a hold on a bad record", inject: injection.holdOnBadRecord},
	{name: "SIGKILL during a replay and during its hand-over", inject: injection.replay, rare: true},
}

// deal shuffles rounds of the wanted faults until there are n.
func deal(dice *rand.Rand, n int, wanted *regexp.Regexp) []fault {
	var deck []fault
	for round := 0; len(deck) < n; round++ {
		for _, i := range dice.Perm(len(faults)) {
			if wanted.MatchString(faults[i].name) && (!faults[i].rare || round%3 == 0) {
				deck = append(deck, faults[i])
			}
		}
	}
	return deck[:n]
}

// overlap is how many faults are under way at a time.
const overlap = 3

// run is three workers and three tables under faults.
type run struct {
	*deployment

	workers []*worker
	visitor worker
	// orders dead-letters bad records and mirrors old names. items holds on bad records and on undeclared renames.
	// payments is small, and is replayed.
	orders, items, payments *table
	failovers               atomic.Uint64

	// A fault holds the lock of what it breaks. replayMu comes first, then tables, the brokers, workers and the visitor.
	registryMu, replayMu sync.Mutex
}

// injection is one fault's view of the run, with dice of its own so that its choices do not depend on timing.
type injection struct {
	*run

	ctx  context.Context
	dice *rand.Rand
}

func play(d *deployment, faultCount int) {
	d.byPattern = true
	d.interpose()
	r, began, records := &run{deployment: d}, time.Now(), faultCount*recordsPerFault
	r.orders = r.addTable("orders", 6, source.MySQL, tableSettings{OnBadRecord: deadLetter})
	r.items = r.addTable("items", 3, source.PostgreSQL, tableSettings{Identity: identitySettings{OnSuspectedRename: "block", Rename: renameSettings{"runtime_alias"}}})
	r.payments = r.addTable("payments", 3, source.PostgreSQL, tableSettings{})
	r.workers, r.visitor = r.startWorkers(workerCount), worker{deployment: r.deployment, site: visitorSite}
	r.catchUp()

	wanted, err := regexp.Compile(*kinds)
	r.must(err)
	if !slices.ContainsFunc(faults, func(f fault) bool { return wanted.MatchString(f.name) }) {
		r.t.Fatalf("no fault matches -kinds %q", *kinds)
	}
	deck := deal(rand.New(rand.NewPCG(r.seed, 0)), faultCount, wanted)
	var done atomic.Int64
	group, ctx := errgroup.WithContext(r.ctx)
	group.SetLimit(1 + overlap)
	group.Go(func() error { return r.generate(ctx, records, &done, len(deck)) })
	for i, f := range deck {
		group.Go(func() error {
			defer done.Add(1)
			return r.strike(ctx, i, f)
		})
	}
	r.must(group.Wait())
	struck := time.Since(began)

	r.catchUp()
	r.must(r.insist(r.ctx, 0, "", "status"))
	for _, w := range r.workers {
		r.must(w.terminate())
	}
	r.must(context.Cause(r.ctx))
	r.t.Logf("seed %d: %d faults in %.0f s, caught up at %.0f s", r.seed, len(deck), struck.Seconds(), time.Since(began).Seconds())
	r.verifyAll(records)
}

func (r *run) catchUp() {
	r.t.Helper()
	for _, table := range r.tables {
		table.WriteEverywhere(r.ctx)
		r.must(r.awaitCaughtUp(r.ctx, table))
	}
}

func (r *run) verifyAll(atLeast int) {
	inputs := 0
	for _, table := range r.tables {
		toCheck := r.toCheck(table, nil)
		report := r.requireKept(r.inspect(toCheck))
		records := 0
		for _, events := range toCheck.Truth.Events {
			records += len(events)
		}
		inputs += records
		r.t.Logf("%s: %d records under %d schemas gave %d outputs in %d topics and %d dead letters, with %d values under %d IDs",
			table.Topic(), records, len(toCheck.Truth.Versions), report.Outputs, len(table.outputs), report.DeadLetters, report.Values, report.IDs)
	}
	r.t.Logf("%d records in all", inputs)
	if inputs < atLeast {
		r.t.Errorf("the run was to write %d records", atLeast)
	}
}

// generate spreads the records over the faults, and never lets a partition fall silent.
func (r *run) generate(ctx context.Context, records int, done *atomic.Int64, faultCount int) error {
	const beat, unit = 100 * time.Millisecond, 20
	for written := 0; done.Load() < int64(faultCount) || written < records; {
		due := records * min(faultCount, int(done.Load())+overlap) / faultCount
		units := max(1, (due-written)/unit/20)
		r.orders.Write(ctx, 12*units)
		r.items.Write(ctx, 7*units)
		r.payments.Write(ctx, units)
		written += unit * units
		if err := pause(ctx, beat); err != nil {
			return err
		}
	}
	return nil
}

// strike injects a fault and waits for the group to commit again, so that the next one meets a working system.
func (r *run) strike(ctx context.Context, i int, f fault) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	began := time.Now()
	r.note("faults", "%d begins: %s", i, f.name)
	in := injection{run: r, ctx: ctx, dice: rand.New(rand.NewPCG(r.seed, uint64(i)+1))}
	err := cmp.Or(in.alterSometimes(), f.inject(in))
	if err == nil {
		err = r.awaitProgress(ctx)
	}
	r.note("faults", "%d ends after %.1f s: %s", i, time.Since(began).Seconds(), f.name)
	if err != nil {
		return fmt.Errorf("fault %d (%s): %w", i, f.name, err)
	}
	return nil
}

// awaitProgress waits for a commit on orders. Other faults may still have some of its partitions.
func (r *run) awaitProgress(ctx context.Context) error {
	var first position
	return harness.Await(ctx, func(ctx context.Context) error {
		committed, err := r.committed(ctx, r.orders)
		if err != nil {
			return err
		}
		if first == nil {
			first = committed
		}
		if maps.Equal(first, committed) {
			return errors.New("the group does not commit")
		}
		return nil
	})
}
