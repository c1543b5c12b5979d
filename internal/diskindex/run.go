package diskindex

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"math/bits"
	"os"
	"sort"
)

const (
	// A block has blockEntries entries, or more if a run would have over maxBlocks. Large values end it early, at blockBytes.
	blockBytes   = 64 << 10
	blockEntries = 32
	maxBlocks    = 1 << 18
	// A run of up to bufferSize bytes stays in memory.
	bufferSize = 32 << 10
	// readAhead is how many bytes a merge reads at once, unless one block has more.
	readAhead = 64 << 10
)

// A run is entries in the order of their keys: the key's length, the value's as a varint, the key and the value.
type run struct {
	file   *os.File
	memory []byte
	count  int
	filter filter
	// starts has each block's offset, and then the run's length.
	starts []int64
	// firstKeys has each block's first key, one after the other, and keyEnds where each ends.
	firstKeys []byte
	keyEnds   []uint32
	lastKey   []byte
}

func (r *run) blocks() int { return len(r.keyEnds) }

func (r *run) firstKey(block int) []byte {
	if block == 0 {
		return r.firstKeys[:r.keyEnds[0]]
	}
	return r.firstKeys[r.keyEnds[block-1]:r.keyEnds[block]]
}

func (r *run) overlaps(first, last []byte) bool {
	return bytes.Compare(last, r.firstKey(0)) >= 0 && bytes.Compare(first, r.lastKey) <= 0
}

func (r *run) close() {
	if r.file != nil {
		r.file.Close()
		_ = os.Remove(r.file.Name()) // for a system that cannot remove an open file
	}
}

// A filter is a Bloom filter with all of a key's bits in one word.
type filter []uint64

func newFilter(keys int) filter {
	const keysPerWord, maxWords = 4, 4 << 20
	return make(filter, min(keys/keysPerWord+1, maxWords))
}

func (f filter) locate(hash uint64) (word *uint64, mask uint64) {
	place, _ := bits.Mul64(hash, uint64(len(f)))
	return &f[place], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63) | 1<<(hash>>18&63) | 1<<(hash>>24&63)
}

func (f filter) mayHave(hash uint64) bool {
	word, mask := f.locate(hash)
	return *word&mask == mask
}

// A runWriter takes entries in the order of their keys. finish reports its errors.
type runWriter struct {
	run
	perBlock, inBlock int
	flushed           int64
	err               error
}

func newRunWriter(atMost int) *runWriter {
	return &runWriter{run: run{filter: newFilter(atMost)}, perBlock: max(blockEntries, atMost/maxBlocks)}
}

func (w *runWriter) add(key, value []byte) {
	if at := w.flushed + int64(len(w.memory)); w.count == 0 || w.inBlock == w.perBlock || at-w.starts[len(w.starts)-1] >= blockBytes {
		w.starts, w.firstKeys = append(w.starts, at), append(w.firstKeys, key...)
		w.keyEnds, w.inBlock = append(w.keyEnds, uint32(len(w.firstKeys))), 0
	}
	w.inBlock++
	word, mask := w.filter.locate(maphash.Bytes(seed, key))
	*word |= mask
	w.count, w.lastKey = w.count+1, append(w.lastKey[:0], key...)
	w.memory = binary.AppendUvarint(append(w.memory, byte(len(key))), uint64(len(value)))
	w.memory = append(append(w.memory, key...), value...)
	if len(w.memory) > bufferSize {
		w.flush()
	}
}

func (w *runWriter) flush() {
	if w.file == nil && w.err == nil {
		w.file, w.err = os.CreateTemp("", "colid-index-")
		if w.err == nil {
			_ = os.Remove(w.file.Name()) // so that a killed process leaves nothing behind
		}
	}
	if w.err == nil {
		_, w.err = w.file.Write(w.memory)
	}
	w.flushed, w.memory = w.flushed+int64(len(w.memory)), w.memory[:0]
}

func (w *runWriter) finish() (*run, error) {
	w.starts = append(w.starts, w.flushed+int64(len(w.memory)))
	if w.flushed > 0 {
		w.flush()
		w.memory = nil
	}
	if w.err != nil {
		w.close()
		return nil, fmt.Errorf("the index of keys needs room in the directory that TMPDIR names: %w", w.err)
	}
	return &w.run, nil
}

// A cursor moves forward through a run.
type cursor struct {
	*run
	key, value []byte
	err        error
	// rest is what follows the entry, up to the block nextBlock. It lies in block, or in the run's memory.
	rest, block []byte
	nextBlock   int
}

// read takes one block, and as many more as fit in so many bytes.
func (c *cursor) read(first int, atMost int64) bool {
	c.nextBlock = first + 1
	for c.nextBlock < c.blocks() && c.starts[c.nextBlock+1]-c.starts[first] <= atMost {
		c.nextBlock++
	}
	start, end := c.starts[first], c.starts[c.nextBlock]
	if c.file == nil {
		c.rest = c.memory[start:end]
		return true
	}
	if int64(cap(c.block)) < end-start {
		c.block = make([]byte, 2*(end-start))
	}
	c.rest = c.block[:end-start]
	if _, err := c.file.ReadAt(c.rest, start); err != nil {
		c.err = fmt.Errorf("reading the index of keys: %w", err)
	}
	return c.err == nil
}

func (c *cursor) step() {
	size, width := binary.Uvarint(c.rest[1:])
	keyEnd := 1 + width + int(c.rest[0])
	c.key, c.value, c.rest = c.rest[1+width:keyEnd], c.rest[keyEnd:keyEnd+int(size)], c.rest[keyEnd+int(size):]
}

func (c *cursor) next() bool {
	if len(c.rest) == 0 && (c.nextBlock == c.blocks() || !c.read(c.nextBlock, readAhead)) {
		return false
	}
	c.step()
	return true
}

// seek reports whether the run has a key, which is not less than the one sought before.
func (c *cursor) seek(key []byte) bool {
	if c.err != nil {
		return false
	}
	if c.nextBlock < c.blocks() && bytes.Compare(c.firstKey(c.nextBlock), key) <= 0 {
		skip := sort.Search(c.blocks()-c.nextBlock-1, func(i int) bool { return bytes.Compare(c.firstKey(c.nextBlock+i+1), key) > 0 })
		if !c.read(c.nextBlock+skip, 0) {
			return false
		}
		c.step()
	}
	if c.nextBlock == 0 {
		return false
	}
	for {
		if order := bytes.Compare(c.key, key); order >= 0 || len(c.rest) == 0 {
			return order == 0
		}
		c.step()
	}
}
