package resolver

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	// maxReadings bounds the fixes of one finding, and beamWidth the readings that are kept while they are built.
	maxReadings = 8
	beamWidth   = 48
	// maxPairs bounds the comparisons. Where more columns change at once, only neighbours are compared.
	maxPairs = 2500
	// maxOpenFields bounds the new names for which readings are made. A command with more would be of no use.
	maxOpenFields = 100
)

// likeness weighs what a rename keeps: the place, the type, and often part of the name.
func likeness(from, to side) float64 {
	distance := from.place - to.place
	score := 3/float64(1+max(distance, -distance)) + typeLikeness(from.Type, to.Type)
	a, b := strings.ToLower(from.Name), strings.ToLower(to.Name)
	if strings.Contains(a, b) || strings.Contains(b, a) {
		return score + 2.5
	}
	return score + 3*(1-float64(levenshtein.ComputeDistance(a, b))/float64(max(len(a), len(b))))
}

// typeLikeness is zero for two types of which neither widens to the other.
func typeLikeness(a, b string) float64 {
	family := func(name string) string {
		name, _, _ = strings.Cut(name, "(")
		return cmp.Or(map[string]string{"int8": "int", "int16": "int", "long": "int", "double": "float"}[name], name)
	}
	switch {
	case a == b:
		return 3
	case family(a) == family(b):
		return 2
	}
	return 0
}

// near returns the candidates that the i-th of n fields is compared with.
func near(candidates []side, i, n int) []side {
	if n*len(candidates) <= maxPairs {
		return candidates
	}
	middle := i * len(candidates) / n
	return candidates[max(middle-1, 0):min(middle+2, len(candidates))]
}

// likeliestPairs pairs each column that went with at most one that came.
func likeliestPairs(went, came []side) (pairs [][2]side) {
	type pair struct {
		sides [2]side
		score float64
	}
	var all []pair
	for i, from := range went {
		for _, to := range near(came, i, len(went)) {
			all = append(all, pair{[2]side{from, to}, likeness(from, to)})
		}
	}
	slices.SortStableFunc(all, func(a, b pair) int { return cmp.Compare(b.score, a.score) })
	paired := map[*node]bool{}
	for _, p := range all {
		if from, to := p.sides[0].owner, p.sides[1].owner; !paired[from] && !paired[to] {
			paired[from], paired[to] = true, true
			pairs = append(pairs, p.sides)
		}
	}
	return pairs
}

// A reading says, for each open field of the later version, which field of the earlier one it was: -1 for none.
type reading struct {
	was   []int
	score float64
}

// returnedNames are the names of the later version that the earlier lacks, and that meant a column before it.
func (c change) returnedNames(known string) []string {
	names := []string{known}
	for i, claim := range c.claimsIn(c.later) {
		name := c.fields[c.later][i].Name
		if claim != nil && name != known && claim.isShown() && claim.last < c.earlier && !c.recurs(name) {
			names = append(names, name)
		}
	}
	return names
}

// openFields returns the fields on each side that the change leaves in doubt, the given names among them, and the stays that it does not.
func (c change) openFields(returned []string) (before, after []side, anchors []stay) {
	stays := c.assumedStays()
	moved := movedNames(stays, true)
	// A name that a moved one has passed may have traded places with it.
	inDoubt := func(s stay) bool {
		return slices.Contains(moved, s.name) || len(moved) > 0 && slices.ContainsFunc(stays, func(o stay) bool {
			return slices.Contains(moved, o.name) && (o.was < s.was) != (o.is < s.is) && (o.was == s.is || o.is == s.was)
		})
	}
	open := map[string]bool{}
	for _, s := range stays {
		if inDoubt(s) || slices.Contains(returned, s.name) {
			open[c.fold(s.name)] = true
		} else {
			anchors = append(anchors, s)
		}
	}
	list := func(version, other int) (sides []side) {
		others := c.columnsIn(other)
		for i, f := range c.steady(c.fields[version]) {
			claim := c.meaning(f.Name, f.Original, c.timeline.versions[version].At.Position)
			if claim == nil || !others[claim.owner] || open[c.fold(f.Name)] || version == c.later && slices.Contains(returned, f.Name) {
				sides = append(sides, side{VersionField: f, place: i})
			}
		}
		return sides
	}
	return list(c.earlier, c.later), list(c.later, c.earlier), anchors
}

// readings returns the ways in which the change can be read, the likeliest first, and last that it moved no name.
func (c change) readings(returned []string) (decisions []Decision) {
	before, after, anchors := c.openFields(returned)
	if len(after) > maxOpenFields {
		return []Decision{{Same: true}}
	}
	byPlace := map[int]side{}
	for _, from := range before {
		byPlace[from.place] = from
	}
	beam := []reading{{}}
	for i, to := range after {
		var grown []reading
		for _, r := range beam {
			grown = append(grown, reading{was: append(slices.Clip(r.was), -1), score: r.score})
			for _, from := range near(before, i, len(after)) {
				if !slices.Contains(r.was, from.place) {
					grown = append(grown, reading{was: append(slices.Clip(r.was), from.place), score: r.score + c.weigh(from, to)})
				}
			}
		}
		slices.SortStableFunc(grown, func(a, b reading) int { return cmp.Compare(b.score, a.score) })
		beam = grown[:min(len(grown), max(beamWidth*beamWidth/len(after)/8, 2), beamWidth)]
	}
	var outOfOrder []Decision
	for _, r := range beam {
		d, stays := c.decisionOf(r, byPlace, after, returned)
		stays = append(stays, anchors...)
		slices.SortFunc(stays, func(a, b stay) int { return a.is - b.is })
		switch {
		case len(d.Renames)+len(d.New) == 0:
		case len(movedNames(stays, true)) == 0:
			decisions = append(decisions, d)
		case c.log() != PostgreSQL || len(decisions) == 0:
			outOfOrder = append(outOfOrder, d)
		}
	}
	if c.log() != PostgreSQL || len(decisions) == 0 {
		decisions = append(decisions, outOfOrder...)
	}
	return append(decisions[:min(len(decisions), maxReadings-1)], Decision{Same: true})
}

// weigh is how much likelier it is that two fields are one column than that they are two.
func (c change) weigh(from, to side) float64 {
	if c.fold(from.Name) == c.fold(to.Name) {
		return 2 + typeLikeness(from.Type, to.Type)
	}
	return likeness(from, to) - 2.5
}

func (c change) decisionOf(r reading, before map[int]side, after []side, returned []string) (d Decision, stays []stay) {
	for i, to := range after {
		if r.was[i] >= 0 {
			from := before[r.was[i]]
			stays = append(stays, stay{name: to.Name, was: from.place, is: to.place})
			if c.fold(from.Name) != c.fold(to.Name) {
				d.Renames = append(d.Renames, Rename{From: c.record.pathOf(from.Name), To: c.record.pathOf(to.Name)})
			}
		} else if c.placeOf(c.fold(to.Name), c.fields[c.earlier]) >= 0 || slices.Contains(returned, to.Name) {
			d.New = append(d.New, c.record.pathOf(to.Name))
		}
	}
	slices.SortFunc(d.Renames, func(a, b Rename) int { return strings.Compare(a.From, b.From) })
	return d, stays
}
