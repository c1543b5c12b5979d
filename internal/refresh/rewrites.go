// Package refresh finds the changes that gave a table's rows new values without events, and has Debezium snapshot
// such a table again.
//
// What has been rewritten is a pure function of a table's catalog entry. The entry also has the last request, which
// names the rewrites that it covers. Of several workers, only the one that stores a request sends its signal.
package refresh

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/evidence/statement"
	"github.com/colid/colid/resolver"
)

// CodeRowsRewritten warns that the output has old values for rows that the source has changed.
const CodeRowsRewritten = "source.rows_rewritten"

// A rewrite is one change of one column's values. Its key stays the same whenever it is worked out.
type rewrite struct{ key, column, reason string }

// A standing is what a source has shown of a table so far.
type standing struct {
	// prefix is the key under sources. It is empty for a table of none.
	prefix string
	// schema and table are empty where the source gives no evidence. On MySQL, schema is the database.
	schema, table string
	// change names the table's newest change, which happened at changedSince or later.
	change       string
	changedSince time.Time
	rewrites     []rewrite
}

func standingOf(cfg *config.Config, e *catalog.Entry) standing {
	var s standing
	switch {
	case e.Looks.Newest() != nil && !e.Looks.Merged:
		s = fromLooks(e)
	case e.Statements.Source != "" && !e.Statements.Merged:
		s = fromStatements(e)
	default:
		for prefix := range cfg.Sources {
			if strings.HasPrefix(e.Topic, prefix+".") && len(prefix) > len(s.prefix) {
				s.prefix = prefix
			}
		}
	}
	if _, configured := cfg.Sources[s.prefix]; !configured {
		return standing{}
	}
	for _, c := range e.Table.Columns {
		if c.CompanionOf != 0 && c.MergedInto == 0 && c.MirrorOf == 0 && !e.Table.Dropped(c.CompanionOf) {
			s.rewrites = append(s.rewrites, rewrite{fmt.Sprint("companion ", c.ID), e.Table.SourceName(c.CompanionOf), "its values have another type"})
		}
	}
	for _, f := range e.Fixes {
		if f.Unproven && !f.Undone {
			s.rewrites = append(s.rewrites, rewrite{key: fmt.Sprint("fix at ", f.At.UnixMilli()), reason: "rows near a change that it could not prove may have been misplaced"})
		}
	}
	return s
}

func fromLooks(e *catalog.Entry) standing {
	states, newest := e.Looks.States, e.Looks.Newest()
	s := standing{
		prefix: e.Looks.Source, schema: newest.Name.Schema, table: newest.Name.Table,
		change: fmt.Sprintf("look %.8x", sha256.Sum256(fmt.Append(nil, newest.ID(), newest.Name, newest.Columns))),
	}
	if len(states) > 1 {
		s.changedSince = states[len(states)-2].Last.At
	}
	for _, r := range e.Looks.Rewrites() {
		s.rewrites = append(s.rewrites, rewrite{fmt.Sprint("look at ", r.Position.Offset), r.Column, r.Reason})
	}
	return s
}

func fromStatements(e *catalog.Entry) standing {
	newest := e.Statements.Newest(append(e.Reachable(e.Topic), e.Topic)...)
	s := standing{
		prefix: e.Statements.Source, schema: newest.Database, table: newest.Table,
		change: stampKey(newest.Stamp), changedSince: time.UnixMilli(int64(newest.Began)),
	}
	for _, v := range e.Statements.Versions {
		if !v.FollowsARowOf(e.Table) {
			continue
		}
		for _, r := range v.Rewrites {
			i := slices.IndexFunc(newest.Columns, func(c statement.Column) bool { return c.ID == r.ID })
			if i >= 0 {
				s.rewrites = append(s.rewrites, rewrite{stampKey(v.Stamp), newest.Columns[i].Name, r.Reason})
			} else if r.ID == "" && v.Lineage == newest.Lineage {
				s.rewrites = append(s.rewrites, rewrite{key: stampKey(v.Stamp), reason: r.Reason})
			}
		}
	}
	return s
}

func stampKey(s statement.Stamp) string {
	return fmt.Sprintf("statement %d:%d at %d", s.At.File, s.At.Offset, s.Began)
}

// uncovered returns the rewrites that a request has not brought over.
//
// A routed type shows only with its first record, which may be the snapshot's own. So a request also covers
// whatever shows later, for as long as the source has not changed since.
func (s standing) uncovered(r catalog.Refresh) []rewrite {
	if r.Change != "" && r.Change == s.change {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.rewrites), func(w rewrite) bool { return slices.Contains(r.Covers, w.key) })
}

func (s standing) keys() []string {
	var keys []string
	for _, w := range s.rewrites {
		keys = append(keys, w.key)
	}
	return slices.Compact(slices.Sorted(slices.Values(keys)))
}

func hasKey(t resolver.Table) bool {
	return slices.ContainsFunc(t.Columns, func(c resolver.Column) bool { return c.Key })
}

// Warnings returns a table's warning of rewritten rows, if it has some that no refresh has been asked for.
func Warnings(cfg *config.Config, e *catalog.Entry) []resolver.Finding {
	s := standingOf(cfg, e)
	rewrites := s.uncovered(e.Refresh)
	if len(rewrites) == 0 || len(e.Table.Columns) == 0 {
		return nil
	}
	var causes []string
	for _, w := range rewrites {
		cause := w.reason
		if w.column != "" {
			cause = w.column + ": " + cause
		}
		if !slices.Contains(causes, cause) {
			causes = append(causes, cause)
		}
	}
	fix := resolver.Fix{Note: "have Debezium read the table again", Command: "colid refresh --topic " + e.Topic}
	switch {
	case !hasKey(e.Table):
		fix = resolver.Fix{Note: "Debezium reads a table again only by its key, and this one has none: load its copies anew"}
	case cfg.Sources[s.prefix].SignalTopic == "":
		fix.Note = fmt.Sprintf("set sources.%s.signal_topic to the connector's signal.kafka.topic, and %s", s.prefix, fix.Note)
	}
	return []resolver.Finding{{
		Code: CodeRowsRewritten, Column: rewrites[0].column, Fixes: []resolver.Fix{fix},
		Message: "the source changed existing rows without events, so the output has their old values (" + strings.Join(causes, "; ") + ")",
	}}
}
