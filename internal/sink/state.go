package sink

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/colid/colid/resolver"
)

// Format is the version of all that a sink stores in its target: State, Version, Origin and the keys of deleted rows.
const Format = 1

// State is what a target stores about one table, in the same commit as its rows.
type State struct {
	Format int `json:"format"`
	// Schema and Name are the source's, or the sink's schema. Name is empty until the first row.
	Schema string `json:"schema,omitempty"`
	Name   string `json:"name,omitempty"`
	// Topic is the source topic of the newest event, and Newest that event's position.
	Topic  string            `json:"topic,omitempty"`
	Newest resolver.Position `json:"newest,omitzero"`
	Log    resolver.Log      `json:"log,omitempty"`
	Flat   bool              `json:"flat,omitempty"`

	// Columns are never removed or reordered.
	Columns []Column `json:"columns,omitempty"`
	// Key has the IDs of the key's columns, which have been the key since KeySince.
	Key      []int             `json:"key,omitempty"`
	KeySince resolver.Position `json:"key_since,omitzero"`

	// Offsets are those of the next records to read in Output.
	Output  string          `json:"output,omitempty"`
	Offsets map[int32]int64 `json:"offsets,omitempty"`
	// Passed are the earlier outputs, of which the table needs nothing more.
	Passed []string `json:"passed,omitempty"`
	// Sources say how far the source partitions have been applied. Replayed is what they said at a hand-over.
	Sources  []SourceOffset `json:"sources,omitempty"`
	Replayed []SourceOffset `json:"replayed,omitempty"`

	Truncated resolver.Position `json:"truncated,omitzero"`
	// HasDeleted says that a key has ever been deleted.
	HasDeleted bool `json:"has_deleted,omitempty"`
	// MayLack says that a row may still wait for an unchanged large value.
	MayLack bool `json:"may_lack,omitempty"`
}

// A SourceOffset is the offset after the last applied record of a source partition.
type SourceOffset struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Next      int64  `json:"next"`
	// HasKey says that one of its records has had the table's present key.
	HasKey bool `json:"has_key,omitempty"`
}

// A Column is one column of a target's table.
type Column struct {
	ID   int           `json:"id"`
	Name string        `json:"name"`
	Type resolver.Type `json:"type"`
	// Family is the ID of the source column whose values of one type this column has: its own, or its parent's.
	Family int `json:"family"`
	// Dropped says that the source no longer has the column, or that another of its family has replaced it.
	Dropped    bool `json:"dropped,omitempty"`
	MergedInto int  `json:"merged_into,omitempty"`
	// HasValues is set by the column's first value, and cleared once a check has found none left.
	HasValues bool `json:"has_values,omitempty"`

	// FirstType is the type that the column was added with, if it has another by now.
	FirstType *resolver.Type `json:"first_type,omitempty"`
	// InnerIDs are those of the type's collections, and Fields the columns of the record that it is or holds.
	InnerIDs []int    `json:"inner_ids,omitempty"`
	Fields   []Column `json:"fields,omitempty"`
}

// MayBeLarge reports whether Debezium has a placeholder for the column's type.
func (c Column) MayBeLarge() bool {
	return slices.Contains([]resolver.Kind{resolver.String, resolver.Bytes, resolver.Array, resolver.Map}, c.Type.Kind)
}

// DecodeState reads a stored State. No text is the state of a new table.
func DecodeState(text []byte) (State, error) {
	s := State{Format: Format}
	if len(text) == 0 {
		return s, nil
	}
	err := json.Unmarshal(text, &s)
	if s.Format > Format {
		return s, Blocked(CodeState, fmt.Sprintf("the table's state in the target has the newer format %d", s.Format), resolver.Fix{Note: "upgrade colid"})
	}
	if err != nil {
		return s, Blocked(CodeState, "the table's state in the target cannot be read: "+err.Error(), resolver.Fix{Note: "restore it from a backup of the target"})
	}
	return s, nil
}

// Exists reports whether the target has the table.
func (s *State) Exists() bool { return s.Name != "" }

// Index returns the place of the column with this ID, or -1.
func (s *State) Index(id int) int {
	return slices.IndexFunc(s.Columns, func(c Column) bool { return c.ID == id })
}

// KeyColumns returns the key's columns, in its order.
func (s *State) KeyColumns() []Column {
	columns := make([]Column, len(s.Key))
	for i, id := range s.Key {
		columns[i] = s.Columns[s.Index(id)]
	}
	return columns
}

func (s State) clone() State {
	s.Columns, s.Offsets = slices.Clone(s.Columns), maps.Clone(s.Offsets)
	s.Sources, s.Replayed = slices.Clone(s.Sources), slices.Clone(s.Replayed)
	return s
}

func (o SourceOffset) samePartition(other SourceOffset) bool {
	return o.Partition == other.Partition && o.Topic == other.Topic
}

// wasReplayed reports whether a source record was applied once before, from the output before a hand-over.
func (s *State) wasReplayed(from SourceOffset) bool {
	i := slices.IndexFunc(s.Replayed, from.samePartition)
	return i >= 0 && from.Next <= s.Replayed[i].Next
}

// source returns how far a source partition has been applied.
func (s *State) source(partition SourceOffset) SourceOffset {
	if i := slices.IndexFunc(s.Sources, partition.samePartition); i >= 0 {
		return s.Sources[i]
	}
	return SourceOffset{}
}

func (s *State) applied(from SourceOffset) {
	if i := slices.IndexFunc(s.Sources, from.samePartition); i >= 0 {
		s.Sources[i].Next, s.Sources[i].HasKey = from.Next, s.Sources[i].HasKey || from.HasKey
	} else {
		s.Sources = append(s.Sources, from)
	}
	s.Replayed = slices.DeleteFunc(s.Replayed, func(end SourceOffset) bool { return from.samePartition(end) && from.Next >= end.Next })
}

// handOver starts on another output topic, which may repeat what the table has.
func (s *State) handOver(output string) {
	for _, applied := range s.Sources {
		if !slices.ContainsFunc(s.Replayed, applied.samePartition) {
			s.Replayed = append(s.Replayed, applied)
		}
	}
	s.Output, s.Offsets = output, map[int32]int64{}
}
