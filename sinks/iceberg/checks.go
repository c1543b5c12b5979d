package iceberg

import (
	"context"
	"errors"
	"slices"

	"github.com/colid/colid/internal/sink"
)

var errFound = errors.New("the scan has found what it looked for")

// scanWhereSet is scan over the files that may have a value in the first of the fields.
func (t *table) scanWhereSet(ctx context.Context, fields []field, each func(cells []sink.Cell) error) error {
	if t.stored == nil {
		return nil
	}
	defer t.leave()
	if err := t.enter(ctx); err != nil {
		return classify(err)
	}
	files := slices.DeleteFunc(t.files.sorted(), func(f *dataFile) bool { return f != t.open && hasNoValues(f.DataFile, fields[0].id) })
	return classify(t.scan(ctx, files, fields, func(_ place, cells []sink.Cell) error {
		if cells[0].Kind != sink.Value {
			return nil
		}
		return each(cells)
	}))
}

func (t *table) HasValues(ctx context.Context, s sink.State, c sink.Column) (bool, error) {
	err := t.scanWhereSet(ctx, []field{fieldOf(c, s.Log)}, func([]sink.Cell) error { return errFound })
	if errors.Is(err, errFound) {
		return true, nil
	}
	return false, err
}

func (t *table) Incomplete(ctx context.Context, s sink.State, columns []sink.Column) (rows int64, err error) {
	fields := append([]field{unchangedField}, fieldsOf(columns, s.Log)...)
	err = t.scanWhereSet(ctx, fields, func(cells []sink.Cell) error {
		origins, err := sink.DecodeOrigins(cells[0].Data)
		for i, c := range columns {
			if _, unchanged := origins[c.ID]; unchanged && cells[1+i].Kind == sink.Null {
				rows++
				break
			}
		}
		return err
	})
	return rows, err
}
