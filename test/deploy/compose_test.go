//go:build integration

package deploy

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/test/internal/harness"
	"github.com/colid/colid/test/internal/lake"
)

const composeDir = "deploy/compose"

func composeFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, composeDir, name))
	harness.Require(t, err)
	return string(text)
}

func TestComposePointsColidAtItsServices(t *testing.T) {
	var project struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
			Volumes     []struct{ Type, Source, Target string }
			Ports       []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	harness.Require(t, json.Unmarshal([]byte(tool(t, "docker-compose", "config", "--format", "json")), &project))
	for name, service := range project.Services {
		for _, volume := range service.Volumes {
			if _, err := os.Stat(volume.Source); volume.Type == "bind" && err != nil {
				t.Error(err)
			}
		}
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s is open to the network", name)
			}
		}
	}
	colid := project.Services["colid"]
	for name, value := range colid.Environment {
		t.Setenv(name, value)
	}
	cfg, err := config.Load(filepath.Join(colid.Volumes[0].Source, "colid.yaml"))
	harness.Require(t, err)
	if !strings.Contains(project.Services["kafka"].Environment["KAFKA_ADVERTISED_LISTENERS"], "://"+cfg.Kafka.Brokers[0]) ||
		!strings.Contains(composeFile(t, "connector.json"), `"`+cfg.Registry.URL+`"`) {
		t.Error(cfg.Kafka.Brokers, cfg.Registry.URL)
	}
	sink := project.Services["sink"]
	target, err := pgx.ParseConfig(cfg.Sinks[sink.Command[1]].PostgresURL.Value)
	harness.Require(t, err)
	server := project.Services[target.Host].Environment
	if !maps.Equal(sink.Environment, colid.Environment) || server["POSTGRES_DB"] != target.Database || server["POSTGRES_PASSWORD"] != target.Password {
		t.Error(sink, server)
	}
	iceberg := project.Services["lake"]
	if warehouse := cfg.Sinks[iceberg.Command[1]].Iceberg["warehouse"].Value; filepath.Dir(warehouse) != iceberg.Volumes[1].Target {
		t.Errorf("the warehouse %s is not on the volume of %+v", warehouse, iceberg)
	}
}

// dockerStandIn runs here what "docker compose exec -T SERVICE PROGRAM ..." would run in a container.
const dockerStandIn = `#!/bin/sh
service=$4
shift 5
case $service in
  colid) cd "$CONFIG_DIR" && exec "$COLID" "$@" ;;
  postgres) exec psql "$@" ;;
  copy) exec psql "$@" --dbname "$COPY_URL" ;;
esac
exit 1
`

// The script, the table and the connector's settings are those of the compose file. The servers are the harness's.
func TestTheRenameScriptOnARealDebezium(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	p, err := harness.StartPipeline(ctx)
	harness.Require(t, err)
	defer p.Close()
	for _, step := range [][2]string{{"postgres", "CREATE DATABASE shop"}, {"postgres", "CREATE DATABASE copy"}, {"shop", composeFile(t, "shop.sql")}} {
		conn, err := pgx.Connect(ctx, p.Postgres.URL(step[0]))
		harness.Require(t, err)
		_, err = conn.Exec(ctx, step[1])
		harness.Require(t, err)
		harness.Require(t, conn.Close(ctx))
	}
	var connector map[string]string
	harness.Require(t, json.Unmarshal([]byte(composeFile(t, "connector.json")), &connector))
	connector["database.hostname"], connector["database.port"] = "127.0.0.1", fmt.Sprint(p.Postgres.Port)
	maps.Copy(connector, harness.AvroConverters(p.Registry.URL()))
	harness.Require(t, p.CreateSourceTopic(ctx, "shop.public.orders", 1, nil))
	harness.Require(t, p.StartDebezium(ctx, "shop", "shop", connector))

	warehouse := newWarehouse(t, lake.Directory, lake.Files)
	binary, err := harness.ColidBinary()
	harness.Require(t, err)
	harness.Require(t, os.WriteFile(filepath.Join(dir, "docker"), []byte(dockerStandIn), 0o700))
	for _, name := range []string{"colid.yaml", "renamed.yaml"} {
		harness.Require(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.Replace(composeFile(t, name), ":9464", "off", 1)), 0o600))
	}
	for name, value := range map[string]string{
		"KAFKA_BROKERS": p.Kafka.Brokers()[0], "REGISTRY_URL": p.Registry.URL(), "PGHOST": "127.0.0.1", "PGPORT": connector["database.port"],
		"COPY_URL": p.Postgres.URL("copy"), "WAREHOUSE": warehouse.Properties["warehouse"],
		"COLID": binary, "CONFIG_DIR": dir, "PATH": dir + string(os.PathListSeparator) + os.Getenv("PATH"),
	} {
		t.Setenv(name, value)
	}
	worker, err := harness.StartColid(ctx, dir, "run")
	harness.Require(t, err)
	defer worker.Kill()
	sink, err := harness.StartColid(ctx, dir, "sink", "copy")
	harness.Require(t, err)
	defer sink.Kill()
	icebergSink, err := harness.StartColid(ctx, dir, "sink", "lake")
	harness.Require(t, err)
	defer icebergSink.Kill()

	printed := tool(t, filepath.Join(composeDir, "rename.sh"))
	messages, err := testkit.ReadMessages(ctx, p.Kafka.Brokers(), p.Registry.URL(), "canonical.shop.public.orders")
	harness.Require(t, err)
	var rows []string
	for _, m := range messages {
		rows = append(rows, m.After().String())
	}
	const want = "1:id=1 2:client_id=42 3:amount=19.99; 1:id=2 2:customer_id=43 3:amount=5.5 4:client_id=43"
	if got := strings.Join(rows, "; "); got != want || !strings.Contains(printed, `"customer_id":43`) {
		t.Errorf("%s\n%s\n%s", got, printed, worker.Log())
	}
	if copied := strings.Join(strings.Fields(printed), " "); !strings.HasSuffix(copied, "1 | 42 | 19.99 2 | 43 | 5.50 (2 rows)") {
		t.Errorf("%s\n%s", printed, sink.Log())
	}
	awaitCustomers(t, icebergSink, warehouse, "42 43")
}
