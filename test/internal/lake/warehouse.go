package lake

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/colid/colid/test/internal/harness"
)

// A Catalog is a way to find tables.
type Catalog string

// The catalogs. SQL is on PostgreSQL, and REST is the server of Iceberg's own tests, in front of such a one.
const (
	Directory Catalog = "directory"
	SQL       Catalog = "sql"
	REST      Catalog = "rest"
)

// A Storage is where a warehouse's files are.
type Storage string

// The storages.
const (
	Files Storage = "files"
	S3    Storage = "s3"
)

// A Warehouse is an empty catalog with its storage. Its methods take a table as namespace.name.
type Warehouse struct {
	services *Services
	// Properties are named as in colid.yaml and PyIceberg, and JavaProperties as in Iceberg's Java library.
	Properties, JavaProperties map[string]string
}

var warehouses atomic.Int32

// Warehouse makes a new one.
func (s *Services) Warehouse(ctx context.Context, catalog Catalog, storage Storage) (*Warehouse, error) {
	w, name := &Warehouse{services: s}, fmt.Sprint("lake", warehouses.Add(1))
	if err := w.createStorage(storage, name); err != nil {
		return nil, err
	}
	if catalog == Directory {
		w.JavaProperties["type"] = "hadoop"
		return w, nil
	}
	if err := w.createSQLCatalog(ctx, name); err != nil || catalog == SQL {
		return w, err
	}
	return w, w.serveREST()
}

func (w *Warehouse) createStorage(storage Storage, name string) error {
	if storage == Files {
		dir, err := harness.TempDir("warehouse")
		w.Properties, w.JavaProperties = map[string]string{"warehouse": dir}, map[string]string{"name": name, "warehouse": dir}
		return err
	}
	url, err := w.services.s3()
	w.Properties = map[string]string{
		"warehouse": "s3://" + bucket + "/" + name, "s3.endpoint": url, "s3.region": region, "s3.access-key-id": accessKey, "s3.secret-access-key": secretKey,
	}
	w.JavaProperties = map[string]string{"name": name, "io-impl": "org.apache.iceberg.aws.s3.S3FileIO", "client.region": region, "s3.path-style-access": "true"}
	maps.Copy(w.JavaProperties, w.Properties)
	return err
}

func (w *Warehouse) createSQLCatalog(ctx context.Context, name string) error {
	server, err := w.services.postgres()
	if err != nil {
		return err
	}
	if dir := w.Properties["warehouse"]; strings.HasPrefix(dir, "/") {
		w.Properties["warehouse"], w.JavaProperties["warehouse"] = "file://"+dir, "file://"+dir
	}
	address := harness.Loopback(server.Port) + "/" + name
	maps.Copy(w.Properties, map[string]string{"type": "sql", "name": name, "uri": "postgresql://postgres@" + address + "?sslmode=disable"})
	maps.Copy(w.JavaProperties, map[string]string{"type": "jdbc", "uri": "jdbc:postgresql://" + address, "jdbc.user": "postgres", "jdbc.schema-version": "V1"})
	return server.Exec(ctx, "postgres", "CREATE DATABASE "+name)
}

func (w *Warehouse) serveREST() error {
	port, err := harness.FreePort()
	if err != nil {
		return err
	}
	_, err = w.ask(Java, "", request{Verb: "serve", Port: port})
	for _, properties := range []map[string]string{w.Properties, w.JavaProperties} {
		properties["type"], properties["uri"] = "rest", "http://"+harness.Loopback(port)
		delete(properties, "warehouse")
	}
	return err
}

// YAML is the value of a sink's key iceberg.
func (w *Warehouse) YAML() string {
	text, _ := json.Marshal(w.Properties) // strings cannot fail
	return string(text)
}

func (w *Warehouse) ask(reader Reader, table string, r request) (answer, error) {
	r.Reader, r.Catalog = reader, w.Properties
	r.Namespace, r.Table, _ = strings.Cut(table, ".")
	start := w.services.python
	if reader == Java {
		start, r.Catalog = w.services.java, w.JavaProperties
	}
	engine, err := start()
	if err != nil {
		return answer{}, err
	}
	return engine.ask(r)
}

// Tables lists those that are copies, in order.
func (w *Warehouse) Tables() ([]string, error) {
	a, err := w.ask(Java, "", request{Verb: "list"})
	slices.Sort(a.Tables)
	return slices.DeleteFunc(a.Tables, func(name string) bool {
		return strings.HasPrefix(name, "_colid.") || strings.HasPrefix(name, "_storage.")
	}), err
}

// Rows are a table's cells as PostgreSQL would print them, with Null for a null.
type Rows struct {
	Columns []string
	Cells   [][]string
}

// Read returns a table's current rows.
func (w *Warehouse) Read(reader Reader, table string) (Rows, error) {
	return w.ReadSnapshot(reader, table, 0)
}

// ReadSnapshot returns the rows of an earlier snapshot.
func (w *Warehouse) ReadSnapshot(reader Reader, table string, snapshot int64) (Rows, error) {
	a, err := w.ask(reader, table, request{Verb: "read", Snapshot: snapshot})
	rows := Rows{Columns: a.Columns}
	for _, row := range a.Rows {
		rows.Cells = append(rows.Cells, texts(row))
	}
	return rows, err
}

// Aggregate has DuckDB compute one row, such as "count(*), sum(id)", of a table that is too large to hand over.
func (w *Warehouse) Aggregate(table, expressions string) ([]string, error) {
	a, err := w.ask(DuckDB, table, request{Verb: "read", Select: expressions})
	if err != nil {
		return nil, err
	}
	return texts(a.Rows[0]), nil
}

// A Description is a table's metadata, as Iceberg's Java library reads it.
type Description struct {
	// Fields has nested ones too, by dotted name.
	Fields map[string]struct {
		ID   int
		Type string
	}
	// Snapshots are oldest first.
	Snapshots []struct {
		ID        int64
		Operation string
	}
	// DataFiles and DeleteFiles are those that a scan of the table reads.
	DataFiles, DeleteFiles []string
}

// Describe returns a table's metadata.
func (w *Warehouse) Describe(table string) (Description, error) {
	a, err := w.ask(Java, table, request{Verb: "describe"})
	return a.Description, err
}

// Compact has Iceberg's Java library rewrite a table into one file, with its rows in another order.
func (w *Warehouse) Compact(table string) error {
	_, err := w.ask(Java, table, request{Verb: "compact"})
	return err
}

// Expire has Iceberg's Java library remove all snapshots but the current one.
func (w *Warehouse) Expire(table string) error {
	_, err := w.ask(Java, table, request{Verb: "expire"})
	return err
}
