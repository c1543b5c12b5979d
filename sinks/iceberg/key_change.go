package iceberg

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/colid/colid/internal/diskindex"
	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/resolver"
)

// changeKey gives the table another key, or its first, unless that would cost it a row.
func (t *table) changeKey(ctx context.Context, b *sink.Batch) error {
	unclear, err := t.countUnclearKeys(ctx)
	switch {
	case err != nil:
		return err
	case unclear > 0 && len(b.Before.Key) > 0:
		return t.keyDoesNotFit("some rows of the copy have the same value for it", "all rows")
	case unclear > 0:
		return t.keyDoesNotFit("rows have shared or changed it before, so their events do not say which of them remain", "all rows")
	}
	if b.After.KeySince != b.Before.KeySince {
		t.keys.forgetAll()
	}
	t.dropIndex()
	return t.loadIndex(ctx)
}

func (t *table) keyDoesNotFit(why, rowsToDelete string) error {
	var names []string
	for _, c := range t.state.KeyColumns() {
		names = append(names, c.Name)
	}
	return sink.Blocked(sink.CodeKeyChanged, fmt.Sprintf("the key is now (%s), and %s", strings.Join(names, ", "), why), resolver.Fix{
		Note:    "delete " + rowsToDelete + " with an engine that writes Iceberg, and then have Debezium send the rows again",
		Command: "colid refresh --topic " + t.state.Topic,
	})
}

// countUnclearKeys counts the keys whose stored rows are not those of one row of the source.
func (t *table) countUnclearKeys(ctx context.Context) (unclear int, err error) {
	var earlier diskindex.Index
	defer earlier.Close()
	tallies := map[string]tally{}
	count := func(events tally, sign int) {
		if !events.isOneRow(t.state.Flat) {
			unclear += sign
		}
	}
	store := func() error {
		defer clear(tallies)
		var keys, values [][]byte
		for key := range tallies {
			keys = append(keys, []byte(key))
		}
		err := earlier.Get(keys, func(i int, value []byte) error {
			stored := decodeTally(bytes.Clone(value))
			count(stored, -1)
			tallies[string(keys[i])] = stored.plus(tallies[string(keys[i])])
			return nil
		})
		if err != nil {
			return err
		}
		for _, key := range keys {
			count(tallies[string(key)], 1)
			values = append(values, tallies[string(key)].encode())
		}
		return earlier.Put(keys, values)
	}
	_, err = t.scanKeys(ctx, func(_ place, key sink.Row, own []sink.Cell) error {
		tallies[string(key)] = tallies[string(key)].plus(tallyOf(own[0].Data, own[2].Data))
		if len(tallies) < batchKeys {
			return nil
		}
		return store()
	})
	if err == nil {
		err = store()
	}
	return unclear, err
}

// A tally sums up the events of one key, which the files have in any order.
type tally struct {
	inserts, deletes, reads uint64
	// first and last are the oldest and the newest event: its version, and then its operation.
	first, last []byte
}

// tallyOf takes a row that has no operation, as in a table with a key, for an insert.
func tallyOf(version, op []byte) (one tally) {
	switch string(op) {
	case "", "c":
		one.inserts, op = 1, []byte("c")
	case "d":
		one.deletes = 1
	case "r":
		one.reads = 1
	}
	one.first = slices.Concat(version, op)
	one.last = one.first
	return one
}

func splitEvent(event []byte) (version []byte, op byte) {
	return event[:len(event)-1], event[len(event)-1]
}

func isOlder(event, other []byte) bool {
	version, _ := splitEvent(event)
	otherVersion, _ := splitEvent(other)
	return bytes.Compare(version, otherVersion) < 0
}

// plus adds events that were read later.
func (a tally) plus(b tally) tally {
	if a.first == nil {
		return b
	}
	a.inserts, a.deletes, a.reads = a.inserts+b.inserts, a.deletes+b.deletes, a.reads+b.reads
	if isOlder(b.first, a.first) {
		a.first = b.first
	}
	if !isOlder(b.last, a.last) {
		a.last = b.last
	}
	return a
}

// isOneRow reports whether the last event says all. It does not if one of two duplicates was deleted, or a row came from
// another key. In flat records an insert may count as an update.
func (a tally) isOneRow(flat bool) bool {
	_, first := splitEvent(a.first)
	_, last := splitEvent(a.last)
	came, went, laterReads := a.inserts, a.deletes, a.reads
	if first != 'c' {
		came++
	}
	if first == 'r' {
		laterReads--
	}
	if last != 'd' {
		went++
	}
	if first == 'd' || first == 'u' && !flat || laterReads > 0 && a.deletes > 0 { // a later read may be of a duplicate
		return false
	}
	return came == went || came < went && flat
}

func (a tally) encode() (value []byte) {
	for _, number := range [...]uint64{a.inserts, a.deletes, a.reads, uint64(len(a.first))} {
		value = binary.AppendUvarint(value, number)
	}
	return slices.Concat(value, a.first, a.last)
}

func decodeTally(value []byte) (a tally) {
	var firstLength uint64
	for _, number := range [...]*uint64{&a.inserts, &a.deletes, &a.reads, &firstLength} {
		var size int
		*number, size = binary.Uvarint(value)
		value = value[size:]
	}
	a.first, a.last = value[:firstLength], value[firstLength:]
	return a
}
