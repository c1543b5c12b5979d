package resolver

import (
	"maps"
	"slices"
)

// Partitions are read apart, so while one record is held in doubt, others of the same change may be proven.
// What those have shown narrows the doubt, and a fix must lead to their columns.

// possibleReadings returns those of the record's readings that bring back no column which the source had dropped before it.
func (sc *scope) possibleReadings() [][]string {
	tl, proof := sc.timeline, sc.seen.Proof
	had, dropped := map[string]bool{}, map[string]bool{}
	for i := range tl.following(tl.point.Position) {
		if v := &tl.versions[i]; v.Proof == proof.Table && v.isProven() && v.At.Position.Epoch == tl.point.Position.Epoch {
			dropped = maps.Clone(had)
			for _, f := range v.Fields {
				had[f.Identity] = f.Identity != ""
				delete(dropped, f.Identity)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(proof.Readings), func(reading []string) bool {
		return slices.ContainsFunc(reading, func(id string) bool { return dropped[id] })
	})
}

// isProvenByEarlierRows reports whether they leave the record one reading, which is that of its version.
func (sc *scope) isProvenByEarlierRows() bool {
	tl, readings := sc.timeline, sc.possibleReadings()
	if tl.added >= 0 || len(readings) != 1 || len(sc.seen.Proof.Readings) == 1 {
		return false
	}
	own := &tl.versions[tl.own]
	return own.Proof == sc.seen.Proof.Table && slices.EqualFunc(own.Fields, readings[0], func(f VersionField, id string) bool { return f.Identity == id })
}

// provenSuccessor returns the column that the source has proven a name to mean in the next version, if the held record may have it too.
func (c change) provenSuccessor(name string) *node {
	next, proof := c.neighbour(c.later, 1), c.seen.Proof
	if next < 0 || proof == nil {
		return nil
	}
	claim := c.meaning(name, "", c.timeline.versions[next].At.Position)
	if claim == nil || claim.first != next || claim.owner.ID == 0 {
		return nil
	}
	for _, id := range slices.Concat(proof.Readings...) {
		if slices.Contains(claim.owner.Identities, identity(proof.Table, id)) && !c.columnsIn(c.earlier)[claim.owner] {
			return claim.owner
		}
	}
	return nil
}

// doubtReadings turns what the source thinks possible into decisions, the likeliest first.
func (sc *scope) doubtReadings(c change) (decisions []Decision) {
	tl, same := sc.timeline, Decision{Same: true}
	readings := sc.possibleReadings()
	looksUnchanged := len(readings) > 0 && !sc.decisionFor(c, readings[0]).isAboutNames()
	places := []Position{{}}
	if c.earlier == c.later {
		later := sc.laterPlaces(c)
		places = append(places, later...)
		if looksUnchanged && len(later) > 0 { // a decision with no place takes the first, so the row's own is spelled out
			places = slices.Concat(later, []Position{c.at})
		}
	}
	for _, reading := range readings {
		d := sc.decisionFor(c, reading)
		if !d.isAboutNames() {
			continue
		}
		for _, d.At = range places {
			decisions = append(decisions, d)
		}
		decisions = append(decisions, sc.renamesOfUntied(c, d)...)
	}
	// Proven rows have shown the change already, and the record most likely belongs where it lies.
	if looksUnchanged && c.earlier == c.later && len(places) == 1 && (tl.own+1 < len(tl.versions) || c.at.before(tl.versions[tl.own].earliest().Position)) {
		return append([]Decision{same}, decisions...)
	}
	if len(decisions) > 0 {
		return append(decisions, same)
	}
	if c.earlier != c.later {
		return c.readings(nil)
	}
	if own := ownFields(sc.fields[c.later]); len(own) > 0 {
		decisions = append(decisions, Decision{New: []string{own[len(own)-1].Name}})
	}
	return append(decisions, same)
}

// laterPlaces returns the likely places of the change that lie after the record, and before the next version.
func (sc *scope) laterPlaces(c change) (places []Position) {
	next := sc.neighbour(c.later, 1)
	for _, at := range sc.seen.Proof.Candidates {
		at.Epoch = c.at.Epoch
		if c.at.before(at) && (next < 0 || at.before(sc.timeline.versions[next].earliest().Position)) && len(places) < maxReadings-1 {
			places = append(places, at)
		}
	}
	return places
}

// decisionFor says how a reading differs from the version before the change.
func (sc *scope) decisionFor(c change, reading []string) (d Decision) {
	names := map[string]string{} // by identity
	for i, claim := range sc.claimsIn(c.earlier) {
		for _, id := range claimIdentities(claim) {
			names[id] = sc.fields[c.earlier][i].Name
		}
	}
	fields := sc.fields[c.later]
	for i, id := range reading[:min(len(reading), len(fields))] {
		was, name := names[identity(sc.seen.Proof.Table, id)], fields[i].Name
		switch {
		case id == "" || len(names) == 0 || was == name:
		case was != "":
			d.Renames = append(d.Renames, Rename{From: was, To: name})
		case len(sc.namesakes(name, fields[i].Original)) > 0:
			d.New = append(d.New, name)
		}
	}
	return d
}

// renamesOfUntied is for a column that came in an earlier doubt, and so has no identity: a name that seems new may be its.
func (sc *scope) renamesOfUntied(c change, d Decision) (decisions []Decision) {
	for i, claim := range sc.claimsIn(c.earlier) {
		was := sc.fields[c.earlier][i].Name
		if claim == nil || claim.owner.isKnownTo(sc.seen.Proof.Table) || sc.placeOf(sc.fold(was), sc.fields[c.later]) >= 0 {
			continue
		}
		for j, name := range d.New {
			decisions = append(decisions, Decision{
				Renames: append(slices.Clip(d.Renames), Rename{From: was, To: name}), New: slices.Delete(slices.Clone(d.New), j, j+1),
			})
		}
	}
	return decisions
}

func claimIdentities(c *claim) []string {
	if c == nil {
		return nil
	}
	return c.owner.Identities
}
