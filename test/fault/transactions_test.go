//go:build integration

package fault

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/colid/colid/test/fault/internal/checker"
)

const offsetsTopic = "__consumer_offsets"

// transactions describes all that the workers wrote, aborted or not: each batch, offset and marker with its producer
// and epoch. It tells a fault of colid's from one of the brokers'.
func (d *deployment) transactions(ctx context.Context) ([]byte, error) {
	topics := []string{offsetsTopic}
	for _, table := range d.tables {
		topics = append(topics, table.outputs...)
	}
	var text []byte
	for _, topic := range topics {
		err := checker.ReadLog(ctx, d.cluster.Brokers(), topic, kgo.ReadUncommitted(), func(r *kgo.Record) {
			if content := d.describe(r); content != "" {
				text = fmt.Appendf(text, "%s %s/%d@%d leader %d producer %d/%d %s\n",
					r.Timestamp.UTC().Format("15:04:05.000"), topic, r.Partition, r.Offset, r.LeaderEpoch, r.ProducerID, r.ProducerEpoch, content)
			}
		})
		if err != nil {
			return text, err
		}
	}
	return text, nil
}

// describe returns nothing for the records of other groups.
func (d *deployment) describe(r *kgo.Record) string {
	if r.Attrs.IsControl() {
		var marker kmsg.ControlRecordKey
		_ = marker.ReadFrom(r.Key)
		return marker.Type.String()
	}
	if r.Topic != offsetsTopic {
		i := slices.IndexFunc(r.Headers, func(h kgo.RecordHeader) bool { return strings.HasSuffix(h.Key, ".offset") })
		return fmt.Sprintf("from %s", r.Headers[max(i, 0)].Value)
	}
	var key kmsg.OffsetCommitKey
	var offset kmsg.OffsetCommitValue
	var group kmsg.GroupMetadataValue
	_ = key.ReadFrom(r.Key) // every kind of key starts with the group
	switch {
	case key.Group != d.name:
		return ""
	case key.Version <= 1:
		_ = offset.ReadFrom(r.Value)
		return fmt.Sprintf("offset %s/%d %d", key.Topic, key.Partition, offset.Offset)
	}
	_ = group.ReadFrom(r.Value)
	text := fmt.Append(nil, "generation ", group.Generation)
	for _, member := range group.Members {
		var assigned kmsg.ConsumerMemberAssignment
		_ = assigned.ReadFrom(member.Assignment)
		text = fmt.Appendf(text, " %s %v", member.MemberID, assigned.Topics)
	}
	return string(text)
}
