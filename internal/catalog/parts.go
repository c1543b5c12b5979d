package catalog

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
)

const (
	// MessageBytes is the least max.message.bytes that the catalog topic needs, however large a table is.
	MessageBytes = 512 << 10
	// partBytes leaves room for base64 and the header.
	partBytes = 256 << 10
	// plainBytes is the size up to which an entry is stored as it is, for people to read.
	plainBytes = 8 << 10
	// maxEntryBytes bounds what a reader unpacks.
	maxEntryBytes = 512 << 20
)

// A part is a piece of a large entry's compressed text. The entry takes its place in the log with its last part,
// so other writers' records may lie between, and a writer that dies halfway has written nothing.
type part struct {
	Index int    `json:"index"`
	Of    int    `json:"of"`
	Gzip  []byte `json:"gzip"`
}

// packers are shared, since each takes a megabyte.
var packers = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// split returns the values of the Kafka records that store an entry's text.
func split(e *Entry, text []byte) ([][]byte, error) {
	if len(text) <= plainBytes {
		return [][]byte{text}, nil
	}
	if len(text) > maxEntryBytes {
		return nil, fmt.Errorf("the table of %s takes %d MiB, and the catalog stores up to %d", e.Topic, len(text)>>20, maxEntryBytes>>20)
	}
	var packed bytes.Buffer
	packer := packers.Get().(*gzip.Writer)
	defer packers.Put(packer)
	packer.Reset(&packed)
	_, err := packer.Write(text)
	if err = errors.Join(err, packer.Close()); err != nil {
		return nil, err
	}
	pieces := slices.Collect(slices.Chunk(packed.Bytes(), partBytes))
	values := make([][]byte, len(pieces))
	for i, piece := range pieces {
		values[i], err = json.Marshal(record{Format: Format, Table: e.ID, Base: e.Base, Writer: e.Writer, Part: &part{Index: i, Of: len(pieces), Gzip: piece}})
		if err != nil {
			return nil, err
		}
	}
	return values, nil
}

// An assembly has the parts read so far, by writer, of the entries that build on a table's newest revision.
type assembly map[string][][]byte

// add returns the entry that a part completes, or nil. An entry with a part missing is never complete.
func (a assembly) add(r *record) (*record, error) {
	if r.Part.Index != len(a[r.Writer]) {
		return nil, nil
	}
	a[r.Writer] = append(a[r.Writer], r.Part.Gzip)
	if r.Part.Index+1 < r.Part.Of {
		return nil, nil
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(bytes.Join(a[r.Writer], nil)))
	if err != nil {
		return nil, unreadable(err)
	}
	text, err := io.ReadAll(io.LimitReader(unpacker, maxEntryBytes))
	if err != nil {
		return nil, unreadable(err)
	}
	whole, err := parseRecord(text)
	if err == nil && (whole.Part != nil || whole.Table != r.Table || whole.Base != r.Base) {
		return nil, unreadable(errors.New("its parts belong to another entry"))
	}
	return whole, err
}
