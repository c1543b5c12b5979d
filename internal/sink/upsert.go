package sink

import (
	"context"

	"github.com/colid/colid/resolver"
)

// Rows is a table with a key, while one batch is written to it. Each method sees what the earlier ones have put.
type Rows interface {
	// LookUp returns what the target knows of each key.
	LookUp(ctx context.Context, keys []Row) ([]Stored, error)
	// Complete replaces the rows' Unchanged cells with the stored ones.
	Complete(ctx context.Context, rows []Write) error
	// Put stores rows and deleted keys.
	Put(ctx context.Context, rows []Write) error

	// KeyChangeAt returns the stored change, or one that has only its position.
	KeyChangeAt(ctx context.Context, at resolver.Position) (KeyChange, error)
	// KeyChangesFrom returns the changes that left any of the keys.
	KeyChangesFrom(ctx context.Context, keys [][]byte) ([]KeyChange, error)
	PutKeyChange(ctx context.Context, change KeyChange) error
}

type upsert struct {
	*Batch
	Rows
}

// Upsert applies the batch's events to a table with a key.
func (b *Batch) Upsert(ctx context.Context, rows Rows) error {
	stored, err := rows.LookUp(ctx, b.Keys)
	if err != nil {
		return err
	}
	c, writes := upsert{b, rows}, b.Fold(stored)
	changedKeys, err := c.noteChangedKeys(ctx, writes)
	if err != nil {
		return err
	}
	if err := rows.Put(ctx, writes.Rows); err != nil {
		return err
	}
	return c.carryValues(ctx, changedKeys)
}
