package sink

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/colid/colid/resolver"
)

const (
	droppedPrefix   = "__dpone__dropped__"
	companionPrefix = "__dpone__nc__"
	// OwnPrefix starts the names of a sink's own columns.
	OwnPrefix = "__colid_"
	// VersionColumn has a row's Version.
	VersionColumn = OwnPrefix + "version"
	// UnchangedColumn has the origins of the values that a row's event left out.
	UnchangedColumn = OwnPrefix + "unchanged"
	// OpColumn has the Op of a row's event, in a table without a key.
	OpColumn = OwnPrefix + "op"
)

// flatteningAdds has the fields that ExtractNewRecordState puts in a row, besides those that start with __source_.
var flatteningAdds = strings.Fields("__op __deleted __ts_ms __ts_us __ts_ns __table __schema __db __name __lsn __txId __sequence __file __pos __row")

// Plan returns the columns that a target's table needs for the catalog's table: those that it has, in their
// places, and then the new ones. fit is Target.ColumnName. Diff turns the result into steps.
func Plan(now State, table resolver.Table, fit func(name string, id int) string) ([]Column, error) {
	return planWithin(0, now, table, fit)
}

// planWithin plans the columns of one record: the row, or one that a column holds.
func planWithin(record int, now State, table resolver.Table, fit func(string, int) string) (_ []Column, err error) {
	next := State{Columns: slices.Clone(now.Columns)}
	for _, c := range table.Columns {
		if c.Within == record && next.Index(c.ID) < 0 && isCopied(table, c, now.Flat) {
			nested := record != 0 // nobody checks those for values
			next.Columns = append(next.Columns, Column{ID: c.ID, Type: bareType(c.Type), InnerIDs: append([]int(nil), c.InnerIDs...), HasValues: nested})
		}
	}
	for i := range next.Columns {
		c := &next.Columns[i]
		known, found := table.Column(c.ID)
		if !found { // taken back by an undo
			c.Family, c.Dropped = c.ID, true
			continue
		}
		if !fits(c.Type, known.Type) {
			return nil, Blocked(CodeTypeChanged, fmt.Sprintf("%s is %s in the target, and the catalog now says %s", c.Name, c.Type, known.Type), FixRebuild)
		}
		if c.FirstType == nil && !reflect.DeepEqual(c.Type, bareType(known.Type)) {
			c.FirstType = new(c.Type)
		}
		if holdsRecord(c.Type) {
			c.Fields, err = planWithin(c.ID, State{Columns: c.Fields}, table, fit)
			if err != nil {
				return nil, err
			}
		}
		c.Type, c.Family, c.MergedInto = bareType(known.Type), family(table, c.ID), 0
		if into := destination(table, c.ID); into != c.ID {
			survivor := &next.Columns[next.Index(into)]
			survivor.HasValues = survivor.HasValues || c.HasValues
			c.MergedInto, c.HasValues = into, false
		}
	}
	nameColumns(next.Columns, table, fit)
	return next.Columns, nil
}

func holdsRecord(t resolver.Type) bool {
	return t.Kind == resolver.Record || slices.ContainsFunc(t.Of, holdsRecord)
}

func isCopied(table resolver.Table, c resolver.Column, flat bool) bool {
	if name := sourceName(table, c.ID); flat && (strings.HasPrefix(name, "__source_") || slices.Contains(flatteningAdds, name)) {
		return false
	}
	return c.MirrorOf == 0 && destination(table, c.ID) == c.ID
}

// destination returns the ID that takes a column's values after any merges. A merged column
// whose type does not fit keeps its values, as a companion does.
func destination(table resolver.Table, id int) int {
	c, _ := table.Column(id)
	into, merged := table.Column(c.MergedInto)
	if merged && fits(c.Type, into.Type) {
		return destination(table, into.ID)
	}
	return id
}

func family(table resolver.Table, id int) int {
	c, _ := table.Column(id)
	if parent := cmp.Or(c.MergedInto, c.CompanionOf); parent != 0 {
		return family(table, parent)
	}
	return id
}

func sourceName(table resolver.Table, id int) string {
	c, _ := table.Column(id)
	return cmp.Or(table.SourceName(id), c.Displaced, c.Name)
}

func fits(from, to resolver.Type) bool {
	return resolver.Compare(bareType(from), bareType(to)) <= resolver.Fits
}

// bareType leaves out what no target's type depends on.
func bareType(t resolver.Type) resolver.Type {
	bare := resolver.Type{Kind: t.Kind, Meaning: t.Meaning, Precision: t.Precision, Scale: t.Scale, Size: t.Size}
	bare.Native.Type = t.Native.Type
	for _, inner := range t.Of {
		bare.Of = append(bare.Of, bareType(inner))
	}
	return bare
}

// nameColumns gives the source's name to one column of each family, and names the others after it.
func nameColumns(columns []Column, table resolver.Table, fit func(string, int) string) {
	holders := nameHolders(columns, table)
	taken := map[string]bool{}
	for i := range slices.Backward(columns) { // if two want one name, the newer gets it
		c := &columns[i]
		parent, known := table.Column(c.Family)
		name, holder := sourceName(table, c.Family), holders[c.Family]
		replaced := !c.HasValues && c.ID != cmp.Or(parent.Values, parent.ID)
		c.Dropped = !known || table.Dropped(parent.ID) || c.MergedInto != 0 || replaced
		switch suffix := fmt.Sprintf("_%d", c.ID); {
		case !known && strings.HasPrefix(c.Name, droppedPrefix):
			name = c.Name
		case !known:
			name = droppedPrefix + c.Name + suffix
		case c.Dropped:
			name = droppedPrefix + name + suffix
		case c.ID != holder && isLaterCompanion(columns[:i], *c, holder):
			name = companionPrefix + name + "_" + suffix
		case c.ID != holder:
			name = companionPrefix + name
		case strings.HasPrefix(name, OwnPrefix):
			name = "source" + name
		}
		c.Name = fit(name, c.ID)
		for n := 1; taken[c.Name]; n++ {
			c.Name = fit(fmt.Sprintf("%d_%s_%d", n, name, c.ID), c.ID)
		}
		taken[c.Name] = true
	}
}

func isLaterCompanion(earlier []Column, c Column, holder int) bool {
	return slices.ContainsFunc(earlier, func(e Column) bool { return e.Family == c.Family && e.ID != holder && e.HasValues })
}

// nameHolders picks, by family, the oldest column with values, or else the one that new values go to.
func nameHolders(columns []Column, table resolver.Table) map[int]int {
	holders := map[int]int{}
	for _, c := range columns {
		parent, _ := table.Column(c.Family)
		holders[c.Family] = cmp.Or(parent.Values, c.Family)
	}
	for _, c := range slices.Backward(columns) {
		if c.HasValues {
			holders[c.Family] = c.ID
		}
	}
	return holders
}

// contested returns the columns whose values keep a family in more than one column.
func contested(columns []Column) []Column {
	live := map[int]int{}
	for _, c := range columns {
		if !c.Dropped {
			live[c.Family]++
		}
	}
	return slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return live[c.Family] < 2 || !c.HasValues })
}

// A Change is the steps from one list of columns to the next, in the order in which to take them.
// The renames are simultaneous, so that two of them may be a swap.
type Change struct {
	Rename []Step
	Add    []Column
	Widen  []Step
	// Merge moves each row's newest value of the two columns into To.
	Merge []Step
}

// A Step is a column before and after, or the two columns of a merge.
type Step struct{ From, To Column }

// Diff returns the steps from a table's columns to those that Plan gave.
func Diff(now, next []Column) Change {
	change := Change{Add: next[len(now):]}
	for i, from := range now {
		to := next[i]
		if from.Name != to.Name {
			change.Rename = append(change.Rename, Step{from, to})
		}
		if !reflect.DeepEqual(from.Type, to.Type) {
			change.Widen = append(change.Widen, Step{from, to})
		}
		if from.MergedInto == 0 && to.MergedInto != 0 {
			into := slices.IndexFunc(next, func(c Column) bool { return c.ID == to.MergedInto })
			change.Merge = append(change.Merge, Step{to, next[into]})
		}
	}
	return change
}
