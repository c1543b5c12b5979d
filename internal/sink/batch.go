package sink

import "slices"

// A Batch is one write to one table. Its rows have the columns of After.
type Batch struct {
	Before, After State
	// Keys are those that have events, each once. A table without a key has none.
	Keys []Row
	// Events are in the order of their arrival.
	Events []Event

	// first and last are each key's first and last place in Events.
	first, last []int32
	places      map[string]int
	memory      []byte
	size        int
}

// An Event is one change of one row.
type Event struct {
	Version
	// Op is Debezium's letter: c, r, u or d.
	Op  byte
	Row Row

	// partial says that the row has unchanged cells.
	partial bool
	// moves marks the delete and the create that together are a change of key.
	moves bool
	// tombstone is a delete that Kafka's null value stands for. It has no position.
	tombstone bool
	// next is the place of the key's next event, or zero.
	next int32
}

const chunkSize = 256 << 10

// keep copies bytes into the batch's own memory.
func (b *Batch) keep(data Row) Row {
	if len(data) > cap(b.memory)-len(b.memory) {
		b.memory = make([]byte, 0, max(len(data), min(2*b.size, chunkSize)))
	}
	start := len(b.memory)
	b.memory, b.size = append(b.memory, data...), b.size+len(data)
	return b.memory[start:len(b.memory):len(b.memory)]
}

// expect makes room for so many more events, of a table with a key or without.
func (b *Batch) expect(events int, hasKey bool) {
	b.Events = slices.Grow(b.Events, events)
	if !hasKey {
		return
	}
	b.Keys, b.first, b.last = slices.Grow(b.Keys, events), slices.Grow(b.first, events), slices.Grow(b.last, events)
	if b.places == nil {
		b.places = make(map[string]int, events)
	}
}

// add copies an event into the batch. key is nil if the table has none.
func (b *Batch) add(key Row, e Event) {
	place := int32(len(b.Events))
	e.Row = b.keep(e.Row)
	b.Events = append(b.Events, e)
	if key == nil {
		return
	}
	if i, known := b.places[string(key)]; known {
		b.Events[b.last[i]].next, b.last[i] = place, place
		return
	}
	if b.places == nil {
		b.places = map[string]int{}
	}
	b.places[string(key)] = len(b.Keys)
	b.Keys, b.first, b.last = append(b.Keys, b.keep(key)), append(b.first, place), append(b.last, place)
}

// Truncates reports whether the batch starts by removing the rows that are older than After.Truncated.
func (b *Batch) Truncates() bool { return b.After.Truncated != b.Before.Truncated }

// Survives reports whether an event is newer than the table's last truncate.
func (b *Batch) Survives(e *Event) bool {
	return e.tombstone || e.Position.Compare(b.After.Truncated) >= 0
}

// OnlyInserts reports whether every event is a whole new row, or a snapshot's.
func (b *Batch) OnlyInserts() bool {
	return len(b.Keys) == len(b.Events) && !slices.ContainsFunc(b.Events, func(e Event) bool { return e.partial || e.Op != 'c' && e.Op != 'r' })
}
