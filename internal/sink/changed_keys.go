package sink

import (
	"context"
	"slices"

	"github.com/colid/colid/resolver"
)

// A KeyChange joins the delete and the create in which Debezium sends a change of key. The create lacks the
// row's large values, and the two may arrive in either order, so each stores its half and then carries over what is there.
type KeyChange struct {
	At     resolver.Position `json:"at"`
	OldKey []byte            `json:"old_key,omitempty"`
	NewKey []byte            `json:"new_key,omitempty"`
	// Values are those that the row had under its old key, by column ID.
	Values map[int]KeptValue `json:"values,omitempty"`
}

// A KeptValue has a cell's bytes, or nil for a null.
type KeptValue struct {
	Text   *string `json:"text"`
	Origin Origin  `json:"origin"`
}

func (c upsert) isLarge(column Column) bool {
	return column.MayBeLarge() && !slices.Contains(c.After.Key, column.ID)
}

// noteChangedKeys stores the halves that a batch has, while the old rows are still there, and returns the changes that it has touched.
func (c upsert) noteChangedKeys(ctx context.Context, writes Writes) (touched []resolver.Position, err error) {
	if len(writes.Departures)+len(writes.Arrivals)+len(writes.Late) == 0 || !slices.ContainsFunc(c.After.Columns, c.isLarge) {
		return nil, nil
	}
	values, err := c.largeValues(ctx, writes.Departures)
	if err != nil {
		return nil, err
	}
	for i, move := range slices.Concat(writes.Departures, writes.Arrivals) {
		change, err := c.KeyChangeAt(ctx, move.At)
		if err != nil {
			return nil, err
		}
		if i >= len(writes.Departures) {
			change.NewKey = move.Row.Key
		} else if change.OldKey == nil { // a repeat would find the row gone
			change.OldKey, change.Values = move.Row.Key, values[i]
		}
		if err := c.PutKeyChange(ctx, change); err != nil {
			return nil, err
		}
		if change.OldKey != nil && change.NewKey != nil {
			touched = append(touched, move.At)
		}
	}
	late, err := c.noteLateEvents(ctx, writes.Late)
	return append(touched, late...), err
}

// largeValues returns those of each departing row, from the batch or else from the table.
func (c upsert) largeValues(ctx context.Context, departures []Move) ([]map[int]KeptValue, error) {
	rows := make([]Write, len(departures))
	for i, move := range departures {
		cells := move.Row.Row.Cells(nil)
		for place, column := range c.After.Columns {
			if !c.isLarge(column) {
				cells[place] = Cell{}
			}
		}
		rows[i] = move.Row
		rows[i].Row = RowOf(cells)
	}
	if err := c.Complete(ctx, rows); err != nil {
		return nil, err
	}
	values := make([]map[int]KeptValue, len(rows))
	for i, row := range rows {
		values[i] = map[int]KeptValue{}
		for place, cell := range row.Row.Cells(nil) {
			if column := c.After.Columns[place]; c.isLarge(column) {
				values[i][column.ID] = KeptValue{textOf(cell), row.OriginOf(column.ID)}
			}
		}
	}
	return values, nil
}

// noteLateEvents gives each change the values that its row got before it, in a partition that lagged.
func (c upsert) noteLateEvents(ctx context.Context, events []Move) (touched []resolver.Position, err error) {
	if len(events) == 0 {
		return nil, nil
	}
	keys := make([][]byte, len(events))
	for i, e := range events {
		keys[i] = e.Row.Key
	}
	changes, err := c.changesFrom(ctx, keys)
	if err != nil {
		return nil, err
	}
	for _, e := range events {
		i := slices.IndexFunc(changes[string(e.Row.Key)], func(change KeyChange) bool { return change.At.Compare(e.At) > 0 })
		if i < 0 {
			continue
		}
		change := changes[string(e.Row.Key)][i]
		for place, cell := range e.Row.Row.Cells(nil) {
			id := c.After.Columns[place].ID
			if kept, found := change.Values[id]; found && (cell.Kind == Value || cell.Kind == Null) && kept.Origin.At.Compare(e.At) <= 0 {
				change.Values[id] = KeptValue{textOf(cell), Origin{At: e.At}}
			}
		}
		if err := c.PutKeyChange(ctx, change); err != nil {
			return nil, err
		}
		touched = append(touched, change.At)
	}
	return touched, nil
}

func textOf(cell Cell) *string {
	if cell.Kind != Value {
		return nil
	}
	return new(string(cell.Data))
}

// carryValues gives the values of each change to the row that waits for them, also where that has changed its key again.
func (c upsert) carryValues(ctx context.Context, pending []resolver.Position) error {
	for len(pending) > 0 {
		slices.SortFunc(pending, resolver.Position.Compare)
		pending = slices.Compact(pending)
		var later []resolver.Position
		for _, at := range pending {
			change, err := c.KeyChangeAt(ctx, at)
			if err != nil {
				return err
			}
			if change.NewKey == nil {
				continue
			}
			if err := c.fillRow(ctx, change); err != nil {
				return err
			}
			filled, err := c.fillLaterChanges(ctx, change)
			if err != nil {
				return err
			}
			later = append(later, filled...)
		}
		pending = later
	}
	return nil
}

func (change KeyChange) feeds(o Origin) bool { return o.Moved && o.At == change.At }

func (c upsert) fillRow(ctx context.Context, change KeyChange) error {
	stored, err := c.LookUp(ctx, []Row{change.NewKey})
	if err != nil {
		return err
	}
	w, filled := Write{Stored: stored[0], Key: change.NewKey, WasLive: true}, false
	cells := make([]Cell, len(c.After.Columns))
	for i, column := range c.After.Columns {
		cells[i].Kind = Unchanged
		if kept, found := change.Values[column.ID]; found && kept.Text != nil && change.feeds(w.Origins[column.ID]) {
			cells[i], filled = Cell{Kind: Value, Data: []byte(*kept.Text)}, true
		}
	}
	if !filled {
		return nil
	}
	w.Row = RowOf(cells)
	return c.Put(ctx, []Write{w})
}

func (c upsert) fillLaterChanges(ctx context.Context, change KeyChange) (filled []resolver.Position, err error) {
	changes, err := c.changesFrom(ctx, [][]byte{change.NewKey})
	if err != nil {
		return nil, err
	}
	for _, later := range changes[string(change.NewKey)] {
		fed := false
		for id, kept := range later.Values {
			if change.feeds(kept.Origin) && later.At.Compare(change.At) > 0 {
				later.Values[id], fed = KeptValue{change.Values[id].Text, kept.Origin}, true
			}
		}
		if !fed {
			continue
		}
		if err := c.PutKeyChange(ctx, later); err != nil {
			return nil, err
		}
		filled = append(filled, later.At)
	}
	return filled, nil
}

// changesFrom returns the changes that left each of the keys, oldest first.
func (c upsert) changesFrom(ctx context.Context, keys [][]byte) (map[string][]KeyChange, error) {
	all, err := c.KeyChangesFrom(ctx, keys)
	slices.SortFunc(all, func(a, b KeyChange) int { return a.At.Compare(b.At) })
	changes := map[string][]KeyChange{}
	for _, change := range all {
		changes[string(change.OldKey)] = append(changes[string(change.OldKey)], change)
	}
	return changes, err
}
