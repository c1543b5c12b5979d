package statements

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/refresh"
	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/resolver"
)

const routing = "schema_evolution: {on_type_change: new_column}"

func (s *server) wantSignals(count int) {
	s.t.Helper()
	records := s.Records(signalTopic)
	if len(records) != count {
		s.t.Fatalf("there are %d signals, not %d", len(records), count)
	}
	for _, r := range records {
		var signal struct {
			ID, Type string
			Data     json.RawMessage
		}
		err := json.Unmarshal(r.Value, &signal)
		if err != nil || string(r.Key) != "erp" || signal.ID == "" || signal.Type != "execute-snapshot" ||
			string(signal.Data) != `{"data-collections":["shop.orders"],"type":"incremental"}` {
			s.t.Errorf("the signal is %s: %s (%v)", r.Key, r.Value, err)
		}
	}
}

func (s *server) addDefault() {
	s.orders.Insert(1, 10, 20)
	s.run("ALTER TABLE orders ADD c INT NOT NULL DEFAULT 7", "orders: id a b c", "add c int")
}

func (s *server) snapshotRow(values ...any) {
	s.Produce(s.orders.Event("r", nil, s.orders.Row(values...)))
}

func TestADefaultWarnsUntilARefreshIsAskedFor(t *testing.T) {
	s := newServer(t, "", "refresh: ask")
	s.addDefault()
	s.catchUp()
	if warning := s.warning(refresh.CodeRowsRewritten); !strings.Contains(warning, "c: ") {
		t.Errorf("the warning is %q", warning)
	}
	s.wantSignals(0)
	if _, err := refresh.Request(t.Context(), s.open(), ordersTopic); err != nil {
		t.Fatal(err)
	}
	s.wantSignals(1)
	s.run("ALTER TABLE orders CHANGE a z INT", "orders: id z b c")
	s.catchUp()
	if warning := s.warning(refresh.CodeRowsRewritten); warning != "" {
		t.Errorf("the warning stays: %s", warning)
	}
}

func TestWhatRewritesNoRowOfTheOutputSendsNoSignal(t *testing.T) {
	s := newServer(t, "", "refresh: auto")
	s.run("ALTER TABLE orders ADD c INT DEFAULT 7", "orders: id a b c", "add c int")
	s.orders.Insert(1, 10, 20, 7)
	s.run("ALTER TABLE orders ADD d INT, MODIFY a BIGINT, ADD e INT DEFAULT 1", "orders: id a b c d e")
	s.run("ALTER TABLE orders DROP e", "orders: id a b c d", "retype a long", "add d int")
	s.orders.Insert(2, 10, 20, 7, 8)
	s.catchUp()
	s.wantSignals(0)
}

// The type is routed only with the snapshot's own first row.
func TestARoutedTypeGetsOneSignal(t *testing.T) {
	s := newServer(t, routing, "refresh: auto")
	s.orders.Insert(1, 10, 20)
	s.run("ALTER TABLE orders MODIFY b TEXT", "orders: id a b:text", "retype b string")
	s.catchUp()
	s.wantSignals(1)
	s.snapshotRow(1, 10, "20")
	s.catchUp()
	s.run("ALTER TABLE orders CHANGE a z INT", "orders: id z b:text")
	s.catchUp()
	s.wantSignals(1)
}

func TestARoutedTypeIsRefreshedWithASignalTopicAlone(t *testing.T) {
	s := newServer(t, "", "")
	s.Configure(routing, "sources: {erp: {signal_topic: "+signalTopic+", refresh: auto}}")
	s.orders.Insert(1, 10, 20)
	s.orders.Alter("retype b string")
	s.orders.Insert(2, 10, "twenty")
	s.catchUp()
	s.catchUp()
	s.wantSignals(1)
}

func TestATableAlteredDuringItsSnapshotGetsAnother(t *testing.T) {
	s := newServer(t, "", "refresh: auto")
	s.addDefault()
	s.catchUp()
	s.orders.Now = time.Now().Add(time.Second)
	s.snapshotRow(1, 10, 20, 7)
	s.run("ALTER TABLE orders CHANGE a z INT", "orders: id z b c", "rename a z")
	s.catchUp()
	s.wantSignals(2)

	s.orders.Now = s.orders.Now.Add(time.Minute)
	s.run("ALTER TABLE orders CHANGE z y INT", "orders: id y b c")
	s.catchUp()
	s.wantSignals(2)
}

// ageRequest makes the last request for a refresh two minutes older.
func (s *server) ageRequest() {
	s.t.Helper()
	_, err := s.open().Catalog.Update(s.t.Context(), ordersTopic, func(c *catalog.Change) error {
		c.Refresh.At = c.Refresh.At.Add(-2 * time.Minute)
		return nil
	})
	if err != nil {
		s.t.Fatal(err)
	}
}

func TestOnlyASignalThatBringsNoRowIsSentOnceMore(t *testing.T) {
	for name, c := range map[string]struct {
		mode     string
		answered bool
		signals  int
	}{"automatic": {"auto", false, 2}, "asked for": {"ask", false, 2}, "answered": {"auto", true, 1}} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t, "", "refresh: ask")
			s.addDefault()
			s.catchUp()
			s.configure("", "refresh: "+c.mode)
			if _, err := refresh.Request(t.Context(), s.open(), ordersTopic); err != nil {
				t.Fatal(err)
			}
			s.catchUp()
			s.wantSignals(1)
			if c.answered {
				s.orders.Now = time.Now().Add(-time.Minute)
				s.snapshotRow(1, 10, 20, 7)
			}
			for range 2 {
				s.ageRequest()
				s.catchUp()
				s.wantSignals(c.signals)
			}
		})
	}
}

func TestARunningWorkerRefreshesAnIdleTable(t *testing.T) {
	s := newServer(t, "", "refresh: auto")
	s.addDefault()
	s.startWorker("one")
	testkit.Eventually(t, "there is a signal", func() bool { return len(s.Records(signalTopic)) > 0 })
	s.wantSignals(1)
}

func TestManyWorkersSendOneSignal(t *testing.T) {
	s := newServer(t, "", "refresh: ask")
	s.addDefault()
	s.catchUp()
	s.configure("", "refresh: auto")
	var arrived, passes sync.WaitGroup
	const workers = 5
	arrived.Add(workers)
	for range workers {
		w := &refresh.Watcher{Cluster: s.open(), Report: func(string, resolver.Finding, bool) {}}
		w.Look = func(ctx context.Context) error {
			arrived.Done()
			arrived.Wait()
			return nil
		}
		passes.Go(func() {
			if err := w.Pass(t.Context(), true); err != nil {
				t.Error(err)
			}
		})
	}
	passes.Wait()
	s.wantSignals(1)
}

func TestASignalThatCannotBeSentIsSentLater(t *testing.T) {
	s := newServer(t, "", "refresh: auto")
	s.addDefault()
	if _, err := s.Admin.DeleteTopic(t.Context(), signalTopic); err != nil {
		t.Fatal(err)
	}
	if err := s.tryCatchUp(); err == nil || !strings.Contains(err.Error(), "sources.erp.signal_topic") {
		t.Errorf("the run ends with %v", err)
	}
	s.CreateTopic(signalTopic, 1)
	s.catchUp()
	s.wantSignals(1)
}

func TestARequestOfADeadWorkerIsTakenOver(t *testing.T) {
	s := newServer(t, "", "refresh: ask")
	s.addDefault()
	s.catchUp()
	_, err := s.open().Catalog.Update(t.Context(), ordersTopic, func(c *catalog.Change) error {
		c.Refresh = catalog.Refresh{ID: "unsent", At: time.Now().Add(-time.Minute)}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	s.catchUp()
	s.catchUp()
	s.wantSignals(1)
}

func TestARefreshThatCannotWorkIsRefused(t *testing.T) {
	s := newServer(t, "", "")
	s.orders.Insert(1, 10, 20)
	s.catchUp()
	for _, c := range []struct{ sources, topic, text string }{
		{"sources: {erp: {signal_topic: x}}", "erp.shop.other", "has met no row"},
		{"sources: {erp: {history_topic: " + historyTopic + "}}", ordersTopic, "has no signal_topic"},
		{"", ordersTopic, "none of the sources"},
	} {
		s.Configure("", c.sources)
		if _, err := refresh.Request(t.Context(), s.open(), c.topic); err == nil || !strings.Contains(err.Error(), c.text) {
			t.Errorf("with %q: %v", c.sources, err)
		}
	}
	s.wantSignals(0)
}
