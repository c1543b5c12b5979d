// Package fix settles a table's change of schema with an operator's decision, and takes such a decision back.
//
// A decision becomes settings, so the config file stays the one place that says what was declared. The settings are
// tried on the held records, written into the file, and only then published. If publishing fails, the file is restored.
package fix

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/control"
	"github.com/colid/colid/resolver"
)

// fixesKept bounds how many fixes can be undone in a row.
const fixesKept = 20

const (
	codeUnsettled  = "fix.unsettled"
	codeCannotUndo = "fix.cannot_undo"
	codeTypeChange = "schema_evolution.type_change"
	codeUnproven   = "schema_identity.unproven"
)

// A Report is what a fix or its undoing did, or would do.
type Report struct {
	Topic  string `json:"topic"`
	DryRun bool   `json:"dry_run"`
	// Flags are those of the fix that was made, or taken back.
	Flags string `json:"flags"`
	// Lines are the table's blocks that have changed, complete, and File is where they belong.
	Lines string `json:"lines,omitempty"`
	File  string `json:"file"`
	// ByHand says why colid does not write the lines into the file itself.
	ByHand   string             `json:"by_hand,omitempty"`
	Changes  []resolver.Finding `json:"changes,omitempty"`
	Warnings []resolver.Finding `json:"warnings,omitempty"`
	// Holds are the table's afterwards. Those that have ended are Settled.
	Holds []*control.Hold `json:"holds,omitempty"`
	// Written are the source records that were written under a fix that is taken back.
	Written []Records `json:"written,omitempty"`
	// Next is what is left to do.
	Next []resolver.Fix `json:"next,omitempty"`
}

// Records are those of one source partition from one offset through another.
type Records struct {
	Partition int32 `json:"partition"`
	From      int64 `json:"from"`
	Through   int64 `json:"through"`
}

// Settle applies a decision to a table's oldest unsettled change. A refusal is a *resolver.BlockedError.
func Settle(ctx context.Context, c *cluster.Cluster, topic string, d resolver.Decision, dryRun bool) (*Report, error) {
	t, err := openTable(ctx, c, topic, c.Catalog.Get(topic).Fixes)
	if err != nil {
		return nil, err
	}
	d.Renames = splitAtKnownNames(d.Renames, t.state.Table)
	var cause *control.Hold
	if isAboutAChange(d) && !t.hasWarningAt(d.At) {
		cause, err = t.oldestChange(ctx)
		if err != nil {
			return nil, err
		}
	}
	p, err := t.decide(ctx, d, cause)
	if err != nil {
		return nil, t.pastable(err)
	}

	made := catalog.Fix{
		Flags: flagsOf(d), At: time.Now().UTC().Truncate(time.Millisecond),
		Before: t.state.Settings.Settings, After: p.edit.Rules, Offsets: t.held.Offsets,
	}
	if cause != nil {
		made.Held = &catalog.RecordID{Topic: topic, Partition: cause.Partition, Offset: cause.Offset}
		made.Unproven = cause.Code == codeUnproven
	}
	report := t.report(p, made.Flags, dryRun)
	if cause == nil && len(d.Renames)+len(d.New) > 0 || cause != nil && t.hasPassed(cause) {
		report.Next = append(report.Next, t.replay("records that were written before this fix keep their IDs"))
	}
	report.Next = append(report.Next, control.Promotions(topic, p.attempt.State, c.Config.Path)...)
	if dryRun {
		return report, nil
	}
	return report, t.commit(ctx, p, func(change *catalog.Change) {
		if control.Digest(p.settings) == control.Digest(t.state.Settings) {
			return
		}
		made.Revision = c.Catalog.Get(topic).Revision() // if this is newer than change, the update loses and runs again
		// An undone fix is kept for its record, until another fix has settled that.
		kept := slices.DeleteFunc(slices.Clone(change.Fixes), func(f catalog.Fix) bool { return f.Undone && !isHeld(p.attempt.Holds, f.Held) })
		kept = append(kept, made)
		change.Fixes = kept[max(len(kept)-fixesKept, 0):]
		change.Note("colid fix %s", made.Flags)
	})
}

// splitAtKnownNames mends each OLD=NEW whose OLD has an equals sign of its own, and so was split too early.
func splitAtKnownNames(renames []resolver.Rename, t resolver.Table) []resolver.Rename {
	renames = slices.Clone(renames)
	for i, r := range renames {
		if !strings.Contains(r.To, "=") || slices.ContainsFunc(t.Claims, func(c resolver.Claim) bool { return c.Name == r.From }) {
			continue
		}
		for _, c := range t.Claims {
			if to, found := strings.CutPrefix(r.From+"="+r.To, c.Name+"="); found {
				renames[i] = resolver.Rename{From: c.Name, To: to}
			}
		}
	}
	return renames
}

// isAboutAChange is false for a decision that only retires mirrors.
func isAboutAChange(d resolver.Decision) bool {
	return len(d.Renames) > 0 || len(d.New) > 0 || d.Same || d.Route
}

// decide turns a decision into settings, and refuses them unless the record that showed the change then passes.
// With no cause, the decision is about a warning, or about no record at all.
func (t *table) decide(ctx context.Context, d resolver.Decision, cause *control.Hold) (*plan, error) {
	var seen *resolver.Observation
	var err error
	if cause != nil {
		seen, err = t.held.Observe(ctx, t.learned, cause)
		if err != nil {
			return nil, err
		}
	}
	rules, err := resolver.Decide(t.learned.Table, t.state.Settings.Settings, seen, d)
	left, blocked := errors.AsType[*resolver.BlockedError](err)
	switch {
	case err == nil:
	case cause == nil:
		return nil, err
	case !blocked:
		return nil, unsettled(err.Error(), cause.Fixes)
	case left.Code == cause.Code || takesAFix(left.Finding) || reflect.ValueOf(rules).IsZero():
		return nil, unsettled("the record would still be held with "+left.Error(), completions(d, cause, left.Finding))
	}
	// What is left to hold the record, such as a wait for approval, is nothing that a decision could end.
	return t.plan(ctx, rules, nil)
}

func unsettled(why string, instead []resolver.Fix) error {
	return &resolver.BlockedError{Finding: resolver.Finding{Code: codeUnsettled, Message: "nothing was changed: " + why, Fixes: instead}}
}

// completions are the commands to try after a decision has fallen short.
func completions(d resolver.Decision, cause *control.Hold, left resolver.Finding) []resolver.Fix {
	if left.Code != codeTypeChange || d.Route {
		return cause.Fixes
	}
	d.Route = true
	return []resolver.Fix{{Note: "also send the values of the new type to a companion column", Command: d.Command()}}
}

func takesAFix(f resolver.Finding) bool {
	return slices.ContainsFunc(f.Fixes, func(fix resolver.Fix) bool { return strings.HasPrefix(fix.Command, "colid fix ") })
}

func isHeld(holds []*control.Hold, record *catalog.RecordID) bool {
	return record != nil && slices.ContainsFunc(holds, func(h *control.Hold) bool {
		return h.Partition == record.Partition && h.Offset == record.Offset && !h.Settled
	})
}

func flagsOf(d resolver.Decision) string { return strings.TrimPrefix(d.Command(), "colid fix ") }
