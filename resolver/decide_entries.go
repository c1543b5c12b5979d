package resolver

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A draftEntry is a Declaration while a decision is written into it.
type draftEntry struct {
	id, name string
	// names has the canonical name's listing among the aliases.
	names  []Alias
	column *node
}

// An editor writes a decision about one change into the manifest's entries.
type editor struct {
	change
	bounded bool
	drafts  []*draftEntry
}

func (q question) settingsFor(d Decision) (Settings, error) {
	c := q.change
	s := c.Settings
	if d.Route {
		s.Evolution.OnTypeChange = "new_column"
	}
	for _, name := range d.Retire {
		if !slices.ContainsFunc(c.columns.all, func(n *node) bool { return n.MirrorOf != 0 && c.fold(n.parent.pathOf(n.Displaced)) == c.fold(name) }) {
			return s, fmt.Errorf("the output has no mirror named %s; colid catalog show lists the mirrors", name)
		}
		if !slices.Contains(s.Identity.Retired, name) {
			s.Identity.Retired = append(slices.Clip(s.Identity.Retired), name)
		}
	}
	if d.Same {
		at := c.at
		if doubt, open := c.doubtfulSpan(); open && c.earlier == c.later && d.At.IsZero() && !doubt.Contains(at) {
			at = doubt.Since
		}
		s.Identity.SameAt = slices.Compact(slices.SortedFunc(slices.Values(append(slices.Clip(s.Identity.SameAt), at)), Position.Compare))
	}
	if len(d.Renames)+len(d.New) == 0 {
		return s, nil
	}
	e := newEditor(c, q.bounded)
	if err := e.write(d); err != nil {
		return s, err
	}
	s.Identity.Enabled, s.Identity.Columns = true, e.declarations()
	s.Contract = e.contracts()
	return s, s.Validate()
}

func newEditor(c change, bounded bool) *editor {
	e := &editor{change: c, bounded: bounded || c.earlier == c.later}
	for _, declared := range c.Identity.Columns {
		d := &draftEntry{id: declared.ID, name: declared.Name, names: append([]Alias{declared.asAlias()}, declared.Aliases...)}
		if i := slices.IndexFunc(c.entries, func(tied *entry) bool { return tied.ID == declared.ID }); i >= 0 {
			d.column = c.entries[i].column
		}
		e.drafts = append(e.drafts, d)
	}
	return e
}

func (e *editor) declarations() []Declaration {
	var all []Declaration
	for _, d := range e.drafts {
		declared, canonical := Declaration{Name: d.name, ID: d.id}, -1
		for i, a := range d.names {
			if a.Name == d.name {
				canonical = i
			}
		}
		for i, a := range d.names {
			if i == canonical {
				declared.Interval, declared.SincePosition, declared.UntilPosition = a.Interval, a.SincePosition, a.UntilPosition
			} else {
				declared.Aliases = append(declared.Aliases, a)
			}
		}
		slices.SortStableFunc(declared.Aliases, func(a, b Alias) int { return strings.Compare(a.Name, b.Name) })
		all = append(all, declared)
	}
	slices.SortStableFunc(all, func(a, b Declaration) int { return strings.Compare(a.Name, b.Name) })
	return all
}

// contracts has each lock under the name that its column now gets. That of a dropped column stays with the name.
func (e *editor) contracts() map[string]Contract {
	moved := map[string]Contract{}
	kept := maps.Clone(e.Contract)
	for _, d := range e.drafts {
		if d.column == nil || d.column.ID == 0 || d.column.wanted == "" || strings.HasPrefix(lastSegment(d.name), droppedPrefix) {
			continue
		}
		if lock, locked := e.Contract[d.column.path()]; locked && d.name != d.column.path() {
			moved[d.name] = lock
			delete(kept, d.column.path())
		}
	}
	maps.Copy(kept, moved)
	return kept
}

// local returns a name of this record without the record's own path.
func (e *editor) local(path string) string {
	if e.record.parent == nil {
		return path
	}
	return lastSegment(path)
}

// spelled finds a name among a version's fields, and returns it as the records have it.
func (e *editor) spelled(path string, version int, when string) (string, error) {
	if i := e.placeOf(e.fold(e.local(path)), e.fields[version]); i >= 0 {
		if exact := slices.IndexFunc(e.fields[version], func(f VersionField) bool { return f.Name == e.local(path) }); exact >= 0 {
			i = exact
		}
		return e.fields[version][i].Name, nil
	}
	if c := e.claimIn(e.local(path), version); c != nil && c.isShown() && c.last < version && version == e.earlier {
		return c.Name, nil
	}
	return "", fmt.Errorf("the rows %s the change at %s have no column %s; they have %s", when, e.at, path, listNames(e.fields[version]))
}

// claimIn returns the stored claim that a name falls under in a version, or nil.
func (e *editor) claimIn(name string, version int) *claim {
	c := e.meaning(name, "", e.timeline.versions[version].At.Position)
	if c == nil || c.owner.ID == 0 || c.owner.fresh {
		return nil
	}
	return c
}

func (e *editor) write(d Decision) (err error) {
	renames, added := slices.Clone(d.Renames), slices.Clone(d.New)
	var from, to []string
	for i, r := range renames {
		if renames[i].From, err = e.spelled(r.From, e.earlier, "before"); err != nil {
			return err
		}
		if renames[i].To, err = e.spelled(r.To, e.later, "after"); err != nil {
			return err
		}
		from, to = append(from, renames[i].From), append(to, renames[i].To)
	}
	for i, name := range added {
		if added[i], err = e.spelled(name, e.later, "after"); err != nil {
			return err
		}
	}
	to = append(to, added...)
	for _, names := range [][]string{from, to} {
		if sorted := slices.Sorted(slices.Values(names)); len(slices.Compact(sorted)) < len(names) {
			return fmt.Errorf("a name is given twice among %s, and it can mean only one column", strings.Join(names, ", "))
		}
	}
	if e.moveBounds(to) {
		return nil
	}
	e.spellOutBounds(slices.Concat(from, to))
	drafts := make([]*draftEntry, len(renames))
	for i, r := range renames {
		drafts[i] = e.giveUp(r)
	}
	for i, r := range renames {
		e.takeOver(drafts[i], r.To)
	}
	for _, name := range added {
		e.takeOver(e.newcomer(name), name)
	}
	e.partNames(to)
	return nil
}

func (e *editor) lists(a Alias, name string) bool { return e.fold(e.local(a.Name)) == e.fold(name) }

// eachListing visits the listings of a name in this record's entries.
func (e *editor) eachListing(name string, visit func(d *draftEntry, a *Alias, l *listing)) {
	for _, d := range e.drafts {
		for i := range d.names {
			if d.column == nil || !e.lists(d.names[i], name) {
				continue
			}
			var l *listing
			if tied := d.column.entry; tied != nil && tied.ID == d.id && i < len(tied.listings) {
				l = tied.listings[i]
			}
			visit(d, &d.names[i], l)
		}
	}
}

// moveBounds is for a lagging partition that shows the change earlier than the version that was fixed for it.
func (e *editor) moveBounds(names []string) (moved bool) {
	next := e.neighbour(e.later, 1)
	if e.later != e.timeline.added || next < 0 || !slices.ContainsFunc(e.namesThatGoOn(), func(name string) bool { return slices.Contains(names, name) }) {
		return false
	}
	fixed := e.timeline.versions[next].At.Position
	if len(movedNames(e.staysByName(e.fields[e.later], e.fields[next]), true)) > 0 {
		return false
	}
	stays := func(name string) bool {
		return e.placeOf(e.fold(name), e.fields[e.later]) >= 0 == (e.placeOf(e.fold(name), e.fields[next]) >= 0)
	}
	for _, d := range e.drafts {
		for i := range d.names {
			a := &d.names[i]
			for _, b := range []*Position{&a.SincePosition, &a.UntilPosition} {
				if d.column != nil && e.at.before(*b) && !fixed.before(*b) && stays(e.local(a.Name)) {
					*b, moved = e.at, true
				}
			}
		}
	}
	return moved
}

// namesThatGoOn returns the names of the later version that the next one has too.
func (e *editor) namesThatGoOn() (names []string) {
	for _, s := range e.staysByName(e.fields[e.later], e.fields[e.neighbour(e.later, 1)]) {
		names = append(names, s.name)
	}
	return names
}

// spellOutBounds gives listings the bounds that only the table knows, so that they do not contradict the new ones.
func (e *editor) spellOutBounds(names []string) {
	for _, name := range names {
		e.eachListing(name, func(_ *draftEntry, a *Alias, l *listing) {
			if l == nil || l.claim == nil {
				return
			}
			if a.Since == 0 {
				a.SincePosition = cmp.Or(a.SincePosition, l.claim.Since)
			}
			if a.Until == 0 {
				a.UntilPosition = cmp.Or(a.UntilPosition, l.claim.Until)
			}
		})
	}
}

func (e *editor) draftOf(n *node) *draftEntry {
	if i := slices.IndexFunc(e.drafts, func(d *draftEntry) bool { return d.column == n }); i >= 0 {
		return e.drafts[i]
	}
	d := &draftEntry{id: e.freeLabel(n.path(), n.ID), name: n.path(), column: n}
	if len(n.Labels) > 0 && !e.usesLabel(n.Labels[0]) {
		d.id = n.Labels[0]
	}
	e.drafts = append(e.drafts, d)
	return d
}

func (e *editor) usesLabel(label string) bool {
	return slices.ContainsFunc(e.drafts, func(d *draftEntry) bool { return d.id == label })
}

func (e *editor) freeLabel(path string, from int) string {
	for number := from; ; number++ {
		label := newLabel(path, number)
		if !e.usesLabel(label) && !slices.ContainsFunc(e.columns.all, func(n *node) bool { return slices.Contains(n.Labels, label) }) {
			return label
		}
	}
}

// isHistory reports whether the rows before the change arrived after those behind it, which then have the stored columns.
func (e *editor) isHistory() bool {
	return e.earlier == e.timeline.added && e.earlier != e.later && e.neighbour(e.earlier, -1) < 0
}

// giveUp returns the entry of a renamed column, with its old name listed up to the change.
func (e *editor) giveUp(r Rename) *draftEntry {
	old := e.claimIn(r.From, e.earlier)
	anchor := old
	if later := e.claimIn(r.To, e.later); later != nil && (e.isHistory() || old == nil) {
		anchor = later
	}
	column := &node{parent: e.record, wanted: r.From}
	if anchor != nil {
		column = anchor.owner
	}
	d := e.draftOf(column)
	i := slices.IndexFunc(d.names, func(a Alias) bool { return e.lists(a, r.From) && !e.endsBefore(a) && !e.beginsLater(a) })
	if i < 0 {
		i, d.names = len(d.names), append(d.names, Alias{Name: e.record.pathOf(r.From)})
		if old != nil && old == anchor {
			d.names[i].SincePosition, d.names[i].UntilPosition = old.Since, old.Until
		}
	}
	if e.bounded || e.placeOf(e.fold(r.From), e.fields[e.later]) >= 0 || old != nil && old != anchor {
		d.names[i].Until, d.names[i].UntilPosition = 0, e.at
	}
	return d
}

func (e *editor) endsBefore(a Alias) bool {
	earlier := e.timeline.versions[e.earlier].At
	return !a.UntilPosition.IsZero() && !earlier.Position.before(a.UntilPosition) || a.Until != 0 && a.Until <= earlier.Time && e.hasEnded(a)
}

// hasEnded reports whether a listing's declared time has picked its change.
func (e *editor) hasEnded(a Alias) bool {
	ended := false
	e.eachListing(e.local(a.Name), func(_ *draftEntry, other *Alias, l *listing) {
		ended = ended || *other == a && l != nil && l.Until != never
	})
	return ended
}

func (e *editor) beginsLater(a Alias) bool {
	later := !a.SincePosition.IsZero() && !a.SincePosition.before(e.at)
	e.eachListing(e.local(a.Name), func(_ *draftEntry, other *Alias, l *listing) {
		later = later || *other == a && l != nil && !l.Since.before(e.at)
	})
	return later
}

// newcomer returns the entry for a name that means another column from the change on.
func (e *editor) newcomer(name string) *draftEntry {
	if c := e.claimIn(name, e.later); c != nil && c.isShown() && c.first >= e.later && e.earlier != e.later {
		return e.draftOf(c.owner)
	}
	if n := e.provenSuccessor(name); n != nil {
		return e.draftOf(n)
	}
	return e.draftOf(&node{Column: Column{ID: e.before.LastID + 1}, parent: e.record, wanted: name})
}

// takeOver lists a name for an entry from the change on, and ends it for all others.
func (e *editor) takeOver(d *draftEntry, name string) {
	path := e.record.pathOf(name)
	contested := e.bounded || len(d.names) == 0 || e.placeOf(e.fold(name), e.fields[e.earlier]) >= 0 ||
		slices.ContainsFunc(e.namesakes(name, ""), func(c *claim) bool { return c.owner != d.column && c.isShown() && c.first < e.later })
	var absorbed []*draftEntry
	e.eachListing(name, func(other *draftEntry, a *Alias, l *listing) {
		cameHere := l != nil && l.claim != nil && l.claim.Contains(e.at) && (!l.claim.isShown() || l.claim.first >= e.later) && e.earlier != e.later
		switch {
		case other == d:
		case e.endsBefore(*a) || a.UntilPosition == e.at:
			contested = true
		case cameHere && !slices.ContainsFunc(other.column.claims, func(c *claim) bool { return c.isShown() && c.first < e.later }):
			absorbed = append(absorbed, other)
		case e.beginsLater(*a): // a declared time that has not picked this change
			a.Name, contested = "", true
		default:
			a.Until, a.UntilPosition, contested = 0, e.at, true
		}
	})
	hasNeverHadItsName := d.column.entry != nil && d.column.entry.listings[0].claim != nil && !d.column.entry.listings[0].claim.isShown() && !e.lists(d.names[0], name)
	if !hasNeverHadItsName {
		d.name = path
	}
	for _, other := range absorbed {
		d.names, d.name = append(d.names, other.names...), other.name
		e.drafts = slices.DeleteFunc(e.drafts, func(known *draftEntry) bool { return known == other })
	}
	i := slices.IndexFunc(d.names, func(a Alias) bool { return e.lists(a, name) && !e.endsBefore(a) && a.UntilPosition != e.at })
	if i < 0 {
		contested = contested || slices.ContainsFunc(d.names, func(a Alias) bool { return e.lists(a, name) })
		i, d.names = len(d.names), append(d.names, Alias{Name: path})
		if c := e.claimIn(name, e.later); c != nil && c.isShown() && c.last >= e.later && d.column != e.provenSuccessor(name) {
			d.names[i].UntilPosition = c.Until
		}
	}
	if contested {
		d.names[i].Since, d.names[i].SincePosition = 0, e.at
	}
}

// partNames renames the entries whose canonical name has passed to another, since a manifest has each name once.
func (e *editor) partNames(taken []string) {
	for _, d := range e.drafts {
		d.names = slices.DeleteFunc(d.names, func(a Alias) bool { return a.Name == "" })
	}
	e.drafts = slices.DeleteFunc(e.drafts, func(d *draftEntry) bool { return len(d.names) == 0 })
	for _, name := range taken {
		for _, d := range e.drafts {
			holds := slices.ContainsFunc(d.names, func(a Alias) bool { return e.lists(a, name) && !e.endsBefore(a) && a.UntilPosition != e.at })
			if d.column == nil || holds || e.fold(e.local(d.name)) != e.fold(name) {
				continue
			}
			d.name = e.record.pathOf(displacedName(name, d.column.ID))
			if newest := e.meaningOf(d.column); newest != nil && !slices.Contains(taken, newest.Name) && e.droppedIn(d.column) < 0 {
				d.name = e.record.pathOf(newest.Name)
			}
		}
	}
}
