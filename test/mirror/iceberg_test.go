//go:build integration

package mirror_test

import (
	"cmp"
	"context"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/colid/colid/test/internal/harness"
	"github.com/colid/colid/test/internal/lake"
)

// A lakeCopy is the Iceberg sink and its warehouse. Nothing restarts a sink that ends by itself.
type lakeCopy struct {
	*lake.Warehouse
	t   *testing.T
	dir string
	// sinks has every process that has run, the present one last.
	sinks []*harness.Process
	// asInSource turns a cell's text into the source's, where the two differ by design.
	asInSource map[string]string
}

func (l *lakeCopy) start() {
	l.startSink()
	l.t.Cleanup(func() {
		var logs []string
		for _, sink := range l.sinks {
			sink.Kill()
			logs = append(logs, sink.Log())
		}
		showIfFailed(l.t, "sink lake", logs)
	})
}

func (l *lakeCopy) startSink() {
	sink, err := harness.StartColid(l.t.Context(), l.dir, "sink", "lake")
	if err != nil {
		l.t.Error(err)
		return
	}
	l.sinks = append(l.sinks, sink)
}

// replaceSink starts another sink at some moment of the next second. In turn it kills the old one first, or freezes it and
// lets it wake as a stale writer beside its successor.
func (l *lakeCopy) replaceSink(turn int) {
	old := l.sinks[len(l.sinks)-1]
	time.Sleep(rand.N(time.Second))
	if turn%2 == 0 {
		old.Kill()
		l.startSink()
		return
	}
	if err := old.Signal(syscall.SIGSTOP); err != nil {
		l.t.Error("the Iceberg sink has ended: ", err)
	}
	l.startSink()
	time.Sleep(time.Second + rand.N(time.Second))
	_ = old.Signal(syscall.SIGCONT)
	time.Sleep(300 * time.Millisecond)
	old.Stop(syscall.SIGTERM)
}

func (l *lakeCopy) views() (views []*view) {
	for i, reader := range lake.Readers {
		read := func(_ context.Context, source snapshot) (snapshot, error) { return l.snapshot(reader, source) }
		views = append(views, &view{name: "Iceberg in " + string(reader), read: read, atOnce: i > 0})
	}
	return views
}

// snapshot tells rows apart by the source's keys.
func (l *lakeCopy) snapshot(reader lake.Reader, source snapshot) (snapshot, error) {
	names, firstErr := l.Tables()
	all := snapshot{}
	for _, name := range names {
		rows, err := l.Read(reader, name)
		for _, row := range rows.Cells {
			for i, cell := range row {
				row[i] = cmp.Or(l.asInSource[cell], cell)
			}
		}
		all[name], firstErr = newTable(rows.Columns, source[name].key, rows.Cells), cmp.Or(firstErr, err)
	}
	return all, firstErr
}
