package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/embedded"
	"github.com/colid/colid/resolver"
)

// amongDponeExamples moves the test to a copy of examples/dpone.
func amongDponeExamples(t *testing.T) {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("../../examples/dpone")); err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
}

// expectSchema runs `colid schema` and checks that its two outputs, together, have each text.
func expectSchema(t *testing.T, arguments string, status int, texts ...string) string {
	t.Helper()
	var out strings.Builder
	if got := cli.Execute(t.Context(), newRootCommand(), strings.Fields("schema "+arguments), &out, &out); got != status {
		t.Errorf("%s: status %d, want %d\n%s", arguments, got, status, &out)
	}
	for _, text := range texts {
		if !strings.Contains(out.String(), text) {
			t.Errorf("%s: the output lacks %q:\n%s", arguments, text, &out)
		}
	}
	return out.String()
}

func TestSchemaExamplesPrintWhatTheManualShows(t *testing.T) {
	page, err := os.ReadFile("../../docs/migrations.md")
	if err != nil {
		t.Fatal(err)
	}
	amongDponeExamples(t)
	examples := regexp.MustCompile("(?s)```console\n\\$ colid schema ([^\n]*)\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	if len(examples) < 2 {
		t.Fatalf("found %d examples", len(examples))
	}
	for _, example := range examples {
		shown := regexp.MustCompile("(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(example[2]), `\.\.\.`, ".*") + "$")
		if got := expectSchema(t, example[1], 0); !shown.MatchString(got) {
			t.Errorf("%s printed:\n%s", example[1], got)
		}
	}
}

func TestSchemaVerbs(t *testing.T) {
	amongDponeExamples(t)
	t.Setenv("CLICKHOUSE_PASSWORD", "unused")
	const files = " --manifest orders.yaml --source source.avsc --actual actual-clickhouse.json --now "
	expectSchema(t, "identity plan"+files+"2027-07-01", 2, "blocked: schema_identity.alias_expired:customer_id:client_id", "expired_alias: warn")
	expectSchema(t, "identity plan --format md"+files+"2027-01-15", 0, "# colid schema identity plan", "```json")
	expectSchema(t, "identity plan"+files+"01/02/2027", 2, "--now")
	expectSchema(t, "identity plan --format xml", 2, "text, json, md")
	expectSchema(t, "identity plan", 2, "--manifest")
	expectSchema(t, "identity plan --manifest nowhere.yaml", 1, "nowhere.yaml: no such file")
	expectSchema(t, "identity plan --manifest orders.yaml --source orders.yaml", 2, "configuration_error: orders.yaml:1: not JSON")
	expectSchema(t, "migration rollback", 2, "rollback")
	expectSchema(t, "migration plan --manifest orders.yaml --actual actual-postgres.json --sink postgres", 0, `ADD COLUMN "customer_id" bigint`)

	expectSchema(t, "migration plan --format json --output packs/expired.json"+files+"2027-07-01", 0)
	expectSchema(t, "migration apply --plan packs/expired.json --phase expand", 2, "schema_identity.alias_expired")

	printed := expectSchema(t, "migration plan --format json --output pack.json"+files+"2027-01-15", 0)
	if saved, _ := os.ReadFile("pack.json"); string(saved) != printed || strings.Contains(printed, "__dpone__nc__") {
		t.Errorf("want the printed pack, with no companion, saved; got:\n%s", saved)
	}
	expectSchema(t, "migration apply --plan pack.json", 2, "migration.phase_required")
	expectSchema(t, "migration apply --plan pack.json --phase grow --target-connection connection.json", 2, "migration.unknown_phase:grow")
	expectSchema(t, "migration apply --plan pack.json --phase expand --execute", 2, "migration.target_connection_required")
	expectSchema(t, "migration apply --plan pack.json --phase expand --actual actual-postgres.json", 2, "migration.actual_fingerprint_mismatch")
	expectSchema(t, "migration apply --plan pack.json --phase expand", 0, "dry_run", "ADD COLUMN `customer_id`")
	expectSchema(t, "migration history", 0, "has no records")
	expectSchema(t, "migration history --ledger nowhere.json", 1, "nowhere.json")
}

func TestSchemaHistoryListsTheSampleLedger(t *testing.T) {
	const history = "migration history --ledger ../../internal/migrate/testdata/ledger-v1.json"
	expectSchema(t, history, 0, "landing.events", "phase_failed   migration.validation_not_empty:validate_1")
	expectSchema(t, history+" --format json", 0, `"environment": "prod"`)
}

func TestSchemaPlanFromTheCatalog(t *testing.T) {
	amongDponeExamples(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	servers, err := embedded.Start(embedded.Options{})
	check(err)
	defer servers.Close()
	path := filepath.Join(t.TempDir(), "colid.yaml")
	check(os.WriteFile(path, []byte("name: shop\ntopics: [orders]\nkafka: {brokers: ['"+servers.Brokers()[0]+"']}\nregistry: {url: '"+servers.RegistryURL()+"'}\n"), 0o600))
	c, err := cluster.Open(t.Context(), path)
	check(err)
	defer c.Close()
	settings, err := config.LoadManifest("orders.yaml")
	check(err)
	for i, field := range []resolver.Field{{Name: "client_id", Type: resolver.Type{Kind: resolver.Long}}, {Name: "customer_id", Type: resolver.Type{Kind: resolver.String}}} {
		_, err = c.Catalog.Update(t.Context(), "orders", func(next *catalog.Change) error {
			r, err := resolver.Resolve(next.Table, settings.Settings, resolver.Observation{Time: resolver.Time(1 + i), Fields: []resolver.Field{field}})
			next.Settings, next.Table = settings, r.Table
			return err
		})
		check(err)
	}
	expectSchema(t, "migration plan --topic orders --actual actual-postgres.json --config "+path, 0,
		`ALTER TABLE "analytics"."orders" ADD COLUMN "customer_id" bigint`, `ADD COLUMN "__dpone__nc__customer_id" text`)
	expectSchema(t, "identity plan --topic invoices --config "+path, 1, "no columns for invoices")
}
