//go:build integration

package lake_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/test/internal/lake"
)

const unchanged = "__debezium_unavailable_value"

// A shop changes the rows of orders at random, and notes each change in events, which has no key. A commit that is lost
// shows in either table, and one that is repeated shows in events.
type shop struct {
	f              *fixture
	orders, events *testkit.Table
	random         *rand.Rand
	rows           map[int][]string
	steps          int
	// states has the text of orders after each change.
	states []string
}

func (f *fixture) openShop() *shop {
	return &shop{
		f: f, orders: f.table("orders", "id int key", "n int", "doc string"), events: f.table("events", "n int"),
		random: rand.New(rand.NewPCG(1, 2)), rows: map[int][]string{},
	}
}

func (s *shop) change(steps int) {
	for range steps {
		s.steps++
		id, doc := s.random.IntN(20), fmt.Sprint("doc", s.steps)
		row, exists := s.rows[id]
		switch dice := s.random.IntN(4); {
		case !exists:
			s.orders.Insert(id, s.steps, doc)
		case dice == 0:
			s.orders.Update(nil, s.orders.Row(id, s.steps, doc))
		case dice < 3:
			s.orders.Update(nil, s.orders.Row(id, s.steps, unchanged))
			doc = row[2]
		default:
			s.orders.Delete(id)
			doc = ""
		}
		s.rows[id] = []string{strconv.Itoa(id), strconv.Itoa(s.steps), doc}
		if doc == "" {
			delete(s.rows, id)
		}
		s.events.Insert(s.steps)
		s.states = append(s.states, s.ordersText())
	}
}

func (s *shop) truncate() {
	s.f.Produce(s.orders.Event("t", nil, nil))
	clear(s.rows)
	s.states = append(s.states, s.ordersText())
}

func (s *shop) ordersText() string {
	return text(lake.Rows{Columns: []string{"id", "n", "doc"}, Cells: slices.Collect(maps.Values(s.rows))})
}

func (s *shop) eventsText() string {
	rows := lake.Rows{Columns: []string{"n"}}
	for n := range s.steps {
		rows.Cells = append(rows.Cells, []string{strconv.Itoa(n + 1)})
	}
	return text(rows)
}

// await waits for a running sink.
func (s *shop) await() {
	s.f.t.Helper()
	s.f.await("public.orders", s.ordersText())
	s.f.await("public.events", s.eventsText())
}

func (s *shop) wantCopied() {
	s.f.t.Helper()
	s.f.want("public.orders", s.ordersText())
	s.f.want("public.events", s.eventsText())
}
