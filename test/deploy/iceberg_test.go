//go:build integration

package deploy

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/resolver"
	"github.com/colid/colid/test/internal/harness"
	"github.com/colid/colid/test/internal/lake"
)

func newWarehouse(t *testing.T, catalog lake.Catalog, storage lake.Storage) *lake.Warehouse {
	t.Helper()
	_, err := harness.IcebergBinary()
	harness.Require(t, err)
	services, err := lake.NewServices()
	harness.Require(t, err)
	t.Cleanup(services.Close)
	warehouse, err := services.Warehouse(t.Context(), catalog, storage)
	harness.Require(t, err)
	return warehouse
}

func awaitCustomers(t *testing.T, sink *harness.Process, warehouse *lake.Warehouse, want string) {
	t.Helper()
	harness.Require(t, sink.Await(t.Context(), func(context.Context) error {
		got, err := warehouse.Aggregate("public.orders", "string_agg(customer_id, ' ' ORDER BY id)")
		if err == nil && got[0] != want {
			return fmt.Errorf("the customers are %s, want %s", got[0], want)
		}
		return err
	}))
}

func TestAnIcebergSinksPodWritesToS3(t *testing.T) {
	c, warehouse := testkit.Start(t), newWarehouse(t, lake.SQL, lake.S3)
	c.Table("shop.public.orders", 1, "id int key", "customer_id long").WithLog(resolver.PostgreSQL).Insert(1, 42)
	objects := render(t, append(onCluster(c), "--set-json", `config.sinks.copy={"postgres_url": null, "commit_interval": "1s", "iceberg": `+warehouse.YAML()+"}")...)
	workerAddress := freeAddress(t)
	mount(t, c.Dir, objects["ConfigMap"], ":9464", workerAddress)
	startPod(t, c.Dir, objects["StatefulSet"], "shop-colid-0", workerAddress)
	awaitCustomers(t, startPod(t, c.Dir, objects["sink"], "shop-colid-copy-0", freeAddress(t)), warehouse, "42")
	if mounts := fmt.Sprint(objects["sink"].Spec.Template.Spec.Containers[0].Mounts); !strings.Contains(mounts, "{/tmp false}") {
		t.Errorf("the index of keys has no writable place among %s", mounts)
	}
}

func TestTheChartRefusesAWarehouseThatAPodWouldLose(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "helm", "template", "shop", chart, "--values", exampleValues, "--set", "config.sinks.lake.iceberg.warehouse=/tmp/lake")
	cmd.Dir = root
	if _, err := harness.Output(cmd); err == nil || !strings.Contains(err.Error(), "config.sinks.lake.iceberg has no uri") {
		t.Error(err)
	}
}
