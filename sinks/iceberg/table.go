package iceberg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	storage "github.com/apache/iceberg-go/io"
	tables "github.com/apache/iceberg-go/table"

	"github.com/colid/colid/internal/diskindex"
	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/resolver"
)

// stateProperty has the sink.State.
const stateProperty = "colid.state"

type table struct {
	*target
	owner string
	// state is as of the last Write, and fields are those of the rows that are written now.
	state  sink.State
	fields []field

	// stored is nil until the table exists. It may show others' commits, so only head says what we build on.
	stored *tables.Table
	head   head
	openFS tables.FSysF
	fs     storage.IO
	// draft is the next commit, or nil if nothing has been written since the last.
	draft *draft

	// These are read when they are first needed.
	files *fileSet
	index *diskindex.Index
	keys  keyLog

	// open is the data file that new rows go to, if writer is not nil. reserved is its part of the target's buffered.
	open     *dataFile
	writer   *fileWriter
	reserved int64

	swept                      bool
	nextCompaction, nextExpiry time.Time
}

func (t *target) Open(ctx context.Context, id string) (sink.Table, sink.State, error) {
	opened := &table{target: t, owner: t.ownerOf(id), state: sink.State{Format: sink.Format}}
	err := opened.takeOver(ctx)
	return opened, opened.state, classify(err)
}

func (t *table) takeOver(ctx context.Context) error {
	found, err := t.find(ctx, t.owner)
	if err != nil || found == nil {
		return err
	}
	t.use(found)
	t.state, err = sink.DecodeState([]byte(found.Properties()[stateProperty]))
	if err != nil {
		return err
	}
	if err := t.keys.decodeFiles(found.Properties()[keyFilesProperty]); err != nil {
		return err
	}
	if err := t.checkMetadata(); err != nil {
		return err
	}
	return t.followName(ctx)
}

func (t *table) use(stored *tables.Table) {
	t.stored, t.openFS = stored, stored.FS
	t.head = head{snapshot: stored.CurrentSnapshot(), schema: stored.Schema()}
}

// checkMetadata holds a table on which another engine has done what the next commit would undo or get wrong.
func (t *table) checkMetadata() error {
	if version := t.stored.Metadata().Version(); version != formatVersion {
		return foreign(fmt.Sprintf("it has the format version %d, and colid writes %d", version, formatVersion))
	}
	if t.head.snapshot != nil && !t.state.Exists() {
		return sink.Blocked(sink.CodeState, "the table has rows, and has lost its offsets in the property "+stateProperty, sink.FixRebuild)
	}
	if err := checkFields(t.head.schema.Fields(), rowFields(t.state, len(t.state.Key) > 0), ""); err != nil {
		return err
	}
	return checkAncestry(t.stored)
}

// checkFields refuses a field that the next commit would drop, or give a narrower type.
func checkFields(stored []iceberg.NestedField, ours []field, within string) error {
	for _, f := range stored {
		name, place := within+f.Name, placeOf(ours, f.ID)
		if place < 0 {
			return foreign("it has the column "+name+", whose values the sink could not keep", resolver.Fix{Note: "drop that column"})
		}
		if nested, isNested := f.Type.(iceberg.NestedType); isNested {
			if err := checkFields(nested.Fields(), ours[place].parts, name+"."); err != nil {
				return err
			}
		} else if written := ours[place].icebergType(); !f.Type.Equals(written) {
			return foreign(fmt.Sprintf("its column %s has the type %s, and the sink writes %s", name, f.Type, written))
		}
	}
	return nil
}

// enter waits for the table's turn to read and write files. Call leave afterwards, whatever it returns.
func (t *table) enter(ctx context.Context) (err error) {
	t.writers <- struct{}{}
	if t.stored == nil {
		if err := t.createTable(ctx); err != nil {
			return err
		}
	}
	if t.draft == nil { // storage credentials may have expired
		t.fs, err = t.openFS(ctx)
	}
	if err == nil && t.files == nil {
		t.files, err = loadFiles(ctx, t.fs, t.head.snapshot)
	}
	return err
}

func (t *table) leave() { <-t.writers }

func (t *table) createTable(ctx context.Context) error {
	name := t.nameOf(t.state)
	if _, err := t.claimName(ctx, t.owner, name); err != nil {
		return err
	}
	if found, err := t.find(ctx, t.owner); err != nil || found != nil { // another worker may have created it since Open, and renamed it
		return cmp.Or(err, sink.ErrFenced)
	}
	created, err := t.create(ctx, name, iceberg.Properties{ownerProperty: t.owner})
	if errors.Is(err, catalog.ErrTableAlreadyExists) {
		return t.nameIsTaken(ctx, name, err)
	}
	if err != nil {
		return err
	}
	t.use(created)
	return nil
}

func (t *table) Write(ctx context.Context, b *sink.Batch) error {
	if !b.After.Exists() { // there is no place for its offsets, and nothing is lost by reading the records again
		return nil
	}
	t.state = b.After
	defer t.leave()
	if err := t.enter(ctx); err != nil {
		return classify(err)
	}
	t.begin()
	err := t.apply(ctx, b)
	t.state = b.After // the rows may have changed MayLack
	return classify(err)
}

func (t *table) apply(ctx context.Context, b *sink.Batch) error {
	if err := t.mergeColumns(ctx, b); err != nil {
		return err
	}
	if err := t.useFields(rowFields(b.After, len(b.After.Key) > 0)); err != nil {
		return err
	}
	if b.Before.Exists() && !slices.Equal(b.Before.Key, b.After.Key) {
		if err := t.changeKey(ctx, b); err != nil {
			return err
		}
	}
	if b.Truncates() {
		if err := t.truncate(ctx); err != nil {
			return err
		}
	}
	if err := t.writeRows(ctx, b); err != nil {
		return err
	}
	return t.limitMemory()
}

func (t *table) useFields(fields []field) error {
	if reflect.DeepEqual(fields, t.fields) {
		return nil
	}
	t.fields = fields
	return t.finishFile()
}

func (t *table) Commit(ctx context.Context) error {
	if t.draft == nil {
		return nil
	}
	defer t.leave()
	if err := t.enter(ctx); err != nil {
		return classify(err)
	}
	if err := t.commitDraft(ctx); err != nil {
		return classify(err)
	}
	if err := t.followName(ctx); err != nil {
		return classify(err)
	}
	if err := t.compact(ctx); err != nil {
		return classify(err)
	}
	t.expireSnapshots(ctx)
	return nil
}

// Expire takes effect with the next commit.
func (t *table) Expire(context.Context) error {
	t.keys.expire(time.Now().Add(-sink.KeyRetention))
	return nil
}

func (t *table) Close() {
	if t.writer != nil {
		t.writer.abandon()
	}
	if t.draft != nil && !t.draft.mayBeCommitted {
		removeFiles(t.fs, t.draft.created...)
	}
	t.buffered.Add(-t.reserved)
	t.index.Close()
	t.keys.index.Close()
}
