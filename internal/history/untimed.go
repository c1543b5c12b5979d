package history

import (
	"fmt"
	"slices"
	"time"

	"github.com/colid/colid/avroid"
	"github.com/colid/colid/internal/outcome"
	"github.com/colid/colid/internal/projector"
	"github.com/colid/colid/resolver"
)

// untimedStamp is the time of the rows that carry none in the file of this number. Files follow one another in the
// order given: from the time that the user has named, or else long before any boundary.
func untimedStamp(number int, given time.Time, boundaries []resolver.Time) resolver.Time {
	if given.IsZero() {
		return resolver.Time(number + 1)
	}
	first := resolver.TimeOf(given)
	at := first + resolver.Time(number)
	if next, _ := slices.BinarySearch(boundaries, first+1); next < len(boundaries) {
		at = min(at, boundaries[next]-1) // the order of files must not carry one past a boundary
	}
	return at
}

// checkTimeIsNeedless blocks unless the rows that have no time come out the same whenever they were written.
func (j *fileJob) checkTimeIsNeedless(table resolver.Table) error {
	if !j.SourceTime.IsZero() {
		return nil
	}
	checked := map[*avroid.Schema]bool{}
	for _, in := range j.inputs {
		if !in.hasUntimedRows || checked[in.schema] {
			continue
		}
		checked[in.schema] = true
		if at := meaningChangesAt(table, j.Settings.Settings, in.schema); at != 0 {
			return fmt.Errorf("%s: %w", in.path, outcome.Blocked("files.source_time_unknown",
				fmt.Sprintf("rows have no source time, and their names mean one thing before %s and another from then on", at),
				"project the files of each side on their own, and say when their rows were written with --source-time"))
		}
	}
	return nil
}

// meaningChangesAt returns the first boundary from which a schema's names mean other columns than before all boundaries, or zero.
func meaningChangesAt(table resolver.Table, rules resolver.Settings, schema *avroid.Schema) resolver.Time {
	times := boundaries(table, rules)
	if len(times) == 0 {
		return 0
	}
	rules.Identity.ExpiredAlias = "warn" // expiry changes no name's meaning
	// columnsAt is nil where the schema is blocked.
	columnsAt := func(at resolver.Time) []int {
		r, err := resolver.Resolve(table, rules, projector.Sighting{Value: schema, Time: at}.Observation())
		if err != nil {
			return nil
		}
		table = r.Table
		return columnsOf(r.Row.Bindings)
	}
	first := columnsAt(1)
	for _, at := range times {
		if !slices.Equal(columnsAt(at), first) {
			return at
		}
	}
	return 0
}

func columnsOf(bindings []resolver.Binding) (ids []int) {
	for _, b := range bindings {
		ids = append(append(ids, b.Column), columnsOf(b.Fields)...)
	}
	return ids
}
