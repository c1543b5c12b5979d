package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/colid/colid/internal/sink"
)

// A merge moves values between two places of a row. If they are one, its values move between the fields that it holds.
type merge struct {
	from, to int
	convert  conversion
}

func mergesOf(b *sink.Batch, fields []field) (merges []merge) {
	add := func(from, to int) { merges = append(merges, merge{from, to, converter(fields[from], fields[to])}) }
	for i, before := range b.Before.Columns {
		if mergesWithin(before, b.After.Columns[i]) {
			add(i, i)
		}
	}
	for _, step := range sink.Diff(b.Before.Columns, b.After.Columns).Merge {
		add(placeOf(fields, step.From.ID), placeOf(fields, step.To.ID))
	}
	return merges
}

func mergesWithin(before, after sink.Column) bool {
	for i, field := range before.Fields {
		if field.MergedInto != after.Fields[i].MergedInto || mergesWithin(field, after.Fields[i]) {
			return true
		}
	}
	return false
}

// mergeColumns writes each row again that a late merge of two IDs changes.
func (t *table) mergeColumns(ctx context.Context, b *sink.Batch) error {
	hasKey := len(b.Before.Key) > 0
	fields := rowFields(b.After, hasKey)
	merges := mergesOf(b, fields)
	if len(merges) == 0 {
		return nil
	}
	if err := t.useFields(fields); err != nil {
		return err
	}
	t.dropIndex()
	return t.scan(ctx, t.files.sorted(), fields, func(at place, stored []sink.Cell) (err error) {
		cells, last := slices.Clone(stored), len(stored)-1
		var origins map[int]sink.Origin
		if hasKey {
			origins, err = sink.DecodeOrigins(cells[last].Data)
			if err != nil {
				return err
			}
		}
		for _, m := range merges {
			if err := m.apply(cells, origins, fields); err != nil {
				return sink.Blocked(sink.CodeTypeChanged, fmt.Sprintf("%s cannot take a value of %s: %v", fields[m.to].name, fields[m.from].name, err), sink.FixRebuild)
			}
		}
		if hasKey {
			cells[last] = sink.OriginsCell(origins)
		}
		if slices.EqualFunc(cells, stored, func(a, b sink.Cell) bool { return a.Kind == b.Kind && bytes.Equal(a.Data, b.Data) }) {
			return nil
		}
		t.files.deleteRow(at)
		_, err = t.addRow(nil, cells...)
		return err
	})
}

// apply gives a column the row's newest value of the two. An event sets both, so as a rule only one has a value.
// But a dropped column keeps its value through events that leave a large one out, and that counts only if the other is the one left out.
func (m merge) apply(cells []sink.Cell, origins map[int]sink.Origin, fields []field) error {
	moved, err := m.convert.cell(cells[m.from])
	if err != nil || m.from == m.to {
		cells[m.to] = moved
		return err
	}
	fromID, toID, own := fields[m.from].id, fields[m.to].id, cells[m.to]
	from, fromUnchanged := origins[fromID]
	to, toUnchanged := origins[toID]
	delete(origins, fromID)
	delete(origins, toID)
	switch {
	case fromUnchanged && !from.Dropped:
		origins[toID] = from
	case toUnchanged && !to.Dropped:
		origins[toID] = to
	}
	_, isUnchanged := origins[toID]
	cells[m.from], cells[m.to] = sink.Cell{}, sink.Cell{}
	switch {
	case moved.Kind == sink.Value && !from.Dropped:
		cells[m.to] = moved
	case own.Kind == sink.Value && !to.Dropped:
		cells[m.to] = own
	case isUnchanged && moved.Kind == sink.Value:
		cells[m.to] = moved
	case isUnchanged:
		cells[m.to] = own
	}
	return nil
}
