// Package diskindex is a map in temporary files, for more keys than memory holds. It does not outlive its process.
//
// Each Put writes one sorted run, and runs of like size are merged. Keys come and go in batches, so that a
// run is read in one direction. Memory holds about three bytes for each key, and at most 50 MiB for a run of up to 16 GiB.
package diskindex

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"hash/maphash"
	"slices"
)

const (
	// maxKey is the longest key that is stored as it is.
	maxKey = 64
	// fanIn is how many runs of one size are merged.
	fanIn = 8
)

// An Index is empty at first. Use it from one goroutine at a time, and after an error only Close it.
type Index struct {
	// Obsolete, if set, lets a merge drop an entry. That may uncover the key's earlier values, which must be obsolete too.
	Obsolete func(value []byte) bool

	// runs are in the order of their age, the oldest first.
	runs  []*run
	block []byte
}

var seed = maphash.MakeSeed()

// A sortedKey is a key with its place in a batch. Most comparisons need only its first 16 bytes.
type sortedKey struct {
	high, low uint64
	place     int
}

// sortKeys returns the keys as they are stored, and their order. Equal keys keep theirs.
func sortKeys(keys [][]byte) (stored [][]byte, order []sortedKey) {
	stored, order = make([][]byte, len(keys)), make([]sortedKey, len(keys))
	for i, key := range keys {
		stored[i] = key
		if len(key) > maxKey {
			digest := sha256.Sum256(key)
			stored[i] = slices.Concat(stored[i][:maxKey+1-len(digest)], digest[:])
		}
		var start [16]byte
		copy(start[:], key)
		order[i] = sortedKey{binary.BigEndian.Uint64(start[:]), binary.BigEndian.Uint64(start[8:]), i}
	}
	slices.SortFunc(order, func(a, b sortedKey) int {
		switch {
		case a.high != b.high:
			return cmp.Compare(a.high, b.high)
		case a.low != b.low:
			return cmp.Compare(a.low, b.low)
		}
		return cmp.Or(bytes.Compare(stored[a.place], stored[b.place]), a.place-b.place)
	})
	return stored, order
}

// Put sets each key to the value in its place. Of equal keys the last counts.
func (x *Index) Put(keys, values [][]byte) error {
	if len(keys) == 0 {
		return nil
	}
	keys, order := sortKeys(keys)
	w := newRunWriter(len(keys))
	for i, key := range order {
		if i+1 == len(order) || !bytes.Equal(keys[key.place], keys[order[i+1].place]) {
			w.add(keys[key.place], values[key.place])
		}
	}
	if err := x.push(w); err != nil {
		return err
	}
	return x.mergeNewest()
}

func (x *Index) push(w *runWriter) error {
	r, err := w.finish()
	if err == nil && r.count > 0 {
		x.runs = append(x.runs, r)
	}
	return err
}

// Get calls found for each key that has a value, in any order. The value lasts until found returns.
func (x *Index) Get(keys [][]byte, found func(place int, value []byte) error) error {
	if len(x.runs) == 0 {
		return nil
	}
	keys, order := sortKeys(keys)
	type wanted struct {
		hash  uint64
		place int
	}
	missing := make([]wanted, len(order))
	for i, key := range order {
		missing[i] = wanted{maphash.Bytes(seed, keys[key.place]), key.place}
	}
	for _, r := range slices.Backward(x.runs) {
		if len(missing) == 0 || !r.overlaps(keys[missing[0].place], keys[missing[len(missing)-1].place]) {
			continue
		}
		reader, left := cursor{run: r, block: x.block}, missing[:0]
		for _, w := range missing {
			if !r.filter.mayHave(w.hash) || !reader.seek(keys[w.place]) {
				left = append(left, w)
			} else if err := found(w.place, reader.value); err != nil {
				return err
			}
		}
		if reader.err != nil {
			return reader.err
		}
		missing, x.block = left, reader.block
	}
	return nil
}

// mergeNewest merges from the oldest run that the newer ones far outweigh.
func (x *Index) mergeNewest() error {
	from, total, newer := -1, 0, 0
	for i, r := range slices.Backward(x.runs) {
		if r.count*(fanIn-1) <= newer {
			from, total = i, newer+r.count
		}
		newer += r.count
	}
	if from < 0 {
		return nil
	}
	w := newRunWriter(total)
	err := merge(x.runs[from:], func(key, value []byte) {
		if x.Obsolete == nil || !x.Obsolete(value) {
			w.add(key, value)
		}
	})
	x.closeFrom(from)
	return cmp.Or(x.push(w), err)
}

// merge yields each key of the runs once, in order, with its newest value.
func merge(runs []*run, yield func(key, value []byte)) error {
	var cursors []*cursor
	var err error
	advance := func(c *cursor) {
		if !c.next() {
			err = cmp.Or(err, c.err)
			cursors = slices.DeleteFunc(cursors, func(other *cursor) bool { return other == c })
		}
	}
	for _, r := range runs {
		c := &cursor{run: r}
		cursors = append(cursors, c)
		advance(c)
	}
	var least []*cursor
	for len(cursors) > 0 {
		least = append(least[:0], cursors[0])
		for _, c := range cursors[1:] {
			switch bytes.Compare(c.key, least[0].key) {
			case -1:
				least = append(least[:0], c)
			case 0:
				least = append(least, c)
			}
		}
		newest := least[len(least)-1]
		yield(newest.key, newest.value)
		for _, c := range least {
			advance(c)
		}
	}
	return err
}

func (x *Index) closeFrom(first int) {
	for _, r := range x.runs[first:] {
		r.close()
	}
	x.runs = slices.Delete(x.runs, first, len(x.runs))
}

// Close frees the files. The index may be nil.
func (x *Index) Close() {
	if x != nil {
		x.closeFrom(0)
	}
}
