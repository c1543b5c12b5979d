package refresh

import (
	"testing"
	"time"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/testkit"
	"github.com/colid/colid/resolver"
)

func TestASnapshotThatAChangeMetIsNotFollowedForEver(t *testing.T) {
	for name, auto := range map[string]bool{"automatic": true, "asked for": false} {
		t.Run(name, func(t *testing.T) {
			kit, now := testkit.Start(t), time.Now().UTC()
			orders := kit.Table("orders", 1, "id int key").WithLog(resolver.PostgreSQL)
			orders.Now = now.Add(-4 * time.Minute)
			kit.Produce(orders.Event("r", nil, orders.Row(1)))
			c, err := cluster.Open(t.Context(), kit.Configure(""))
			if err != nil {
				t.Fatal(err)
			}
			defer c.Close()
			asked := catalog.Refresh{ID: "one", At: now.Add(-6 * time.Minute), Change: "first", Sent: true}
			if err := replace(t.Context(), c, "orders", "", asked, ""); err != nil {
				t.Fatal(err)
			}

			w := Watcher{Cluster: c, followed: map[string]time.Time{}}
			altered := standing{change: "second", changedSince: now.Add(-5 * time.Minute)}
			why, err := w.followSnapshot(t.Context(), c.Catalog.Get("orders"), altered, auto, true)
			if finished := c.Catalog.Get("orders").Refresh.Finished; err != nil || (why != "") != auto || finished == auto {
				t.Errorf("got the reason %q, finished %t and the error %v", why, finished, err)
			}
		})
	}
}
