package iceberg

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/iceberg-go"

	"github.com/colid/colid/internal/sink"
)

var errDiskFull = errors.New("the disk is full")

type memoryFile struct {
	bytes.Buffer
	room int
}

func (f *memoryFile) Write(p []byte) (int, error) {
	if f.Len()+len(p) > f.room {
		return 0, errDiskFull
	}
	return f.Buffer.Write(p)
}

func (*memoryFile) Close() error { return nil }

func writeColumn(out *memoryFile, column field, cells ...[]byte) error {
	column.id, column.name = 1, "c"
	w := newFileWriter(out, "file", []field{column})
	for _, cell := range cells {
		if err := w.add(nil, valueCell(cell)); err != nil {
			return err
		}
	}
	_, err := w.finish(iceberg.EntryContentData)
	return err
}

// Readers skip a row group by its own bounds, and some take a missing one for an empty text.
func TestARowGroupHasBothTrueBoundsOrNone(t *testing.T) {
	texts := func(times int, all ...string) (cells [][]byte) {
		for _, text := range slices.Repeat(all, times) {
			cells = append(cells, []byte(text))
		}
		return cells
	}
	long, wide := strings.Repeat("z", 5000), func(n int64) []byte { return appendDecimal(nil, decimal128.FromBigInt(big.NewInt(n))) }
	const none = "none"
	for name, c := range map[string]struct {
		column field
		cells  [][]byte
		want   string
	}{
		"an empty text":            {field{kind: kindString}, texts(1, "b", "", "a"), " 62"},
		"the same in a dictionary": {field{kind: kindString}, texts(9, "b", "", "a"), " 62"},
		"a long greatest text":     {field{kind: kindString}, texts(1, "a", long), none},
		"a long least text":        {field{kind: kindString}, texts(1, long, "~"), none},
		"one that no sample has":   {field{kind: kindString}, append(texts(1, "a", long), texts(600, "b")...), fmt.Sprintf("61 %x", long)},
		"long bytes":               {field{kind: kindBinary}, texts(1, "a", long), none},
		"a long text in a list":    {field{kind: kindList, parts: []field{{id: 2, name: "element"}}}, [][]byte{sink.Row{}.Add(valueCell([]byte("a"))).Add(valueCell([]byte(long)))}, none},
		"NaN":                      {field{kind: kindDouble}, [][]byte{appendFloat(nil, 1), appendFloat(nil, math.NaN())}, none},
		"a negative decimal":       {field{kind: kindDecimal, precision: 20}, [][]byte{wide(1), wide(-2), wide(-1)}, "fffffffffffffffffe 000000000000000001"},
	} {
		out := &memoryFile{room: math.MaxInt}
		if err := writeColumn(out, c.column, c.cells...); err != nil {
			t.Fatal(err)
		}
		footer, err := file.NewParquetReader(bytes.NewReader(out.Bytes()))
		if err != nil {
			t.Fatal(err)
		}
		got := none
		if s := footer.MetaData().RowGroups[0].Columns[0].MetaData.Statistics; s != nil && (s.IsSetMinValue() || s.IsSetMaxValue()) {
			got = fmt.Sprintf("%x %x", s.MinValue, s.MaxValue)
		}
		if got != c.want {
			t.Errorf("%s: the bounds are %.60q, want %q", name, got, c.want)
		}
	}
}

func TestNullsCountTowardsARowGroup(t *testing.T) {
	fields := make([]field, 512)
	for i := range fields {
		fields[i] = field{id: i + 1, name: fmt.Sprint("c", i), kind: kindLong}
	}
	w, nulls := newFileWriter(&memoryFile{room: math.MaxInt}, "file", fields), sink.RowOf(make([]sink.Cell, len(fields)))
	defer w.abandon()
	const rows = rowGroupCells / 512
	for range rows + 1 {
		if err := w.add(nulls); err != nil {
			t.Fatal(err)
		}
	}
	if w.flushed != rows {
		t.Errorf("the first row group has %d rows", w.flushed)
	}
}

func TestAFullDiskIsAnErrorAtAnyByte(t *testing.T) {
	cells, whole := slices.Repeat([][]byte{[]byte("text")}, 9), &memoryFile{room: math.MaxInt}
	if err := writeColumn(whole, field{}, cells...); err != nil {
		t.Fatal(err)
	}
	for room := 0; room < whole.Len(); room += 3 {
		if err := writeColumn(&memoryFile{room: room}, field{}, cells...); err == nil {
			t.Errorf("%d of %d bytes were enough", room, whole.Len())
		}
	}
}
