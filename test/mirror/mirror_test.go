//go:build integration

// Package mirror_test runs an application's life, with its migrations and under its writes, through Debezium and colid.
// Nobody edits the config. After each migration every cell of the copies, in PostgreSQL and in Iceberg, is compared
// with the source.
package mirror_test

import (
	"context"
	"flag"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/colid/colid/test/internal/harness"
	"github.com/colid/colid/test/internal/lake"
	"github.com/colid/colid/test/internal/scenario"
)

var (
	full     = flag.Bool("full", false, "run every migration, and also the runs with kills, with the JDBC sink and from MySQL")
	patience = flag.Duration("patience", 2*time.Minute, "how long a copy has to become equal")
)

// shortRun is how many migrations run without -full.
const shortRun = 8

var lakeServices *lake.Services

func TestMain(m *testing.M) {
	var err error
	if lakeServices, err = lake.NewServices(); err != nil {
		log.Fatal(err)
	}
	defer lakeServices.Close()
	scenario.Main(m)
}

// config is all that the pipeline is ever told.
const config = `name: %[1]s
kafka: {brokers: [%[2]q]}
registry: {url: %[3]q}
http: {listen: "off"}
topic_pattern: '%[4]s'
sources:
  %[1]s: {%[5]s, signal_topic: %[1]s-signals, refresh: auto}
sinks:
  copy: {postgres_url: %[6]q}
  lake: {iceberg: %[7]s, commit_interval: 200ms}
defaults:
  schema_evolution: {on_type_change: new_column}
`

// A mirror is a source, and colid's copies of it.
type mirror struct {
	*harness.Pipeline
	t            *testing.T
	name, dir    string
	source, copy database
	application  *application
	writer       *writer
	worker, sink *service
	lake         *lakeCopy
	views        []*view
	manualSteps  int
	kills        int32
}

func newMirror(t *testing.T, name string, catalog lake.Catalog, storage lake.Storage) *mirror {
	t.Helper()
	t.Parallel()
	_, err := harness.IcebergBinary()
	harness.Require(t, err)
	m := &mirror{Pipeline: scenario.Pipeline(t), t: t, name: name, dir: t.TempDir()}
	warehouse, err := lakeServices.Warehouse(t.Context(), catalog, storage)
	harness.Require(t, err)
	m.lake = &lakeCopy{Warehouse: warehouse, t: t, dir: m.dir}
	return m
}

func (m *mirror) topicPattern() string { return m.name + `\.(public|archive|shop)\..+` }

// startApplication leaves the source with its first tables and their first rows.
func (m *mirror) startApplication(dialect string, port int, database string) {
	m.application = startApplication(m.t, dialect, port, database)
	m.writer = &writer{source: m.source, random: rand.New(rand.NewPCG(1, 2))}
	for range firstRows {
		harness.Require(m.t, m.writer.round(m.t.Context(), m.writer.insert))
	}
	for _, migration := range m.application.migrations {
		for _, side := range []string{"-key", "-value"} {
			harness.Require(m.t, m.Registry.SetCompat(m.name+"."+migration.Table+side, sr.CompatNone))
		}
	}
}

// prepare makes room for signals, and returns the settings that both connectors share.
func (m *mirror) prepare() map[string]string {
	ctx := m.t.Context()
	for _, statement := range []string{"CREATE SCHEMA aside", "CREATE TABLE aside.signals (id varchar(64) PRIMARY KEY, type varchar(64) NOT NULL, data text)"} {
		_, err := m.source.ExecContext(ctx, statement)
		harness.Require(m.t, err)
	}
	harness.Require(m.t, m.Kafka.CreateTopic(ctx, m.name+"-signals", 1, nil))
	m.t.Cleanup(func() { _ = m.Connect.DeleteConnector(context.WithoutCancel(ctx), m.name) })
	return map[string]string{
		"skipped.operations": "none", "column.propagate.source.type": ".*",
		"topic.creation.default.partitions": "3", "topic.creation.default.replication.factor": "1",
		"signal.enabled.channels": "source,kafka", "signal.data.collection": "aside.signals", "signal.poll.interval.ms": "200",
		"signal.kafka.topic": m.name + "-signals", "signal.kafka.groupId": m.name + "-signals", "signal.kafka.bootstrap.servers": m.Kafka.Brokers()[0],
	}
}

func (m *mirror) startFromPostgres() {
	m.source = createDatabase(m.t, m.Postgres, m.name)
	m.startApplication("postgresql", m.Postgres.Port, m.name)
	m.capturePostgres(m.prepare())
}

// capturePostgres gives colid a login with no grants.
func (m *mirror) capturePostgres(connector map[string]string) {
	harness.Require(m.t, m.StartDebezium(m.t.Context(), m.name, m.name, connector))
	harness.Require(m.t, m.Postgres.Exec(m.t.Context(), m.name, "CREATE ROLE "+m.name+" LOGIN"))
	m.startColid(fmt.Sprintf("postgres_url: %q", strings.Replace(m.Postgres.URL(m.name), "postgres@", m.name+"@", 1)))
}

func (m *mirror) startFromMySQL() {
	t, name := m.t, m.name
	server, err := harness.StartMySQL(t.Context())
	harness.Require(t, err)
	t.Cleanup(server.Close)
	m.source = database{DB: server.DB, isMySQL: true}
	m.startApplication("mysql", server.Port, "shop")
	connector := m.prepare()
	maps.Copy(connector, harness.AvroConverters(m.Registry.URL()))
	maps.Copy(connector, map[string]string{
		"connector.class": "io.debezium.connector.mysql.MySqlConnector", "topic.prefix": name, "poll.interval.ms": "50",
		"database.hostname": "127.0.0.1", "database.port": strconv.Itoa(server.Port), "database.user": "root", "database.server.id": "5400",
		"database.include.list": "shop,aside", "include.schema.changes": "false",
		"schema.history.internal.kafka.topic": name + "-history", "schema.history.internal.kafka.bootstrap.servers": m.Kafka.Brokers()[0],
	})
	harness.Require(t, m.Connect.PutConnector(t.Context(), name, connector))
	m.startColid("history_topic: " + name + "-history")
}

// startColid returns once the copies have the snapshot. The target is a server of its own, so that it can crash alone.
func (m *mirror) startColid(source string) {
	target, err := harness.StartPostgres(m.t.Context())
	harness.Require(m.t, err)
	m.t.Cleanup(target.Close)
	m.copy = createDatabase(m.t, target, "copy")
	text := fmt.Sprintf(config, m.name, m.Kafka.Brokers()[0], m.Registry.URL(), m.topicPattern(), source, target.URL("copy"), m.lake.YAML())
	harness.Require(m.t, os.WriteFile(filepath.Join(m.dir, "colid.yaml"), []byte(text), 0o600))
	m.worker, m.sink = m.serve("run"), m.serve("sink", "copy")
	m.lake.start()
	m.views = append([]*view{{name: "PostgreSQL", read: m.readCopy}}, m.lake.views()...)
	m.awaitEqual("the snapshot")
	for _, v := range m.views {
		v.comparedCells = 0
	}
}

func (m *mirror) readCopy(ctx context.Context, _ snapshot) (snapshot, error) {
	return m.copy.snapshot(ctx)
}

// A trouble happens beside a migration.
type trouble func(turn int)

// live runs the migrations, each with the troubles beside it, and perhaps a peer to judge after it.
func (m *mirror) live(migrations []migration, p *peer, troubles ...trouble) {
	for i, migration := range migrations {
		started := time.Now()
		var troubling sync.WaitGroup
		for _, trouble := range troubles {
			troubling.Go(func() { trouble(i) })
		}
		err := m.writer.during(m.t.Context(), m.application.migrate, migration.Quiet)
		troubling.Wait()
		harness.Require(m.t, err)
		source, verdict := m.awaitEqual(migration.Name), "equal"
		for _, v := range m.views {
			if v.failed[migration.Table] {
				verdict = "NOT EQUAL"
			} else {
				v.survived++
			}
		}
		m.t.Logf("%2d %s, %s: %s after %.1f s", i+1, migration.Tool, migration.Name, verdict, time.Since(started).Seconds())
		if p != nil {
			m.t.Logf("   the JDBC sink: %s", p.judge(source, migration.Table))
		}
	}
	m.t.Logf("%d migrations, %d statements, %d manual steps for colid", len(migrations), m.writer.statements, m.manualSteps)
	for _, v := range m.views {
		m.t.Logf("%s: %+v", v.name, v.score)
	}
	if p != nil {
		m.t.Logf("the JDBC sink: %+v, %d manual steps", p.score, p.repairs)
	}
	if starts := m.worker.starts.Load() + m.sink.starts.Load(); starts > 2+m.kills {
		m.t.Errorf("the worker and the sink were started %d times, after %d kills", starts, m.kills)
	}
}

func needFull(t *testing.T) {
	t.Helper()
	if !*full {
		t.Skip("make mirror runs this")
	}
}

func TestShortLife(t *testing.T) {
	m := newMirror(t, "short", lake.Directory, lake.Files)
	m.startFromPostgres()
	m.live(m.application.migrations[:shortRun], nil, m.lake.replaceSink)
}

func TestBesideTheJDBCSink(t *testing.T) {
	needFull(t)
	m := newMirror(t, "plain", lake.Directory, lake.Files)
	m.startFromPostgres()
	p := m.startPeer()
	source, err := m.source.snapshot(t.Context())
	harness.Require(t, err)
	for table := range source {
		if verdict := p.judge(source, table); verdict != "equal" {
			t.Fatalf("before any migration, the JDBC sink: %s", verdict)
		}
	}
	p.score = score{}
	m.live(m.application.migrations, p)
}

func TestWithKills(t *testing.T) {
	needFull(t)
	m := newMirror(t, "killed", lake.REST, lake.S3)
	m.startFromPostgres()
	m.live(m.application.migrations, nil, m.killOne, m.lake.replaceSink)
}

func TestFromMySQL(t *testing.T) {
	needFull(t)
	m := newMirror(t, "erp", lake.SQL, lake.Files)
	m.startFromMySQL()
	m.live(m.application.migrations, nil)
}
