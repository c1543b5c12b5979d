// Package churn makes seeded histories of tables, for the tests of every sink.
package churn

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/internal/testkit"
)

const unchanged = "__debezium_unavailable_value"

// Histories returns records to deliver in rounds, in which partitions arrive at different speeds and Debezium repeats a stretch.
// rows has each table's id, n, a and b at the end, in the order of id. newTable makes a table of three partitions.
func Histories(newTable func(name string, columns ...string) *testkit.Table) (deliveries [][]*kgo.Record, rows map[string]string) {
	const tables, steps, rounds = 24, 60, 5
	deliveries, rows = make([][]*kgo.Record, rounds), map[string]string{}
	for seed := range tables {
		name := fmt.Sprint("t", seed)
		h := &history{random: rand.New(rand.NewPCG(uint64(seed), 0)), rows: map[int][3]string{}}
		h.table = newTable(name, "id int key", "n int", "a string", "b string")
		for n := range steps {
			if n == steps*3/4 && seed%2 == 1 {
				h.renamed = 1
			}
			h.step(n)
		}
		rows[name] = h.String()
		crash := h.random.IntN(len(h.records))
		partitions := map[int32][]*kgo.Record{}
		for _, r := range slices.Concat(h.records[:crash], h.records[max(crash-10, 0):]) {
			partitions[r.Partition] = append(partitions[r.Partition], new(*r))
		}
		for partition := range int32(3) {
			records := partitions[partition]
			for round := range rounds {
				count := len(records)
				if round < rounds-1 {
					count = h.random.IntN(count+1) * h.random.IntN(2)
				}
				deliveries[round], records = append(deliveries[round], records[:count]...), records[count:]
			}
		}
	}
	return deliveries, rows
}

// ChangeKey returns the two events that Debezium makes of a change of key. They share a position.
func ChangeKey(table *testkit.Table, from int, fromPartition int32, row testkit.Values) (left, arrived *kgo.Record) {
	position, now, partition := table.Position, table.Now, table.Partition
	left = table.On(fromPartition).Event("d", table.Row(from), nil)
	left.Headers = []kgo.RecordHeader{{Key: "__debezium.newkey", Value: []byte("{}")}}
	table.Position, table.Now = position, now
	return left, table.On(partition).Event("c", nil, row)
}

// A history is a table's life, with each key in another partition after a rename of the key half way.
type history struct {
	table   *testkit.Table
	random  *rand.Rand
	rows    map[int][3]string
	records []*kgo.Record
	renamed int
}

func (h *history) partition(id int) int32 { return int32(id+h.renamed) % 3 }

func (h *history) step(n int) {
	id, other := h.random.IntN(8), h.random.IntN(8)
	row, exists := h.rows[id]
	_, taken := h.rows[other]
	row[0] = fmt.Sprint(n)
	sent := []any{id, n, unchanged, unchanged}
	for i := 1; i <= 2; i++ {
		if !exists || h.random.IntN(4) == 0 {
			row[i] = fmt.Sprintf("v%d.%d", n, i)
			sent[i+1] = row[i]
		}
	}
	t := h.table.On(h.partition(id))
	switch dice := h.random.IntN(100); {
	case dice == 0:
		clear(h.rows)
		h.records = append(h.records, t.Event("t", nil, nil))
	case !exists:
		h.rows[id], h.records = row, append(h.records, t.Event("c", nil, t.Row(sent...)))
	case dice < 15:
		delete(h.rows, id)
		h.records = append(h.records, t.Event("d", t.Row(id), nil))
	case dice < 50 && !taken:
		delete(h.rows, id)
		sent[0] = other
		left, arrived := ChangeKey(t.On(h.partition(other)), id, h.partition(id), t.Row(sent...))
		h.rows[other], h.records = row, append(h.records, left, arrived)
	default:
		h.rows[id], h.records = row, append(h.records, t.Event("u", nil, t.Row(sent...)))
	}
}

func (h *history) String() string {
	var rows []string
	for _, id := range slices.Sorted(maps.Keys(h.rows)) {
		row := h.rows[id]
		rows = append(rows, fmt.Sprint(id, " ", strings.Join(row[:], " ")))
	}
	return strings.Join(rows, "; ")
}
