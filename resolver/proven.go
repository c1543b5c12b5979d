package resolver

import (
	"slices"
	"strings"
)

// identity spells a column of the source as Column.Identities does.
func identity(table, column string) string { return table + " " + column }

func (n *node) isKnownTo(table string) bool {
	return slices.ContainsFunc(n.Identities, func(id string) bool { return strings.HasPrefix(id, identity(table, "")) })
}

// provenFields returns the fields of the record's version if that is new, and the source says what they are.
func (m matcher) provenFields() []VersionField {
	tl := m.timeline
	if m.record.parent != nil || tl.added < 0 || !tl.versions[tl.added].isProven() {
		return nil
	}
	return tl.versions[tl.added].Fields
}

// applyProof makes proven claims where the source says that a name does not mean the column that it is taken to.
// It returns which fields the proof settles. One that it only ties to its name is checked like any other.
func (m matcher) applyProof() (settled map[int]bool) {
	fields := m.provenFields()
	if fields == nil {
		return nil
	}
	owners, isNew := m.provenOwners(fields)
	settled = map[int]bool{}
	for i, f := range fields {
		c := m.meaning(f.Name, f.Original, m.at)
		owner := owners[i]
		if owner == nil && !isNew[i] && (c == nil || !c.owner.isKnownTo(m.seen.Proof.Table) && !slices.Contains(owners, c.owner)) || f.Identity == "" {
			continue
		}
		settled[i] = true
		switch {
		case c != nil && c.owner == owner:
			m.followProof(owner, f.Name)
		case c != nil && owner != nil && owner.entry == nil && c.owner.ID == 0 && c.Since.IsZero():
			m.adoptEntry(owner, c.owner)
		case c != nil && m.outranksProof(c, owner):
			m.followDeclaration(c, owner, fields)
		default:
			m.claimByProof(f, c, owner)
		}
	}
	return settled
}

// provenOwners returns the column that each field is, where the table has it, and whether it is known to be a new one.
func (m matcher) provenOwners(fields []VersionField) (owners []*node, isNew []bool) {
	proof := m.seen.Proof
	byIdentity := map[string]*node{}
	for _, n := range m.record.children {
		for _, id := range n.Identities {
			byIdentity[id] = n
		}
	}
	// Was speaks of the last schema before the evidence began.
	unproven := m.timeline.added - 1
	for unproven >= 0 && m.timeline.versions[unproven].Proof == proof.Table {
		unproven--
	}
	before := m.claimsIn(unproven)
	follows := unproven < m.timeline.added-1 && m.timeline.versions[m.timeline.added-1].isProven()
	owners, isNew = make([]*node, len(fields)), make([]bool, len(fields))
	for i, f := range fields {
		owners[i] = byIdentity[identity(proof.Table, f.Identity)]
		if owners[i] != nil || f.Identity == "" {
			continue
		}
		if len(proof.Was) != len(fields) {
			isNew[i] = follows
			continue
		}
		was := slices.IndexFunc(before, func(c *claim) bool { return c != nil && m.spells(c, proof.Was[i]) })
		if was >= 0 && before[was].owner.ID != 0 && !before[was].owner.isKnownTo(proof.Table) {
			owners[i] = before[was].owner
		}
		isNew[i] = owners[i] == nil && (follows || m.fold(proof.Was[i]) != m.fold(f.Name) && proof.Was[i] != f.Original || proof.Was[i] == "")
	}
	return owners, isNew
}

// outranksProof reports whether an operator has said what this name means at this very change.
func (m matcher) outranksProof(c *claim, owner *node) bool {
	tl := m.timeline
	earlier := tl.added - 1
	afterDoubt := earlier >= 0 && c.first >= 0 && tl.versions[c.first].Proof == m.seen.Proof.Table && !tl.versions[earlier].isProven() && !tl.versions[c.first].isProven()
	switch {
	case owner == nil && m.Identity.OnNameReuse == "same_id", tl.versions[tl.added].Confirmed:
		return true
	case afterDoubt: // a fix placed this column, or made it
		return c.Origin == Declared || owner == nil && !c.owner.isKnownTo(m.seen.Proof.Table)
	}
	return c.Origin == Declared && !c.isShown() && (c.listing != nil || c.owner.ID == 0)
}

func (m matcher) followDeclaration(c *claim, proven *node, fields []VersionField) {
	dualWrite := slices.ContainsFunc(fields, func(f VersionField) bool {
		other := m.meaning(f.Name, f.Original, m.at)
		return other != nil && other != c && other.owner == c.owner
	})
	if !dualWrite && (proven != nil || c.owner.isKnownTo(m.seen.Proof.Table)) {
		m.warnOfContradiction(c.owner, c.Name)
	}
}

func (sc *scope) warnOfContradiction(n *node, name string) {
	sc.warnAndKeep(finding(codeContradictsSource, n.path(), "the settings make %s the column %s, and the source says that it is another; the settings are followed",
		sc.record.pathOf(name), n.path()).with(
		Fix{Note: "if the settings are wrong, correct them and replay"}, approval("if they are right, say so")))
}

// areProvenApart reports whether the source dropped one column by the time that it had the other.
func (sc *scope) areProvenApart(a, b *node) bool {
	for _, id := range a.Identities {
		if b.isKnownTo(id[:strings.LastIndex(id, " ")]) && max(sc.droppedIn(a), sc.droppedIn(b)) >= 0 {
			return !slices.ContainsFunc(a.claims, func(x *claim) bool {
				return slices.ContainsFunc(b.claims, func(y *claim) bool { return x.first <= y.last && y.first <= x.last })
			})
		}
	}
	return false
}

// adoptEntry is for an entry that was waiting for a name, which the source has now given to a column that we have.
func (m matcher) adoptEntry(n, waiting *node) {
	for _, c := range slices.Clone(waiting.claims) {
		n.take(c)
	}
	m.keepAsMirror(n)
	m.rename(n, waiting.wanted)
	n.entry, n.Labels = waiting.entry, slices.Concat(n.Labels, waiting.Labels)
	n.entry.column = n
}

// claimByProof gives a name to owner, or to a new column, for as long as the record's version lasts.
func (m matcher) claimByProof(f VersionField, rival *claim, owner *node) {
	span := Span{Since: m.at}
	if later := m.timeline.added + 1; later < len(m.timeline.versions) {
		span.Until = m.timeline.versions[later].At.Position
	}
	renamed := owner != nil
	if !renamed {
		owner = m.newColumn(f.Name)
	}
	if rival != nil {
		c := m.reassign(rival, span, owner, Proven)
		c.Name, c.Original, c.Spellings = f.Name, f.Original, nil
	} else {
		span.Until = m.vacancy(f.Name, f.Original, m.at).Until
		m.add(owner, Claim{Name: f.Name, Span: span, Origin: Proven})
	}
	if renamed {
		m.followProof(owner, f.Name)
	}
}

// followProof gives a column the name that the source has for it now. An entry's name goes only once the source has had it.
func (m matcher) followProof(n *node, name string) {
	c := m.meaning(name, "", m.at)
	if !m.timeline.isCurrent() || m.fold(n.wanted) == m.fold(name) || c != nil && m.spells(c, n.wanted) {
		return
	}
	if n.entry != nil {
		canonical := n.entry.listings[0].claim
		if canonical == nil || !canonical.isShown() || c != nil && c.listing != nil && c != canonical {
			return
		}
	}
	m.keepAsMirror(n)
	m.rename(n, name)
}

// keepAsMirror notes the names that sinks know a column by.
func (m matcher) keepAsMirror(n *node) {
	names := slices.Clone(n.Mirrored)
	for _, out := range m.outputs {
		if carried := out.Carried[n.ID]; len(carried) > 0 {
			names = append(names, carried[len(carried)-1])
		}
	}
	slices.Sort(names)
	n.Mirrored = slices.Compact(names)
}

// noteIdentities ties each field's identity in the source to the column that it ended up in.
func (m matcher) noteIdentities(claims []*claim) {
	owners := map[string]*node{}
	for i, f := range m.provenFields() {
		if f.Identity != "" {
			owners[identity(m.seen.Proof.Table, f.Identity)] = claims[i].owner
		}
	}
	if len(owners) == 0 {
		return
	}
	for _, n := range m.record.children {
		isAnothers := func(id string) bool { return owners[id] != nil && owners[id] != n }
		if slices.ContainsFunc(n.Identities, isAnothers) {
			n.Identities = slices.DeleteFunc(slices.Clone(n.Identities), isAnothers)
		}
	}
	for i, f := range m.provenFields() {
		n, id := claims[i].owner, identity(m.seen.Proof.Table, f.Identity)
		if f.Identity != "" && !slices.Contains(n.Identities, id) {
			n.Identities = append(slices.Clip(n.Identities), id)
		}
	}
}

// checkDoubt blocks a record of which the source cannot say what it is, until a declared position settles that.
func (sc *scope) checkDoubt() error {
	proof, tl := sc.seen.Proof, sc.timeline
	if proof == nil || tl.point.Position.isTime() {
		return nil
	}
	if proof.Warning.Code != "" {
		sc.warnAndKeep(proof.Warning)
	}
	if proof.Doubt == "" || !sc.hadRows() || sc.seen.Approved || sc.seen.Passed {
		return nil
	}
	settled := true
	if tl.added > 0 {
		earlier, own := &tl.versions[tl.added-1], &tl.versions[tl.added]
		crossed := proof.Table != "" && earlier.Proof == proof.Table && own.isProven()
		visible := proof.Through.IsZero() || !tl.looksLike(tl.added-1, earlier.At.Position.Epoch)
		gap := Span{Since: earlier.latest().Position.next(), Until: own.At.Position.next()}
		bounds := Settings{Identity: Identity{Enabled: sc.Identity.Enabled, Columns: sc.Identity.Columns}}.Positions()
		settled = crossed || !visible || own.Confirmed || slices.ContainsFunc(bounds, gap.Contains)
	}
	if window, open := sc.doubtfulSpan(); open && tl.added != 0 && (tl.added < 0 || tl.looksLike(tl.added-1, window.Since.Epoch)) {
		settled = sc.declaresWithin(window) || sc.wasSettledWithin(window) || sc.isProvenByEarlierRows()
	}
	if settled {
		return nil
	}
	c := sc.changeOfRecord()
	f := finding(codeUnproven, "", "the source cannot tell which columns the row at %s has: %s", tl.point.Position, proof.Doubt)
	return sc.ask(question{Finding: f, change: c, readings: sc.doubtReadings(c), bounded: true}, true)
}

// doubtfulSpan is where a change may lie that no schema shows.
func (sc *scope) doubtfulSpan() (span Span, open bool) {
	proof, p := sc.seen.Proof, sc.timeline.point.Position
	switch {
	case proof == nil || proof.Doubt == "":
		return Span{}, false
	case !proof.Through.IsZero():
		span = Span{Since: proof.From, Until: proof.Through.next()}
		span.Since.Epoch, span.Until.Epoch = p.Epoch, p.Epoch
		if !p.before(span.Until) {
			span.Until = p.next()
		}
		if p.before(span.Since) {
			span.Since = p
		}
		return span, true
	}
	return Span{Since: p, Until: p.next()}, proof.Table == ""
}

func (sc *scope) declaresWithin(span Span) bool {
	return slices.ContainsFunc(sc.Positions(), span.Contains)
}

// wasSettledWithin is for a fix that the manifest no longer has.
func (sc *scope) wasSettledWithin(span Span) bool {
	return slices.ContainsFunc(sc.columns.claims, func(c *claim) bool {
		return c.owner != nil && c.Origin == Declared && c.listing == nil && (span.Contains(c.Since) || span.Contains(c.Until))
	})
}
