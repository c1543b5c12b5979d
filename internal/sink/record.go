package sink

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/avroid"
	"github.com/colid/colid/internal/projector"
	"github.com/colid/colid/resolver"
	"github.com/colid/colid/sinks"
)

// A decoder is the room in which a table's records become events.
type decoder struct {
	lane               *projector.Lane
	layouts            map[*avroid.Schema]*layout
	values, keyValues  []avroid.Value
	row, key, otherKey Row
	scratch            []byte
	// lastDeleted has, by partition, the Kafka key of the record before, if that was a delete.
	lastDeleted map[int32][]byte
}

// A record is a canonical record with all that its headers and its schemas say.
type record struct {
	*kgo.Record
	seen          projector.Sighting
	from          SourceOffset
	leavesKey     bool
	replayed      bool
	value, keyMap *layout
}

// errOtherKey says that a record has another key than the table, and must wait until the table has that key.
var errOtherKey = errors.New("the record has another key")

var errFormerKey = Blocked(CodeKeyChanged, "an update or a delete under the table's former key has come after the change of key", FixRebuild)

// isRepeat reports whether a record under a former key has been applied before. Debezium repeats events in their order.
func (t *table) isRepeat(r *record) bool { return r.replayed || t.state.source(r.from).HasKey }

// take adds a record's events to the table's batch. After an error the batch has nothing of the record.
func (t *table) take(ctx context.Context, kafka *kgo.Record) (err error) {
	r := record{Record: kafka}
	if r.seen, err = t.lane.Look(ctx, kafka); err != nil {
		return err
	}
	t.readHeaders(&r)
	if r.from.Next == 0 {
		return Blocked(CodeForeign, "the record has no colid.source headers, which a sink needs to order rows and to follow a replay",
			resolver.Fix{Note: "remove kafka.source_headers: omit if the config has it, and replay the table to a new topic"})
	}
	if r.seen.Value == nil && !t.state.Exists() {
		return nil
	}
	at := t.entry.Table.Locate(t.logOf(r.seen), r.seen.Position, r.seen.Time)
	if err := t.follow(&r, at); err != nil {
		return err
	}
	e := Event{Version: Version{Position: at, Time: r.seen.Time, Partition: r.from.Partition, Inexact: r.seen.Snapshot}}
	if at.File < 0 { // rows of one millisecond keep their order
		e.Inexact, e.Position.Row = true, int(r.from.Next)
	}
	r.replayed = t.state.wasReplayed(r.from)
	if r.seen.Value == nil {
		err = t.takeTombstone(&r, e)
	} else {
		err = t.takeEvent(&r, e)
	}
	if err == nil {
		t.state.applied(r.from)
	}
	return err
}

func (t *table) logOf(seen projector.Sighting) resolver.Log {
	if seen.Value == nil || seen.Position.IsZero() {
		return ""
	}
	return seen.Value.Log()
}

func (t *table) readHeaders(r *record) {
	r.from = SourceOffset{Topic: t.state.Topic, Partition: r.Partition}
	for _, h := range r.Headers {
		switch h.Key {
		case sinks.HeaderTopic:
			if string(h.Value) != r.from.Topic {
				r.from.Topic = string(h.Value)
			}
		case sinks.HeaderPartition:
			number, _ := strconv.Atoi(string(h.Value))
			r.from.Partition = int32(number)
		case sinks.HeaderOffset:
			offset, _ := strconv.Atoi(string(h.Value))
			r.from.Next = int64(offset) + 1
		case "__debezium.newkey":
			r.leavesKey = true
		}
	}
}

// follow gives the table the name that a record needs, and finds the record's layouts.
func (t *table) follow(r *record, at resolver.Position) (err error) {
	if r.seen.Value != nil && (!t.state.Exists() || at.Compare(t.state.Newest) > 0) {
		if !t.state.Exists() || r.from.Topic != t.state.Topic {
			if err := t.nameAfter(r); err != nil {
				return err
			}
		}
		t.state.Newest = at
	}
	if r.seen.Value != nil {
		if r.value, err = t.layoutOf(r.seen.Value); err != nil {
			return err
		}
	}
	if r.seen.Key != nil && r.seen.Key.IsRecord() {
		r.keyMap, err = t.layoutOf(r.seen.Key)
	}
	return err
}

// nameAfter names the table as a record's source block does, or else as its topic.
func (t *table) nameAfter(r *record) error {
	source := r.seen.Source
	parts := strings.Split("public."+cmp.Or(r.from.Topic, t.entry.Topic), ".")
	if len(parts) == 3 { // a prefix and a table
		parts = slices.Delete(parts, 1, 2)
	}
	created := !t.state.Exists()
	t.cut()
	t.state.Topic, t.touched = r.from.Topic, true
	t.state.Schema = cmp.Or(t.settings.Schema, source.Schema, source.Database, parts[len(parts)-2])
	t.state.Name = cmp.Or(source.Table, parts[len(parts)-1])
	if !created {
		return nil
	}
	t.state.Log, t.state.Flat = r.seen.Value.Log(), !r.seen.Value.IsEnvelope()
	if keys := t.entry.Table.KeySchemas; len(keys) > 0 {
		t.state.Key = slices.Clone(keys[0].IDs)
	}
	if err := t.plan(); err != nil {
		t.state.Name = ""
		return err
	}
	return nil
}

func (t *table) takeEvent(r *record, e Event) error {
	key, value := t.lane.Cursors()
	reader := r.value.reader
	e.Op = reader.Op(value)
	switch e.Op {
	case 't':
		if e.Position.Compare(t.state.Truncated) > 0 {
			t.state.Truncated = e.Position
		}
		return nil
	case 'd':
		t.values = reader.Before(t.values[:0], value)
	default:
		t.values = reader.After(t.values[:0], value)
	}
	delete(t.lastDeleted, r.Partition)
	if len(t.values) == 0 && (e.Op != 'd' || r.keyMap == nil) {
		return nil
	}
	e.Inexact = e.Inexact || e.Op == 'r'

	sameKey := r.keyMap == nil || isPermutation(t.state.Key, r.keyMap.columns)
	switch {
	case sameKey:
		r.from.HasKey = r.keyMap != nil
	case e.Position.Compare(t.state.KeySince) >= 0:
		t.waiting[r.Partition] = nextKey{at: e.Position, key: r.keyMap.reader.IDs}
		return errOtherKey
	case t.isRepeat(r):
		return nil
	case e.Op == 'd' || e.Op == 'u': // neither says what the row had in the new key's columns before
		return errFormerKey
	}
	if len(t.state.Key) == 0 {
		return t.append(r, e)
	}
	keyMap, keyValues := r.value, t.values
	if sameKey && r.keyMap != nil {
		t.keyValues = r.keyMap.reader.After(t.keyValues[:0], key)
		keyMap, keyValues = r.keyMap, t.keyValues
	}
	var err error
	if t.key, err = t.encodeKey(t.key, keyMap, keyValues); err != nil {
		return err
	}
	if e.Op == 'd' {
		e.moves = r.leavesKey && t.state.Log == resolver.PostgreSQL
		t.state.HasDeleted, t.lastDeleted[r.Partition] = true, bytes.Clone(r.Key)
		t.batch.add(t.key, e)
		return nil
	}
	if err := t.encodeRow(r, &e); err != nil {
		return err
	}
	e.moves = e.Op == 'c' && e.partial
	if e.Op == 'u' && r.keyMap == nil {
		t.splitKeyChange(r, &e)
	}
	t.batch.add(t.key, e)
	return nil
}

// splitKeyChange makes a delete and a create of an update that changes the key. Debezium does so itself,
// unless it has lost sight of the key, as when it lags behind the rename of a key column.
func (t *table) splitKeyChange(r *record, e *Event) {
	_, value := t.lane.Cursors()
	t.values = r.value.reader.Before(t.values[:0], value)
	if t.state.Flat || len(t.values) == 0 {
		return
	}
	var err error
	t.otherKey, err = t.encodeKey(t.otherKey, r.value, t.values)
	if err != nil || bytes.Equal(t.otherKey, t.key) {
		return
	}
	e.Op, e.moves, t.state.HasDeleted = 'c', e.partial, true
	t.batch.add(t.otherKey, Event{Version: e.Version, Op: 'd', moves: e.partial})
}

func (t *table) append(r *record, e Event) error {
	if r.replayed || len(t.values) == 0 {
		return nil
	}
	if err := t.encodeRow(r, &e); err != nil {
		return err
	}
	t.batch.add(nil, e)
	return nil
}

// takeTombstone deletes a row, unless the record before has. Flattening and compaction both leave a tombstone alone.
func (t *table) takeTombstone(r *record, e Event) (err error) {
	if r.keyMap == nil || bytes.Equal(t.lastDeleted[r.Partition], r.Key) {
		return nil
	}
	switch {
	case isPermutation(t.state.Key, r.keyMap.columns):
		r.from.HasKey = true
	case !t.state.Flat:
		return nil
	case len(t.state.Key) == 0 || t.keyNumber(r.keyMap.reader.IDs) > t.keyNumber(t.state.Key): // a tombstone has no position to say so
		t.waiting[r.Partition] = nextKey{at: slices.MaxFunc([]resolver.Position{e.Position, t.state.Newest}, resolver.Position.Compare), key: r.keyMap.reader.IDs}
		return errOtherKey
	case t.isRepeat(r):
		return nil
	default:
		return errFormerKey
	}
	key, _ := t.lane.Cursors()
	t.keyValues = r.keyMap.reader.After(t.keyValues[:0], key)
	if t.key, err = t.encodeKey(t.key, r.keyMap, t.keyValues); err != nil {
		return err
	}
	e.Op, e.tombstone, e.Inexact, e.Position = 'd', true, t.state.Flat, resolver.Position{}
	t.state.HasDeleted = true
	t.batch.add(t.key, e)
	return nil
}

// keyNumber returns a key's place among those that the table has had.
func (t *table) keyNumber(ids []int) int {
	survivors := func(ids []int) (all []int) {
		for _, id := range ids {
			all = append(all, family(t.entry.Table, id))
		}
		return all
	}
	return slices.IndexFunc(t.entry.Table.KeySchemas, func(k resolver.KeySchema) bool { return isPermutation(survivors(k.IDs), survivors(ids)) })
}

func isPermutation(ids, sorted []int) bool {
	return len(ids) == len(sorted) && !slices.ContainsFunc(ids, func(id int) bool { return !slices.Contains(sorted, id) })
}

func (t *table) encodeKey(key Row, l *layout, values []avroid.Value) (Row, error) {
	key = key[:0]
	for _, id := range t.state.Key {
		place := t.state.Index(id)
		cell, err := l.cell(t.scratch, place, values, false)
		if err == nil && cell.Kind != Value {
			err = errors.New("it is null")
		}
		if err != nil {
			return key, Blocked(CodeBadValue, fmt.Sprintf("the target cannot hold a value of the key column %s: %v", t.state.Columns[place].Name, err),
				resolver.Fix{Note: "correct the row in the source, and move the table to a replay with --from-time after the correction; " +
					"then drop the table in the target, and run colid refresh"})
		}
		t.scratch = cell.Data
		if speller, found := t.target.(KeySpeller); found {
			cell.Data = speller.SpellKey(t.state.Columns[place], cell.Data)
		}
		key = key.Add(cell)
	}
	return key, nil
}

func (t *table) encodeRow(r *record, e *Event) error {
	placeholders := e.Op != 'r' && t.state.Log != resolver.MySQL
	t.row = t.row[:0]
	for i := range t.state.Columns {
		column := &t.state.Columns[i]
		cell, err := r.value.cell(t.scratch, i, t.values, placeholders)
		if err != nil {
			if err := t.refuseValue(r, column.Name, err); err != nil {
				return err
			}
			cell = Cell{Data: t.scratch[:0]}
		}
		if cell.Kind == Value && !column.HasValues {
			column.HasValues, t.unplanned = true, true
		}
		e.partial = e.partial || cell.Kind == Unchanged
		t.row, t.scratch = t.row.Add(cell), cell.Data
	}
	e.Row = t.row
	if e.partial {
		e.Row = t.markAbsent(e.Row)
	}
	return nil
}

func (t *table) markAbsent(row Row) Row {
	cells := row.Cells(nil)
	for i, c := range t.state.Columns {
		if cells[i].Kind == Null && c.Dropped && c.MergedInto == 0 && c.Family == c.ID && c.HasValues && c.MayBeLarge() {
			cells[i].Kind = absent
		}
	}
	return RowOf(cells)
}

// refuseValue holds the table, or returns nil if the settings have a null take the value's place.
func (t *table) refuseValue(r *record, column string, cause error) error {
	if t.settings.OnBadValue == "write_null" {
		t.Logger.Warn("wrote a null for a value that the target cannot hold", "topic", t.entry.Topic, "column", column,
			"partition", r.Partition, "offset", r.Offset, "cause", cause)
		return nil
	}
	return Blocked(CodeBadValue, fmt.Sprintf("the target cannot hold a value of %s: %v", column, cause), resolver.Fix{
		Note: fmt.Sprintf("correct the row in the source, and pass this record by restarting the sink with sinks.%s.on_bad_value: write_null", t.name),
	})
}
