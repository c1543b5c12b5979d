package iceberg

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/colid/colid/internal/diskindex"
	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/resolver"
)

const (
	keyFilesProperty = "colid.key-files"
	// keyFolder starts with an underscore, so that Iceberg's removal of orphan files passes it by.
	keyFolder = "_colid"
	// maxUnsavedKeys bounds the bytes that wait for a file, and maxKeyFile those of a file that is joined from others.
	maxUnsavedKeys = 1 << 20
	maxKeyFile     = 16 << 20
)

// A keyLog is a map for what a table knows of keys that have no row: deleted and changed ones. It is stored as files beside
// the table's, which a property lists. Each is a series of gzip streams, of entries: a key and a value, each after its length as a varint.
type keyLog struct {
	files []keyFile
	// unsaved are entries that no file has yet, and replaced the files to remove after the next commit.
	unsaved  []byte
	replaced []keyFile
	// index is nil until it is needed.
	index *diskindex.Index
}

type keyFile struct {
	// Path is relative to the table's location.
	Path    string    `json:"path"`
	Bytes   int       `json:"bytes"`
	Written time.Time `json:"written"`
}

var fixForgetKeys = resolver.Fix{Note: "restore it, or remove the table's property " + keyFilesProperty +
	": the sink then forgets the deleted keys, so do that only while no partition lags and Debezium repeats nothing"}

func (l *keyLog) decodeFiles(text string) error {
	if text == "" {
		return nil
	}
	err := json.Unmarshal([]byte(text), &l.files)
	isElsewhere := func(f keyFile) bool { return !fs.ValidPath(f.Path) || !strings.HasPrefix(f.Path, keyFolder+"/") }
	if err != nil || slices.ContainsFunc(l.files, isElsewhere) {
		return sink.Blocked(sink.CodeState, "the table's list of key files is not what colid wrote", fixForgetKeys)
	}
	return nil
}

func (l *keyLog) encodeFiles() string {
	text, _ := json.Marshal(append([]keyFile{}, l.files...))
	return string(text)
}

// expire drops the files that were written before a time.
func (l *keyLog) expire(before time.Time) {
	for len(l.files) > 0 && l.files[0].Written.Before(before) {
		l.replaced, l.files = append(l.replaced, l.files[0]), l.files[1:]
		l.index.Close()
		l.index = nil
	}
}

func (l *keyLog) forgetAll() {
	l.index.Close()
	*l = keyLog{replaced: append(l.replaced, l.files...)}
}

func (l *keyLog) isEmpty() bool { return len(l.files) == 0 && len(l.unsaved) == 0 }

func (t *table) keyIndex(ctx context.Context) (*diskindex.Index, error) {
	if t.keys.index != nil {
		return t.keys.index, nil
	}
	t.keys.index = &diskindex.Index{}
	var batch entries
	for _, f := range t.keys.files {
		packed, err := t.readKeyFile(ctx, f)
		if err != nil {
			return nil, err
		}
		for in := bytes.NewReader(packed); in.Len() > 0; {
			log, err := unpackStream(in)
			if err == nil {
				err = batch.addLogged(log)
			}
			if err != nil {
				return nil, sink.Blocked(sink.CodeState, fmt.Sprintf("the table's file %s is damaged: %v", f.Path, err), fixForgetKeys)
			}
			if !batch.isFull() {
				continue
			}
			if err := batch.putIn(t.keys.index); err != nil {
				return nil, err
			}
		}
	}
	return t.keys.index, errors.Join(batch.addLogged(t.keys.unsaved), batch.putIn(t.keys.index))
}

func unpackStream(in *bytes.Reader) ([]byte, error) {
	stream, err := gzip.NewReader(in)
	if err != nil {
		return nil, err
	}
	stream.Multistream(false)
	return io.ReadAll(stream)
}

func (e *entries) addLogged(log []byte) error {
	for len(log) > 0 {
		var parts [2][]byte
		for i := range parts {
			length, size := binary.Uvarint(log)
			if size <= 0 || length > uint64(len(log)-size) {
				return io.ErrUnexpectedEOF
			}
			parts[i], log = log[size:size+int(length)], log[size+int(length):]
		}
		e.add(parts[0], parts[1])
	}
	return nil
}

func (t *table) readKeyFile(ctx context.Context, f keyFile) ([]byte, error) {
	packed, err := readFile(t.fs, t.pathOf(f.Path))
	if err == nil && len(packed) != f.Bytes { // gzip would not notice that whole streams are missing
		return nil, sink.Blocked(sink.CodeState, fmt.Sprintf("the table's file %s has %d bytes, and had %d", f.Path, len(packed), f.Bytes), fixForgetKeys)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return packed, err
	}
	now, err := t.load(ctx, t.stored.Identifier())
	if err != nil {
		return nil, err
	}
	if !strings.Contains(now.Properties()[keyFilesProperty], f.Path) {
		return nil, sink.ErrFenced
	}
	return nil, sink.Blocked(sink.CodeState, "the table's file "+f.Path+" is gone", fixForgetKeys)
}

// logKeys sets keys of the log.
func (t *table) logKeys(ctx context.Context, batch *entries) error {
	keys, values := batch.split()
	for i, key := range keys {
		for _, part := range [...][]byte{key, values[i]} {
			t.keys.unsaved = append(binary.AppendUvarint(t.keys.unsaved, uint64(len(part))), part...)
		}
	}
	if t.keys.index != nil {
		if err := t.keys.index.Put(keys, values); err != nil {
			return err
		}
	}
	if len(t.keys.unsaved) < maxUnsavedKeys {
		return nil
	}
	return t.saveKeys(ctx)
}

// saveKeys writes the unsaved entries to a file, behind those of the day's last files that are no larger. So the list stays short.
func (t *table) saveKeys(ctx context.Context) error {
	l := &t.keys
	if len(l.unsaved) == 0 {
		return nil
	}
	var stream bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&stream, gzip.BestSpeed)
	_, _ = packer.Write(l.unsaved) // to memory
	_ = packer.Close()
	packed, now := stream.Bytes(), time.Now().UTC().Truncate(time.Second)
	for len(l.files) > 0 {
		last := l.files[len(l.files)-1]
		if last.Bytes > 2*len(packed) || last.Bytes+len(packed) > maxKeyFile || last.Written.YearDay() != now.YearDay() {
			break
		}
		earlier, err := t.readKeyFile(ctx, last)
		if err != nil {
			return err
		}
		packed, l.files, l.replaced = append(earlier, packed...), l.files[:len(l.files)-1], append(l.replaced, last)
	}
	path := t.newPath(keyFolder, "-keys.gz")
	l.files, l.unsaved = append(l.files, keyFile{strings.TrimPrefix(path, t.pathOf("")), len(packed), now}), nil
	return writeFile(t.fs, path, packed)
}
