package sink

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/resolver"
)

// Tables returns the catalog's tables that a sink copies, by ID.
func Tables(c *cluster.Cluster, sink string) map[string]*catalog.Entry {
	tables, copies := map[string]*catalog.Entry{}, c.Config.Sinks[sink].Matcher()
	for _, topic := range c.Catalog.Topics() {
		if entry := c.Catalog.Get(topic); len(entry.Table.Columns) > 0 && slices.ContainsFunc(entry.Topics(), copies) {
			tables[entry.ID] = entry
		}
	}
	return tables
}

// A Status is how far a sink has come with one table.
type Status struct {
	Topic string `json:"topic"`
	// Lag counts the offsets of the output topic that the target does not have yet.
	Lag int64 `json:"lag"`
	note
	id string
}

// A note is the metadata of a table's first partition in the sink's group. The group's offsets are
// a copy of the target's, so that a status needs no login there. No worker ever starts from them.
type note struct {
	// Table is the schema and the name in the target, once it has the table.
	Table    string             `json:"table,omitempty"`
	Hold     *Hold              `json:"hold,omitempty"`
	Warnings []resolver.Finding `json:"warnings,omitempty"`
}

// maxNote is under the broker's limit of 4096 bytes.
const maxNote = 4000

func (t *table) note() string {
	n := note{Hold: t.hold}
	if t.committed.Exists() {
		n.Table = t.committed.Schema + "." + t.committed.Name
	}
	for _, code := range slices.Sorted(maps.Keys(t.warnings)) {
		n.Warnings = append(n.Warnings, t.warnings[code])
	}
	text, _ := json.Marshal(n)
	if len(text) > maxNote && t.hold != nil {
		message := strings.ToValidUTF8(t.hold.Message[:min(len(t.hold.Message), 400)], "")
		text, _ = json.Marshal(note{Hold: &Hold{Finding: resolver.Finding{Code: t.hold.Code, Message: message}, Since: t.hold.Since}})
	}
	return string(text)
}

// report copies the offsets and the holds to the group, at most once a second. The next makes up for a failure, and for what did not fit.
func (w *worker) report(ctx context.Context, now bool) {
	if !now && time.Since(w.reportedAt) < time.Second {
		return
	}
	w.reportedAt = time.Now()
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group, request.InstanceID = w.group.name, &w.InstanceID
	request.MemberID, request.Generation = w.group.client.GroupMetadata()
	reports, count := map[*table]string{}, 0
	for _, t := range w.tables {
		if count >= cluster.OffsetsPerCommit {
			break
		}
		output, offsets := t.entry.Settings.OutputTopic, map[int32]int64{0: 0}
		for partition := range int32(w.partitions[output]) {
			offsets[partition] = 0
		}
		if t.committed.Output == output {
			maps.Copy(offsets, t.committed.Offsets)
		}
		text := t.note()
		if report := fmt.Sprint(output, offsets, text); report != t.reported && (t.store != nil || t.hold != nil) {
			reports[t], request.Topics = report, append(request.Topics, offsetsToCommit(output, offsets, text))
			count += len(offsets)
		}
	}
	if len(reports) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	if err := commitOffsets(ctx, w.group.client, request); err != nil {
		w.Logger.Debug("could not copy the offsets to the group", "error", err)
		return
	}
	for t, report := range reports {
		t.reported = report
	}
}

func offsetsToCommit(output string, offsets map[int32]int64, note string) kmsg.OffsetCommitRequestTopic {
	topic := kmsg.OffsetCommitRequestTopic{Topic: output}
	for number, offset := range offsets {
		partition := kmsg.NewOffsetCommitRequestTopicPartition()
		partition.Partition, partition.Offset = number, offset
		if number == 0 {
			partition.Metadata = &note
		}
		topic.Partitions = append(topic.Partitions, partition)
	}
	return topic
}

func commitOffsets(ctx context.Context, client *kgo.Client, request *kmsg.OffsetCommitRequest) error {
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, partition := range topic.Partitions {
			err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
		}
	}
	return err
}

// Statuses returns the state of each of a sink's tables, in the order of their topics. It reads only Kafka.
func Statuses(ctx context.Context, c *cluster.Cluster, sink string) ([]Status, error) {
	var outputs []string
	for _, entry := range Tables(c, sink) {
		outputs = append(outputs, entry.Settings.OutputTopic)
	}
	if len(outputs) == 0 {
		return []Status{}, nil
	}
	topics, err := c.Admin.ListTopics(ctx, outputs...)
	if err != nil {
		return nil, fmt.Errorf("listing the output topics: %w", err)
	}
	ends, err := c.Ranges(ctx, slices.DeleteFunc(outputs, func(output string) bool { return !topics.Has(output) })...)
	if err != nil {
		return nil, err
	}
	return statusUpTo(ctx, c, sink, ends)
}

func statusUpTo(ctx context.Context, c *cluster.Cluster, sink string, ends map[cluster.Partition]cluster.Range) ([]Status, error) {
	offsets, err := c.Admin.FetchOffsets(ctx, GroupName(c, sink))
	if errors.Is(err, kerr.GroupIDNotFound) {
		offsets, err = kadm.OffsetResponses{}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the offsets of the group %s: %w", GroupName(c, sink), err)
	}
	lags := map[string]int64{}
	for p, r := range ends {
		lags[p.Topic] += max(r.End-max(offsets[p.Topic][p.Number].At, r.Start), 0)
	}
	statuses := []Status{}
	for id, entry := range Tables(c, sink) {
		output := entry.Settings.OutputTopic
		s := Status{id: id, Topic: entry.Topic, Lag: lags[output]}
		_ = json.Unmarshal([]byte(offsets[output][0].Metadata), &s.note) // another tool's metadata counts as none
		statuses = append(statuses, s)
	}
	slices.SortFunc(statuses, func(a, b Status) int { return strings.Compare(a.Topic, b.Topic) })
	return statuses, nil
}

// Workers returns the instance IDs in a sink's group.
func Workers(ctx context.Context, c *cluster.Cluster, sink string) ([]string, error) {
	name := GroupName(c, sink)
	groups, err := c.Admin.DescribeGroups(ctx, name)
	err = errors.Join(err, groups[name].Err)
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("describing the group %s: %w", name, err)
	}
	workers := []string{}
	for _, m := range groups[name].Members {
		if m.InstanceID != nil {
			workers = append(workers, *m.InstanceID)
		}
	}
	slices.Sort(workers)
	return workers, nil
}
