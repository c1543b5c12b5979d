package statements

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A column's value is always its label. The key's label is empty.
type column struct{ name, label string }

// A step is a statement, with what Debezium makes of it.
type step struct {
	sql string
	// table and columns are the result of a statement that the history topic has.
	table   string
	columns []column
	// row is the key of the row that an INSERT writes, with these columns.
	row int
}

type migration struct {
	kind  string
	steps []step
}

// A generator makes one table's migrations. It decides what happens to each column, and then writes SQL that does so.
type generator struct {
	*rand.Rand
	table   string
	mariaDB bool
	columns []column
	// labels and rows count those given out.
	labels, rows int
	steps        []step
}

func newGenerator(seed uint64, table string, mariaDB bool) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(seed, 0)), table: table, mariaDB: mariaDB, columns: []column{{name: "id"}}}
}

// The names are few, so that they pass from column to column. One is reserved, and Avro cannot spell two.
var names = []string{"a", "b", "Note", "order", "net price", "größe", "phone", "fax", "after", "code", "total", "kind"}

const fewestColumns, mostColumns = 4, 8

// mix has each kind of migration with its share in percent.
var mix = []struct {
	kind  string
	share int
	make  func(*generator)
}{
	{"rename", 16, func(g *generator) { g.alter(g.table, g.rename) }},
	{"add", 12, func(g *generator) { g.alter(g.table, g.add) }},
	{"drop", 10, func(g *generator) { g.alter(g.table, g.drop) }},
	{"move", 6, func(g *generator) { g.alter(g.table, g.move) }},
	{"rename and reuse the name", 8, func(g *generator) { g.alter(g.table, g.reuse) }},
	{"take a dropped name", 8, func(g *generator) { g.alter(g.table, g.inherit) }},
	{"swap", 10, (*generator).swap},
	{"drop and add again", 8, (*generator).addAgain},
	{"through a temporary column", 6, (*generator).throughTemporary},
	{"gh-ost", 8, (*generator).ghost},
	{"pt-online-schema-change", 8, (*generator).percona},
}

func (g *generator) create() migration {
	for len(g.columns) < fewestColumns+1 {
		g.columns = append(g.columns, g.newColumn(g.freeName()))
	}
	g.steps = nil
	g.statement(g.table, "CREATE TABLE %s (%s)", g.table, g.definitions())
	g.write()
	return migration{"create", g.steps}
}

func (g *generator) next() migration {
	g.steps = nil
	n := g.IntN(100)
	for _, m := range mix {
		n -= m.share
		if n >= 0 {
			continue
		}
		if m.kind == "add" && len(g.columns) >= mostColumns || m.kind == "rename and reuse the name" && len(g.columns) >= mostColumns ||
			(m.kind == "drop" || m.kind == "take a dropped name") && len(g.columns) <= fewestColumns {
			return g.next()
		}
		m.make(g)
		if g.IntN(5) > 0 { // else the next migration follows with no row between
			g.write()
		}
		return migration{m.kind, g.steps}
	}
	panic("the shares are less than 100")
}

// last writes the row that shows the table's final columns.
func (g *generator) last() migration {
	g.steps = nil
	g.write()
	return migration{"write", g.steps}
}

func (g *generator) statement(table, format string, args ...any) {
	g.steps = append(g.steps, step{sql: fmt.Sprintf(format, args...), table: table, columns: slices.Clone(g.columns)})
}

func (g *generator) write() {
	g.rows++
	var values []string
	for _, c := range g.columns {
		if c.label == "" {
			values = append(values, fmt.Sprint(g.rows))
		} else {
			values = append(values, "'"+c.label+"'")
		}
	}
	g.steps = append(g.steps, step{sql: fmt.Sprintf("INSERT INTO %s VALUES (%s)", g.table, strings.Join(values, ", ")), columns: slices.Clone(g.columns), row: g.rows})
}

func (g *generator) sometimesWrite() {
	if g.IntN(2) == 0 {
		g.write()
	}
}

func (g *generator) oneOf(texts ...string) string { return texts[g.IntN(len(texts))] }

func (g *generator) onMariaDB(text string) string {
	if g.mariaDB && g.IntN(2) == 0 {
		return text
	}
	return ""
}

func (g *generator) freeName() string {
	for {
		if name := g.oneOf(names...); !slices.ContainsFunc(g.columns, func(c column) bool { return c.name == name }) {
			return name
		}
	}
}

func (g *generator) newColumn(name string) column {
	g.labels++
	return column{name, fmt.Sprint("c", g.labels)}
}

// pick returns the place of a column that is not the key.
func (g *generator) pick() int {
	for {
		if i := g.IntN(len(g.columns)); g.columns[i].label != "" {
			return i
		}
	}
}

func (g *generator) pickTwo() (int, int) {
	for {
		if i, j := g.pick(), g.pick(); i != j {
			return i, j
		}
	}
}

func (g *generator) quote(name string) string {
	if name != "order" && name != "net price" && g.IntN(2) == 0 {
		return name
	}
	return "`" + name + "`"
}

func (g *generator) definition(c column) string {
	if c.label == "" {
		return g.quote(c.name) + " INT NOT NULL"
	}
	return g.quote(c.name) + " VARCHAR(20)" + g.oneOf("", " NULL", " COMMENT 'no DROP a, ADD b'")
}

func (g *generator) definitions() string {
	var parts []string
	var key string
	for _, c := range g.columns {
		if parts = append(parts, g.definition(c)); c.label == "" {
			key = g.quote(c.name)
		}
	}
	return strings.Join(parts, ", ") + ", PRIMARY KEY (" + key + ")"
}

func (g *generator) alter(table string, clauses func() string) {
	text := clauses()
	g.statement(table, "%s%s %s%s %s%s", g.oneOf("", "", "/* deploy; DROP a */ "), g.oneOf("ALTER TABLE", "alter table", "ALTER /* it's */ TABLE"),
		g.oneOf(table, "`"+table+"`", "shop."+table, "`shop`.`"+table+"`"), g.onMariaDB(" WAIT 60"), text, g.oneOf("", "", ", ALGORITHM=COPY", "\n-- , ADD a INT\n"))
}

// The next methods change the columns, and return the clauses that do the same.

func (g *generator) renameTo(i int, name string) string {
	old := g.quote(g.columns[i].name)
	g.columns[i].name = name
	if g.IntN(2) == 0 {
		return "RENAME COLUMN " + old + " TO " + g.quote(name)
	}
	return g.oneOf("CHANGE ", "CHANGE COLUMN ") + g.onMariaDB("IF EXISTS ") + old + " " + g.definition(g.columns[i])
}

func (g *generator) place(c column, at int) string {
	g.columns = slices.Insert(g.columns, at, c)
	if at == 0 {
		return " FIRST"
	}
	return " AFTER " + g.quote(g.columns[at-1].name)
}

func (g *generator) addAt(name string, at int) string {
	c, appended := g.newColumn(name), at == len(g.columns)
	place := g.place(c, at)
	if appended {
		place = ""
	}
	return "ADD COLUMN " + g.definition(c) + place
}

func (g *generator) dropAt(i int) string {
	name := g.quote(g.columns[i].name)
	g.columns = slices.Delete(g.columns, i, i+1)
	return g.oneOf("DROP ", "DROP COLUMN ") + g.onMariaDB("IF EXISTS ") + name
}

func (g *generator) moveTo(from, to int) string {
	c := g.columns[from]
	g.columns = slices.Delete(g.columns, from, from+1)
	return "MODIFY " + g.definition(c) + g.place(c, to)
}

func (g *generator) rename() string { return g.renameTo(g.IntN(len(g.columns)), g.freeName()) }
func (g *generator) add() string    { return g.addAt(g.freeName(), g.IntN(len(g.columns)+1)) }
func (g *generator) drop() string   { return g.dropAt(g.pick()) }

func (g *generator) move() string {
	for {
		if from, to := g.pick(), g.IntN(len(g.columns)); g.canMove(from, to) {
			return g.moveTo(from, to)
		}
	}
}

// canMove leaves out a move that stops Debezium: it lists a column twice that goes to the end with a capital in its name.
func (g *generator) canMove(from, to int) bool {
	name := g.columns[from].name
	return to < len(g.columns)-1 || name == strings.ToLower(name)
}

func (g *generator) reuse() string {
	i := g.pick()
	name := g.columns[i].name
	return g.renameTo(i, g.freeName()) + ", " + g.addAt(name, g.IntN(len(g.columns)+1))
}

func (g *generator) inherit() string {
	i := g.pick()
	name := g.columns[i].name
	return g.dropAt(i) + ", " + g.renameTo(g.pick(), name)
}

// swap takes three statements, since Debezium stops at one. Half the time it moves the columns too, so that no schema shows it.
func (g *generator) swap() {
	i, j := g.pickTwo()
	i, j = min(i, j), max(i, j)
	first, second := g.columns[i].name, g.columns[j].name
	g.alter(g.table, func() string { return g.renameTo(i, "tmp") })
	g.alter(g.table, func() string { return g.renameTo(j, first) })
	g.alter(g.table, func() string { return g.renameTo(i, second) })
	if g.IntN(2) == 0 && g.canMove(i, j) {
		g.alter(g.table, func() string { return g.moveTo(j, i) })
		g.alter(g.table, func() string { return g.moveTo(i+1, j) })
	}
}

func (g *generator) addAgain() {
	i := g.pick()
	name := g.columns[i].name
	g.alter(g.table, func() string { return g.dropAt(i) })
	g.sometimesWrite()
	g.alter(g.table, func() string { return g.addAt(name, i) })
}

func (g *generator) throughTemporary() {
	i := g.pick()
	name := g.columns[i].name
	g.alter(g.table, func() string { return g.addAt("tmp", len(g.columns)) })
	g.sometimesWrite()
	g.alter(g.table, func() string { return g.dropAt(i) })
	g.alter(g.table, func() string { return g.renameTo(len(g.columns)-1, name) })
}

func (g *generator) ghost() {
	shadow := "_" + g.table + "_gho"
	g.statement(shadow, "create /* gh-ost */ table `shop`.`%s` like `shop`.`%s`", shadow, g.table)
	g.changeOnline(shadow, "_"+g.table+"_del", "rename /* gh-ost */ table")
}

func (g *generator) percona() {
	shadow := "_" + g.table + "_new"
	g.statement(shadow, "CREATE TABLE `shop`.`%s` (%s) ENGINE=InnoDB", shadow, g.definitions())
	g.changeOnline(shadow, "_"+g.table+"_old", "RENAME TABLE")
}

// changeOnline alters a copy of the table while the table takes writes, fills it, and exchanges the two.
func (g *generator) changeOnline(shadow, retired, rename string) {
	before := slices.Clone(g.columns)
	changes := []func() string{g.rename, g.move}
	if len(g.columns) < mostColumns {
		changes = append(changes, g.add, g.reuse)
	}
	if len(g.columns) > fewestColumns {
		changes = append(changes, g.drop, g.inherit)
	}
	g.alter(shadow, changes[g.IntN(len(changes))])
	after := g.columns
	g.columns = before
	g.write()
	g.columns = after

	var from []string
	for _, c := range after {
		if i := slices.IndexFunc(before, func(was column) bool { return was.label == c.label }); i >= 0 {
			from = append(from, g.quote(before[i].name))
		} else {
			from = append(from, "NULL")
		}
	}
	g.steps = append(g.steps, step{sql: fmt.Sprintf("INSERT INTO %s SELECT %s FROM %s", shadow, strings.Join(from, ", "), g.table)})
	g.statement(g.table, "%s `shop`.`%s` to `shop`.`%s`, `shop`.`%s` to `shop`.`%[2]s`", rename, g.table, retired, shadow)
	g.steps = append(g.steps, step{sql: "DROP TABLE IF EXISTS " + retired, table: retired})
}
