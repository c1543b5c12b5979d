package iceberg

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/resolver"
)

// The first byte of a key in the log says what follows it.
const (
	// deletedKey is before a row's key. The value is the Version of its delete.
	deletedKey = 'd'
	// changeAt is before a position. The value is a loggedChange.
	changeAt = 'c'
	// changesFrom is before a row's key. The value has the positions of the changes that left it, as JSON.
	changesFrom = 'f'
)

// A loggedChange is a sink.KeyChange whose values need not be text.
type loggedChange struct {
	OldKey []byte              `json:"old_key,omitempty"`
	NewKey []byte              `json:"new_key,omitempty"`
	Values map[int]loggedValue `json:"values,omitempty"`
}

type loggedValue struct {
	// Cell is nil for a null.
	Cell   []byte      `json:"cell"`
	Origin sink.Origin `json:"origin"`
}

func (e *entries) addDeleted(key sink.Row, version []byte) {
	e.memory = append(e.memory, deletedKey)
	e.add(key, version)
}

// lookUpDeleted fills in what the log has for the keys that are not live.
func (t *table) lookUpDeleted(ctx context.Context, keys []sink.Row, stored []sink.Stored) error {
	if t.keys.isEmpty() {
		return nil
	}
	var missing entries
	var places []int
	for i, key := range keys {
		if !stored[i].Live {
			missing.addDeleted(key, nil)
			places = append(places, i)
		}
	}
	index, err := t.keyIndex(ctx)
	if err != nil {
		return err
	}
	wanted, _ := missing.split()
	return index.Get(wanted, func(i int, version []byte) (err error) {
		s := &stored[places[i]]
		s.Deleted = true
		s.Version, err = sink.DecodeVersion(version)
		return err
	})
}

// lookUpJSON returns the log's value for each key, or a zero one.
func lookUpJSON[T any](ctx context.Context, t *table, keys ...[]byte) ([]T, error) {
	index, err := t.keyIndex(ctx)
	if err != nil {
		return nil, err
	}
	values := make([]T, len(keys))
	return values, index.Get(keys, func(i int, text []byte) error { return json.Unmarshal(text, &values[i]) })
}

func (t *table) KeyChangeAt(ctx context.Context, at resolver.Position) (sink.KeyChange, error) {
	logged, err := lookUpJSON[loggedChange](ctx, t, sink.AppendPosition([]byte{changeAt}, at))
	if err != nil {
		return sink.KeyChange{}, err
	}
	change := sink.KeyChange{At: at, OldKey: logged[0].OldKey, NewKey: logged[0].NewKey, Values: map[int]sink.KeptValue{}}
	for id, value := range logged[0].Values {
		kept := sink.KeptValue{Origin: value.Origin}
		if value.Cell != nil {
			kept.Text = new(string(value.Cell))
		}
		change.Values[id] = kept
	}
	return change, nil
}

func (t *table) KeyChangesFrom(ctx context.Context, keys [][]byte) (changes []sink.KeyChange, err error) {
	wanted := make([][]byte, len(keys))
	for i, key := range keys {
		wanted[i] = append([]byte{changesFrom}, key...)
	}
	byKey, err := lookUpJSON[[]resolver.Position](ctx, t, wanted...)
	if err != nil {
		return nil, err
	}
	positions := slices.Concat(byKey...)
	slices.SortFunc(positions, resolver.Position.Compare)
	for _, at := range slices.Compact(positions) {
		change, err := t.KeyChangeAt(ctx, at)
		if err != nil {
			return nil, err
		}
		if change.OldKey != nil { // or else it has expired
			changes = append(changes, change)
		}
	}
	return changes, nil
}

func (t *table) PutKeyChange(ctx context.Context, change sink.KeyChange) error {
	logged := loggedChange{OldKey: change.OldKey, NewKey: change.NewKey, Values: map[int]loggedValue{}}
	for id, kept := range change.Values {
		value := loggedValue{Origin: kept.Origin}
		if kept.Text != nil {
			value.Cell = append([]byte{}, *kept.Text...)
		}
		logged.Values[id] = value
	}
	var batch entries
	text, _ := json.Marshal(logged)
	batch.add(sink.AppendPosition([]byte{changeAt}, change.At), text)
	if change.OldKey != nil {
		key := append([]byte{changesFrom}, change.OldKey...)
		known, err := lookUpJSON[[]resolver.Position](ctx, t, key)
		if err != nil {
			return err
		}
		if !slices.Contains(known[0], change.At) {
			text, _ = json.Marshal(append(known[0], change.At))
			batch.add(key, text)
		}
	}
	return t.logKeys(ctx, &batch)
}
