package postgres

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/colid/colid/internal/sink"
)

// maxName is the bytes to which PostgreSQL cuts a name, without an error.
const maxName = 63

var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid", ""}

func (*target) ColumnName(name string, id int) string {
	if len(name) <= maxName && !slices.Contains(systemColumns, name) && !strings.ContainsRune(name, 0) {
		return name
	}
	return withSuffix(name, fmt.Sprintf("_%d", id))
}

func withSuffix(name, suffix string) string {
	name = strings.TrimSuffix(strings.ReplaceAll(name, "\x00", ""), suffix)
	return strings.ToValidUTF8(name[:min(len(name), maxName-len(suffix))], "") + suffix
}

// shortName makes a schema's or a table's name fit.
func shortName(name string) string {
	if len(name) <= maxName {
		return name
	}
	digest := sha256.Sum256([]byte(name))
	return withSuffix(name, fmt.Sprintf("_%x", digest[:4]))
}

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

func tableName(schema, name string) string {
	return pgx.Identifier{shortName(schema), shortName(name)}.Sanitize()
}

func nameOf(s sink.State) string { return tableName(s.Schema, s.Name) }

func columnList(columns []sink.Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = quote(c.Name)
	}
	return strings.Join(names, ", ")
}
