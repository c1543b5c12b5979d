package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A backlog is a topic of one table's events, from its first row on.
type backlog struct {
	source
	valueID int
	// rows are those that the table has at the end, and offsets counts the tombstones too.
	rows    []liveRow
	offsets int
}

type liveRow struct {
	number    int
	updatedAt int64
}

var backlogColumns = slices.Concat([]column{{name: "id", avro: `"long"`, required: true}}, plainColumns)

func (r *rig) loadBacklog(ctx context.Context, events int, mixed bool) (b *backlog, err error) {
	b = &backlog{source: source{topic: "shop.public." + newJob().name, partitions: 6}}
	if b.keyID, err = register(ctx, r.registry, b.topic+"-key", keySchema(b.topic)); err != nil {
		return nil, err
	}
	b.valueID, err = register(ctx, r.registry, b.topic+"-value", envelopeSchema(b.topic, backlogColumns))
	if err := cmp.Or(err, r.createTopics(ctx, b.partitions, b.topic)); err != nil {
		return nil, fmt.Errorf("preparing %s: %w", b.topic, err)
	}
	return b, r.extendBacklog(ctx, b, events, mixed)
}

// extendBacklog writes inserts or, if mixed, five inserts to four updates and one delete, of rows chosen at random.
func (r *rig) extendBacklog(ctx context.Context, b *backlog, events int, mixed bool) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(r.Broker), kgo.ProducerBatchCompression(kgo.SnappyCompression()),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchMaxBytes(128<<10), kgo.MaxBufferedBytes(32<<20))
	if err != nil {
		return err
	}
	defer client.Close()
	produced, random := kgo.AbortingFirstErrPromise(client), rand.New(rand.NewPCG(1, uint64(b.records)))
	produce := func(key, value []byte) {
		client.Produce(ctx, &kgo.Record{Topic: b.topic, Partition: b.partition(key), Key: key, Value: value}, produced.Promise())
		b.offsets++
	}
	for range events {
		op, place := "c", random.IntN(max(len(b.rows), 1))
		switch dice := random.IntN(10); {
		case !mixed || dice < 5 || len(b.rows) == 0:
			place, b.rows = len(b.rows), append(b.rows, liveRow{number: b.records})
		case dice < 9:
			op = "u"
		default:
			op = "d"
		}
		row := &b.rows[place]
		produce(b.key(row.number), appendMetadata(row.appendImages(appendPrefix(nil, b.valueID), op, random), b.records, op, false, random))
		if op == "d" {
			produce(b.key(row.number), nil)
			*row, b.rows = b.rows[len(b.rows)-1], b.rows[:len(b.rows)-1]
		}
		b.records++
	}
	return cmp.Or(client.Flush(ctx), produced.Err())
}

// appendImages writes before and after as under PostgreSQL's default replica identity, and notes the row's new updated_at.
func (row *liveRow) appendImages(out []byte, op string, random *rand.Rand) []byte {
	id := int64(firstID + row.number)
	if op == "d" {
		out = appendLong(append(out, present), id)
		return append(append(out, make([]byte, len(plainColumns))...), null)
	}
	out = appendLong(append(out, null, present), id)
	for _, c := range plainColumns {
		if random.IntN(10) < c.nullIn10 {
			out = append(out, null)
			continue
		}
		valueAt := len(out) + 1
		out = c.write(append(out, present), random)
		if c.name == "updated_at" {
			row.updatedAt, _ = binary.Varint(out[valueAt:])
		}
	}
	return out
}
