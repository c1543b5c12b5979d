package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/resolver"
)

func (c *commit) KeyChangeAt(ctx context.Context, at resolver.Position) (sink.KeyChange, error) {
	change := sink.KeyChange{At: at}
	err := c.tx.QueryRow(ctx, "SELECT change FROM _colid.changed_keys WHERE table_id = $1 AND position = $2", c.id, sink.AppendPosition(nil, at)).Scan(&change)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return change, err
}

func (c *commit) KeyChangesFrom(ctx context.Context, keys [][]byte) ([]sink.KeyChange, error) {
	rows, _ := c.tx.Query(ctx, "SELECT change FROM _colid.changed_keys WHERE old_key = ANY ($2) AND table_id = $1", c.id, keys)
	return pgx.CollectRows(rows, pgx.RowTo[sink.KeyChange])
}

func (c *commit) PutKeyChange(ctx context.Context, change sink.KeyChange) error {
	_, err := c.tx.Exec(ctx, `INSERT INTO _colid.changed_keys (table_id, position, old_key, change) VALUES ($1, $2, $3, $4)
		ON CONFLICT (table_id, position) DO UPDATE SET old_key = excluded.old_key, change = excluded.change`,
		c.id, sink.AppendPosition(nil, change.At), change.OldKey, change)
	return err
}
