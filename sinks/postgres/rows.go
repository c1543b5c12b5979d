package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/colid/colid/internal/sink"
)

const uniqueViolation = "23505"

// byIndex makes the planner look each key up, whatever its statistics say of a table that may be growing fast.
const byIndex = "SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL enable_seqscan = off; SET LOCAL enable_bitmapscan = off"

func (c *commit) writeRows(ctx context.Context) error {
	if c.Truncates() {
		// TRUNCATE would lock readers out, and not spare the newer rows of other partitions.
		statement := fmt.Sprintf("DELETE FROM %s WHERE coalesce(%s, '') < $1", c.name, sink.VersionColumn)
		if _, err := c.tx.Exec(ctx, statement, sink.AppendPosition(nil, c.After.Truncated)); err != nil {
			return err
		}
	}
	if len(c.Events) == 0 {
		return nil
	}
	if len(c.After.Key) == 0 {
		return c.appendEvents(ctx)
	}
	if loaded, err := c.loadNewRows(ctx); loaded || err != nil {
		return err
	}
	if err := c.exec(ctx, byIndex); err != nil {
		return err
	}
	return c.Upsert(ctx, c)
}

func (c *commit) Put(ctx context.Context, rows []sink.Write) error {
	var inserts, updates, deletes []*sink.Write
	for i := range rows {
		switch w := &rows[i]; {
		case w.Deleted:
			deletes = append(deletes, w)
		case w.WasLive:
			updates = append(updates, w)
		default:
			inserts = append(inserts, w)
		}
	}
	if err := c.delete(ctx, deletes); err != nil {
		return err
	}
	if err := c.update(ctx, updates); err != nil {
		return err
	}
	return c.insert(ctx, inserts)
}

func (c *commit) Complete(ctx context.Context, rows []sink.Write) error {
	for i, w := range rows {
		cells := w.Row.Cells(nil)
		var places []int
		var selected []string
		for place, cell := range cells {
			if cell.Kind == sink.Unchanged {
				places, selected = append(places, place), append(selected, "t."+quote(c.After.Columns[place].Name)+"::text")
			}
		}
		if len(places) == 0 {
			continue
		}
		key := c.newKeyArrays()
		key.add(w.Key)
		query := fmt.Sprintf("SELECT s.n, %s FROM %s JOIN %s t ON %s", strings.Join(selected, ", "), unnest(key.arrays), c.name, c.matchesKey())
		err := c.query(ctx, query, key.arrays, func(_ int, stored [][]byte) error {
			for n, place := range places {
				cells[place] = sink.Cell{}
				if stored[n] != nil {
					cells[place] = sink.Cell{Kind: sink.Value, Data: stored[n]}
				}
			}
			rows[i].Row = sink.RowOf(cells)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// loadNewRows spares a first load the look-up of its keys, and leaves it to the primary key to find one that is not new.
func (c *commit) loadNewRows(ctx context.Context) (loaded bool, err error) {
	if c.hasMetOldKey || c.After.HasDeleted || !c.OnlyInserts() {
		return false, nil
	}
	rows := c.Fold(make([]sink.Stored, len(c.Keys))).Rows
	inserts := make([]*sink.Write, len(rows))
	for i := range rows {
		inserts[i] = &rows[i]
	}
	err = pgx.BeginFunc(ctx, c.tx, func(pgx.Tx) error { return c.insert(ctx, inserts) })
	if refusal, found := errors.AsType[*pgconn.PgError](err); found && refusal.Code == uniqueViolation {
		c.hasMetOldKey = true
		return false, nil
	}
	return true, err
}

// keyArrays has a batch's keys as one array for each key column.
type keyArrays struct {
	arrays []*array
	cells  []sink.Cell
}

func (c *commit) newKeyArrays() *keyArrays {
	keys := &keyArrays{}
	for range c.After.Key {
		keys.arrays = append(keys.arrays, newArray(pgtype.TextOID))
	}
	return keys
}

func (k *keyArrays) add(key sink.Row) {
	k.cells = key.Cells(k.cells)
	for i, cell := range k.cells {
		k.arrays[i].add(cell.Data)
	}
}

// matchesKey is the condition that the table t has the key in the first columns of unnest's s.
func (c *commit) matchesKey() string {
	var conditions []string
	for i, column := range c.After.KeyColumns() {
		conditions = append(conditions, fmt.Sprintf("t.%s = s.c%d::%s", quote(column.Name), i+1, c.typeOf(column)))
	}
	return strings.Join(conditions, " AND ")
}

func (c *commit) LookUp(ctx context.Context, keys []sink.Row) ([]sink.Stored, error) {
	stored, wanted := make([]sink.Stored, len(keys)), c.newKeyArrays()
	for _, key := range keys {
		wanted.add(key)
	}
	query := fmt.Sprintf("SELECT s.n, t.%s, t.%s::text FROM %s JOIN %s t ON %s", sink.VersionColumn, sink.UnchangedColumn, unnest(wanted.arrays), c.name, c.matchesKey())
	err := c.query(ctx, query, wanted.arrays, func(place int, values [][]byte) (err error) {
		s := &stored[place]
		s.Live = true
		s.Origins, err = sink.DecodeOrigins(values[1])
		if err != nil {
			return err
		}
		s.Version, err = sink.DecodeVersion(values[0])
		return err
	})
	if err != nil || !c.Before.HasDeleted {
		return stored, err
	}
	missing, places := newArray(pgtype.ByteaOID), []int{}
	for i, key := range keys {
		if !stored[i].Live {
			missing.add(key)
			places = append(places, i)
		}
	}
	query = fmt.Sprintf("SELECT s.n, (SELECT version FROM _colid.deleted_keys WHERE table_id = %d AND key = s.c1) FROM %s", c.id, unnest([]*array{missing}))
	return stored, c.query(ctx, query, []*array{missing}, func(place int, values [][]byte) (err error) {
		s := &stored[places[place]]
		s.Deleted = values[0] != nil
		s.Version, err = sink.DecodeVersion(values[0])
		return err
	})
}

func (c *commit) delete(ctx context.Context, writes []*sink.Write) error {
	if len(writes) == 0 {
		return nil
	}
	live, keys, versions := c.newKeyArrays(), newArray(pgtype.ByteaOID), newArray(pgtype.ByteaOID)
	var version []byte
	for _, w := range writes {
		if w.WasLive {
			live.add(w.Key)
		}
		version = w.Append(version[:0])
		keys.add(w.Key)
		versions.add(version)
	}
	if err := c.query(ctx, fmt.Sprintf("DELETE FROM %s t USING %s WHERE %s", c.name, unnest(live.arrays), c.matchesKey()), live.arrays, nil); err != nil {
		return err
	}
	arrays := []*array{keys, versions}
	return c.query(ctx, fmt.Sprintf(`INSERT INTO _colid.deleted_keys (table_id, key, version) SELECT %d, c1, c2 FROM %s
		ON CONFLICT (table_id, key) DO UPDATE SET version = excluded.version, written_at = now()`, c.id, unnest(arrays)), arrays, nil)
}

// update writes the rows in groups that leave the same columns unchanged, so that a large value is never read.
func (c *commit) update(ctx context.Context, writes []*sink.Write) error {
	groups := map[string][]*sink.Write{}
	var cells []sink.Cell
	written := make([]byte, len(c.After.Columns))
	for _, w := range writes {
		cells = w.Row.Cells(cells)
		for i, cell := range cells {
			written[i] = 'y'
			// A number in the key may have come back in another spelling.
			if column := &c.After.Columns[i]; cell.Kind == sink.Unchanged || c.isKey(*column) && !isDecimal(column.Type) && !isFloat(column.Type) {
				written[i] = 'n'
			}
		}
		groups[string(written)] = append(groups[string(written)], w)
	}
	for written, group := range groups {
		if err := c.updateColumns(ctx, written, group); err != nil {
			return err
		}
	}
	return nil
}

func (c *commit) updateColumns(ctx context.Context, written string, writes []*sink.Write) error {
	keys, versions, origins := c.newKeyArrays(), newArray(pgtype.ByteaOID), newArray(pgtype.TextOID)
	arrays := append(slices.Clone(keys.arrays), versions, origins)
	assignments := []string{fmt.Sprintf("%s = s.c%d, %s = s.c%d::jsonb", sink.VersionColumn, len(arrays)-1, sink.UnchangedColumn, len(arrays))}
	values := make([]*array, len(written))
	for i, column := range c.After.Columns {
		if written[i] == 'y' {
			values[i] = newArray(pgtype.TextOID)
			arrays = append(arrays, values[i])
			assignments = append(assignments, fmt.Sprintf("%s = s.c%d::%s", quote(column.Name), len(arrays), c.typeOf(column)))
		}
	}
	var cells []sink.Cell
	var version []byte
	for _, w := range writes {
		version, cells = w.Append(version[:0]), w.Row.Cells(cells)
		keys.add(w.Key)
		versions.add(version)
		origins.addCell(sink.OriginsCell(w.Origins))
		for i, cell := range cells {
			if values[i] != nil {
				values[i].addCell(cell)
			}
		}
	}
	return c.query(ctx, fmt.Sprintf("UPDATE %s t SET %s FROM %s WHERE %s", c.name, strings.Join(assignments, ", "), unnest(arrays), c.matchesKey()), arrays, nil)
}

func (c *commit) insert(ctx context.Context, writes []*sink.Write) error {
	return c.copyRows(ctx, sink.UnchangedColumn, len(writes), func(i int) (sink.Row, sink.Version, sink.Cell) {
		return writes[i].Row, writes[i].Version, sink.OriginsCell(writes[i].Origins)
	})
}

func (c *commit) appendEvents(ctx context.Context) error {
	events := slices.DeleteFunc(slices.Clone(c.Events), func(e sink.Event) bool { return !c.Survives(&e) })
	return c.copyRows(ctx, sink.OpColumn, len(events), func(i int) (sink.Row, sink.Version, sink.Cell) {
		return events[i].Row, events[i].Version, sink.Cell{Kind: sink.Value, Data: []byte{events[i].Op}}
	})
}
