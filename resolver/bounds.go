package resolver

import (
	"cmp"
	"slices"
	"strings"
)

// A bound is a declared since or until: a time, a position or neither.
type bound struct {
	time     Time
	position Position
}

func (b bound) String() string {
	if b.time != 0 {
		return b.time.String()
	}
	return b.position.String()
}

// mayPrecede is false only where b is known not to lie before o. A time and a position cannot be compared.
func (b bound) mayPrecede(o bound) bool {
	switch {
	case b == bound{} || o == bound{} || (b.time == 0) != (o.time == 0):
		return true
	case b.time != 0:
		return b.time < o.time
	}
	return b.position.before(o.position)
}

// A handover is all that the manifest says of one name at one bound.
type handover struct {
	name string
	bound
	begins, ends bool
	// others are the other names of the columns that lose or gain this one, and feeders those of the one that gains it.
	// heirs are the names that the one that loses it gets at the same bound.
	others, feeders, heirs []string
	// positions are all that the manifest gives for the name.
	positions []Position
}

// handovers returns those of a record's entries: positions first and then times, each in order.
func (sc *scope) handovers(entries []*entry) []*handover {
	type key struct {
		name string
		bound
	}
	var all []*handover
	byKey := map[key]*handover{}
	note := func(l *listing, b bound, begins bool) {
		if b == (bound{}) {
			return
		}
		k := key{sc.fold(l.name), b}
		if byKey[k] == nil {
			byKey[k] = &handover{name: k.name, bound: b}
			all = append(all, byKey[k])
		}
		h := byKey[k]
		h.begins, h.ends = h.begins || begins, h.ends || !begins
		for _, sibling := range l.entry.listings {
			name := sc.fold(sibling.name)
			if name == h.name || begins && sibling.since == b || !begins && sibling.until == b {
				continue
			}
			if sibling.until != (bound{}) && sibling.until != b || sibling.since != (bound{}) && sibling.since != b && !begins {
				continue // it changes hands at another time
			}
			h.others = append(h.others, name)
			if begins {
				h.feeders = append(h.feeders, name)
			} else if sibling.since == b {
				h.heirs = append(h.heirs, name)
			}
		}
	}
	for _, e := range entries {
		for _, l := range e.listings {
			note(l, l.since, true)
			note(l, l.until, false)
		}
	}
	positions := map[string][]Position{}
	for _, h := range all {
		if h.time == 0 {
			positions[h.name] = append(positions[h.name], h.position)
		}
	}
	for _, h := range all {
		h.positions = positions[h.name]
	}
	slices.SortStableFunc(all, func(a, b *handover) int { return cmp.Or(cmp.Compare(a.time, b.time), a.position.Compare(b.position)) })
	return all
}

// A picker turns declared bounds into positions. A bound picks a change of schema, and cuts through one only where
// the declared change cannot show. One that no record has reached yet is never, so the old meaning stands.
type picker struct {
	*scope
	// taken has, by name, the versions whose change another bound has picked.
	taken map[string][]int
}

// pickBounds gives each listing its span.
func (sc *scope) pickBounds(entries []*entry) {
	p := picker{scope: sc, taken: map[string][]int{}}
	picked := map[string]map[bound]Position{}
	for _, h := range sc.handovers(entries) {
		if picked[h.name] == nil {
			picked[h.name] = map[bound]Position{}
		}
		picked[h.name][h.bound], _ = p.pick(h)
	}
	for _, e := range entries {
		for _, l := range e.listings {
			of := picked[sc.fold(l.name)]
			l.Span = Span{Since: of[l.since], Until: of[l.until]}
		}
	}
}

// pick also reports whether the bound cuts through a schema.
func (p picker) pick(h *handover) (at Position, cuts bool) {
	tl := p.timeline
	if len(tl.versions) == 0 {
		return never, true
	}
	newest := tl.versions[len(tl.versions)-1].latest().Position
	if tl.own >= 0 && newest.before(tl.point.Position) {
		newest = tl.point.Position
	}
	at = h.position
	if h.time != 0 {
		e := &tl.epochs[epochAt(tl.epochs, h.time)]
		if e.Log != "" {
			return p.pickByTime(h), false
		}
		at = atTime(e.Number, h.time)
	} else if later := tl.from(at); later < len(tl.versions) {
		earlier := p.neighbour(later, -1)
		inGap := earlier >= 0 && tl.versions[earlier].latest().Position.before(at)
		if inGap && !p.sharesGap(h, earlier, later) && p.shows(h, earlier, later) && !p.mustCut(at, earlier, later) {
			return p.take(h, later), false
		}
	}
	if newest.before(at) || h.time > tl.newestTime() && h.time > tl.point.Time {
		return never, true
	}
	return at, true
}

// mustCut reports whether only the proof tells two versions apart. Then nothing but the position places a doubtful record between them.
func (p picker) mustCut(at Position, earlier, later int) bool {
	from, to := &p.timeline.versions[earlier], &p.timeline.versions[later]
	return at != to.At.Position && from.Proof == to.Proof && p.timeline.sameFields(p.fields[earlier], p.fields[later], "", true)
}

// sharesGap reports whether a name has a second position between two versions. A schema that is yet to arrive lies there.
func (p picker) sharesGap(h *handover, earlier, later int) bool {
	gap := Span{Since: p.timeline.versions[earlier].latest().Position.next(), Until: p.timeline.versions[later].At.Position.next()}
	return slices.ContainsFunc(h.positions, func(other Position) bool { return other != h.position && gap.Contains(other) })
}

func (p picker) take(h *handover, version int) Position {
	p.taken[h.name] = append(p.taken[h.name], version)
	return p.timeline.versions[version].At.Position
}

func (p picker) pickByTime(h *handover) Position {
	versions := p.timeline.versions
	if versions[0].At.Time >= h.time { // the first schema is placed by its time
		return versions[0].At.Position
	}
	for later := range versions {
		earlier, at := p.neighbour(later, -1), versions[later].At
		if earlier < 0 || p.fields[later] == nil || at.Position.isTime() || slices.Contains(p.taken[h.name], later) {
			continue
		}
		near := versions[later].earliest().Time <= h.time+day && at.Time >= h.time-day
		pickedBefore := versions[earlier].At.Time < h.time && at.Time >= h.time &&
			slices.ContainsFunc(p.byName[h.name], func(c *claim) bool { return c.Origin == Declared && (c.Since == at.Position || c.Until == at.Position) })
		if (near || pickedBefore) && p.shows(h, earlier, later) && !p.isOverBefore(h, earlier, later) {
			return p.take(h, later)
		}
	}
	later := slices.IndexFunc(versions, func(v Version) bool { return v.At.Time >= h.time })
	if later < 0 {
		return never
	}
	if earlier := p.neighbour(later, -1); earlier < 0 || p.placeOf(h.name, p.fields[earlier]) < 0 || p.cannotShow(h, p.fields[earlier]) {
		return versions[later].At.Position
	}
	return never
}

// isOverBefore reports whether a name has left after a change and before the declared time, which must then mean its return.
func (p picker) isOverBefore(h *handover, earlier, later int) bool {
	if p.placeOf(h.name, p.fields[earlier]) >= 0 {
		// A name that stays can still be a new column's, if it changes its type or place. Once records have passed so, that stands.
		at := p.timeline.versions[later].At.Position
		passed := slices.ContainsFunc(p.byName[h.name], func(c *claim) bool { return c.Origin == Declared && c.Since == at && c.owner.ID != 0 })
		if passed || len(h.others) > 0 || p.placeOf(h.name, p.fields[later]) < 0 {
			return false
		}
	}
	for i := later + 1; i < len(p.fields) && p.timeline.versions[i].At.Time < h.time; i++ {
		if p.fields[i] != nil && p.placeOf(h.name, p.fields[i]) < 0 {
			return true
		}
	}
	return false
}

// cannotShow reports whether the handover would leave these fields as they are, as a re-add of the last column does.
func (p picker) cannotShow(h *handover, fields []VersionField) bool {
	fields = ownFields(fields)
	return len(h.others) == 0 && len(fields) > 0 && p.placeOf(h.name, fields) == len(fields)-1
}

func (sc *scope) placeOf(folded string, fields []VersionField) int {
	return slices.IndexFunc(fields, func(f VersionField) bool {
		return sc.fold(f.Name) == folded || f.Original != "" && sc.fold(f.Original) == folded
	})
}

// shows reports whether the change between two versions has a sign of the handover.
func (p picker) shows(h *handover, earlier, later int) bool {
	before, after := p.fields[earlier], p.fields[later]
	was, is := p.placeOf(h.name, before), p.placeOf(h.name, after)
	from, to := &p.timeline.versions[earlier], &p.timeline.versions[later]
	byPosition := h.time == 0
	switch {
	case byPosition && from.Proof != to.Proof && to.Proof != "":
		return true
	case was < 0 && is < 0:
		return byPosition && !p.timeline.sameFields(before, after, "", true)
	case was < 0:
		isReturn := slices.ContainsFunc(p.fields[:earlier], func(fields []VersionField) bool { return p.placeOf(h.name, fields) >= 0 })
		if byPosition { // a name that was never met needs no position, unless it changed hands unseen
			return isReturn || len(h.others) > 0 || h.position == to.At.Position
		}
		return isReturn || !h.ends
	case is < 0:
		return true
	case from.Proof == to.Proof && before[was].Identity != "" && after[is].Identity != "":
		return before[was].Identity != after[is].Identity || byPosition && !p.timeline.sameFields(before, after, "", true)
	case byPosition && len(h.others) > 0:
		return !p.timeline.sameFields(before, after, "", true)
	}
	has := func(fields []VersionField) func(string) bool {
		return func(name string) bool { return p.placeOf(name, fields) >= 0 }
	}
	// A feeder that has left may have taken the name, if that is now where the feeder was.
	tookOver := func(feeder string) bool {
		at := p.placeOf(feeder, before)
		if at < 0 || has(after)(feeder) || slices.ContainsFunc(h.heirs, func(heir string) bool { return !has(after)(heir) }) {
			return false
		}
		between := before[min(at, was)+1 : max(at, was)]
		return byPosition || is <= at && !slices.ContainsFunc(between, func(f VersionField) bool { return has(after)(p.fold(f.Name)) })
	}
	arrived := func(name string) bool { return !has(before)(name) && has(after)(name) }
	retyped := before[was].Type != "" && typeLikeness(before[was].Type, after[is].Type) == 0
	// Where the name passes from one column to another, the first shows up under a name of its own.
	passedOn := h.begins && h.ends && slices.ContainsFunc(h.others, func(name string) bool { return arrived(name) && !slices.Contains(h.feeders, name) })
	if slices.ContainsFunc(h.feeders, tookOver) || passedOn || retyped && len(h.others) == 0 {
		return true
	}
	// MySQL can add a column anywhere, so there a name that only moved right is no sign by itself.
	appendsOnly := p.timeline.epoch(to.At.Position.Epoch).Log != MySQL || byPosition || slices.ContainsFunc(h.others, arrived)
	return !from.Unordered && slices.ContainsFunc(movedNames(p.staysByName(before, after), appendsOnly), func(name string) bool {
		return p.fold(name) == h.name || slices.Contains(h.others, p.fold(name))
	})
}

// findCuts tells the timeline where versions must end, before the record is placed.
func (s *step) findCuts() {
	tl := s.timeline
	var picked []Position
	findDeclared := func(sc *scope) {
		p := picker{scope: sc, taken: map[string][]int{}}
		for _, h := range sc.handovers(sc.listEntries()) {
			at, cuts := p.pick(h)
			switch e := tl.epochFor(h.time); {
			case h.time == 0 && cuts:
				tl.cuts = append(tl.cuts, h.position)
			case h.time == 0:
				picked = append(picked, at)
			case e.Log == "":
				tl.cuts = append(tl.cuts, atTime(e.Number, h.time))
			case p.cutsByTime(h):
				tl.cutTimes = append(tl.cutTimes, h.time)
			}
		}
	}
	if len(s.Identity.declarations()) > 0 {
		s.eachScope(s.root(), findDeclared)
	}
	for _, c := range s.columns.claims { // the manifest may have dropped a bound that history still needs
		for _, b := range []Position{c.Since, c.Until} {
			if b.IsZero() || slices.Contains(picked, b) {
				continue
			}
			if version := tl.from(b); b.isTime() || version == len(tl.versions) || tl.versions[version].At.Position != b {
				tl.cuts = append(tl.cuts, b)
			}
		}
	}
	slices.SortFunc(tl.cuts, Position.Compare)
	tl.cuts = slices.Compact(tl.cuts)
}

// cutsByTime reports whether a declared time has no change to pick, in the schema that the table had then.
func (p picker) cutsByTime(h *handover) bool {
	versions := p.timeline.versions
	if len(versions) == 0 || versions[0].At.Time >= h.time || len(p.taken[h.name]) > 0 {
		return false
	}
	earlier := len(versions) - 1
	for earlier > 0 && (versions[earlier].At.Time >= h.time || p.fields[earlier] == nil) {
		earlier--
	}
	return p.cannotShow(h, p.fields[earlier])
}

func (tl *timeline) epochFor(t Time) Epoch {
	if len(tl.epochs) == 0 {
		return Epoch{}
	}
	return tl.epochs[epochAt(tl.epochs, t)]
}

// eachScope visits a record and the stored ones inside it.
func (s *step) eachScope(sc *scope, visit func(*scope)) {
	visit(sc)
	for _, n := range slices.Clone(sc.record.children) {
		if len(n.children) > 0 && n.MirrorOf == 0 && n.MergedInto == 0 {
			s.eachScope(s.scopeOf(n), visit)
		}
	}
}

// ownFields leaves out those that flattening adds to a row, such as __op.
func ownFields(fields []VersionField) []VersionField {
	return slices.DeleteFunc(slices.Clone(fields), func(f VersionField) bool { return strings.HasPrefix(f.Name, "__") })
}
