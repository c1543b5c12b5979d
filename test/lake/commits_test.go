//go:build integration

package lake_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/colid/colid/test/internal/lake"
)

func TestRowsAndOffsetsSurviveAnotherEnginesUpkeep(t *testing.T) {
	inEachWarehouse(t, func(f *fixture) {
		s := f.openShop()
		for range 2 {
			s.change(30)
			f.catchUp()
		}
		s.wantCopied()
		if len(f.describe("public.orders").DeleteFiles) == 0 {
			f.t.Error("the readers had no delete file to apply")
		}

		for _, table := range []string{"public.orders", "public.events"} {
			f.must(f.Compact(table))
			f.must(f.Expire(table))
		}
		s.change(20)
		f.catchUp()
		s.wantCopied()

		s.truncate()
		s.change(3)
		f.catchUp()
		s.wantCopied()
	})
}

func TestAnotherEngineCompactsUnderARunningSink(t *testing.T) {
	f := start(t, lake.REST, lake.Files)
	s := f.openShop()
	f.sinkKeys = "commit_interval: 100ms"
	f.configure()
	f.serve("run")
	f.serve("sink", "lake")
	for range 3 {
		s.change(20)
		s.await()
		f.must(f.Compact("public.orders"))
		f.must(f.Expire("public.orders"))
	}
	s.change(20)
	s.await()
	s.wantCopied()
}

// The broker answers every heartbeat, so the stale writer never learns that it has a successor, and only the table can refuse it.
func TestAStaleWriterChangesNothing(t *testing.T) {
	inEachWarehouse(t, func(f *fixture) {
		f.Kafka.ControlKey(int16(kmsg.Heartbeat), func(request kmsg.Request) (kmsg.Response, error, bool) {
			f.Kafka.KeepControl()
			return request.ResponseKind(), nil, true
		})
		s := f.openShop()
		s.change(20)
		f.sinkKeys = "commit_interval: 1h" // but the first commit comes at once, and the last when it is told to stop
		f.project()
		stale := f.serve("sink", "lake")
		s.await()
		s.change(20)
		f.catchUp()

		s.change(20)
		f.catchUp()
		stale.Stop(syscall.SIGTERM)
		if refusals := strings.Count(stale.Log(), "another worker has taken the table over"); refusals < 2 {
			f.t.Errorf("the stale writer was refused by %d of 2 tables", refusals)
		}
		s.wantCopied()
	})
}

func TestEverySnapshotIsAStateOfTheSourceThroughKills(t *testing.T) {
	f := start(t, lake.Directory, lake.Files)
	s := f.openShop()
	f.sinkKeys = "commit_interval: 20ms"
	f.configure()
	f.serve("run")
	for range 6 {
		sink := f.serve("sink", "lake")
		s.change(1)
		s.await()
		time.AfterFunc(rand.N(500*time.Millisecond), sink.Kill)
		for range 10 {
			s.change(2)
			time.Sleep(50 * time.Millisecond)
		}
		sink.Wait()
	}
	f.serve("sink", "lake")
	s.await()
	s.wantCopied()

	states := s.states
	for _, snapshot := range f.describe("public.orders").Snapshots {
		rows, err := f.ReadSnapshot(lake.Java, "public.orders", snapshot.ID)
		f.must(err)
		at := slices.Index(states, text(rows))
		if at < 0 {
			t.Fatalf("the source never had these rows, or had them before the last snapshot's: %s", text(rows))
		}
		states = states[at:]
		f.wantSnapshot("public.orders", snapshot.ID, states[0])
	}
}

func TestTheSinkCompactsAndExpiresAndRestsWhileIdle(t *testing.T) {
	const commits = 20
	f := start(t, lake.SQL, lake.S3)
	s := f.openShop()
	f.sinkKeys = "commit_interval: 20ms, expire_snapshots_after: 1s"
	f.configure()
	f.serve("run")
	sink := f.serve("sink", "lake")
	for range commits {
		s.change(3)
		f.await("public.orders", s.ordersText())
	}
	time.Sleep(time.Second) // for a compaction that the last commit has started
	busy := f.describe("public.orders")
	time.Sleep(time.Second)
	idle := f.describe("public.orders")
	if last, later := busy.Snapshots[len(busy.Snapshots)-1], idle.Snapshots[len(idle.Snapshots)-1]; last != later {
		t.Errorf("the idle sink made the snapshot %+v", later)
	}
	if len(idle.DataFiles) > 16 || len(idle.DeleteFiles) > 8 || len(idle.Snapshots) >= commits {
		t.Errorf("%d commits have left %+v", commits, idle)
	}
	sink.Stop(syscall.SIGTERM)
	s.change(10)
	f.serve("sink", "lake")
	s.await()
	s.wantCopied()
}
