package iceberg

import (
	"context"
	"errors"
	"io/fs"
	"time"

	tables "github.com/apache/iceberg-go/table"
)

// expireSnapshots also removes the files that only those snapshots had. A failure harms no row, and so stops none.
func (t *table) expireSnapshots(ctx context.Context) {
	age, properties := t.settings.ExpireSnapshotsAfter, t.stored.Properties()
	if time.Now().Before(t.nextExpiry) || !properties.GetBool("gc.enabled", true) {
		return
	}
	// The newest of the old ones stays too. It was the current one within that age, perhaps just now, and a query may be reading it.
	snapshots, kept := t.stored.Metadata().Snapshots(), 1
	for _, s := range snapshots {
		if time.Since(time.UnixMilli(s.TimestampMs)) <= age {
			kept++
		}
	}
	if kept >= len(snapshots) {
		return
	}
	t.nextExpiry = time.Now().Add(min(age/4, time.Hour))
	err := expire(ctx, t.stored, age, max(kept, properties.GetInt(tables.MinSnapshotsToKeepKey, 0)))
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // the library also removes what an earlier expiry has
		t.log.Warn("could not expire snapshots", "topic", t.state.Topic, "error", err)
	}
}

func expire(ctx context.Context, before *tables.Table, age time.Duration, kept int) error {
	tx := before.NewTransaction()
	if err := tx.ExpireSnapshots(tables.WithOlderThan(age), tables.WithRetainLast(kept), tables.WithPostCommit(false)); err != nil {
		return err
	}
	staged, err := tx.StagedTable()
	if err != nil {
		return err
	}
	var expired []int64
	var newest int64
	for _, s := range before.Metadata().Snapshots() {
		if staged.SnapshotByID(s.SnapshotID) == nil {
			expired, newest = append(expired, s.SnapshotID), max(newest, s.SequenceNumber)
		}
	}
	after, err := tx.Commit(ctx)
	if err != nil || len(expired) == 0 {
		return err
	}
	// The library reads the manifests of each snapshot that stays, which on S3 would take minutes for a day's commits.
	fewer, err := tables.UpdateTableMetadata(after.Metadata(), []tables.Update{tables.NewRemoveSnapshotsUpdate(heirs(after, newest), false)}, "")
	if err != nil {
		return err
	}
	return tables.NewRemoveSnapshotsUpdate(expired, true).PostCommit(ctx, before, tables.New(after.Identifier(), fewer, "", after.FS, nil))
}

// heirs returns the snapshots that can have an expired one's file only if their parent, which stays, has it too.
// Those are the sink's, which add no file but new ones, after the newest expired one. The current one is never among them.
func heirs(stored *tables.Table, newestExpired int64) (ids []int64) {
	current := stored.CurrentSnapshot()
	for _, s := range stored.Metadata().Snapshots() {
		isOurs := s.Summary != nil && s.Summary.Properties[engineProperty] == engineName
		hasParent := s.ParentSnapshotID != nil && stored.SnapshotByID(*s.ParentSnapshotID) != nil
		if isOurs && hasParent && s.SequenceNumber > newestExpired && current != nil && s.SnapshotID != current.SnapshotID {
			ids = append(ids, s.SnapshotID)
		}
	}
	return ids
}
