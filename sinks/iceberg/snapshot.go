package iceberg

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/apache/iceberg-go"
	tables "github.com/apache/iceberg-go/table"

	"github.com/colid/colid/resolver"
)

const (
	formatVersion = 2
	// snapshotProperty has the ID and the sequence number of the snapshot that the offsets were committed with.
	snapshotProperty = "colid.snapshot"
	// These mark the sink's snapshots.
	engineProperty, engineName = "engine-name", "colid"
)

// A head is what the next commit expects the table to have. A new table has no snapshot.
type head struct {
	snapshot *tables.Snapshot
	schema   *iceberg.Schema
}

func (h head) snapshotID() *int64 {
	if h.snapshot == nil {
		return nil
	}
	return &h.snapshot.SnapshotID
}

// checkAncestry holds a table that has been rolled back, since its offsets have not.
func checkAncestry(stored *tables.Table) error {
	var id, sequenceNumber int64
	if n, _ := fmt.Sscan(stored.Properties()[snapshotProperty], &id, &sequenceNumber); n < 2 {
		return nil
	}
	s := stored.CurrentSnapshot()
	for s != nil && s.SequenceNumber > sequenceNumber {
		if s.ParentSnapshotID == nil || stored.SnapshotByID(*s.ParentSnapshotID) == nil { // those before it have expired
			return nil
		}
		s = stored.SnapshotByID(*s.ParentSnapshotID)
	}
	if s != nil && s.SnapshotID == id {
		return nil
	}
	return foreign("it has been rolled back, and lacks rows that its offsets count", resolver.Fix{Note: fmt.Sprintf("make the snapshot %d its current one again", id)})
}

// nextSchema returns the schema for t.fields with the ID that it has or will get, and the updates that make it the current one.
func (t *table) nextSchema() (*iceberg.Schema, []tables.Update) {
	fields := icebergFields(t.fields)
	for i, f := range fields {
		if current, found := t.head.schema.FindFieldByID(f.ID); found && current.Doc != "" {
			fields[i].Doc = current.Doc
		}
	}
	known := t.stored.Metadata().Schemas()
	schema := iceberg.NewSchema(1+slices.MaxFunc(known, func(a, b *iceberg.Schema) int { return a.ID - b.ID }).ID, fields...)
	if schema.Equals(t.head.schema) {
		return t.head.schema, nil
	}
	if i := slices.IndexFunc(known, schema.Equals); i >= 0 {
		return known[i], []tables.Update{tables.NewSetCurrentSchemaUpdate(known[i].ID)}
	}
	return schema, []tables.Update{tables.NewAddSchemaUpdate(schema), tables.NewSetCurrentSchemaUpdate(-1)}
}

func (t *table) commitSnapshot(ctx context.Context) error {
	schema, updates := t.nextSchema()
	snapshot := &tables.Snapshot{
		SnapshotID: rand.Int64(), ParentSnapshotID: t.head.snapshotID(), SequenceNumber: t.draft.sequenceNumber, SchemaID: &schema.ID,
		TimestampMs: max(time.Now().UnixMilli(), t.stored.Metadata().LastUpdatedMillis()+1), Summary: t.summary(),
	}
	if err := t.writeManifests(snapshot, schema); err != nil {
		return err
	}
	state, err := json.Marshal(t.state)
	if err != nil {
		return err
	}
	updates = append(updates, tables.NewAddSnapshotUpdate(snapshot), t.moveMain(snapshot.SnapshotID), tables.NewSetPropertiesUpdate(iceberg.Properties{
		stateProperty: string(state), keyFilesProperty: t.keys.encodeFiles(), snapshotProperty: fmt.Sprint(snapshot.SnapshotID, snapshot.SequenceNumber),
	}))
	conditions := []tables.Requirement{tables.AssertRefSnapshotID(tables.MainBranch, t.head.snapshotID()), tables.AssertCurrentSchemaID(t.head.schema.ID)}
	t.draft.mayBeCommitted = true
	stored, err := t.commit(ctx, t.stored, t.openFS, conditions, updates)
	if err != nil {
		return err
	}
	t.stored, t.head = stored, head{snapshot, schema}
	return nil
}

// moveMain keeps any retention that has been set on the branch.
func (t *table) moveMain(snapshotID int64) tables.Update {
	var maxAge int64
	var minKept int
	for name, ref := range t.stored.Metadata().Refs() {
		if name == tables.MainBranch && ref.MaxSnapshotAgeMs != nil {
			maxAge = *ref.MaxSnapshotAgeMs
		}
		if name == tables.MainBranch && ref.MinSnapshotsToKeep != nil {
			minKept = *ref.MinSnapshotsToKeep
		}
	}
	return tables.NewSetSnapshotRefUpdate(tables.MainBranch, snapshotID, tables.BranchRef, 0, maxAge, minKept)
}

// summary has the counts that Iceberg's specification names.
func (t *table) summary() *tables.Summary {
	counts := map[string]int64{"total-equality-deletes": 0, "total-position-deletes": 0, "total-delete-files": 0, "total-records": 0, "total-data-files": 0, "total-files-size": 0}
	count := func(f *listedFile, ofData, ofRest string) {
		counts[ofRest+"-files-size"] += f.FileSizeBytes()
		if f.ContentType() == iceberg.EntryContentData {
			counts[ofData+"-data-files"]++
			counts[ofData+"-records"] += f.Count()
		} else {
			counts[ofRest+"-delete-files"]++
			counts[ofRest+"-position-deletes"] += f.Count()
		}
	}
	for _, f := range t.files.listed() {
		count(f, "total", "total")
		if f.entry == nil {
			count(f, "added", "added")
		}
	}
	for _, f := range t.files.removed {
		count(f, "deleted", "removed")
	}
	summary := &tables.Summary{Operation: tables.OpAppend, Properties: iceberg.Properties{engineProperty: engineName}}
	for name, n := range counts {
		summary.Properties[name] = strconv.FormatInt(n, 10)
	}
	switch deletes := len(t.files.removed) > 0 || counts["added-delete-files"] > 0; {
	case t.draft.compacts:
		summary.Operation = tables.OpReplace
	case deletes && counts["added-data-files"] > 0:
		summary.Operation = tables.OpOverwrite
	case deletes:
		summary.Operation = tables.OpDelete
	}
	return summary
}
