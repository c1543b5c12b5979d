package registry

import (
	"context"
	"runtime"
	"testing"

	"github.com/colid/colid/avroid"
)

func TestOnlySchemasInUseOutliveTheNewest(t *testing.T) {
	var m schemaMemo[int]
	requests := map[int]int{}
	get := func(id int) *avroid.Schema {
		schema, err := m.get(t.Context(), id, func(context.Context) (*avroid.Schema, error) {
			requests[id]++
			return avroid.Parse(`"long"`)
		})
		if schema == nil || err != nil {
			t.Fatalf("schema %d: got %v, %v", id, schema, err)
		}
		return schema
	}
	const used, unused, newest = 0, 1, keptSchemas + 1
	inUse := get(used)
	for id := unused; id <= newest; id++ {
		get(id)
	}
	runtime.GC()
	if get(used) != inUse {
		t.Error("a schema that is in use was read again")
	}
	get(newest)
	get(unused)
	if requests[newest] != 1 || requests[unused] != 2 {
		t.Errorf("the newest schema was read %d times and an old one %d, want 1 and 2", requests[newest], requests[unused])
	}
}
