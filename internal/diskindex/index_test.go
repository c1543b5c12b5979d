package diskindex

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

func randomKeys(random *rand.Rand, count int) (keys [][]byte) {
	for range count {
		prefix := strings.Repeat("k", []int{0, 0, 15, 60, 200}[random.IntN(5)])
		keys = append(keys, fmt.Append(nil, prefix, random.IntN(8000)))
	}
	return keys
}

func TestAnIndexAgreesWithAMap(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	random, want, obsolete := rand.New(rand.NewPCG(1, 2)), map[string]string{}, map[string]bool{}
	index := &Index{Obsolete: func(value []byte) bool { return obsolete[string(value)] }}
	defer index.Close()
	for round := range 150 {
		keys := randomKeys(random, []int{0, 1, 40, 3000}[random.IntN(4)])
		var values [][]byte
		for i, key := range keys {
			values = append(values, fmt.Append(nil, round, "/", i, strings.Repeat(".", random.IntN(3)*70)))
			obsolete[want[string(key)]], want[string(key)] = true, string(values[i])
		}
		if err := index.Put(keys, values); err != nil {
			t.Fatal(err)
		}
		keys = randomKeys(random, 500)
		got := make([]string, len(keys))
		err := index.Get(keys, func(place int, value []byte) error {
			got[place] += string(value)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		for i, key := range keys {
			if got[i] != want[string(key)] {
				t.Fatalf("round %d: %s has %q, want %q", round, key, got[i], want[string(key)])
			}
		}
	}
	if len(index.runs) > 20 {
		t.Errorf("there are %d runs", len(index.runs))
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("a kill would leave %v behind", left)
	}
}

func TestLargeValuesAreReadAFewAtATime(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	const size = 40 << 10
	var keys, values [][]byte
	for i := range byte(100) {
		keys, values = append(keys, []byte{i}), append(values, bytes.Repeat([]byte{i}, size))
	}
	var index Index
	defer index.Close()
	if err := index.Put(keys, values); err != nil {
		t.Fatal(err)
	}
	c := cursor{run: index.runs[0]}
	for i := range keys {
		if !c.next() || !bytes.Equal(c.value, values[i]) || cap(c.block) > 5*size {
			t.Fatalf("entry %d has the key %v, and took %d bytes: %v", i, c.key, cap(c.block), c.err)
		}
	}
	found := 0
	err := index.Get(keys[33:], func(i int, value []byte) error {
		if bytes.Equal(value, values[33+i]) {
			found++
		}
		return nil
	})
	if err != nil || found != len(keys[33:]) {
		t.Errorf("found %d values: %v", found, err)
	}
}

func TestAMissingDirectoryIsNamed(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	keys := randomKeys(rand.New(rand.NewPCG(1, 2)), 3000)
	if err := new(Index).Put(keys, keys); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v", err)
	}
}
