package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/resolver"
)

// positionFormat changes only when an older reader would go wrong by ignoring a field.
const positionFormat = 1

// maxMetadataBytes is under the brokers' default for offset.metadata.max.bytes.
const maxMetadataBytes = 4000

// OffsetsPerCommit keeps the offsets of one request, which the broker writes as one batch, under its default limit of 1 MiB.
const OffsetsPerCommit = 500

// A Position is a committed offset with what colid stores beside it.
type Position struct {
	// Offset is that of the next record to read.
	Offset int64 `json:"-"`
	Format int   `json:"colid"`
	// Output is the topic that has the records before Offset. It is empty if another tool set the offset.
	Output string `json:"output"`
	// SourceID and OutputID are Kafka's topic IDs, which tell a topic from a later one of the same name.
	// The first release did not store them.
	SourceID string `json:"source_id,omitempty"`
	OutputID string `json:"output_id,omitempty"`
	// Written says that the topic with OutputID has records of this partition.
	Written bool `json:"written,omitempty"`
	// Mark is how far the records before Offset have come in the database's log.
	Mark resolver.Mark `json:"mark,omitzero"`
	// At most one of Hold and Outage is set.
	Hold   *Hold   `json:"hold,omitempty"`
	Outage *Outage `json:"outage,omitempty"`
	// Outcomes is kept by replays only.
	Outcomes Outcomes `json:"outcomes,omitzero"`
}

// A Hold says why the record at a Position cannot pass.
type Hold struct {
	Code    string    `json:"code"`
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
}

// An Outage is what the record at a Position waits for, while its worker tries it again.
type Outage struct {
	Message string    `json:"message"`
	Since   time.Time `json:"since"`
}

// IsHeldBy reports whether the position has a hold with this code.
func (p Position) IsHeldBy(code string) bool { return p.Hold != nil && p.Hold.Code == code }

// Outcomes counts input records by what became of them.
type Outcomes struct {
	Written     int64 `json:"written"`
	DeadLetters int64 `json:"dead_letters"`
	LeftOut     int64 `json:"left_out"`
}

// Add adds other to the counts.
func (o *Outcomes) Add(other Outcomes) {
	o.Written += other.Written
	o.DeadLetters += other.DeadLetters
	o.LeftOut += other.LeftOut
}

// Total is the number of input records.
func (o Outcomes) Total() int64 { return o.Written + o.DeadLetters + o.LeftOut }

// Metadata returns the text to commit with the offset, with messages cut to fit.
func (p Position) Metadata() string {
	p.Format = positionFormat
	for size := 400; ; size /= 2 {
		if p.Hold != nil {
			p.Hold = &Hold{Code: clip(p.Hold.Code, 200), Message: clip(p.Hold.Message, size), Since: p.Hold.Since}
		}
		if p.Outage != nil {
			p.Outage = &Outage{Message: clip(p.Outage.Message, size), Since: p.Outage.Since}
		}
		text, _ := json.Marshal(p)
		if len(text) <= maxMetadataBytes || size == 0 {
			return string(text)
		}
	}
}

func clip(text string, size int) string { return strings.ToValidUTF8(text[:min(len(text), size)], "") }

// ParsePosition reads what Metadata wrote. Any other tool's metadata counts as none.
func ParsePosition(offset int64, metadata string) (Position, error) {
	var p Position
	_ = json.Unmarshal([]byte(metadata), &p)
	switch {
	case p.Format > positionFormat:
		return p, &catalog.DamageError{Problem: fmt.Sprintf("the group's offsets have the newer format %d", p.Format), Fix: "upgrade colid"}
	case p.Format == 0:
		p = Position{}
	}
	p.Offset = offset
	return p, nil
}

// Positions returns a group's committed positions.
func (c *Cluster) Positions(ctx context.Context, group string) (map[Partition]Position, error) {
	offsets, err := c.Admin.FetchOffsets(ctx, group)
	if errors.Is(err, kerr.GroupIDNotFound) {
		err = nil
	}
	positions := map[Partition]Position{}
	offsets.Each(func(o kadm.OffsetResponse) {
		if err == nil {
			err = o.Err
		}
		if err == nil && o.At >= 0 {
			positions[Partition{o.Topic, o.Partition}], err = ParsePosition(o.At, o.Metadata)
		}
	})
	if err != nil {
		return nil, fmt.Errorf("reading the offsets of the group %s: %w", group, err)
	}
	return positions, nil
}
