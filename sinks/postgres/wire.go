package postgres

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/colid/colid/internal/sink"
)

// An array is a parameter of type text[] or bytea[] in PostgreSQL's binary form. It grows as one slice, where
// pgx would want a Go value for each item.
type array struct {
	element uint32
	count   uint32
	data    []byte
}

const arrayHeader = 20

func newArray(element uint32) *array {
	return &array{element: element, data: make([]byte, arrayHeader)}
}

func (a *array) add(item []byte) {
	a.count++
	a.data = append(binary.BigEndian.AppendUint32(a.data, uint32(len(item))), item...)
}

func (a *array) addCell(c sink.Cell) {
	if c.Kind == sink.Value {
		a.add(c.Data)
		return
	}
	a.count++
	a.data = binary.BigEndian.AppendUint32(a.data, math.MaxUint32)
}

func (a *array) bytes() []byte {
	const dimensions, mayHaveNulls, lowerBound = 1, 1, 1
	for i, word := range [...]uint32{dimensions, mayHaveNulls, a.element, a.count, lowerBound} {
		binary.BigEndian.PutUint32(a.data[4*i:], word)
	}
	return a.data
}

// unnest is the table s of the arrays' items, with the columns c1, c2 and so on, and their place n.
func unnest(arrays []*array) string {
	var parameters, names []string
	for i, a := range arrays {
		typ := "text[]"
		if a.element == pgtype.ByteaOID {
			typ = "bytea[]"
		}
		parameters, names = append(parameters, fmt.Sprintf("$%d::%s", i+1, typ)), append(names, fmt.Sprintf("c%d", i+1))
	}
	return fmt.Sprintf("unnest(%s) WITH ORDINALITY s (%s, n)", strings.Join(parameters, ", "), strings.Join(names, ", "))
}

// query runs a statement over arrays, unless they are empty. Any rows start with s.n, and visit gets the other values.
func (c *commit) query(ctx context.Context, statement string, arrays []*array, visit func(place int, values [][]byte) error) error {
	if arrays[0].count == 0 {
		return nil
	}
	parameters := make([][]byte, len(arrays))
	for i, a := range arrays {
		parameters[i] = a.bytes()
	}
	binaryFormat := []int16{pgtype.BinaryFormatCode}
	rows := c.tx.Conn().PgConn().ExecParams(ctx, statement, parameters, nil, binaryFormat, binaryFormat)
	for rows.NextRow() {
		values := rows.Values()
		if err := visit(int(binary.BigEndian.Uint64(values[0]))-1, values[1:]); err != nil {
			_, _ = rows.Close()
			return err
		}
	}
	_, err := rows.Close()
	return err
}

// copyRows loads rows with COPY. Each has the table's columns, its version and one more of our own columns.
func (c *commit) copyRows(ctx context.Context, lastColumn string, count int, row func(i int) (sink.Row, sink.Version, sink.Cell)) error {
	if count == 0 {
		return nil
	}
	statement := fmt.Sprintf("COPY %s (%s, %s, %s) FROM STDIN", c.name, columnList(c.After.Columns), sink.VersionColumn, lastColumn)
	_, err := c.tx.Conn().PgConn().CopyFrom(ctx, &copyText{count: count, row: row}, statement)
	return err
}

// copyText writes the lines of COPY's text format as they are read.
type copyText struct {
	next, count   int
	row           func(i int) (sink.Row, sink.Version, sink.Cell)
	cells         []sink.Cell
	version, text []byte
	unread        []byte
}

func (t *copyText) Read(p []byte) (int, error) {
	if len(t.unread) == 0 {
		for t.text = t.text[:0]; t.next < t.count && len(t.text) < len(p); t.next++ {
			t.appendLine()
		}
		t.unread = t.text
	}
	if len(t.unread) == 0 {
		return 0, io.EOF
	}
	n := copy(p, t.unread)
	t.unread = t.unread[n:]
	return n, nil
}

func (t *copyText) appendLine() {
	row, version, last := t.row(t.next)
	t.cells, t.version = row.Cells(t.cells), version.Append(t.version[:0])
	for _, cell := range t.cells {
		t.text = append(appendCopyCell(t.text, cell), '\t')
	}
	t.text = append(hex.AppendEncode(append(t.text, `\\x`...), t.version), '\t')
	t.text = append(appendCopyCell(t.text, last), '\n')
}

var copyEscapes = [256]byte{'\\': '\\', '\t': 't', '\n': 'n', '\r': 'r'}

func appendCopyCell(dst []byte, c sink.Cell) []byte {
	if c.Kind != sink.Value {
		return append(dst, `\N`...)
	}
	plain := 0
	for i, b := range c.Data {
		if escape := copyEscapes[b]; escape != 0 {
			dst, plain = append(append(dst, c.Data[plain:i]...), '\\', escape), i+1
		}
	}
	return append(dst, c.Data[plain:]...)
}
