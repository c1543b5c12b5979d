package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
)

const prefixBytes = 5

// goavroJob renames remarks to note, folds client_id into customer_id, and routes a code that is text to its own
// column, by editing goavro's maps in place.
type goavroJob struct {
	registry *sr.Client
	codecs   sync.Map // schema ID to *goavro.Codec
	output   *goavro.Codec
	prefix   []byte
}

func newGoavroJob(ctx context.Context, registryURL string, outputID int) (*goavroJob, error) {
	registry, err := sr.NewClient(sr.URLs(registryURL))
	if err != nil {
		return nil, err
	}
	job := &goavroJob{registry: registry, prefix: binary.BigEndian.AppendUint32([]byte{0}, uint32(outputID))}
	job.output, err = job.codec(ctx, outputID)
	return job, err
}

func (j *goavroJob) codec(ctx context.Context, id int) (*goavro.Codec, error) {
	if codec, known := j.codecs.Load(id); known {
		return codec.(*goavro.Codec), nil
	}
	schema, err := j.registry.SchemaByID(ctx, id)
	if err != nil {
		return nil, err
	}
	codec, err := goavro.NewCodec(schema.Schema)
	if err != nil {
		return nil, err
	}
	j.codecs.Store(id, codec)
	return codec, nil
}

// rewrite changes the records in place, each partition on a goroutine of its own.
func (j *goavroJob) rewrite(ctx context.Context, fetches kgo.Fetches) error {
	var partitions sync.WaitGroup
	failed := make(chan error, 1)
	fetches.EachPartition(func(partition kgo.FetchTopicPartition) {
		partitions.Go(func() {
			for _, record := range partition.Records {
				if err := j.rewriteRecord(ctx, record); err != nil {
					select {
					case failed <- fmt.Errorf("%s/%d@%d: %w", record.Topic, record.Partition, record.Offset, err):
					default:
					}
					return
				}
			}
		})
	})
	partitions.Wait()
	close(failed)
	return <-failed
}

func (j *goavroJob) rewriteRecord(ctx context.Context, record *kgo.Record) error {
	id, body, err := new(sr.ConfluentHeader).DecodeID(record.Value)
	if err != nil {
		return err
	}
	codec, err := j.codec(ctx, id)
	if err != nil {
		return err
	}
	native, _, err := codec.NativeFromBinary(body)
	if err != nil {
		return err
	}
	envelope, _ := native.(map[string]any)
	for _, side := range []string{"before", "after"} {
		union, _ := envelope[side].(map[string]any)
		for _, row := range union { // at most one
			if conflict := normalise(row.(map[string]any)); conflict && side == "after" {
				return errors.New("customer_id and client_id differ")
			}
		}
	}
	framed := append(make([]byte, 0, len(record.Value)+2*prefixBytes), j.prefix...)
	record.Value, err = j.output.BinaryFromNative(framed, envelope)
	return err
}

// normalise leaves the old names in the row, since goavro writes only the fields of its schema.
func normalise(row map[string]any) (conflict bool) {
	row["note"] = row["remarks"]
	row["__dpone__nc__code"] = nil
	if code, _ := row["code"].(map[string]any); code["string"] != nil {
		row["code"], row["__dpone__nc__code"] = nil, code
	}
	canonical, _ := row["customer_id"].(map[string]any)
	alias, _ := row["client_id"].(map[string]any)
	if canonical == nil {
		row["customer_id"] = row["client_id"]
	}
	return canonical != nil && alias != nil && canonical["long"] != alias["long"]
}
