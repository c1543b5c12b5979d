package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/testkit"
)

func startForInit(t *testing.T) (c *testkit.Cluster, initLine string) {
	t.Helper()
	c = testkit.Start(t)
	t.Chdir(c.Dir)
	return c, fmt.Sprintf("init --brokers %s --registry %s", c.Brokers()[0], c.RegistryURL())
}

func loadWritten(t *testing.T) *config.Config {
	t.Helper()
	cfg, err := config.Load(cli.DefaultConfig)
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func TestInitTakesDebeziumsTablesAndNothingElse(t *testing.T) {
	c, initLine := startForInit(t)
	expectRun(t, 1, initLine, "found no Debezium table")

	c.Table("shop.public.orders", 3, "id int key", "total long").On(2).Insert(1, 10)
	flat := c.Table("shop.public.flat", 1, "id int key")
	flat.Flat = true
	flat.Insert(2)
	c.CreateTopic("shop.public.empty", 1)
	c.Register("shop.public.empty-value", flat.Shape.Envelope)
	marker := c.Register("shop.transaction-value",
		`{"type": "record", "name": "io.debezium.connector.common.TransactionMetadataValue", "fields": []}`)
	for topic, value := range map[string]string{
		"shop.transaction": string(testkit.Frame(marker, nil)),
		"shop.public.json": `{"schema": {"type": "struct", "name": "shop.public.json.Value", "fields": [{"field": "id", "type": "int32"}]}, "payload": {"id": 3}}`,
		"shop.public.bare": `{"op": "c", "source": {"connector": "postgresql"}, "after": {"id": 4}}`,
		"clicks":           `{"page": "/"}`,
		"logs":             "started",
	} {
		c.CreateTopic(topic, 1)
		c.Produce(&kgo.Record{Topic: topic, Value: []byte(value)})
	}

	expectRun(t, 0, initLine, "Tables: 4", "cannot read shop.public.bare, since its JSON has no schema")
	cfg := loadWritten(t)
	got := fmt.Sprintln(cfg.Name, cfg.Topics, cfg.Table("shop.public.json").Format, cfg.Table("shop.public.orders").Format == "")
	if got != "shop [shop.public.empty shop.public.flat shop.public.json shop.public.orders] json true\n" {
		t.Error(got)
	}
	expectRun(t, 0, "check")
	expectRun(t, 0, "run --until-caught-up")
	if row := c.Read("canonical.shop.public.orders")[0].After().String(); row != "1:id=1 2:total=10" {
		t.Error(row)
	}

	expectRun(t, 1, initLine, "colid.yaml exists")
	if again := expectRun(t, 0, initLine+" --config -", "shop.public.orders"); strings.Contains(again, "canonical.shop") {
		t.Errorf("an output is taken for a source:\n%s", again)
	}
}

func TestInitWritesAPatternOnlyWhereItMatchesNoStranger(t *testing.T) {
	c, initLine := startForInit(t)
	for i := range 21 {
		c.Table(fmt.Sprint("shop.public.t", i), 1, "id int key").Insert(i)
	}
	expectRun(t, 0, initLine)
	if cfg := loadWritten(t); len(cfg.Topics) != 0 || !cfg.Reads("shop.public.t20") || cfg.Reads("shopping") {
		t.Error(cfg.Topics, cfg.TopicPattern)
	}
	c.CreateTopic("shop.clicks", 1)
	expectRun(t, 0, initLine+" --config -", `- "shop.public.t20"`)
}

func TestInitLocksColumnsToATargetsTypes(t *testing.T) {
	c, initLine := startForInit(t)
	c.Table("orders", 1, "id int key", "total int").Insert(1, 10)
	c.WriteFile("actual.json", `{"sink_type": "postgres", "table": "public.orders", "columns": {"total": {"type": "bigint", "nullable": true}}}`)
	expectRun(t, 0, "init --actual actual.json", "schema_contract:\n  columns:\n    total: {type: bigint, nullable: true}\n")
	expectRun(t, 1, initLine+" --actual actual.json --topic a,b", "one --topic")
	expectRun(t, 0, initLine+" --actual actual.json --topic orders")
	expectRun(t, 0, "run --until-caught-up")
	if total := c.Read("canonical.orders")[0].After().Value("total"); total != int64(10) {
		t.Errorf("total is the %T %v", total, total)
	}
}

func TestInitSavesNoSecret(t *testing.T) {
	c, initLine := startForInit(t)
	c.Table("orders", 1, "id int key").Insert(1)
	expectRun(t, 1, initLine+" --registry-username u", "REGISTRY_PASSWORD is not set")
	t.Setenv("REGISTRY_PASSWORD", "hunter2")
	out := expectRun(t, 0, initLine+" --registry-username u --config -", "password: ${REGISTRY_PASSWORD}") +
		expectRun(t, 1, strings.Replace(initLine, "http://", "http://u:hunter2@", 1), "--registry-username")
	if strings.Contains(out, "hunter2") {
		t.Error(out)
	}
}

func TestInitFindsMySQLsHistoryTopic(t *testing.T) {
	c, initLine := startForInit(t)
	c.Table("erp.sales.orders", 1, "id int key").Insert(1)
	for topic, server := range map[string]string{"schema-history.erp": "erp", "schema-history.retired": "retired"} {
		c.CreateTopic(topic, 1)
		c.Produce(&kgo.Record{Topic: topic, Value: fmt.Appendf(nil,
			`{"source": {"server": %q}, "position": {"file": "binlog.000001", "pos": 4}, "databaseName": "sales", "ddl": "USE sales"}`, server)})
	}
	expectRun(t, 0, initLine, "Tables: 1")
	cfg := loadWritten(t)
	if len(cfg.Sources) != 1 || cfg.Sources["erp"].HistoryTopic != "schema-history.erp" {
		t.Error(cfg.Sources)
	}
}
