package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

const (
	largeTargetMiB = 200
	largeTextBytes = 1_000_000
)

// A largeBacklog is a topic whose records are an ID and a text that compresses very well.
type largeBacklog struct {
	name       string
	json       bool
	partitions int32
	// textBytes is the size of each record's text, and totalBytes that of all.
	textBytes, totalBytes int
}

// largeBacklogs grow with -records, up to a gigabyte each.
func largeBacklogs(records int) []largeBacklog {
	total := min(max(500*records, 8*largeTextBytes), 1000*largeTextBytes)
	return []largeBacklog{
		{"avro_large", false, 6, largeTextBytes, total},
		{"avro_spread", false, 200, largeTextBytes, total},
		{"avro_small", false, 6, 1000, total},
		{"json_large", true, 6, largeTextBytes, total},
		{"json_spread", true, 200, largeTextBytes, total},
	}
}

func (b largeBacklog) String() string {
	format := map[bool]string{false: "Avro", true: "JSON"}[b.json]
	return fmt.Sprintf("highly compressible %s, in records of %s bytes on %d partitions", format, count(b.textBytes), b.partitions)
}

func (b largeBacklog) text(id int64) string {
	return strings.Repeat(fmt.Sprintf("%09d ", id), b.textBytes/10)
}

const (
	largeAvroSchema = `{"type":"record","name":"Value","fields":[{"name":"id","type":"long"},{"name":"text","type":"string"}]}`
	largeJSONSchema = `{"type":"struct","name":"Value","fields":[{"field":"id","type":"int64"},{"field":"text","type":"string"}]}`
)

func (b largeBacklog) value(schemaID int, id int64) []byte {
	if b.json {
		return fmt.Appendf(nil, `{"schema":%s,"payload":{"id":%d,"text":"%s"}}`, largeJSONSchema, id, b.text(id))
	}
	return appendString(appendLong(appendPrefix(nil, schemaID), id), b.text(id))
}

// drainLarge measures a worker on a backlog, and checks every value that it wrote.
func (r *rig) drainLarge(ctx context.Context, b largeBacklog) (sample, error) {
	records := b.totalBytes / b.textBytes
	j := newJob()
	s := &source{topic: "shop.public." + b.name + "_" + j.name}
	j.sources = []*source{s}
	defer r.deleteTopics(ctx, s.topic, j.output(s))
	if err := r.loadLarge(ctx, s.topic, b, records); err != nil {
		return sample{}, err
	}
	setup := colidSetup{name: b.name}
	if b.json {
		setup.config = jsonFormat
	}
	w, err := r.startColid(ctx, j, setup, "run")
	if err != nil {
		return sample{}, err
	}
	used, err := w.await(ctx, records)
	if err := cmp.Or(err, w.stop()); err != nil {
		return sample{}, err
	}
	return used, r.checkLarge(ctx, j.output(s), b, records)
}

func (r *rig) loadLarge(ctx context.Context, topic string, b largeBacklog, records int) error {
	schemaID, err := register(ctx, r.registry, topic+"-value", largeAvroSchema)
	if err := cmp.Or(err, r.createTopics(ctx, b.partitions, topic)); err != nil {
		return err
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(r.Broker), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(1<<20), kgo.MaxBufferedBytes(32<<20))
	if err != nil {
		return err
	}
	defer client.Close()
	produced := kgo.AbortingFirstErrPromise(client)
	for id := range int64(records) {
		client.Produce(ctx, &kgo.Record{Topic: topic, Partition: int32(id) % b.partitions, Value: b.value(schemaID, id)}, produced.Promise())
	}
	return cmp.Or(client.Flush(ctx), produced.Err())
}

func (r *rig) checkLarge(ctx context.Context, output string, b largeBacklog, records int) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(r.Broker), kgo.ConsumeTopics(output),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(2<<20))
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	codecs, seen := map[int]*goavro.Codec{}, map[int32]int64{}
	for read := 0; read < records; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("%s has %d of %d records: %w", output, read, records, err)
		}
		for record := range fetches.RecordsAll() {
			id := seen[record.Partition]*int64(b.partitions) + int64(record.Partition)
			text, err := r.largeText(ctx, b, codecs, record.Value)
			if err != nil || text != b.text(id) {
				return errors.Join(errors.New(output+" has another text where row "+strconv.FormatInt(id, 10)+" belongs"), err)
			}
			seen[record.Partition]++
			read++
		}
	}
	return nil
}

func (r *rig) largeText(ctx context.Context, b largeBacklog, codecs map[int]*goavro.Codec, value []byte) (string, error) {
	if b.json {
		var message struct{ Payload struct{ Text string } }
		err := json.Unmarshal(value, &message)
		return message.Payload.Text, err
	}
	id, body, err := new(sr.ConfluentHeader).DecodeID(value)
	if err != nil {
		return "", err
	}
	if codecs[id] == nil {
		schema, err := r.registry.SchemaByID(ctx, id)
		if err != nil {
			return "", err
		}
		codecs[id], err = goavro.NewCodec(schema.Schema)
		if err != nil {
			return "", err
		}
	}
	native, _, err := codecs[id].NativeFromBinary(body)
	row, _ := native.(map[string]any)
	field := row["text"]
	if union, nullable := field.(map[string]any); nullable {
		field = union["string"]
	}
	text, _ := field.(string)
	return text, err
}
