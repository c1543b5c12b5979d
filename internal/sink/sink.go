// Package sink keeps a target's tables equal to the source's, from the canonical topics and the catalog.
// It has all that does not depend on the kind of target, and keeps these promises:
//
//   - Columns go by ID. Plan alone decides what a changed table needs.
//   - A Batch is never split between commits: it has the change of the table, the rows, and the offsets after them.
//   - The order in which partitions are read does not change the result. Batch.Fold alone decides which event counts.
//   - After any failure a table starts again from the State that the target has stored, so there is one way to recover.
//
// Merging the partitions by position would need no versions in the target, and lost: an empty partition
// may be one that lags.
package sink

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/colid/colid/avroid"
	"github.com/colid/colid/resolver"
)

// A Target is where a sink's tables are. A *resolver.BlockedError from it holds one table, and other errors are retried.
type Target interface {
	// Open takes a table over. Of two workers that have opened it, one gets ErrFenced for its commits. id is the catalog's.
	Open(ctx context.Context, id string) (Table, State, error)
	// ColumnName returns a name that the target accepts. If that is not the name itself, it has the ID in it.
	ColumnName(name string, id int) string
	// Encoder returns how a record's values of one type become cells of a column.
	Encoder(from avroid.Column, to Column, log resolver.Log) Encoder
	// CommitInterval is the least time between two commits of a table. Zero says that each Write commits by itself.
	CommitInterval() time.Duration
	Close()
}

// A KeySpeller is a Target in which two cells may differ and be one key, as 1.5 and 1.50 are.
type KeySpeller interface {
	// SpellKey returns the same bytes for all cells of the column that the target takes as equal.
	SpellKey(c Column, cell []byte) []byte
}

// An Encoder appends a value that is not null. Its error says why the target cannot hold the value, and never quotes it.
type Encoder func(dst []byte, v avroid.Value) ([]byte, error)

// A Table is one open table of a Target. Its methods are called one at a time, and after an error only Close.
type Table interface {
	// Write applies a batch.
	Write(ctx context.Context, b *Batch) error
	// Commit stores all that has been written, whole or not at all.
	Commit(ctx context.Context) error
	// HasValues reports whether any row has a value in the column.
	HasValues(ctx context.Context, s State, c Column) (bool, error)
	// Incomplete counts the rows that lack an unchanged large value of one of the columns.
	Incomplete(ctx context.Context, s State, columns []Column) (int64, error)
	// Expire forgets deleted keys that are too old to matter.
	Expire(ctx context.Context) error
	// Close forgets what is not committed.
	Close()
}

// KeyRetention is how long a deleted or changed key matters: twice as long as Kafka keeps a record by default.
const KeyRetention = 14 * 24 * time.Hour

// ErrFenced says that another worker has opened the table since.
var ErrFenced = errors.New("another worker has taken the table over")

// Options adjust Run.
type Options struct {
	// InstanceID names this worker in the sink's group.
	InstanceID string
	// Logger never gets a row's values.
	Logger *slog.Logger
	// UntilCaughtUp stops once every table is held or at the end offsets that it had at the start.
	UntilCaughtUp bool
	// OnCommit, if set, is told of each commit. OnReady is told whether the worker is in its group, or has no tables to join it for.
	OnCommit func(topic string, events int)
	OnReady  func(ready bool)
}
