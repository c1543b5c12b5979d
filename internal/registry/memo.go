package registry

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"
	"weak"

	"github.com/colid/colid/avroid"
)

// A memo runs each request once. The request outlives a caller that stops waiting, so that
// a slow registry never keeps a transaction open and still gets to answer.
type memo[K comparable, V any] struct{ calls sync.Map }

type call[V any] struct {
	done  chan struct{}
	value V
	err   error
}

func (m *memo[K, V]) get(ctx context.Context, key K, request func(context.Context) (V, error)) (V, error) {
	stored, started := m.calls.LoadOrStore(key, &call[V]{done: make(chan struct{})})
	c := stored.(*call[V])
	if !started {
		go func() {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
			defer cancel()
			c.value, c.err = request(ctx)
			if c.err != nil {
				time.AfterFunc(forgetFailure, func() { m.calls.Delete(key) })
			}
			close(c.done)
		}()
	}
	select {
	case <-c.done:
		return c.value, c.err
	case <-ctx.Done():
		var none V
		return none, fmt.Errorf("the registry is slow to answer: %w", ctx.Err())
	}
}

// keptSchemas is how many of the schemas that were read last stay in memory though nothing uses them.
const keptSchemas = 512

// A schemaMemo forgets a schema that is neither in use nor among the newest, since most are of tables as they once were.
// While a schema is in use, every caller gets the same pointer.
type schemaMemo[K comparable] struct {
	memo[K, weak.Pointer[avroid.Schema]]
	newest [keptSchemas]atomic.Pointer[avroid.Schema]
	read   atomic.Uint64
}

func (m *schemaMemo[K]) get(ctx context.Context, key K, request func(context.Context) (*avroid.Schema, error)) (*avroid.Schema, error) {
	for {
		known, err := m.memo.get(ctx, key, func(ctx context.Context) (weak.Pointer[avroid.Schema], error) {
			schema, err := request(ctx)
			if err == nil {
				m.newest[m.read.Add(1)%keptSchemas].Store(schema)
			}
			return weak.Make(schema), err
		})
		if schema := known.Value(); schema != nil || err != nil {
			return schema, err
		}
		m.forget(key, known)
	}
}

// forget leaves alone a call that another goroutine has made since.
func (m *schemaMemo[K]) forget(key K, collected weak.Pointer[avroid.Schema]) {
	stored, found := m.calls.Load(key)
	if !found {
		return
	}
	c := stored.(*call[weak.Pointer[avroid.Schema]])
	select {
	case <-c.done:
		if c.value == collected {
			m.calls.CompareAndDelete(key, c)
		}
	default:
	}
}
