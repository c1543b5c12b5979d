// Package iceberg is the sink that keeps a copy of the source's tables in Apache Iceberg. colid-iceberg runs it.
// It keeps these promises:
//
//   - A field's ID is the catalog's.
//   - A commit has the rows, the schema and the offsets. It adds a snapshot, on the condition that the table's current one
//     is still ours. So a stale worker changes nothing, and nor do we after another engine has moved the rows.
//   - The offsets are a property of the table and not of a snapshot, so no compaction or expiry loses them.
//   - All that a process knows of a table can be read from the table again, and after any error it is.
//
// Rows are deleted by position, which takes an index of their keys. Equality deletes would need none, and
// lost: PyIceberg refuses them, DuckDB is slow on them, and an event could not be compared with its row's version.
package iceberg

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	"github.com/apache/iceberg-go/catalog/rest"
	storage "github.com/apache/iceberg-go/io"
	tables "github.com/apache/iceberg-go/table"
	"github.com/aws/smithy-go"
	"github.com/google/uuid"

	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/outcome"
	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/resolver"
)

type target struct {
	catalog        tableCatalog
	closeCatalog   func()
	properties     iceberg.Properties
	pipeline, sink string
	settings       config.Sink
	log            *slog.Logger

	// naming lets one table at a time write to the list of names.
	naming sync.Mutex
	// writers has an element for each table that is writing.
	writers chan struct{}
	// buffered counts the bytes that all tables hold for their open files.
	buffered atomic.Int64
}

// Open connects to the catalog of a config's sink, and creates colid's own table there.
func Open(ctx context.Context, cfg *config.Config, name string, log *slog.Logger) (sink.Target, error) {
	t, err := connect(ctx, cfg, name)
	if err != nil {
		return nil, err
	}
	t.log = log
	if _, err := t.nameList(ctx); err != nil {
		t.Close()
		return nil, fmt.Errorf("creating the table _colid.tables in the target of the sink %s: %w", name, err)
	}
	return t, nil
}

// Check reaches a sink's catalog, and writes and removes a file if it knows where. It says what it has found.
func Check(ctx context.Context, cfg *config.Config, name string) (string, error) {
	t, err := connect(ctx, cfg, name)
	if err != nil {
		return "", err
	}
	defer t.Close()
	var files storage.IO
	location := t.properties["warehouse"]
	switch list, loadErr := t.load(ctx, nameListTable); {
	case loadErr == nil:
		location = list.Location()
		files, err = list.FS(ctx)
	case !isMissing(loadErr):
		return "", fmt.Errorf("reading the catalog: %w", loadErr)
	case t.properties["type"] == config.RESTCatalog:
		return "reaches its REST catalog, which names the storage once the sink has run", nil
	default:
		files, err = storage.LoadFS(ctx, t.properties, location)
	}
	if err != nil {
		return "", err
	}
	trial := location + "/colid-trial-" + uuid.NewString()
	if err := writeFile(files, trial, []byte("colid check\n")); err != nil {
		return "", err
	}
	return "may write to " + location, files.Remove(trial)
}

func (t *target) CommitInterval() time.Duration { return t.settings.CommitInterval }

func (t *target) Close() { t.closeCatalog() }

func isMissing(err error) bool {
	return errors.Is(err, catalog.ErrNoSuchTable) || errors.Is(err, catalog.ErrNoSuchNamespace)
}

// foreign is the hold for what another engine has done to a table.
func foreign(what string, fixes ...resolver.Fix) error {
	return sink.Blocked(sink.CodeRefused, "the table is not as colid left it: "+what, append(fixes, sink.FixRebuild)...)
}

// classify makes the target's refusal a hold.
func classify(err error) error {
	refusal, fromS3 := errors.AsType[smithy.APIError](err)
	switch {
	case err == nil || outcome.HasFinding(err):
		return err
	case errors.Is(err, tables.ErrCommitFailed), strings.HasPrefix(err.Error(), "requirement failed"): // the SQL catalog has no error value for it
		return fmt.Errorf("%w, or another engine has changed it: %w", sink.ErrFenced, err)
	case errors.Is(err, rest.ErrForbidden), errors.Is(err, rest.ErrBadRequest), errors.Is(err, catalog.ErrInvalidIdentifier),
		errors.Is(err, fs.ErrPermission), fromS3 && refusal.ErrorCode() == "AccessDenied":
		return sink.Blocked(sink.CodeRefused, "the target refuses a change: "+err.Error(),
			resolver.Fix{Note: "remove the cause in the target; the sink tries again by itself"})
	}
	return err
}
