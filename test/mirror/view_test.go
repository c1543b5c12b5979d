//go:build integration

package mirror_test

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/colid/colid/test/internal/harness"
)

type score struct{ survived, wrongCells, comparedCells int }

// A view is one of the copies, as one reader sees it.
type view struct {
	name string
	read func(ctx context.Context, source snapshot) (snapshot, error)
	// atOnce is for a copy that the view before has awaited.
	atOnce bool
	score
	// failed has the tables that have once stayed different. The others go on being judged.
	failed map[string]bool
}

// awaitEqual returns the source, once every view equals it or time is up.
func (m *mirror) awaitEqual(after string) snapshot {
	m.t.Helper()
	source, err := m.source.snapshot(m.t.Context())
	harness.Require(m.t, err)
	for _, v := range m.views {
		m.awaitView(v, source, after)
	}
	return source
}

func (m *mirror) awaitView(v *view, source snapshot, after string) {
	m.t.Helper()
	const betweenLooks = 5 * time.Second
	ctx, started := m.t.Context(), time.Now()
	for nextLook := started.Add(betweenLooks); ; time.Sleep(250 * time.Millisecond) {
		copied, err := v.read(ctx, source) // it may be changing, or recovering
		d := copied.without(v.failed).differenceFrom(source.without(v.failed))
		if err == nil && d.wrong == 0 {
			v.comparedCells += d.cells
			return
		}
		if v.atOnce || time.Since(started) > *patience {
			status, _ := harness.RunColid(ctx, m.dir, "status")
			m.t.Errorf("after %s, %d of %d cells differ in %s (%v), such as %s\n%s", after, d.wrong, d.cells, v.name, err, d.example, status.Stdout)
			v.wrongCells, v.comparedCells = v.wrongCells+d.wrong, v.comparedCells+d.cells
			v.giveUpOnDifferent(source, copied)
			return
		}
		if time.Now().After(nextLook) {
			harness.Require(m.t, m.Connect.Await(ctx, m.name, func(context.Context) error { return nil })) // Debezium may have stopped
			if m.settleHold(m.t) {
				m.manualSteps++
			}
			nextLook = time.Now().Add(betweenLooks)
		}
	}
}

func (v *view) giveUpOnDifferent(source, copied snapshot) {
	if v.failed == nil {
		v.failed = map[string]bool{}
	}
	for _, name := range slices.Concat(slices.Collect(maps.Keys(source)), slices.Collect(maps.Keys(copied))) {
		if (snapshot{name: copied[name]}).differenceFrom(snapshot{name: source[name]}).wrong > 0 {
			v.failed[name] = true
		}
	}
}
