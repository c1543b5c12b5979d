//go:build integration

package proof

import (
	"testing"
)

func startOrders(t *testing.T) *shop {
	return startShop(t, "CREATE TABLE orders (id int PRIMARY KEY, a text)", "INSERT INTO orders VALUES (1, 'a')")
}

func TestATableKeepsItsOutputWhenItIsRenamedMovedAndRenamedBack(t *testing.T) {
	s := startOrders(t)
	s.sql("INSERT INTO orders VALUES (2, 'a')", "ALTER TABLE orders RENAME TO sales", "ALTER TABLE sales RENAME a TO b")
	s.catchUp()
	s.sql("INSERT INTO sales VALUES (3, 'a')")
	s.catchUp()
	s.sql("CREATE SCHEMA archive", "ALTER TABLE sales SET SCHEMA archive", "INSERT INTO archive.sales VALUES (4, 'a')")
	s.catchUp()
	s.sql("ALTER TABLE archive.sales SET SCHEMA public", "ALTER TABLE sales RENAME TO orders", "INSERT INTO orders VALUES (5, 'a')")
	s.catchUp()
	s.wantRows(canonical, `1:id=1 2:a="a"`, `1:id=2 2:a="a"`, `1:id=3 2:b="a"`, `1:id=4 2:b="a"`, `1:id=5 2:b="a"`)
}

func TestAMoveToATopicThatIsNotReadIsReported(t *testing.T) {
	s := startOrders(t)
	s.rewriteConfig(`shop\..*`, `shop\.public\..*`)
	s.sql("CREATE SCHEMA archive", "ALTER TABLE orders SET SCHEMA archive", "INSERT INTO archive.orders VALUES (2, 'a')")
	s.catchUp()
	s.colid(0, "status", "source.table_moved", "shop.archive.orders")
}

func TestARunningWorkerFollowsARenamedTable(t *testing.T) {
	s := startOrders(t)
	s.startWorker()
	s.sql("INSERT INTO orders VALUES (2, 'a')")
	s.cluster.Await(canonical, 2)
	s.sql("ALTER TABLE orders RENAME TO sales", "INSERT INTO sales VALUES (3, 'a')")
	s.cluster.Await(canonical, 3)
	s.sql("ALTER TABLE sales RENAME TO orders", "ALTER TABLE orders RENAME a TO b", "INSERT INTO orders VALUES (4, 'a')")
	s.cluster.Await(canonical, 4)
	s.wantRows(canonical, `1:id=1 2:a="a"`, `1:id=2 2:a="a"`, `1:id=3 2:a="a"`, `1:id=4 2:b="a"`)
}

// Partition 2 never has a row, and partition 1 has none while the table is called sales.
func TestSeveralWorkersFollowARenamedTable(t *testing.T) {
	s := newShop(t)
	s.partitions = 3
	s.sql("CREATE TABLE orders (id int PRIMARY KEY, a text)", "INSERT INTO orders VALUES (3, 'a')", "INSERT INTO orders VALUES (4, 'a')")
	for _, id := range []string{"first", "second", "third"} {
		s.startWorker("--instance-id", id)
	}
	s.cluster.Await(canonical, 2)
	s.sql("INSERT INTO orders VALUES (6, 'a')", "ALTER TABLE orders RENAME TO sales", "ALTER TABLE sales RENAME a TO b", "INSERT INTO sales VALUES (9, 'a')")
	s.cluster.Await(canonical, 4)
	s.sql("INSERT INTO sales VALUES (12, 'a')", "ALTER TABLE sales RENAME TO orders", "INSERT INTO orders VALUES (15, 'a')", "INSERT INTO orders VALUES (7, 'a')")
	s.cluster.Await(canonical, 7)
	s.wantRows(canonical, `1:id=3 2:a="a"`, `1:id=6 2:a="a"`, `1:id=9 2:b="a"`, `1:id=12 2:b="a"`, `1:id=15 2:b="a"`, `1:id=4 2:a="a"`, `1:id=7 2:b="a"`)
	s.colid(0, "status", "first", "second", "third")
}

func TestAHoldOnAMovedTableIsFixedByItsCommand(t *testing.T) {
	s := startOrders(t)
	s.sql("ALTER TABLE orders RENAME TO sales", "INSERT INTO sales VALUES (2, 'a')")
	s.catchUp()
	s.sql("BEGIN", "ALTER TABLE sales RENAME a TO b", "INSERT INTO sales VALUES (3, 'a')", "ALTER TABLE sales DROP b", "ALTER TABLE sales ADD c text", "COMMIT",
		"INSERT INTO sales VALUES (4, 'c')")
	const fix = "fix --topic shop.public.sales --rename a=b"
	s.colid(2, "run --until-caught-up", fix)
	s.colid(0, fix)
	s.catchUp()
	s.wantRows(canonical, `1:id=1 2:a="a"`, `1:id=2 2:a="a"`, `1:id=3 2:b="a"`, `1:id=4 3:c="c"`)
}

func TestATopicKeepsItsIDsWhenAnotherTableTakesTheName(t *testing.T) {
	t.Parallel()
	for name, looksBetween := range map[string]bool{"in one step": false, "in two": true} {
		t.Run(name, func(t *testing.T) {
			s := startOrders(t)
			s.sql("CREATE TABLE shadow (id int PRIMARY KEY, a text)", "ALTER TABLE orders RENAME TO old_orders")
			if looksBetween {
				s.catchUp()
			}
			s.sql("ALTER TABLE shadow RENAME TO orders", "INSERT INTO orders VALUES (2, 'a')")
			s.catchUp()
			s.sql("ALTER TABLE orders RENAME a TO b", "INSERT INTO orders VALUES (3, 'a')")
			s.catchUp()
			s.wantRows(canonical, `1:id=1 2:a="a"`, `1:id=2 2:a="a"`, `1:id=3 2:b="a"`)
		})
	}
}
