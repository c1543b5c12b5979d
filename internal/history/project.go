package history

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/files"
	"github.com/colid/colid/internal/outcome"
	"github.com/colid/colid/internal/projector"
	"github.com/colid/colid/resolver"
)

// ProjectOptions say how ProjectFiles reads files, and where it writes them.
type ProjectOptions struct {
	Settings config.Table
	// Table is the catalog's if Exported, and then no ID is added to it.
	Table    resolver.Table
	Exported bool
	Promote  []string
	// SourceTime, if set, is the time of the rows that carry none.
	SourceTime time.Time

	// Dir gets a file of Format for each input. With no Dir, all records go to Lines as JSON.
	Dir    string
	Format files.Format
	Lines  io.Writer
}

// A ProjectReport says what ProjectFiles did.
type ProjectReport struct {
	// Records have been read and finished with. Written, DeadLetters and LeftOut add up to it.
	Records     int64              `json:"records"`
	Written     int64              `json:"written"`
	DeadLetters int64              `json:"dead_letters"`
	LeftOut     int64              `json:"left_out"`
	Files       []files.Written    `json:"files"`
	Warnings    []resolver.Finding `json:"warnings"`
}

// A fileJob is one run of ProjectFiles.
type fileJob struct {
	job
	ProjectOptions
	inputs []*fileSource
	json   jsonEncoders
	report ProjectReport
}

// ProjectFiles writes Avro container files of one table, each under any earlier schema, under one set of columns.
// It checks all of them before it writes any. After an error, the report lists the files that were finished.
func ProjectFiles(ctx context.Context, paths []string, o ProjectOptions) (ProjectReport, error) {
	j := &fileJob{job: job{output: filesOutput, promote: o.Promote}, ProjectOptions: o, report: ProjectReport{Files: []files.Written{}}}
	err := j.run(ctx, paths)
	j.report.Warnings = append([]resolver.Finding{}, j.warnings...)
	return j.report, err
}

func (j *fileJob) run(ctx context.Context, paths []string) error {
	stems, err := files.OutputStems(paths, j.Dir, j.Format)
	if err != nil {
		return err
	}
	table := catalog.State{Settings: j.Settings, Table: j.Table}
	s := j.newSummary(table)
	schemas, limits := map[string]*fileSource{}, boundaries(j.Table, j.Settings.Settings)
	for i, path := range paths {
		in, err := openFile(path, schemas)
		if err != nil {
			return err
		}
		in.number, in.stamp = i, untimedStamp(i, j.SourceTime, limits)
		j.inputs = append(j.inputs, in)
		if err := j.summarize(ctx, s, in, in.note); err != nil {
			return err
		}
	}
	p, err := j.resolveFiles(table, s.rows)
	if err != nil {
		return err
	}
	projection := j.projectorFor(p, projector.Options{DryRun: true, Bare: true})
	newest := s.rows.newest()
	usual, err := j.usualSchema(ctx, newest, projection)
	if err != nil {
		return err
	}
	for i, in := range j.inputs {
		if usual != "" && in.schema.Name() != newest.value.Name() {
			j.warn(resolver.Finding{
				Code: "files.several_tables", Message: fmt.Sprintf("records named %s and %s are taken as one table's", in.schema.Name(), newest.value.Name()),
				Fixes: []resolver.Fix{{Note: "if they are different tables, project each on its own"}},
			})
		}
		if err := j.write(ctx, p, projection, &projectedFile{fileJob: j, in: in, stem: stems[i], usual: usual}); err != nil {
			return err
		}
	}
	return nil
}

func (j *fileJob) resolveFiles(table catalog.State, rows *stretches) (*plan, error) {
	if err := j.checkTimeIsNeedless(table.Table); err != nil {
		return nil, err
	}
	p, err := j.resolve(table, rows, nil)
	if err != nil {
		return nil, err
	}
	if err := j.checkIDsAreKnown(p.state.Table); err != nil {
		return nil, err
	}
	if err := j.checkTimeIsNeedless(p.state.Table); err != nil { // on_name_reuse: new_id may have drawn boundaries of its own
		return nil, err
	}
	j.warn(p.warnings...)
	return p, nil
}

// checkIDsAreKnown refuses to add to an exported table, since the catalog would give the same IDs to other columns.
func (j *fileJob) checkIDsAreKnown(resolved resolver.Table) error {
	if !j.Exported {
		return nil
	}
	for _, column := range resolved.Columns {
		if column.ID > j.Table.LastID {
			return outcome.Blocked("files.unknown_column", fmt.Sprintf("the files need the column %s (%s), and the export has no ID for it", resolved.Path(column.ID), column.Type),
				"export the catalog again once colid has met the column, or declare it as an alias and apply that first",
				"or use --manifest, whose IDs hold for these files only")
		}
	}
	if resolved.LastID != j.Table.LastID {
		return errors.New("the files need IDs that the export lacks")
	}
	return nil
}

var errEnough = errors.New("no more records are needed")

// usualSchema returns the output schema of the newest rows, which a file with nothing to write gets too.
// It is empty if there are no rows, or the settings leave them out.
func (j *fileJob) usualSchema(ctx context.Context, newest *stretch, projection *projector.Projector) (schema string, err error) {
	if newest == nil {
		return "", nil
	}
	i := slices.IndexFunc(j.inputs, func(in *fileSource) bool { return in.hasRows && in.schema == newest.value })
	err = j.inputs[i].read(ctx, j.lanes(projection), func(_ int, lane *projector.Lane, r *kgo.Record) error {
		var out projector.Result
		_, err := lane.Project(ctx, nil, r, &out)
		if _, badRecord, _ := outcome.FindingOf(err); err != nil && !badRecord { // a bad record has its plan all the same
			return err
		}
		if !out.Ignored {
			_, schema = lane.Schemas()
		}
		return errEnough
	})
	if errors.Is(err, errEnough) {
		return schema, nil
	}
	return "", err
}

// write is the second pass over one file.
func (j *fileJob) write(ctx context.Context, p *plan, projection *projector.Projector, to *projectedFile) error {
	defer to.discard()
	done, err := j.project(ctx, &p.state, projection, to.in, to)
	if err = errors.Join(err, to.flush()); err != nil {
		return err
	}
	written, err := to.commit()
	j.report.Files = append(j.report.Files, written...)
	if err != nil {
		return err
	}
	j.report.Records += done.Total()
	j.report.Written += done.Written
	j.report.DeadLetters += done.DeadLetters
	j.report.LeftOut += done.LeftOut
	return nil
}
