package resolver

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A Decision is an operator's word on one change, as the flags of colid fix give it. Names are the source's, dotted if nested.
type Decision struct {
	// Renames say that the column that had one name has the other from the change on. Two of them make a swap.
	Renames []Rename
	// New are the names that mean another column from the change on.
	New []string
	// Same says that the other names that stay mean the same columns, and that the rest are drops and adds.
	Same bool
	// At is where the change lies, if it is not the oldest unsettled one or no schema shows it.
	At Position
	// Route sends the values of a new type to a companion.
	Route bool
	// Retire are the mirrors that the output no longer needs.
	Retire []string
}

// A Rename is a column's source name before and after a change.
type Rename struct{ From, To string }

func (d Decision) isAboutNames() bool { return len(d.Renames)+len(d.New) > 0 || d.Same }

var plainArgument = regexp.MustCompile(`^[\p{L}\p{N}_.:=@%+,/][\p{L}\p{N}_.:=@%+,/-]*$`)

// Command returns the decision as a command line for a POSIX shell, without --topic.
func (d Decision) Command() string {
	words := []string{"colid fix"}
	add := func(flag, value string) {
		if !plainArgument.MatchString(value) {
			value = "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
		}
		words = append(words, flag, value)
	}
	for _, r := range d.Renames {
		add("--rename", r.From+"="+r.To)
	}
	for _, name := range d.New {
		add("--new", name)
	}
	if d.Same {
		words = append(words, "--same")
	}
	if d.Route {
		words = append(words, "--route")
	}
	for _, name := range d.Retire {
		add("--retire", name)
	}
	if !d.At.IsZero() {
		add("--at", d.At.String())
	}
	return strings.Join(words, " ")
}

// Decide returns the settings that say a decision. It speaks of the change that holds a record, or, if held is nil,
// of the oldest that was warned of. A decision that leaves the change unsettled gives the *BlockedError that remains.
func Decide(t Table, s Settings, held *Observation, d Decision) (Settings, error) {
	if err := s.Validate(); err != nil {
		return Settings{}, err
	}
	t = t.migrated()
	q, err := findQuestion(t, s, held, d)
	if place := q.likeliestPlace(d); err == nil && !place.IsZero() {
		d.At = place
		q, err = findQuestion(t, s, held, d)
	}
	if err != nil {
		return Settings{}, err
	}
	decided, err := q.settingsFor(d)
	if err != nil {
		return Settings{}, err
	}
	applied, err := Apply(t, decided, "")
	if err == nil && held != nil {
		_, err = Resolve(applied.Table, decided, *held)
	}
	if blocked, is := errors.AsType[*BlockedError](err); is && held != nil && blocked.asksOfAnother(q) {
		err = nil
	}
	if err == nil && held == nil && d.isAboutNames() {
		err = q.checkSettled(applied.Table, decided)
	}
	return decided, err
}

// likeliestPlace returns where a decision that names no place lies, if not at the held row. The hold of a row from after
// the change offers such a decision, while the oldest held row, in another partition, may be from before it.
func (q question) likeliestPlace(d Decision) Position {
	i := slices.IndexFunc(q.readings, func(r Decision) bool { return slices.Equal(r.New, d.New) && slices.Equal(r.Renames, d.Renames) })
	if q.Code != codeUnproven || !d.At.IsZero() || i < 0 {
		return Position{}
	}
	return q.readings[i].At
}

// asksOfAnother reports whether a record now waits for something else than the change in question.
func (e *BlockedError) asksOfAnother(q question) bool {
	return e.Code == codeApprovalRequired && q.Code != "" || !e.Position.IsZero() && !q.Position.IsZero() && e.Position != q.Position
}

func findQuestion(t Table, s Settings, held *Observation, d Decision) (question, error) {
	var st *step
	if held != nil {
		st, _, _ = resolve(t, s, *held) // what blocks it is the question
	} else {
		st = newStep(t, s, Observation{})
		if err := st.prepare(false); err != nil {
			return question{}, err
		}
		st.questions = st.openQuestions()
	}
	tl := st.timeline
	q, found := question{change: change{scope: st.root()}}, false
	for _, open := range st.questions {
		if held != nil && open.blocks || !found && (held != nil || d.At.IsZero() || open.change.at == d.At) {
			q, found = open, true
		}
	}
	switch {
	case !d.isAboutNames():
	case len(tl.versions) == 0 || !found && tl.own < 0 && d.At.IsZero():
		return q, errors.New("no change of this table is unsettled; to speak of one that passed or that no schema shows, give its position with --at")
	case found && !q.change.at.IsZero() && (d.At.IsZero() || d.At == q.change.at):
	case d.At.IsZero():
		q.change = q.change.changeOfRecord()
	case d.At.Epoch != tl.epoch(d.At.Epoch).Number || d.At.isTime() != (tl.epoch(d.At.Epoch).Log == ""):
		return q, fmt.Errorf("this table has no position like %s; its newest is %s", d.At, tl.versions[len(tl.versions)-1].At.Position)
	default:
		q.change = q.change.changeAt(d.At)
	}
	return q, nil
}

// changeAt is the change to the version at a position, or else one inside the version that the table had there.
func (sc *scope) changeAt(at Position) change {
	tl := sc.timeline
	if later := tl.from(at); later < len(tl.versions) && tl.versions[later].At.Position == at && sc.neighbour(later, -1) >= 0 {
		return sc.changeTo(later)
	}
	own := max(tl.following(at)-1, 0)
	return change{scope: sc, earlier: own, later: own, at: at}
}

func (q question) checkSettled(t Table, s Settings) error {
	st := newStep(t, s, Observation{})
	if err := st.prepare(false); err != nil {
		return err
	}
	for _, open := range st.openQuestions() {
		if open.change.at == q.change.at && (open.Code == q.Code || q.Code == "") {
			return open.Finding.blocks()
		}
	}
	return nil
}

// withFixes offers each reading that settles the question, as a command and as manifest lines. One that would leave a held
// record blocked is left out.
func (q question) withFixes(t Table, held *Observation) Finding {
	var settling, partial []Fix
	for _, d := range q.readings {
		d, decided, err := q.complete(t, held, d)
		if held == nil && d.At.IsZero() {
			d.At = q.change.at
		}
		fix := describe(d, q.change.Settings, decided)
		blocked, isBlocked := errors.AsType[*BlockedError](err)
		switch {
		case slices.ContainsFunc(settling, func(known Fix) bool { return known.Command == fix.Command }):
		case err == nil, isBlocked && (blocked.Code == codeApprovalRequired || blocked.Code == codeFrozen): // the settings ask those of every change
			settling = append(settling, fix)
		case isBlocked && blocked.Message != q.Message && blocked.Code != codeIDTaken:
			partial = append(partial, fix)
		}
	}
	if len(settling) == 0 { // the record shows more than one change
		settling = partial
	}
	if len(settling)+len(q.others) == 0 {
		settling = append(settling, approval("accept the change as colid would take it"))
	}
	return q.with(settling...).with(q.others...)
}

// complete adds to a reading what else the same change needs.
func (q question) complete(t Table, held *Observation, d Decision) (Decision, Settings, error) {
	for {
		decided, err := q.try(t, held, d)
		blocked, is := errors.AsType[*BlockedError](err)
		switch {
		case is && blocked.Code == codeTypeChange && !d.Route:
			d.Route = true
		case is && blocked.Code == codeSuspectedRename && !d.Same && (blocked.Position == q.change.at || held == nil):
			d.Same = true
		default:
			return d, decided, err
		}
	}
}

// try spares a warning's readings the trial, since a long history has one for each of its changes.
func (q question) try(t Table, held *Observation, d Decision) (Settings, error) {
	if !d.At.IsZero() {
		q.change = q.change.changeAt(d.At)
	}
	decided, err := q.settingsFor(d)
	if err != nil {
		return decided, err
	}
	if held != nil {
		_, _, err = resolve(t, decided, *held)
		return decided, err
	}
	if went, came := q.leftOver(d); went && came && !d.Same {
		return decided, finding(codeSuspectedRename, "", "").blocks()
	}
	return decided, nil
}

// leftOver reports whether columns that went, and others that came, are not in a decision.
func (q question) leftOver(d Decision) (went, came bool) {
	if q.Code != codeSuspectedRename {
		return false, false
	}
	gone, come := q.change.wentAndCame()
	return len(gone) > len(d.Renames), len(come) > len(d.Renames)
}

func describe(d Decision, before, after Settings) Fix {
	var conditions []string
	for _, r := range d.Renames {
		conditions = append(conditions, r.From+" was renamed to "+r.To)
	}
	for _, name := range d.New {
		conditions = append(conditions, name+" is a new column")
	}
	if d.Same && len(conditions) == 0 {
		conditions = append(conditions, "the names that stay are the same columns, and the rest are drops and adds")
	}
	note := "if " + strings.Join(conditions, ", and ")
	switch {
	case d.Route && len(conditions) == 0:
		note = "route the new values to a companion column"
	case d.Route:
		note += "; values of a new type go to a companion column"
	}

	var lines []string
	entries := slices.DeleteFunc(slices.Clone(after.Identity.Columns), func(e Declaration) bool {
		return before.Identity.Enabled && slices.ContainsFunc(before.Identity.Columns, e.equal)
	})
	if len(entries) > 0 {
		lines = entryLines(entries)
	}
	for _, old := range before.Identity.Columns {
		if !slices.ContainsFunc(after.Identity.Columns, func(e Declaration) bool { return e.Name == old.Name }) {
			note += " (the YAML takes the place of the entry " + old.Name + ")"
		}
	}
	if !slices.Equal(before.Identity.SameAt, after.Identity.SameAt) {
		var positions []string
		for _, at := range after.Identity.SameAt {
			positions = append(positions, yamlText(at.String()))
		}
		lines = append(lines, "same_at: ["+strings.Join(positions, ", ")+"]")
	}
	fix := Fix{Note: note, Command: d.Command()}
	if len(lines) > 0 {
		fix.Manifest = setting("", "schema_identity", lines...).Manifest
	}
	if d.Route {
		fix.Manifest += setting("", "schema_evolution", "on_type_change: new_column").Manifest
	}
	return fix
}

func (d Declaration) equal(o Declaration) bool {
	return d.ID == o.ID && d.asAlias() == o.asAlias() && slices.Equal(d.Aliases, o.Aliases)
}

// Undo takes back a fix: it returns the table with the claims and versions that it had before. IDs that were given out
// meanwhile stay used, and outputs keep what they were promised. The change holds or warns again with its next record.
func Undo(now, before Table) Table {
	now, t := now.Stored(), before.Stored()
	t.LastID, t.Epochs, t.Sources, t.Claims = now.LastID, now.Epochs, now.Sources, slices.Clone(t.Claims)
	for i := range t.Columns {
		c, _ := now.Column(t.Columns[i].ID)
		t.Columns[i].Type = c.Type
	}
	for _, c := range now.Columns[len(t.Columns):] {
		c.Labels, c.Identities, c.Key = nil, nil, false
		t.Columns = append(t.Columns, c)
	}
	known := t.Claims
	for _, c := range now.Claims {
		if c.Column > before.LastID && !slices.ContainsFunc(known, func(k Claim) bool { return compareFolded(k.Name, c.Name) == 0 }) {
			c.Origin = Assumed
			t.Claims = append(t.Claims, c)
		}
	}
	outputs := maps.Clone(now.Outputs)
	for topic, out := range outputs {
		carried := map[int][]string{}
		maps.Copy(carried, t.Outputs[topic].Carried) // a merge moved the retired column's names
		maps.Copy(carried, out.Carried)
		out.Carried = carried
		outputs[topic] = out
	}
	t.Outputs = outputs
	return t.Restored()
}
