package iceberg

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/internal/testkit/churn"
)

// sampleHistory writes the events from which the sample in testdata was made, and returns some that lag behind them.
// The sample has another doc for the first row, which shows that its record is not read again.
func (f *fixture) sampleHistory(firstDoc string) (orders *testkit.Table, lagging []*kgo.Record) {
	orders = f.table("orders", "id int key", "n int", "doc string")
	orders.Insert(1, 0, firstDoc)
	lagging = append(lagging, orders.On(1).Event("c", nil, orders.Row(2, 0, "deleted later")), orders.Event("c", nil, orders.Row(3, 0, "large")))
	orders.On(0).Delete(2)
	orders.Update(nil, orders.Row(3, 1, unchanged))
	orders.Insert(4, 0, "moves")
	left, arrived := churn.ChangeKey(orders.On(1), 4, 0, orders.Row(5, 1, unchanged))
	f.Produce(left)
	return orders, append(lagging, arrived)
}

// catchUpInPlace runs the sink on the relative path "lake", which lets the sample's files name each other wherever they are.
func (f *fixture) catchUpInPlace() {
	f.project()
	c := f.open()
	c.Config.Sinks["lake"].Iceberg["warehouse"] = config.Secret{Value: "lake"}
	f.must(f.runSink(f.ctx, c, sink.Options{UntilCaughtUp: true}))
}

func TestATargetOfFormat1GoesOn(t *testing.T) {
	f := &fixture{lake: newLake(t), Cluster: testkit.Start(t)}
	f.must(os.CopyFS(filepath.Join(f.dir, "lake", "_storage"), os.DirFS("testdata/format-1")))
	t.Chdir(f.dir)
	f.dir = "lake"
	for link, folder := range map[string]string{"lake/_colid/tables": "tables-*", "lake/public/orders": "orders-*"} {
		found, _ := filepath.Glob("lake/_storage/" + folder)
		f.must(os.Mkdir(filepath.Dir(link), 0o755))
		f.must(os.Symlink("../../"+found[0], link))
	}
	orders, lagging := f.sampleHistory("in the topic")
	f.project()
	f.Produce(lagging...)
	orders.Alter("add paid boolean")
	orders.Insert(6, 0, "new", true)
	f.catchUpInPlace()
	f.want("orders", "id n doc paid", "1 0 in the sample null; 3 1 large null; 5 1 moves null; 6 0 new true")
}

func TestOldKeysAreForgotten(t *testing.T) {
	now := time.Now()
	log := keyLog{files: []keyFile{{Path: "old", Written: now.Add(-time.Hour)}, {Path: "new", Written: now}}}
	log.expire(now.Add(-time.Minute))
	if len(log.files) != 1 || log.files[0].Path != "new" || len(log.replaced) != 1 || log.replaced[0].Path != "old" {
		t.Errorf("the log is %+v", log)
	}
}

func TestTheManualsConfigsLoad(t *testing.T) {
	page, err := os.ReadFile("../../docs/iceberg-sink.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"CLIENT_ID", "CLIENT_SECRET", "CATALOG_URL"} {
		t.Setenv(name, "postgresql://catalog/lake")
	}
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(page)[1]
	dir, kinds := t.TempDir(), ""
	for _, row := range regexp.MustCompile("\\| `(\\{.*?\\})`").FindAllSubmatch(page, -1) {
		path := filepath.Join(dir, "colid.yaml")
		if err := os.WriteFile(path, bytes.Replace(example, []byte("{warehouse: ./lake}"), row[1], 1), 0o600); err != nil {
			t.Fatal(err)
		}
		cfg, err := config.Load(path)
		if err != nil {
			t.Fatal(err)
		}
		properties := cfg.Sinks["lake"].Iceberg
		kinds += properties["type"].Value + " " + properties["warehouse"].Value + "; "
	}
	if want := "hadoop " + dir + "/lake; rest shop; sql s3://bucket/lake; "; kinds != want {
		t.Errorf("got %s, want %s", kinds, want)
	}
}
