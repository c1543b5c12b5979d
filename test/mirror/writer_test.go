//go:build integration

package mirror_test

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"time"
)

// firstRows is how many each table has before the connector starts.
const firstRows = 100

// A writer inserts, updates, deletes and changes keys in whatever tables the source has at that moment.
type writer struct {
	source  database
	random  *mathrand.Rand
	nextKey int
	// statements counts those that the source has accepted.
	statements int
}

func (w *writer) value(table string, c column) string {
	n := w.random.IntN(100_000)
	base, _, _ := strings.Cut(c.typ, "(")
	switch {
	case c.takesNull && n%7 == 0:
		return "NULL"
	case base == "bigint":
		return fmt.Sprint(n, "000000")
	case strings.HasPrefix(base, "int"):
		return fmt.Sprint(n)
	case base == "numeric", base == "decimal", base == "real", base == "double precision":
		return fmt.Sprintf("%d.%04d", n, w.random.IntN(10_000))
	case base == "boolean":
		return fmt.Sprint(n%2 == 0)
	case base == "date", strings.HasPrefix(base, "timestamp"):
		layout := map[bool]string{true: time.DateOnly, false: "2006-01-02 15:04:05.000000"}[base == "date"]
		return "'" + time.UnixMicro(w.random.Int64N(2e15)).UTC().Format(layout) + "'"
	case base == "uuid":
		return fmt.Sprintf("'%032x'", w.random.Uint64())
	case base == "jsonb":
		return fmt.Sprintf(`'{"n": [%d, null]}'`, n)
	case strings.HasSuffix(table, "document"): // too long and too random to stay in its row
		var text strings.Builder
		for text.Len() < 4000 {
			text.WriteString(rand.Text())
		}
		return "'" + text.String() + "'"
	}
	return fmt.Sprintf("'%.9s é %d'", c.name, n)
}

func (w *writer) insert(table string, columns []column) string {
	w.nextKey++
	var names, values []string
	for _, c := range columns {
		value := w.value(table, c)
		if c.key {
			value = fmt.Sprint(w.nextKey)
		}
		names, values = append(names, c.name), append(values, value)
	}
	return fmt.Sprintf("INSERT INTO %s (%s) VALUES (%s)", table, strings.Join(names, ", "), strings.Join(values, ", "))
}

func (w *writer) statement(table string, columns []column) string {
	key := columns[slices.IndexFunc(columns, func(c column) bool { return c.key })].name
	oneRow := fmt.Sprintf("%[1]s = (SELECT k FROM (SELECT min(%[1]s) AS k FROM %[2]s WHERE abs(%[1]s) >= %[3]d) one)", key, table, w.random.IntN(w.nextKey+1))
	switch dice, c := w.random.IntN(10), columns[w.random.IntN(len(columns))]; {
	case dice < 2:
		return w.insert(table, columns)
	case dice < 3:
		return fmt.Sprintf("DELETE FROM %s WHERE %s", table, oneRow)
	case c.key:
		w.nextKey++
		return fmt.Sprintf("UPDATE %s SET %s = %d WHERE %s", table, key, w.nextKey, oneRow)
	default:
		return fmt.Sprintf("UPDATE %s SET %s = %s WHERE %s", table, c.name, w.value(table, c), oneRow)
	}
}

// round sends a statement to each of the application's tables.
func (w *writer) round(ctx context.Context, statement func(string, []column) string) error {
	tables, err := w.source.tables(ctx)
	delete(tables, "public.django_migrations")
	for _, table := range slices.Sorted(maps.Keys(tables)) {
		if _, err := w.source.ExecContext(ctx, statement(table, tables[table])); err != nil {
			return err
		}
		w.statements++
	}
	return err
}

// during writes before a migration, while it runs and after it, and ends with a new row in each table. If quiet, it only
// writes after it.
func (w *writer) during(ctx context.Context, migrate func() error, quiet bool) error {
	const roundsOnEachSide, pause = 10, 5 * time.Millisecond
	if quiet {
		if err := migrate(); err != nil {
			return err
		}
		migrate = func() error { return nil }
	}
	migrated := make(chan error, 1)
	for round, last := 0, -1; round != last && ctx.Err() == nil; round++ {
		if round == roundsOnEachSide {
			go func() { migrated <- migrate() }()
		}
		// As for any application, a statement that meets the migration may fail.
		if err := w.round(ctx, w.statement); err != nil && (round < roundsOnEachSide || last >= 0) {
			return err
		}
		select {
		case err := <-migrated:
			if err != nil {
				return err
			}
			last = round + roundsOnEachSide
		case <-time.After(pause):
		}
	}
	return w.round(ctx, w.insert)
}
