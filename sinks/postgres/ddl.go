package postgres

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/resolver"
)

// columnTypes returns a table's columns as the target has them, or nil if it has nothing of that name.
func columnTypes(ctx context.Context, tx pgx.Tx, s sink.State) (map[string]string, error) {
	var types map[string]string
	err := tx.QueryRow(ctx, `SELECT (SELECT coalesce(jsonb_object_agg(attname, format_type(atttypid, atttypmod)), '{}')
			FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1 AND relname = $2`,
		shortName(s.Schema), shortName(s.Name)).Scan(&types)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, nil
	}
	return types, err
}

func (c *commit) exec(ctx context.Context, statements ...string) error {
	if len(statements) == 0 {
		return nil
	}
	_, err := c.tx.Conn().PgConn().Exec(ctx, strings.Join(statements, ";\n")).ReadAll()
	return err
}

func (c *commit) alter(format string, args ...any) string {
	return "ALTER TABLE " + c.name + " " + fmt.Sprintf(format, args...)
}

func (c *commit) typeOf(column sink.Column) string {
	return sqlType(column.Type, c.After.Log, c.isKey(column))
}

func (c *commit) isKey(column sink.Column) bool { return slices.Contains(c.After.Key, column.ID) }

func (c *commit) changeTable(ctx context.Context) error {
	if !c.Before.Exists() {
		return c.create(ctx)
	}
	if err := c.move(ctx); err != nil {
		return err
	}
	change := sink.Diff(c.Before.Columns, c.After.Columns)
	var statements []string
	spare := func(step sink.Step) string { return fmt.Sprintf("%srenamed_%d", sink.OwnPrefix, step.To.ID) }
	for _, step := range change.Rename {
		statements = append(statements, c.alter("RENAME COLUMN %s TO %s", quote(step.From.Name), spare(step)))
	}
	for _, step := range change.Rename {
		statements = append(statements, c.alter("RENAME COLUMN %s TO %s", spare(step), quote(step.To.Name)))
	}
	for _, column := range change.Add {
		statements = append(statements, c.alter("ADD COLUMN %s %s", quote(column.Name), c.typeOf(column)))
	}
	for _, step := range change.Widen {
		if to := c.typeOf(step.To); to != c.typeOf(step.From) {
			statements = append(statements, c.alter("ALTER COLUMN %[1]s TYPE %[2]s USING %[1]s::%[2]s", quote(step.To.Name), to))
		}
	}
	rekeyed := !slices.Equal(c.Before.Key, c.After.Key)
	if err := c.exec(ctx, statements...); err != nil {
		return err
	}
	if rekeyed {
		if err := c.dropKey(ctx); err != nil {
			return err
		}
	}
	for _, step := range change.Merge {
		if err := c.exec(ctx, c.merge(step)); err != nil {
			return err
		}
	}
	if rekeyed {
		return c.addKey(ctx)
	}
	return nil
}

// claimName records that the table's name is ours, and returns the columns of anything that has it already.
func (c *commit) claimName(ctx context.Context) (map[string]string, error) {
	existing, err := columnTypes(ctx, c.tx, c.After)
	if err != nil {
		return nil, err
	}
	var owner string
	err = c.tx.QueryRow(ctx, `SELECT format('%s of the sink %s.%s', catalog_id, pipeline, sink) FROM _colid.tables WHERE target = $1 AND id <> $2`,
		c.name, c.id).Scan(&owner)
	switch {
	case err == nil && existing != nil:
		return nil, sink.Blocked(sink.CodeTableExists, fmt.Sprintf("%s is already the copy of %s", c.name, owner),
			resolver.Fix{Note: "copy the two with sinks that have different schemas, or drop that table if its source is gone"})
	case err == nil: // its table was dropped, and its worker must not write to ours
		_, err = c.tx.Exec(ctx, "UPDATE _colid.tables SET target = NULL, state = state - 'name', generation = generation + 1 WHERE target = $1", c.name)
	case errors.Is(err, pgx.ErrNoRows):
		err = nil
	}
	if err != nil {
		return nil, err
	}
	if _, err = c.tx.Exec(ctx, "UPDATE _colid.tables SET target = $2 WHERE id = $1", c.id, c.name); err != nil {
		return nil, err
	}
	return existing, ensureSchema(ctx, c.tx, c.After.Schema)
}

func (c *commit) nameTaken(more ...resolver.Fix) error {
	avoid := resolver.Fix{Note: fmt.Sprintf("rename or drop it, or keep the copy elsewhere with sinks.%s.schema", c.sink)}
	return sink.Blocked(sink.CodeTableExists, "the target already has "+c.name+", which colid did not create", append([]resolver.Fix{avoid}, more...)...)
}

func (c *commit) create(ctx context.Context) error {
	existing, err := c.claimName(ctx)
	if err != nil {
		return err
	}
	var statements []string
	if existing == nil {
		statements = append(statements, "CREATE TABLE "+c.name+" ()")
	} else if existing[sink.VersionColumn] != "bytea" {
		return c.nameTaken(resolver.Fix{Note: "or, if its rows are the source's, let the sink adopt it: run " + c.alter("ADD COLUMN %s bytea", sink.VersionColumn)})
	}
	var additions []string
	add := func(name, typ string) error {
		switch found := existing[name]; found {
		case "":
			additions = append(additions, "ADD COLUMN "+quote(name)+" "+typ)
		case typ:
		default:
			return sink.Blocked(sink.CodeTableExists, fmt.Sprintf("%s cannot be adopted, since its column %s is %s", c.name, name, found),
				resolver.Fix{Note: "run " + c.alter("ALTER COLUMN %s TYPE %s", quote(name), typ)})
		}
		return nil
	}
	for _, column := range c.After.Columns {
		if err := add(column.Name, c.typeOf(column)); err != nil {
			return err
		}
	}
	if err := errors.Join(add(sink.VersionColumn, "bytea"), add(sink.UnchangedColumn, "jsonb")); err != nil {
		return err
	}
	if len(c.After.Key) == 0 {
		additions = append(additions, "ADD COLUMN IF NOT EXISTS "+sink.OpColumn+" text")
	}
	if len(additions) > 0 {
		statements = append(statements, c.alter("%s", strings.Join(additions, ", ")))
	}
	if err := c.exec(ctx, statements...); err != nil || len(c.After.Key) == 0 {
		return err
	}
	if _, key, err := c.primaryKey(ctx); err != nil || key == columnList(c.After.KeyColumns()) {
		return err
	}
	return c.exec(ctx, c.alter("ADD PRIMARY KEY (%s)", columnList(c.After.KeyColumns())))
}

// move follows a table's rename or its change of schema.
func (c *commit) move(ctx context.Context) error {
	from := nameOf(c.Before)
	if from == c.name {
		return nil
	}
	existing, err := c.claimName(ctx)
	if err != nil {
		return err
	}
	if existing != nil {
		return c.nameTaken()
	}
	// Either schema may have a table with the other's name.
	spare := fmt.Sprintf("%smoved_%d", sink.OwnPrefix, c.id)
	statements := []string{fmt.Sprintf("ALTER TABLE %s RENAME TO %s", from, spare)}
	if c.Before.Schema != c.After.Schema {
		statements = append(statements, fmt.Sprintf("ALTER TABLE %s SET SCHEMA %s", tableName(c.Before.Schema, spare), quote(shortName(c.After.Schema))))
	}
	return c.exec(ctx, append(statements, fmt.Sprintf("ALTER TABLE %s RENAME TO %s", tableName(c.After.Schema, spare), quote(shortName(c.After.Name))))...)
}

// merge gives a column each row's newest value of the two. An event sets both, so as a rule only one has a value.
// But a dropped column keeps its value through events that leave a large one out, and that counts only if the other is the one left out.
func (c *commit) merge(step sink.Step) string {
	return strings.NewReplacer(
		"{table}", c.name, "{from}", quote(step.From.Name), "{to}", quote(step.To.Name), "{type}", c.typeOf(step.To), "{from type}", c.typeOf(step.From),
		"{origins}", sink.UnchangedColumn, "{from id}", fmt.Sprintf("'%d'", step.From.ID), "{to id}", fmt.Sprintf("'%d'", step.To.ID),
	).Replace(`UPDATE {table} SET ({to}, {from}, {origins}) = (
		SELECT CASE
				WHEN {from} IS NOT NULL AND __colid_from->'dropped' IS NULL THEN {from}::{type}
				WHEN {to} IS NOT NULL AND __colid_to->'dropped' IS NULL THEN {to}
				WHEN __colid_origin IS NOT NULL THEN coalesce({from}::{type}, {to})
			END, NULL::{from type}, nullif(jsonb_strip_nulls({origins} - {from id} || jsonb_build_object({to id}, __colid_origin)), '{}')
		FROM (SELECT {origins}->{from id} AS __colid_from, {origins}->{to id} AS __colid_to) origins, LATERAL (SELECT CASE
			WHEN __colid_from IS NOT NULL AND __colid_from->'dropped' IS NULL THEN __colid_from
			WHEN __colid_to->'dropped' IS NULL THEN __colid_to END AS __colid_origin) live
	) WHERE {from} IS NOT NULL OR {origins} ?| ARRAY[{from id}, {to id}]`)
}

// primaryKey returns the constraint's name and its columns as columnList spells them, or nothing.
func (c *commit) primaryKey(ctx context.Context) (name, columns string, err error) {
	err = c.tx.QueryRow(ctx, `SELECT conname, (SELECT string_agg('"' || replace(attname, '"', '""') || '"', ', ' ORDER BY array_position(conkey, attnum))
			FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY (conkey))
		FROM pg_constraint WHERE conrelid = $1::text::regclass AND contype = 'p'`, c.name).Scan(&name, &columns)
	if errors.Is(err, pgx.ErrNoRows) {
		err = nil
	}
	return name, columns, err
}

func (c *commit) dropKey(ctx context.Context) error {
	name, _, err := c.primaryKey(ctx)
	if err != nil || name == "" {
		return err
	}
	statements := []string{c.alter("DROP CONSTRAINT %s", quote(name))}
	for _, id := range c.Before.Key {
		statements = append(statements, c.alter("ALTER COLUMN %s DROP NOT NULL", quote(c.After.Columns[c.After.Index(id)].Name)))
	}
	return c.exec(ctx, statements...)
}

// addKey keeps each key's last event, if the table had no key and so has a row for each event.
func (c *commit) addKey(ctx context.Context) error {
	key := columnList(c.After.KeyColumns())
	check := c.checkUnique
	if len(c.Before.Key) == 0 {
		check = c.checkHistories
	}
	if err := check(ctx, key); err != nil {
		return err
	}
	keyless := fmt.Sprintf("FROM %s WHERE num_nulls(%s) > 0", c.name, key)
	var rows int64
	if err := c.tx.QueryRow(ctx, "SELECT count(*) "+keyless).Scan(&rows); err != nil {
		return err
	}
	if rows > 0 {
		return sink.Blocked(sink.CodeKeyChanged, fmt.Sprintf("the key is now (%s), and %d rows of the copy have no value for it", key, rows),
			resolver.Fix{Note: "run DELETE " + keyless + " in the target, and then have Debezium send the rows again", Command: "colid refresh --topic " + c.After.Topic})
	}
	var statements []string
	if len(c.Before.Key) == 0 {
		statements = append(statements, fmt.Sprintf(`DELETE FROM %[1]s WHERE ctid IN (SELECT ctid FROM (
			SELECT ctid, row_number() OVER (PARTITION BY %[2]s ORDER BY %[3]s DESC NULLS LAST) AS __colid_age FROM %[1]s) aged WHERE __colid_age > 1)`,
			c.name, key, sink.VersionColumn), fmt.Sprintf("DELETE FROM %s WHERE %s = 'd'", c.name, sink.OpColumn), c.alter("DROP COLUMN %s", sink.OpColumn))
	}
	if err := c.exec(ctx, append(statements, c.alter("ADD PRIMARY KEY (%s)", key))...); err != nil || c.After.KeySince == c.Before.KeySince {
		return err
	}
	return c.forgetKeys(ctx, c.tx)
}

// checkHistories refuses to take each key's last event for its row, unless its events read as those of one row.
// Otherwise deleting one of two duplicates would lose both, and a row that was given another value would stay under its old one too.
func (c *commit) checkHistories(ctx context.Context, key string) error {
	var unclear bool
	err := c.tx.QueryRow(ctx, fmt.Sprintf(`SELECT EXISTS (SELECT FROM (
			SELECT %[3]s AS op, lag(%[3]s, 1, 'd') OVER history AS previous, lead(%[3]s) OVER history AS following
			FROM %[1]s WHERE num_nulls(%[2]s) = 0 WINDOW history AS (PARTITION BY %[2]s ORDER BY %[4]s NULLS FIRST, ctid)
		) events WHERE CASE op WHEN 'c' THEN previous <> 'd' WHEN 'r' THEN previous <> 'd' AND following IN ('u', 'd')
			WHEN 'u' THEN previous = 'd' AND NOT $1 WHEN 'd' THEN previous = 'd' END)`,
		c.name, key, sink.OpColumn, sink.VersionColumn), c.After.Flat).Scan(&unclear) // a flat insert may count as an update
	if err != nil || !unclear {
		return err
	}
	return c.mustStartAgain(key, "rows have shared or changed it before, so their events do not say which of them remain")
}

// checkUnique refuses a key that two rows share. In the source they do not, so the copy has missed a rewrite or a late event.
func (c *commit) checkUnique(ctx context.Context, key string) error {
	var shared bool
	err := c.tx.QueryRow(ctx, fmt.Sprintf("SELECT EXISTS (SELECT FROM %[1]s WHERE num_nulls(%[2]s) = 0 GROUP BY %[2]s HAVING count(*) > 1)", c.name, key)).Scan(&shared)
	if err != nil || !shared {
		return err
	}
	return c.mustStartAgain(key, "some rows of the copy have the same value for it")
}

func (c *commit) mustStartAgain(key, why string) error {
	return sink.Blocked(sink.CodeKeyChanged, fmt.Sprintf("the key is now (%s), and %s", key, why),
		resolver.Fix{Note: "run DELETE FROM " + c.name + " in the target, and then have Debezium send the rows again", Command: "colid refresh --topic " + c.After.Topic})
}
