package iceberg

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/catalog"
	_ "github.com/apache/iceberg-go/catalog/rest" // registers the type rest
	sqlcatalog "github.com/apache/iceberg-go/catalog/sql"
	storage "github.com/apache/iceberg-go/io"
	tables "github.com/apache/iceberg-go/table"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/sink"
)

const (
	firstContact   = 10 * time.Second
	catalogTimeout = time.Minute
)

// A tableCatalog is what the sink needs of an Iceberg catalog.
type tableCatalog interface {
	tables.CatalogIO
	CreateNamespace(ctx context.Context, namespace tables.Identifier, properties iceberg.Properties) error
	CreateTable(ctx context.Context, name tables.Identifier, schema *iceberg.Schema, options ...catalog.CreateTableOpt) (*tables.Table, error)
	RenameTable(ctx context.Context, from, to tables.Identifier) (*tables.Table, error)
}

func connect(ctx context.Context, cfg *config.Config, name string) (t *target, err error) {
	if !cfg.Sinks[name].IsIceberg() {
		return nil, cmp.Or(cfg.CheckSink(name), fmt.Errorf("%s is not an Iceberg sink: run it with colid sink", name))
	}
	t = &target{
		pipeline: cfg.Name, sink: name, settings: cfg.Sinks[name],
		properties: iceberg.Properties{}, writers: make(chan struct{}, sink.Writers), closeCatalog: func() {},
	}
	where := fmt.Sprintf("sinks.%s.iceberg in %s", name, cfg.Path)
	for key, property := range t.settings.Iceberg {
		t.properties[key], err = property.Read()
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", where, key, err)
		}
	}
	for _, key := range []string{"uri", "oauth2-server-uri", "s3.endpoint", "s3.proxy-uri"} {
		if _, err := url.Parse(t.properties[key]); err != nil && (key != "uri" || t.properties["type"] == config.RESTCatalog) {
			// The library's error would quote it, with any password.
			return nil, fmt.Errorf("%s: %s is not a URL: write a password's special characters as escapes, such as %%2F for a slash", where, key)
		}
	}
	catalogName := t.properties.Get("name", name)
	switch t.properties["type"] {
	case config.RESTCatalog:
		err = t.connectREST(ctx, catalogName)
	case config.SQLCatalog:
		err = t.connectSQL(ctx, catalogName)
	default:
		t.catalog = directory(t.properties["warehouse"])
	}
	if err != nil {
		return nil, fmt.Errorf("cannot reach the catalog (%s): %w", where, err)
	}
	return t, nil
}

func (t *target) connectREST(ctx context.Context, name string) (err error) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx)) // the client may renew its token under it
	t.closeCatalog = cancel
	defer context.AfterFunc(ctx, cancel)()
	defer time.AfterFunc(firstContact, cancel).Stop()
	t.catalog, err = catalog.Load(lasting, name, t.properties)
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		return fmt.Errorf("it has not answered in %s", firstContact)
	}
	return err
}

// driverName is the part of a URI that picks a driver in Python.
var driverName = regexp.MustCompile(`^(\w+)\+\w+:`)

func (t *target) connectSQL(ctx context.Context, name string) error {
	settings, err := pgx.ParseConfig(driverName.ReplaceAllString(t.properties["uri"], "$1:"))
	if err != nil { // its text may quote the password
		return errors.New("the uri is not a connection string: write postgresql://user:password@host:5432/database")
	}
	if settings.ConnectTimeout == 0 {
		settings.ConnectTimeout = firstContact
	}
	db := stdlib.OpenDB(*settings)
	t.closeCatalog = func() { db.Close() }
	err = db.PingContext(ctx)
	if err == nil {
		t.catalog, err = sqlcatalog.NewCatalog(name, db, sqlcatalog.Postgres, t.properties)
	}
	if err != nil {
		db.Close()
	}
	return err
}

func (t *target) load(ctx context.Context, name tables.Identifier) (*tables.Table, error) {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	return t.catalog.LoadTable(ctx, name)
}

// ensureNamespace leaves a failure to the step that needs the namespace, since a login may use one that it may not create.
func (t *target) ensureNamespace(ctx context.Context, name tables.Identifier) {
	_ = t.catalog.CreateNamespace(ctx, catalog.NamespaceFromIdent(name), iceberg.Properties{})
}

var notInPaths = regexp.MustCompile(`[^\w-]+`)

// create makes a table with no columns, since a catalog would give them IDs of its own.
func (t *target) create(ctx context.Context, name tables.Identifier, properties iceberg.Properties) (*tables.Table, error) {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	t.ensureNamespace(ctx, name)
	properties[tables.PropertyFormatVersion] = "2"
	properties[tables.MetadataDeleteAfterCommitEnabledKey], properties[tables.MetadataPreviousVersionsMaxKey] = "true", "20"
	options := []catalog.CreateTableOpt{catalog.WithProperties(properties)}
	if t.properties["type"] != config.RESTCatalog { // a renamed table keeps its location, and another may take its name
		folder := fmt.Sprintf("%.100s-%.10s", notInPaths.ReplaceAllString(name[1], "_"), strings.ToLower(rand.Text()))
		options = append(options, catalog.WithLocation(strings.TrimSuffix(t.properties["warehouse"], "/")+"/_storage/"+folder))
	}
	return t.catalog.CreateTable(ctx, name, iceberg.NewSchema(0), options...)
}

// commit changes a table, and returns it as it is afterwards. That may be after other commits too.
func (t *target) commit(ctx context.Context, base *tables.Table, files tables.FSysF, conditions []tables.Requirement, updates []tables.Update) (*tables.Table, error) {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	conditions = append(conditions, tables.AssertTableUUID(base.Metadata().TableUUID()))
	metadata, location, err := t.catalog.CommitTable(ctx, base.Identifier(), conditions, updates)
	if err != nil {
		return nil, err
	}
	if t.properties["type"] != config.RESTCatalog && metadata.Properties().GetBool(tables.MetadataDeleteAfterCommitEnabledKey, false) {
		if fs, err := files(ctx); err == nil {
			removeOldMetadata(fs, base.Metadata(), metadata)
		}
	}
	return tables.New(base.Identifier(), metadata, location, files, t.catalog), nil
}

// removeOldMetadata removes the files that have left a table's log, the oldest first.
func removeOldMetadata(fs storage.IO, before, after tables.Metadata) {
	kept := map[string]bool{}
	for entry := range after.PreviousFiles() {
		kept[entry.MetadataFile] = true
	}
	for entry := range before.PreviousFiles() {
		if !kept[entry.MetadataFile] {
			removeFiles(fs, entry.MetadataFile)
		}
	}
}
