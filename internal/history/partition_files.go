package history

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/avroid"
	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/files"
	"github.com/colid/colid/internal/outcome"
	"github.com/colid/colid/internal/projector"
	"github.com/colid/colid/resolver"
)

// ToFiles writes the history to a folder, with a file for each partition. No file takes its name until all are written.
func (r *Replay) ToFiles(ctx context.Context, dir string, format files.Format) (Report, error) {
	r.output = filesOutput
	to := &partitionFiles{dir: dir, format: format, outputs: map[cluster.Partition]*files.Output{}}
	defer to.discard()
	err := r.toFiles(ctx, to)
	return r.finalReport(), err
}

func (r *Replay) toFiles(ctx context.Context, to *partitionFiles) error {
	if err := r.publishAndPin(ctx); err != nil {
		return err
	}
	s, _, err := r.firstPass(ctx, r.cluster.Catalog.Get(r.topic).State, nil)
	if err != nil {
		return err
	}
	var p *plan
	_, err = r.cluster.Catalog.Update(ctx, r.topic, func(change *catalog.Change) (err error) {
		if p, err = r.resolve(change.State, s.rows, nil); err != nil {
			return err
		}
		promised := change.Table.Outputs // files are promised nothing for the next time
		p.store(change)
		change.Table.Outputs = promised
		return nil
	})
	if err != nil {
		return r.historyError(err)
	}
	r.warn(p.warnings...)

	to.tombstonesMatter = slices.ContainsFunc(s.rows.ordered(), func(run *stretch) bool { return !showsDeletes(run.value) })
	if err := r.secondPass(ctx, p, projector.Options{DryRun: true, Bare: true}, s.records, to); err != nil {
		return err
	}
	r.report.Files, err = to.commit(r.sources())
	r.report.Finished = err == nil
	return err
}

func showsDeletes(value *avroid.Schema) bool {
	return value.IsEnvelope() || slices.ContainsFunc(value.Fields(), func(field resolver.Field) bool { return field.Name == "__deleted" })
}

// partitionFiles is a folder with a file for each source partition, and one for each source topic's dead letters.
type partitionFiles struct {
	dir    string
	format files.Format
	// tombstonesMatter says that nothing else tells of a delete.
	tombstonesMatter bool

	outputs map[cluster.Partition]*files.Output
	// schema is that of the Avro files.
	schema       string
	keys, values jsonEncoders
}

// deadLetters stands in a partition's number for the file of dead letters.
const deadLetters = -1

func (f *partitionFiles) write(_ context.Context, r *kgo.Record, lane *projector.Lane, out *projector.Result) (bool, error) {
	keySchema, valueSchema := lane.Schemas()
	if f.format == files.JSONLines {
		return true, f.writeLine(r, out, keySchema, valueSchema)
	}
	const useLines = "use --file-format jsonl, or replay to a topic"
	f.schema = cmp.Or(f.schema, valueSchema)
	switch {
	case valueSchema == "" && f.tombstonesMatter:
		return false, outcome.Blocked("replay.tombstone_in_file", "a flat row's delete is only a tombstone, which an Avro file of rows cannot hold", useLines)
	case valueSchema == "":
		return false, nil
	case valueSchema != f.schema:
		return false, outcome.Blocked("replay.envelope_differs", "the topic's envelopes do not fit one schema, as an Avro file needs", useLines)
	}
	file, err := f.output(r.Topic, r.Partition)
	if err == nil {
		_, err = file.Write(out.Value)
	}
	return true, err
}

func (f *partitionFiles) writeLine(r *kgo.Record, out *projector.Result, keySchema, valueSchema string) (err error) {
	line := files.NewLine(r)
	if line.Key, line.KeyBytes, err = f.keys.textOrBytes(keySchema, out.Key); err != nil {
		return err
	}
	if line.Value, line.ValueBytes, err = f.values.textOrBytes(valueSchema, out.Value); err != nil {
		return err
	}
	file, err := f.output(r.Topic, r.Partition)
	if err != nil {
		return err
	}
	return line.Print(file)
}

// deadLetter keeps the record's own bytes.
func (f *partitionFiles) deadLetter(r *kgo.Record, why outcome.Outcome) (outcome.Outcome, error) {
	file, err := f.output(r.Topic, deadLetters)
	if err != nil {
		return why, err
	}
	line := files.NewLine(r)
	line.DeadLetter, line.Headers, line.KeyBytes, line.ValueBytes = why.Finding.Code+": "+why.Finding.Message, files.Headers(r), r.Key, r.Value
	return why, line.Print(file)
}

func (f *partitionFiles) hold(r *kgo.Record, why outcome.Outcome) error {
	finding := forFiles(why, resolver.Fix{Note: "to set bad records aside in a file, apply this", Manifest: "on_bad_record: dead_letter\n"})
	return fmt.Errorf("%s offset %d: %w", cluster.Partition{Topic: r.Topic, Number: r.Partition}, r.Offset, &resolver.BlockedError{Finding: finding})
}

// forFiles gives a hold the fixes that suit a run to files. setAside is the one for a bad record.
func forFiles(why outcome.Outcome, setAside resolver.Fix) resolver.Finding {
	f := why.Finding
	switch {
	case why.BadRecord:
		f.Fixes = append(f.Fixes, setAside)
	case f.Code == projector.CodeUnplanned:
		f.Fixes = []resolver.Fix{{Note: "run this again once the input has stopped changing"}}
	}
	return f
}

func (f *partitionFiles) path(topic string, partition int32) string {
	if partition == deadLetters {
		return filepath.Join(f.dir, topic+".dead-letters.jsonl")
	}
	return filepath.Join(f.dir, fmt.Sprintf("%s-%d.%s", topic, partition, f.format))
}

func (f *partitionFiles) output(topic string, partition int32) (file *files.Output, err error) {
	id := cluster.Partition{Topic: topic, Number: partition}
	switch {
	case f.outputs[id] != nil:
		return f.outputs[id], nil
	case f.format == files.Avro && partition != deadLetters:
		file, err = files.CreateAvro(f.path(topic, partition), f.schema)
	default:
		file, err = files.CreateLines(f.path(topic, partition))
	}
	f.outputs[id] = file
	return file, err
}

// commit names a topic's dead letters first, so that no output is ever seen without them.
func (f *partitionFiles) commit(sources []*topicSource) (paths []string, err error) {
	committed := map[cluster.Partition]bool{} // a table can return to a topic
	for _, from := range sources {
		for number := deadLetters; number < len(from.ends); number++ {
			id := from.partition(number)
			switch file := f.outputs[id]; {
			case committed[id]:
			case file == nil:
				err = files.RemoveStale(f.path(id.Topic, id.Number))
			default:
				paths, err = append(paths, file.Path), file.Commit()
			}
			if err != nil {
				return paths, err
			}
			committed[id] = true
		}
	}
	return paths, nil
}

func (f *partitionFiles) discard() {
	for _, file := range f.outputs {
		file.Discard()
	}
}
