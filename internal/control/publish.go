package control

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/outcome"
	"github.com/colid/colid/resolver"
)

// Digest identifies one version of a table's settings.
func Digest(settings config.Table) string {
	text, _ := json.Marshal(settings)
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:12])
}

// An Outcome is what publishing settings did, or would do.
type Outcome struct {
	Changes, Warnings []resolver.Finding
}

// Publish makes settings the table's, with the renames, merges and splits that they declare.
// A refusal is a *resolver.BlockedError.
func Publish(c *catalog.Change, settings config.Table) (Outcome, error) {
	digest := Digest(settings)
	if Digest(c.Settings) == digest {
		return Outcome{}, nil
	}
	warnings, err := switchOutput(c, settings)
	if err != nil {
		return Outcome{}, err
	}
	r, err := resolver.Apply(c.Table, settings.Settings, settings.OutputTopic)
	if err != nil {
		return Outcome{}, err
	}
	c.Settings, c.SettingsReadAt, c.Table = settings, time.Now().UTC(), r.Table
	if !slices.Contains(c.Applied, digest) {
		c.Applied = append(slices.Clip(c.Applied), digest)
	}
	c.Note("settings %s are applied", digest)
	for _, change := range r.Changes {
		c.Note("%s", change.Message)
	}
	return Outcome{Changes: r.Changes, Warnings: slices.Concat(warnings, r.Warnings)}, nil
}

func switchOutput(c *catalog.Change, settings config.Table) ([]resolver.Finding, error) {
	from, to := c.Settings.OutputTopic, settings.OutputTopic
	used := func(topic string) bool {
		_, carried := c.Table.Outputs[topic]
		return carried || c.Outputs[topic].Replay != nil
	}
	out := c.Outputs[to]
	switch {
	case out.Left:
		return nil, outcome.Blocked("replay.output_behind", fmt.Sprintf("%s has fallen behind, since records have gone to %s in its place", to, from),
			"keep the present output_topic, or replay to a new topic and switch to that")
	case out.Replay != nil && !out.Replay.Finished:
		return nil, outcome.Blocked("replay.unfinished", fmt.Sprintf("the replay to %s has not finished", to), "run it again to its end, and then switch")
	}
	var warnings []resolver.Finding
	if from != "" && from != to {
		old := c.Outputs[from]
		old.Left = used(from)
		c.SetOutput(from, old)
		c.Note("the output moves from %s to %s", from, to)
		if out.Replay == nil {
			out.Joined = old.Joined // the consumer goes on where it is
		} else {
			c.Drained, warnings = feedsBefore(c.Feeds, out.Replay), gapsOf(to, out.Replay)
		}
	}
	if byKey := settings.Partitioning == "key"; !used(to) {
		out.ByKey = byKey
	} else if out.ByKey != byKey {
		warnings = append(warnings, resolver.Finding{
			Code:    "stream.partitioning_kept",
			Message: to + " keeps its partitioning, since its keys would otherwise move; the setting applies to the next replay",
		})
	}
	c.SetOutput(to, out)
	return warnings, nil
}

// feedsBefore counts the feeds that a replay has left behind it. Too few is safe, since their turn then passes at once.
func feedsBefore(feeds []catalog.Feed, r *catalog.Replay) int {
	for i, f := range slices.Backward(feeds) {
		if f.Topic != r.Topic {
			continue
		}
		for number, end := range r.Ends {
			if end > f.Start(int32(number)) {
				return i
			}
		}
	}
	return 0
}

// gapsOf warns of a switch to a replay that lacks part of the table's history.
func gapsOf(output string, r *catalog.Replay) []resolver.Finding {
	var gaps []string
	first := append(slices.Clip(r.Earlier), catalog.Feed{Starts: r.Starts})[0]
	if !r.From.IsZero() {
		gaps = append(gaps, "the records before "+r.From.UTC().Format(time.RFC3339)+", which --from-time left out")
	} else if slices.ContainsFunc(first.Starts, func(start int64) bool { return start > 0 }) {
		gaps = append(gaps, fmt.Sprintf("the records before offsets %v, which the source topic no longer had", first.Starts))
	}
	if r.Done.DeadLetters > 0 {
		gaps = append(gaps, fmt.Sprintf("the records that became dead letters (%d)", r.Done.DeadLetters))
	}
	if len(gaps) == 0 {
		return nil
	}
	return []resolver.Finding{{
		Code:    "replay.partial_history",
		Message: output + " lacks " + strings.Join(gaps, ", and ") + ". A reader that starts from it alone misses rows that have not changed since",
		Fixes:   []resolver.Fix{{Note: "snapshot the table again after the switch, or replay the whole history to a new topic and switch to that"}},
	}}
}

// PublishOnce publishes the file's settings for a topic's table, unless they are out of date. They are if they have been
// applied before, as when an old worker restarts in a rolling deploy, or if others have been applied from a file that was
// read later, as for a topic that comes into being under a running worker. Then it only warns if the catalog's differ.
func PublishOnce(ctx context.Context, c *cluster.Cluster, topic string) (Outcome, error) {
	return publishOnce(ctx, c, tableOf(c, topic))
}

func publishOnce(ctx context.Context, c *cluster.Cluster, table *catalog.Entry) (Outcome, error) {
	var outcome Outcome
	_, err := c.Catalog.UpdateByID(ctx, table.ID, func(change *catalog.Change) error {
		outcome = Outcome{}
		settings, err := declareMoves(c, table, change)
		if err != nil {
			return err
		}
		digest := Digest(settings)
		if digest == Digest(change.Settings) {
			return nil
		}
		if slices.Contains(change.Applied, digest) || change.SettingsReadAt.After(c.Catalog.OpenedAt) {
			outcome.Warnings = []resolver.Finding{Drift(c.Config.Path)}
			return nil
		}
		if err := checkOutput(ctx, c, table.ID, &change.State, settings.OutputTopic); err != nil {
			return err
		}
		outcome, err = Publish(change, settings)
		change.SettingsReadAt = c.Catalog.OpenedAt
		return err
	})
	if err != nil {
		return Outcome{}, fmt.Errorf("the settings of %s: %w", table.Topic, err)
	}
	return outcome, nil
}

// Drifted reports whether the settings in force for a table are other than the config file's.
func Drifted(cfg *config.Config, e *catalog.Entry) bool {
	if len(e.Applied) == 0 {
		return false
	}
	settings, err := FileSettings(cfg, e)
	return err != nil || Digest(settings) != Digest(e.Settings)
}

// Drift is the warning that a table's settings in the catalog are not those of the config file.
func Drift(configPath string) resolver.Finding {
	return ForConfig(resolver.Finding{
		Code:    "config.drift",
		Message: "the catalog has other settings than " + configPath + ", and they are the ones in force",
		Fixes:   []resolver.Fix{{Note: "see the difference", Command: "colid apply --dry-run"}},
	}, configPath)
}

// checkOutput is the part of a switch of output that needs more than the table's own state.
func checkOutput(ctx context.Context, c *cluster.Cluster, id string, state *catalog.State, output string) error {
	if err := checkOutputIsFreeFor(c.Catalog, id, output); err != nil {
		return err
	}
	if output != state.Settings.OutputTopic {
		if err := c.CheckOutputIsUnused(ctx, state, output); err != nil {
			return err
		}
	}
	if replay := state.Outputs[output].Replay; replay == nil || replay.Done.Written == 0 || output == state.Settings.OutputTopic {
		return nil
	}
	if written, err := c.HasBeenWritten(ctx, output); written || err != nil {
		return err
	}
	return outcome.Blocked("replay.output_behind", output+" was deleted after its replay, so it lacks the history", "replay to a new topic and switch to that")
}

// CheckOutputIsFree refuses an output that another table has, since IDs are only unique within a table.
func CheckOutputIsFree(tables *catalog.Catalog, topic, output string) error {
	return checkOutputIsFreeFor(tables, tables.Get(topic).ID, output)
}

func checkOutputIsFreeFor(tables *catalog.Catalog, id, output string) error {
	if owner := tables.OwnerID(output); owner != "" && owner != id {
		return outcome.Blocked("stream.output_taken", fmt.Sprintf("%s is an output of %s", output, tables.Owner(output)), "choose another topic")
	}
	return nil
}
