package config

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A Sink keeps a copy of the source's tables in a target.
type Sink struct {
	PostgresURL Secret            `yaml:"postgres_url" short:"value" doc:"The target database. Write ${NAME} or {file: path}."`
	Iceberg     map[string]Secret `yaml:"iceberg" short:"value" doc:"The properties of the target Iceberg catalog, such as uri and warehouse."`
	Schema      string            `yaml:"schema" doc:"The target's schema or namespace. Default: the source's."`
	Topics      string            `yaml:"topics" doc:"A regular expression for whole names of source topics. Default: all."`
	OnBadValue  string            `yaml:"on_bad_value" enum:"hold,write_null" doc:"For a value that the target cannot hold. Default: hold."`

	CommitInterval       time.Duration `yaml:"commit_interval" doc:"The least time between two commits of an Iceberg table. Default: 1m."`
	ExpireSnapshotsAfter time.Duration `yaml:"expire_snapshots_after" doc:"How long an Iceberg table keeps a snapshot that has been replaced. Default: 24h."`
}

// IsIceberg reports whether the target is an Iceberg catalog, and not PostgreSQL.
func (s Sink) IsIceberg() bool { return s.Iceberg != nil }

// Matcher returns the test of whether the sink copies a source topic.
func (s Sink) Matcher() func(topic string) bool {
	if s.Topics == "" {
		return func(string) bool { return true }
	}
	return regexp.MustCompile("^(?:" + s.Topics + ")$").MatchString
}

// SinkNames returns the names of the sinks, in order.
func (c *Config) SinkNames() []string { return slices.Sorted(maps.Keys(c.Sinks)) }

// CheckSink returns an error that says what to write, if the file has no such sink.
func (c *Config) CheckSink(name string) error {
	if _, found := c.Sinks[name]; found {
		return nil
	}
	if len(c.Sinks) == 0 {
		return fmt.Errorf(`%s has no sinks: add sinks: {%s: {postgres_url: "${COPY_URL}"}}`, c.Path, name)
	}
	return fmt.Errorf("%s has no sink named %s, only %s", c.Path, name, strings.Join(c.SinkNames(), ", "))
}

func (c *Config) checkSinks(root *tree) error {
	for _, name := range root.get("sinks").names() {
		sink := c.Sinks[name]
		if !LegalTopic(name) || len(name) > 100 {
			return root.near("sinks", name).errorf("a sink's name is part of its group's: use up to 100 letters, digits, dots, dashes and underscores")
		}
		if err := sink.settleTarget(root.near("sinks", name), filepath.Dir(c.Path)); err != nil {
			return err
		}
		c.Sinks[name] = sink
		if _, err := regexp.Compile(sink.Topics); err != nil {
			return root.near("sinks", name, "topics").errorf("%v", err)
		}
	}
	return nil
}

func (s *Sink) settleTarget(at *tree, dir string) error {
	switch {
	case s.IsIceberg() && s.PostgresURL.Given():
		return at.errorf("give postgres_url or iceberg, not both: each target is a sink of its own")
	case s.IsIceberg():
		return s.settleIceberg(at.near("iceberg"), dir)
	case !s.PostgresURL.Given():
		return at.errorf("postgres_url is missing: it names the target database. For Iceberg, write iceberg: {warehouse: ./lake}")
	case s.CommitInterval != 0 || s.ExpireSnapshotsAfter != 0:
		return at.errorf("commit_interval and expire_snapshots_after are for Iceberg: PostgreSQL gets its rows at once")
	}
	return s.PostgresURL.settle(at.near("postgres_url"), dir)
}

// The values of an Iceberg sink's property type.
const (
	RESTCatalog      = "rest"
	SQLCatalog       = "sql"
	DirectoryCatalog = "hadoop"
)

var postgresURI = regexp.MustCompile(`^postgres(ql)?(\+\w+)?://`)

// settleIceberg fills in the catalog's type, and makes a warehouse that is a directory absolute.
func (s *Sink) settleIceberg(at *tree, dir string) error {
	s.CommitInterval, s.ExpireSnapshotsAfter = cmp.Or(s.CommitInterval, time.Minute), cmp.Or(s.ExpireSnapshotsAfter, 24*time.Hour)
	values := map[string]string{}
	for _, key := range at.names() {
		property := s.Iceberg[key]
		if err := property.settle(at.near(key), dir); err != nil {
			return err
		}
		s.Iceberg[key] = property
		values[key], _ = property.Read() // settle has read it
	}
	kind, uri, warehouse := strings.ToLower(values["type"]), values["uri"], values["warehouse"]
	isHTTP := strings.HasPrefix(uri, "http://") || strings.HasPrefix(uri, "https://")
	switch {
	case at.get("uri") != nil && uri == "":
		return at.near("uri").errorf("the URI is empty")
	case isHTTP && (kind == "" || kind == RESTCatalog):
		s.Iceberg["type"] = Secret{Value: RESTCatalog}
		return nil
	case postgresURI.MatchString(uri) && (kind == "" || kind == SQLCatalog):
		kind = SQLCatalog
	case uri == "" && (kind == "" || kind == DirectoryCatalog):
		kind = DirectoryCatalog
	default:
		return at.errorf("colid knows three catalogs: rest with a uri that starts with http:// or https://, sql with one that starts with postgresql://, and a directory with none")
	}
	scheme, _, remote := strings.Cut(warehouse, "://")
	switch {
	case warehouse == "":
		return at.errorf("warehouse is missing: it names the directory or the s3:// prefix that the tables' files go to")
	case !remote || scheme == "file":
		path, err := filepath.Abs(besideConfig(dir, strings.TrimPrefix(warehouse, "file://")))
		if err != nil {
			return at.near("warehouse").errorf("%w", err)
		}
		warehouse = path
	case !slices.Contains([]string{"s3", "s3a", "s3n"}, scheme):
		return at.near("warehouse").errorf("colid writes to a directory or to s3://")
	case kind == DirectoryCatalog:
		return at.near("warehouse").errorf("tables on S3 need a catalog for their commits: add its uri")
	}
	s.Iceberg["type"], s.Iceberg["warehouse"] = Secret{Value: kind}, Secret{Value: warehouse}
	return nil
}
