package sink

import (
	"maps"

	"github.com/colid/colid/resolver"
)

// Stored is what a target knows of a key.
type Stored struct {
	Version
	// Live says that the key has a row, and Deleted that its last event was a delete.
	Live, Deleted bool
	// Origins is keyed by column ID.
	Origins map[int]Origin
	// Place is for the target to note where the row is.
	Place uint64
}

// A Write is a key's state after a batch. An Unchanged cell keeps what the target has stored.
type Write struct {
	Stored
	Key, Row Row
	// WasLive says that the target has a row for the key.
	WasLive bool
}

// Writes are all that a batch's events come to.
type Writes struct {
	Rows []Write
	// Departures are rows as they were when they left their key, and Arrivals name the keys that they went to.
	// The two halves of one change of key have the same At, and may be in different batches, in either order.
	Departures, Arrivals []Move
	// Late events came after a newer one from another partition. Their rows may have moved since.
	Late []Move
}

// A Move is a key, and perhaps its row, at one position.
type Move struct {
	At  resolver.Position
	Row Write
}

// Fold applies each key's events to what the target has stored. stored runs parallel to Keys.
func (b *Batch) Fold(stored []Stored) Writes {
	f := folder{Batch: b, Writes: Writes{Rows: make([]Write, 0, len(b.Keys))}}
	for i, key := range b.Keys {
		w := Write{Stored: stored[i], Key: key, WasLive: stored[i].Live}
		changed := false
		for e := &b.Events[b.first[i]]; ; e = &b.Events[e.next] {
			changed = f.apply(&w, e) || changed
			if e.next == 0 {
				break
			}
		}
		if changed {
			f.Rows = append(f.Rows, w)
		}
	}
	return f.Writes
}

type folder struct {
	*Batch
	Writes
	old, incoming []Cell
}

// follows reports whether an event is at least as new as what a key has.
//
// Positions decide between partitions. Within one, the order of arrival is that of the commits, so a lower
// position is a repeat, except where the log's order is not that of the commits: a transaction may be under way
// during a snapshot, and an insert is logged before it waits for the transaction that deletes its key.
func (f *folder) follows(e *Event, s Stored) bool {
	switch {
	case !s.Live && !s.Deleted:
		return true
	case e.tombstone:
		return s.Live && (e.Partition == s.Partition || f.After.Flat && e.Time >= s.Time)
	case e.Position.Compare(s.Position) >= 0:
		return true
	case e.Partition != s.Partition:
		return false
	}
	return e.Inexact || s.Inexact || e.Time > s.Time || s.Deleted && e.Op == 'c' && e.Time == s.Time
}

func (f *folder) apply(w *Write, e *Event) (changed bool) {
	if !f.Survives(e) {
		return false
	}
	if e.moves && e.partial {
		f.Arrivals = append(f.Arrivals, Move{At: e.Position, Row: Write{Key: w.Key}})
	}
	if !f.follows(e, w.Stored) {
		if e.Op == 'd' {
			return false
		}
		if e.Partition != w.Partition {
			f.Late = append(f.Late, Move{At: e.Position, Row: Write{Key: w.Key, Row: e.Row}})
		}
		return f.fill(w, e)
	}
	version := e.Version
	switch {
	case e.Op == 'd':
		if e.moves {
			departed := *w
			departed.Row = RowOf(f.cells(w))
			f.Departures = append(f.Departures, Move{At: e.Position, Row: departed})
		}
		if e.tombstone && version.Position.Compare(w.Position) < 0 {
			version.Position = w.Position
		}
		w.Row, w.Origins = nil, nil
	case e.partial:
		f.complete(w, e)
	default:
		w.Row, w.Origins = e.Row, nil
	}
	w.Version, w.Live, w.Deleted = version, e.Op != 'd', e.Op == 'd'
	return true
}

// cells returns the key's row so far.
func (f *folder) cells(w *Write) []Cell {
	f.old = w.Row.Cells(f.old)
	if w.Row != nil {
		return f.old
	}
	blank := Cell{Kind: Null}
	if w.Live {
		blank.Kind = Unchanged
	}
	for range f.After.Columns {
		f.old = append(f.old, blank)
	}
	return f.old
}

// OriginOf returns where a column's value comes from.
func (s Stored) OriginOf(id int) Origin {
	if origin, found := s.Origins[id]; found {
		return origin
	}
	return Origin{At: s.Position}
}

// complete takes a newer event's row, and for its unchanged cells the values that the key has.
func (f *folder) complete(w *Write, e *Event) {
	old, origins := f.cells(w), map[int]Origin{}
	f.incoming = e.Row.Cells(f.incoming)
	for i, cell := range f.incoming {
		if cell.Kind != Unchanged && cell.Kind != absent {
			continue
		}
		id := f.After.Columns[i].ID
		origin := w.OriginOf(id)
		f.incoming[i] = old[i]
		if e.moves && (!origin.Moved || origin.At != e.Position) {
			origin, f.incoming[i] = Origin{At: e.Position, Moved: true}, Cell{}
		}
		origin.Dropped = cell.Kind == absent
		origins[id] = origin
		if f.incoming[i].Kind == Null && !f.After.Columns[i].Dropped {
			f.After.MayLack = true
		}
	}
	w.Row, w.Origins = RowOf(f.incoming), origins
}

// fill takes from an older event the values that newer ones have left unchanged.
func (f *folder) fill(w *Write, e *Event) (changed bool) {
	if len(w.Origins) == 0 {
		return false
	}
	cells, origins := f.cells(w), maps.Clone(w.Origins)
	f.incoming = e.Row.Cells(f.incoming)
	for i, cell := range f.incoming {
		id := f.After.Columns[i].ID
		origin, unchanged := origins[id]
		switch order := e.Position.Compare(origin.At); {
		case !unchanged || order < 0 || cell.Kind == absent:
			continue
		case cell.Kind != Unchanged:
			cells[i], origins[id] = cell, Origin{At: e.Position, Dropped: origin.Dropped}
		case e.moves && (order > 0 || !origin.Moved):
			cells[i], origins[id] = Cell{}, Origin{At: e.Position, Moved: true, Dropped: origin.Dropped}
		default:
			continue
		}
		changed = true
	}
	if changed {
		w.Row, w.Origins = RowOf(cells), origins
	}
	return changed
}
