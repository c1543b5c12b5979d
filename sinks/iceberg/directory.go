package iceberg

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	storage "github.com/apache/iceberg-go/io"
	tables "github.com/apache/iceberg-go/table"
	"github.com/google/uuid"

	"github.com/colid/colid/internal/sink"
)

// A directory is a catalog that needs no service. It has the layout of Iceberg's Hadoop catalog, but <namespace>/<table>
// is a link to the table's location, so that a rename moves no file. The library's Hadoop catalog cannot rename at all.
//
// A commit gives its metadata the next number with a hard link, which fails if another has taken it.
type directory string

var pathEscapes = strings.NewReplacer("%", "%25", "/", "%2F", `\`, "%5C", "\x00", "%00")

func (d directory) path(name tables.Identifier) string {
	path := string(d)
	for _, part := range name {
		part = pathEscapes.Replace(part)
		if strings.Trim(part, ".") == "" {
			part = strings.ReplaceAll(part, ".", "%2E")
		}
		path = filepath.Join(path, part)
	}
	return path
}

func metadataPath(location string, version int) string {
	return filepath.Join(location, "metadata", fmt.Sprintf("v%d.metadata.json", version))
}

// newestVersion returns zero if there is none.
func newestVersion(location string) (newest int, err error) {
	entries, err := os.ReadDir(filepath.Join(location, "metadata"))
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	for _, entry := range entries {
		number, isMetadata := strings.CutSuffix(entry.Name(), ".metadata.json")
		if version, err := strconv.Atoi(strings.TrimPrefix(number, "v")); isMetadata && err == nil {
			newest = max(newest, version)
		}
	}
	return newest, err
}

func localFS(context.Context) (storage.IO, error) { return syncedFS{}, nil }

func (d directory) LoadTable(_ context.Context, name tables.Identifier) (*tables.Table, error) {
	metadata, version, err := d.read(name)
	if err != nil {
		return nil, err
	}
	return tables.New(name, metadata, metadataPath(metadata.Location(), version), localFS, d), nil
}

func (d directory) read(name tables.Identifier) (tables.Metadata, int, error) {
	version, err := writeHint(d.path(name)) // a commit may have been cut off before it could
	if err != nil {
		return nil, 0, err
	}
	if version == 0 {
		return nil, 0, fmt.Errorf("%w: %s", catalog.ErrNoSuchTable, d.path(name))
	}
	path := metadataPath(d.path(name), version)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, 0, err
	}
	metadata, err := tables.ParseMetadataBytes(text)
	if err != nil {
		return nil, 0, fmt.Errorf("reading %s: %w", path, err)
	}
	if !isSameFile(path, metadataPath(metadata.Location(), version)) {
		return nil, 0, foreign(fmt.Sprintf("its files name each other under %s, and it has been moved or copied from there", metadata.Location()))
	}
	return metadata, version, nil
}

func isSameFile(path, other string) bool {
	a, errA := os.Stat(path)
	b, errB := os.Stat(other)
	return errA == nil && errB == nil && os.SameFile(a, b)
}

// writeHint returns the newest version, and tells readers of it. It looks again after writing, so that a stale worker mends what it does.
func writeHint(location string) (int, error) {
	path := filepath.Join(location, "metadata", "version-hint.text")
	for {
		version, err := newestVersion(location)
		hint, _ := os.ReadFile(path)
		if err != nil || version == 0 || string(hint) == strconv.Itoa(version) {
			return version, err
		}
		draft := draftPath(location)
		if err := writeFile(syncedFS{}, draft, []byte(strconv.Itoa(version))); err != nil {
			return 0, err
		}
		if err := os.Rename(draft, path); err != nil {
			return 0, err
		}
	}
}

func draftPath(location string) string {
	return filepath.Join(location, "metadata", "."+uuid.NewString()+".tmp")
}

func writeMetadata(metadata tables.Metadata, version int) error {
	text, err := json.Marshal(metadata)
	if err != nil {
		return err
	}
	location := metadata.Location()
	draft, path := draftPath(location), metadataPath(location, version)
	defer os.Remove(draft)
	if err := writeFile(syncedFS{}, draft, text); err != nil {
		return err
	}
	err = os.Link(draft, path)
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%w: %s exists", tables.ErrCommitFailed, path)
	}
	if err != nil {
		return err
	}
	if err := syncDir(filepath.Dir(path)); err != nil {
		return err
	}
	// Old versions are removed, so the number may have been free a second time. Only being the newest proves that it was not.
	newest, err := writeHint(location)
	if err == nil && newest != version {
		return fmt.Errorf("%w: %s is not the newest version", sink.ErrFenced, path)
	}
	return err
}

func (d directory) CommitTable(_ context.Context, name tables.Identifier, conditions []tables.Requirement, updates []tables.Update) (tables.Metadata, string, error) {
	base, version, err := d.read(name)
	if err != nil {
		return nil, "", err
	}
	for _, condition := range conditions {
		if err := condition.Validate(base); err != nil {
			return nil, "", fmt.Errorf("%w: %w", tables.ErrCommitFailed, err)
		}
	}
	next, err := tables.UpdateTableMetadata(base, updates, metadataPath(base.Location(), version))
	if err != nil {
		return nil, "", err
	}
	return next, metadataPath(next.Location(), version+1), writeMetadata(next, version+1)
}

func (d directory) CreateNamespace(_ context.Context, namespace tables.Identifier, _ iceberg.Properties) error {
	return os.MkdirAll(d.path(namespace), 0o755)
}

func (d directory) CreateTable(ctx context.Context, name tables.Identifier, schema *iceberg.Schema, options ...catalog.CreateTableOpt) (*tables.Table, error) {
	var settings catalog.CreateTableCfg
	for _, apply := range options {
		apply(&settings)
	}
	metadata, err := tables.NewMetadata(schema, nil, tables.UnsortedSortOrder, settings.Location, settings.Properties)
	if err != nil {
		return nil, err
	}
	if err := writeMetadata(metadata, 1); err != nil {
		return nil, err
	}
	target, err := filepath.Rel(filepath.Dir(d.path(name)), settings.Location)
	if err == nil {
		err = errors.Join(syncDir(settings.Location), syncDir(filepath.Dir(settings.Location)), d.vacate(name))
	}
	if err == nil {
		err = os.Symlink(target, d.path(name))
	}
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(settings.Location))
	}
	return d.published(ctx, name)
}

// vacate frees the name of a table whose files have been removed, and fails for anything else that has it.
func (d directory) vacate(name tables.Identifier) error {
	path := d.path(name)
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if version, err := newestVersion(path); err != nil || version > 0 || info.Mode().Type() != fs.ModeSymlink {
		return fmt.Errorf("%w: %s", catalog.ErrTableAlreadyExists, path)
	}
	return os.Remove(path)
}

func (d directory) RenameTable(ctx context.Context, from, to tables.Identifier) (*tables.Table, error) {
	if err := d.vacate(to); err != nil {
		return nil, err
	}
	if err := os.Rename(d.path(from), d.path(to)); err != nil {
		return nil, err
	}
	return d.published(ctx, to)
}

func (d directory) published(ctx context.Context, name tables.Identifier) (*tables.Table, error) {
	if err := errors.Join(syncDir(filepath.Dir(d.path(name))), syncDir(string(d))); err != nil {
		return nil, err
	}
	return d.LoadTable(ctx, name)
}
