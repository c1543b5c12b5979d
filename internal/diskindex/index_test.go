package diskindex

import (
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

func TestAMissingDirectoryIsNamed(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()+"/missing")
	keys := randomKeys(rand.New(rand.NewPCG(1, 2)), 3000)
	if err := new(Index).Put(keys, keys); err == nil || !strings.Contains(err.Error(), "TMPDIR") {
		t.Errorf("got %v", err)
	}
}
