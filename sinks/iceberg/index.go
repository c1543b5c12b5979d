package iceberg

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/colid/colid/internal/diskindex"
	"github.com/colid/colid/internal/sink"
)

// An indexEntry is what the index has for a key: where its last row was written, and that row's own two cells.
// A delete leaves the entry alone, so the row at its place may be gone.
type indexEntry struct {
	place
	version, origins []byte
}

func decodeEntry(value []byte) indexEntry {
	var numbers [3]uint64
	for i := range numbers {
		number, size := binary.Uvarint(value)
		numbers[i], value = number, value[size:]
	}
	return indexEntry{place{uint32(numbers[0]), uint32(numbers[1])}, value[:numbers[2]], value[numbers[2]:]}
}

// entries are keys and values on their way into an index, one after the other.
type entries struct {
	memory []byte
	ends   []int
}

func (e *entries) endPart() { e.ends = append(e.ends, len(e.memory)) }

func (e *entries) add(key, value []byte) {
	e.memory = append(e.memory, key...)
	e.endPart()
	e.memory = append(e.memory, value...)
	e.endPart()
}

func (e *entries) addRow(key []byte, entry indexEntry) {
	e.memory = append(e.memory, key...)
	e.endPart()
	for _, number := range [...]uint32{entry.file, entry.position, uint32(len(entry.version))} {
		e.memory = binary.AppendUvarint(e.memory, uint64(number))
	}
	e.memory = append(append(e.memory, entry.version...), entry.origins...)
	e.endPart()
}

func (e *entries) count() int { return len(e.ends) / 2 }

const batchKeys = 1 << 15

// isFull says that it is time to put them into the index.
func (e *entries) isFull() bool { return e.count() >= batchKeys || len(e.memory) >= 4<<20 }

func (e *entries) split() (keys, values [][]byte) {
	keys, values = make([][]byte, e.count()), make([][]byte, e.count())
	start := 0
	for i := range keys {
		middle, end := e.ends[2*i], e.ends[2*i+1]
		keys[i], values[i], start = e.memory[start:middle], e.memory[middle:end], end
	}
	return keys, values
}

func (e *entries) reset() { e.memory, e.ends = e.memory[:0], e.ends[:0] }

func (e *entries) putIn(index *diskindex.Index) error {
	defer e.reset()
	return index.Put(e.split())
}

func (t *table) dropIndex() {
	t.index.Close()
	t.index = nil
}

// loadIndex builds the index from the table's rows. If several have one key it deletes all but the newest, and that too if it
// stands for a delete: so it is also what gives a table another key, or its first.
func (t *table) loadIndex(ctx context.Context) error {
	if t.index != nil {
		return nil
	}
	t.index = &diskindex.Index{Obsolete: func(value []byte) bool { return !t.files.isLive(decodeEntry(value).place) }}
	var batch entries
	var deletes []place
	keyless, err := t.scanKeys(ctx, func(at place, key sink.Row, own []sink.Cell) error {
		if string(own[2].Data) == "d" {
			deletes = append(deletes, at)
		}
		batch.addRow(key, indexEntry{at, own[0].Data, own[1].Data})
		if !batch.isFull() {
			return nil
		}
		return t.indexNewest(&batch)
	})
	if err == nil {
		err = t.indexNewest(&batch)
	}
	if err == nil && keyless > 0 {
		err = t.keyDoesNotFit(fmt.Sprintf("%d rows of the copy have no value for it", keyless), "those rows")
	}
	for _, at := range deletes {
		t.files.deleteRow(at)
	}
	return err
}

// scanKeys reads each row's key and own cells: version, origins and operation. It counts the rows that lack the key.
func (t *table) scanKeys(ctx context.Context, each func(at place, key sink.Row, own []sink.Cell) error) (keyless int, err error) {
	fields := append([]field{versionField, unchangedField, opField}, fieldsOf(t.state.KeyColumns(), t.state.Log)...)
	var key sink.Row
	err = t.scan(ctx, t.files.sorted(), fields, func(at place, cells []sink.Cell) error {
		if slices.ContainsFunc(cells[3:], func(cell sink.Cell) bool { return cell.Kind != sink.Value }) {
			keyless++
			return nil
		}
		key = key[:0]
		for _, cell := range cells[3:] {
			key = key.Add(cell)
		}
		return each(at, key, cells[:3])
	})
	return keyless, err
}

// indexNewest indexes stored rows, and of any two with one key deletes the older.
func (t *table) indexNewest(batch *entries) error {
	defer batch.reset()
	keys, values := batch.split()
	// loses deletes the older of two rows, and reports whether that is the one that was read later.
	loses := func(later, earlier []byte) bool {
		winner, loser := decodeEntry(later), decodeEntry(earlier)
		isOlder := bytes.Compare(winner.version, loser.version) < 0
		if isOlder {
			loser = winner
		}
		t.files.deleteRow(loser.place)
		return isOlder
	}
	places, distinct := make(map[string]int, len(keys)), 0
	for i, key := range keys {
		switch first, seen := places[string(key)]; {
		case !seen:
			places[string(key)], keys[distinct], values[distinct] = distinct, key, values[i]
			distinct++
		case !loses(values[i], values[first]):
			values[first] = values[i]
		}
	}
	keys, values = keys[:distinct], values[:distinct]
	err := t.index.Get(keys, func(i int, indexed []byte) error {
		if loses(values[i], indexed) {
			values[i] = bytes.Clone(indexed)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return t.index.Put(keys, values)
}
