//go:build integration

package mirror_test

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // registers the driver

	"github.com/colid/colid/test/internal/harness"
	"github.com/colid/colid/test/internal/lake"
)

// A database is a source or a copy.
type database struct {
	*sql.DB
	isMySQL bool
}

func createDatabase(t *testing.T, server *harness.Postgres, name string) database {
	t.Helper()
	harness.Require(t, server.Exec(t.Context(), "postgres", "CREATE DATABASE "+name))
	db, err := sql.Open("pgx", server.URL(name)+"&default_query_exec_mode=simple_protocol")
	harness.Require(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return database{DB: db}
}

type column struct {
	name, typ      string
	key, takesNull bool
}

// isColids reports whether a copy may have a column that its source lacks.
func isColids(column string) bool {
	return strings.HasPrefix(column, "__colid_") || strings.HasPrefix(column, "__dpone__dropped__")
}

// texts returns a query's rows. A null is spelled as COPY spells it.
func (d database) texts(ctx context.Context, query string) (all [][]string, err error) {
	rows, err := d.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	for err == nil && rows.Next() {
		cells, pointers := make([]sql.NullString, len(names)), make([]any, len(names))
		for i := range cells {
			pointers[i] = &cells[i]
		}
		err = rows.Scan(pointers...)
		row := make([]string, len(cells))
		for i, cell := range cells {
			if row[i] = cell.String; !cell.Valid {
				row[i] = null
			}
		}
		all = append(all, row)
	}
	if err != nil {
		return nil, err
	}
	return all, rows.Err()
}

const null = lake.Null

// A null in a column with a default would reach Kafka as the default, so takesNull leaves those out.
const (
	postgresColumns = `SELECT nspname || '.' || relname, attname, format_type(atttypid, atttypmod),
			EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND attnum = ANY (indkey))::int, (NOT attnotnull AND NOT atthasdef)::int
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace JOIN pg_attribute ON attrelid = c.oid
		WHERE relkind = 'r' AND nspname IN ('public', 'archive', 'shop') AND attnum > 0 AND NOT attisdropped ORDER BY attnum`
	mysqlColumns = `SELECT concat(table_schema, '.', table_name), column_name, column_type, column_key = 'PRI', is_nullable = 'YES' AND column_default IS NULL
		FROM information_schema.columns WHERE table_schema = 'shop' ORDER BY ordinal_position`
)

// tables returns each table's columns, by its qualified name.
func (d database) tables(ctx context.Context) (map[string][]column, error) {
	query := postgresColumns
	if d.isMySQL {
		query = mysqlColumns
	}
	rows, err := d.texts(ctx, query)
	tables := map[string][]column{}
	for _, r := range rows {
		tables[r[0]] = append(tables[r[0]], column{name: r[1], typ: r[2], key: r[3] == "1", takesNull: r[4] == "1"})
	}
	return tables, err
}

// A table is each cell as its own database prints it, by the row's key and the column's name.
type table struct {
	columns, key []string
	rows         map[string]map[string]string
}

// newTable leaves out colid's own columns. A key that comes twice makes a surplus row.
func newTable(columns, key []string, rows [][]string) table {
	t := table{columns: slices.DeleteFunc(slices.Clone(columns), isColids), key: key, rows: map[string]map[string]string{}}
	for _, row := range rows {
		name, cells := "", map[string]string{}
		for i, column := range columns {
			cells[column] = row[i]
		}
		maps.DeleteFunc(cells, func(column, _ string) bool { return isColids(column) })
		for _, column := range key {
			name += cells[column] + " "
		}
		for t.rows[name] != nil {
			name += "again "
		}
		t.rows[name] = cells
	}
	return t
}

func (d database) read(ctx context.Context, name string, columns []column) (table, error) {
	cast := "CAST(%s AS text)"
	if d.isMySQL {
		cast = "CAST(%s AS char)"
	}
	var names, key, selected []string
	for _, c := range columns {
		names, selected = append(names, c.name), append(selected, fmt.Sprintf(cast, c.name))
		if c.key {
			key = append(key, c.name)
		}
	}
	rows, err := d.texts(ctx, "SELECT "+strings.Join(selected, ", ")+" FROM "+name)
	return newTable(names, key, rows), err
}

type snapshot map[string]table

func (d database) snapshot(ctx context.Context) (snapshot, error) {
	tables, err := d.tables(ctx)
	all := snapshot{}
	for name, columns := range tables {
		if err == nil {
			all[name], err = d.read(ctx, name, columns)
		}
	}
	return all, err
}

func (s snapshot) without(tables map[string]bool) snapshot {
	s = maps.Clone(s)
	maps.DeleteFunc(s, func(name string, _ table) bool { return tables[name] })
	return s
}

// A difference counts the source's cells and those that a copy has otherwise. Every cell of a missing or a surplus row is wrong.
type difference struct {
	cells, wrong int
	example      string
}

func (d *difference) note(format string, args ...any) {
	if d.wrong++; d.example == "" {
		d.example = fmt.Sprintf(format, args...)
	}
}

func (d *difference) compare(name string, source, target table) {
	for key, row := range source.rows {
		for column, want := range row {
			d.cells++
			if got, found := target.rows[key][column]; !found || got != want {
				d.note("%s, row %s, %s: the source has %.60q and the copy %.60q", name, key, column, want, got)
			}
		}
	}
	for key := range target.rows {
		for i := 0; source.rows[key] == nil && i < len(source.columns); i++ {
			d.note("%s: only the copy has the row %s", name, key)
		}
	}
}

// differenceFrom also wants the copy to have no other table or column than the source.
func (s snapshot) differenceFrom(source snapshot) (d difference) {
	for _, name := range slices.Sorted(maps.Keys(source)) {
		d.compare(name, source[name], s[name])
	}
	for name, t := range s {
		for _, column := range t.columns {
			if !slices.Contains(source[name].columns, column) {
				d.note("only the copy has %s.%s", name, column)
			}
		}
	}
	return d
}

func TestTheComparisonFindsEachKindOfDifference(t *testing.T) {
	orders := func(rows ...string) snapshot {
		var cells [][]string
		for _, row := range rows {
			cells = append(cells, strings.Split(row, "="))
		}
		return snapshot{"orders": newTable([]string{"id", "n"}, []string{"id"}, cells)}
	}
	source := orders("1=a", "2="+null)
	for wrong, target := range []snapshot{source, orders("1=a", "2="), orders("1=a"), orders("1=b", "2="+null, "3=c"), {}} {
		if d := target.differenceFrom(source); d.wrong != wrong || d.cells != 4 {
			t.Errorf("got %+v, want %d wrong", d, wrong)
		}
	}
	if d := orders("1=a", "1=a", "2="+null).differenceFrom(source); d.wrong != 2 {
		t.Errorf("with a row twice, got %+v", d)
	}
}
