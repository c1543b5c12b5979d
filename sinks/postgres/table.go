package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/colid/colid/internal/sink"
)

type table struct {
	*target
	id         int32
	generation int64
	// hasMetOldKey says that an insert has had a key that was there already, as those of a refresh do.
	hasMetOldKey bool
}

func (t *target) Open(ctx context.Context, id string) (sink.Table, sink.State, error) {
	opened := &table{target: t}
	var state sink.State
	err := t.transact(ctx, func(tx pgx.Tx) error {
		var stored []byte
		err := tx.QueryRow(ctx, `UPDATE _colid.tables SET generation = generation + 1 WHERE (pipeline, sink, catalog_id) = ($1, $2, $3)
			RETURNING id, generation, state`, t.pipeline, t.sink, id).Scan(&opened.id, &opened.generation, &stored)
		if errors.Is(err, pgx.ErrNoRows) {
			err = tx.QueryRow(ctx, `INSERT INTO _colid.tables AS t (pipeline, sink, catalog_id) VALUES ($1, $2, $3)
				ON CONFLICT (pipeline, sink, catalog_id) DO UPDATE SET generation = t.generation + 1
				RETURNING id, generation, state`, t.pipeline, t.sink, id).Scan(&opened.id, &opened.generation, &stored)
		}
		if err != nil {
			return err
		}
		if state, err = sink.DecodeState(stored); err != nil {
			return err
		}
		existing, err := columnTypes(ctx, tx, state)
		if err != nil || existing[sink.VersionColumn] != "" {
			return err
		}
		state = sink.State{Format: sink.Format} // it was dropped, or never made
		return opened.forgetKeys(ctx, tx, "UPDATE _colid.tables SET state = NULL, target = NULL WHERE id = $1")
	})
	return opened, state, classify(err)
}

// forgetKeys removes the table's deleted and changed keys, and runs any more statements with its ID.
func (t *table) forgetKeys(ctx context.Context, tx pgx.Tx, more ...string) error {
	for _, statement := range append(more, "DELETE FROM _colid.deleted_keys WHERE table_id = $1", "DELETE FROM _colid.changed_keys WHERE table_id = $1") {
		if _, err := tx.Exec(ctx, statement, t.id); err != nil {
			return err
		}
	}
	return nil
}

// A commit is one batch in its transaction.
type commit struct {
	*table
	*sink.Batch
	tx   pgx.Tx
	name string
}

// Commit has nothing left to do, since each Write is a transaction.
func (*table) Commit(context.Context) error { return nil }

func (*table) Close() {}

func (t *table) Write(ctx context.Context, b *sink.Batch) error {
	return classify(t.transact(ctx, func(tx pgx.Tx) error {
		c := &commit{table: t, Batch: b, tx: tx, name: nameOf(b.After)}
		if err := c.storeState(ctx); err != nil || !b.After.Exists() {
			return err
		}
		if err := c.changeTable(ctx); err != nil {
			return err
		}
		mayLack := b.After.MayLack
		if err := c.writeRows(ctx); err != nil || mayLack == b.After.MayLack {
			return err
		}
		return c.storeState(ctx)
	}))
}

func (c *commit) storeState(ctx context.Context) error {
	state, err := json.Marshal(c.After)
	if err != nil {
		return err
	}
	done, err := c.tx.Exec(ctx, "UPDATE _colid.tables SET state = $3 WHERE id = $1 AND generation = $2", c.id, c.generation, state)
	if err == nil && done.RowsAffected() == 0 {
		return sink.ErrFenced
	}
	return err
}

func (t *table) HasValues(ctx context.Context, s sink.State, c sink.Column) (has bool, err error) {
	err = t.transact(ctx, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, fmt.Sprintf("SELECT EXISTS (SELECT FROM %s WHERE %s IS NOT NULL)", nameOf(s), quote(c.Name))).Scan(&has)
	})
	return has, classify(err)
}

func (t *table) Incomplete(ctx context.Context, s sink.State, columns []sink.Column) (rows int64, err error) {
	lacks := []string{"false"}
	for _, c := range columns {
		lacks = append(lacks, fmt.Sprintf("%s ? '%d' AND %s IS NULL", sink.UnchangedColumn, c.ID, quote(c.Name)))
	}
	err = t.transact(ctx, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, fmt.Sprintf("SELECT count(*) FROM %s WHERE %s", nameOf(s), strings.Join(lacks, " OR "))).Scan(&rows)
	})
	return rows, classify(err)
}

func (t *table) Expire(ctx context.Context) error {
	return classify(t.transact(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `WITH deleted AS (DELETE FROM _colid.deleted_keys WHERE table_id = $1 AND written_at < now() - $2::interval)
			DELETE FROM _colid.changed_keys WHERE table_id = $1 AND written_at < now() - $2::interval`, t.id, sink.KeyRetention)
		return err
	}))
}
