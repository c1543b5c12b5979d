package cluster

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/outcome"
)

// Written returns the partitions of the topics that have ever had a record, committed or not.
func (c *Cluster) Written(ctx context.Context, topics ...string) (map[Partition]bool, error) {
	if len(topics) == 0 {
		return nil, nil
	}
	ends, err := c.Admin.ListEndOffsets(ctx, topics...)
	if err == nil {
		err = firstError(ends)
	}
	if err != nil {
		return nil, fmt.Errorf("listing offsets: %w", err)
	}
	written := map[Partition]bool{}
	ends.Each(func(end kadm.ListedOffset) {
		if end.Offset > 0 {
			written[Partition{end.Topic, end.Partition}] = true
		}
	})
	return written, nil
}

// HasBeenWritten reports whether a topic exists and has ever had a record.
func (c *Cluster) HasBeenWritten(ctx context.Context, topic string) (bool, error) {
	written, err := c.Written(ctx, topic)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return false, nil
	}
	return len(written) > 0, err
}

// OtherWriters returns, by output topic, the name of another pipeline whose offsets say that it writes there.
// It finds pipelines by their catalog topics, so it misses those that this login may not see.
func (c *Cluster) OtherWriters(ctx context.Context) (map[string]string, error) {
	topics, err := c.Admin.ListTopics(ctx)
	if err != nil {
		return nil, fmt.Errorf("listing topics: %w", err)
	}
	writers := map[string]string{}
	for topic := range topics {
		rest, prefixed := strings.CutPrefix(topic, "_colid.")
		name, suffixed := strings.CutSuffix(rest, ".catalog")
		if !prefixed || !suffixed || name == c.Config.Name {
			continue
		}
		positions, err := c.visiblePositions(ctx, name)
		if err != nil {
			return nil, err
		}
		for _, p := range positions {
			output, exists := topics[p.Output]
			if exists && !p.IsHeldBy(outcome.CodeOutputTaken) && (p.OutputID == "" || p.OutputID == output.ID.String()) {
				writers[p.Output] = name
			}
		}
	}
	return writers, nil
}

// visiblePositions returns none for a group that we may not see, or whose offsets we cannot read.
func (c *Cluster) visiblePositions(ctx context.Context, group string) (map[Partition]Position, error) {
	positions, err := c.Positions(ctx, group)
	if outcome.IsOutage(err) {
		return nil, err
	}
	return positions, nil
}

// CheckOutputIsUnused refuses an output topic that a table has never had, and that somebody else has used.
func (c *Cluster) CheckOutputIsUnused(ctx context.Context, table *catalog.State, output string) error {
	if HasUsed(table, output) {
		return nil
	}
	topics, err := c.Admin.ListTopics(ctx, output)
	if errors.Is(err, kerr.TopicAuthorizationFailed) || err == nil && !topics.Has(output) {
		return nil // a worker says so if it may not write there
	}
	if err != nil {
		return fmt.Errorf("looking for %s: %w", output, err)
	}
	use, err := c.foreignUse(ctx, output)
	if err != nil || use == "" {
		return err
	}
	// Another of our workers may have begun since the table was read. Its entry comes before its records.
	if err := c.Catalog.Sync(ctx); err != nil {
		return err
	}
	if c.Catalog.Owner(output) != "" {
		return nil
	}
	return OutputTaken(output + " " + use)
}

// foreignUse says what shows that a topic is in use, or returns "".
func (c *Cluster) foreignUse(ctx context.Context, output string) (string, error) {
	writers, err := c.OtherWriters(ctx)
	if err != nil {
		return "", err
	}
	if name := writers[output]; name != "" {
		return "is the output of the pipeline " + name, nil
	}
	replayed, err := c.visiblePositions(ctx, c.Config.Name+".replay."+output)
	if err != nil {
		return "", err
	}
	if len(replayed) > 0 {
		return "is the output of a replay that the catalog does not know, so nothing says where that replay ended", nil
	}
	written, err := c.HasBeenWritten(ctx, output)
	if written {
		return "has records that the catalog does not know, whose column IDs could mean other columns", nil
	}
	return "", err
}

// OutputTaken is the refusal of an output topic that is somebody else's.
func OutputTaken(message string) error {
	return outcome.Blocked(outcome.CodeOutputTaken, message,
		"set output_topic to a topic of this table's own, or replay to a new topic and switch to that",
		"if it is this pipeline's own and the catalog was lost, or name has changed, restore the newest export with colid catalog import")
}

// HasUsed reports whether a table has resolved a record for an output topic, or has a replay to it.
func HasUsed(table *catalog.State, output string) bool {
	_, carried := table.Table.Outputs[output]
	return carried || table.Outputs[output].Replay != nil
}
