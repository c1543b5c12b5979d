package sink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/resolver"
)

// workersMoveWithin is how long workers may go on writing to an output that the catalog has left. They look ten times a second.
const workersMoveWithin = 2 * time.Second

// awaitsHandOver reports whether a replay's output is there to replace the one in which the table is held.
func (t *table) awaitsHandOver() bool {
	return t.hold != nil && t.state.Output != "" && t.state.Output != t.entry.Settings.OutputTopic && t.replayHasTheRest()
}

// replayHasTheRest reports whether the table's output is a replay that starts no later than the target stands.
func (t *table) replayHasTheRest() bool {
	r := t.entry.Outputs[t.entry.Settings.OutputTopic].Replay
	if r == nil {
		return false
	}
	for _, feed := range append(slices.Clip(r.Earlier), catalog.Feed{Topic: r.Topic, Starts: r.Starts}) {
		for p := range int32(len(feed.Starts)) {
			if r.Start(feed.Topic, p) > t.committed.source(SourceOffset{Topic: cmp.Or(feed.Topic, t.entry.Topics()[0]), Partition: p}).Next {
				return false
			}
		}
	}
	return true
}

// mayHandOver reports whether to go on in another output topic. The old one is first read to its end, or to a hold.
// What the table cannot read of earlier outputs, the new one must have.
func (t *table) mayHandOver(ctx context.Context) (bool, error) {
	old := t.state.Output
	if old == t.entry.Settings.OutputTopic {
		return false, nil
	}
	if old == "" || t.awaitsHandOver() {
		return true, nil
	}
	ranges, err := t.cluster.Ranges(ctx, old)
	gone := errors.Is(err, kerr.UnknownTopicOrPartition)
	if !gone && (err != nil || len(t.waiting) > 0 || !t.hasReached(ranges)) {
		return false, err
	}
	if t.replayHasTheRest() {
		return true, nil
	}
	for _, left := range t.leftOutputs() {
		if left == old && gone || left != old && !slices.Contains(t.state.Passed, left) {
			return false, Blocked(CodeRetentionGap, fmt.Sprintf("the sink has not read the former output %s to its end, and %s lacks its records",
				left, t.entry.Settings.OutputTopic), fixReplay, FixRebuild)
		}
	}
	if gone {
		return true, nil
	}
	return t.workersHaveLeft(ctx)
}

// workersHaveLeft reports whether the old output has had its last record. The high watermarks count open transactions too.
func (t *table) workersHaveLeft(ctx context.Context) (bool, error) {
	if t.outputMovedAt.IsZero() {
		t.outputMovedAt = time.Now()
	}
	if time.Since(t.outputMovedAt) < workersMoveWithin {
		return false, nil
	}
	ends, err := t.cluster.Admin.ListEndOffsets(ctx, t.state.Output)
	if err := cmp.Or(err, ends.Error()); err != nil {
		return false, fmt.Errorf("listing offsets: %w", err)
	}
	ranges := map[cluster.Partition]cluster.Range{}
	ends.Each(func(end kadm.ListedOffset) {
		ranges[cluster.Partition{Topic: end.Topic, Number: end.Partition}] = cluster.Range{End: end.Offset}
	})
	return t.hasReached(ranges), nil
}

func (t *table) leftOutputs() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.entry.Outputs)), func(output string) bool { return !t.entry.Outputs[output].Left })
}

func (t *table) handOver() {
	output, left := t.entry.Settings.OutputTopic, t.leftOutputs()
	if t.state.Output == "" && !t.replayHasTheRest() && (len(left) > 0 || t.entry.Outputs[output].Replay != nil) {
		t.warn(resolver.Finding{Code: CodePartialHistory, Fixes: []resolver.Fix{refreshFix(t.entry.Topic)},
			Message: output + " begins in the middle of the table's history, so the copy may lack rows"})
	}
	t.state.handOver(output)
	t.state.Passed, t.outputMovedAt = left, time.Time{}
}
