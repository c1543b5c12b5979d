package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/evidence"
	"github.com/colid/colid/internal/evidence/look"
	"github.com/colid/colid/test/internal/harness"
)

// withSource races colid with and without a PostgreSQL source that proves every record.
func (r *rig) withSource(ctx context.Context) error {
	model := orders("proven", r.records/avroTurnsPerBacklog, 20)
	model.early = true
	postgres, err := harness.StartPostgres(ctx)
	if err != nil {
		return err
	}
	defer postgres.Close()
	if err := createShop(ctx, postgres, model, r.topics); err != nil {
		return err
	}
	proven := contender{"source", "colid with a source", normalised, func(ctx context.Context, j job) (*worker, error) {
		return r.startProven(ctx, j, postgres.URL("shop"))
	}}
	results, err := r.race(ctx, model, []entrant{{contender: r.plainColid()}, {contender: proven}})
	if err != nil {
		return err
	}
	r.heading("With a source", fmt.Sprintf("%s. The source has %s tables.", r.workload(model, "Avro"), count(r.topics)))
	r.printRace(results, []comparison{{"with a source against without", "source", "colid", 0.95}})
	return nil
}

// createShop makes a database with the model's table among others like it.
func createShop(ctx context.Context, postgres *harness.Postgres, model *source, tables int) error {
	var columns []string
	for _, c := range model.columns(model.versions - 1) {
		columns = append(columns, c.name+" text")
	}
	statements := []string{"CREATE TABLE orders (" + strings.Join(columns, ", ") + ")"}
	for i := 1; i < tables; i++ {
		statements = append(statements, fmt.Sprintf("CREATE TABLE other_%d (LIKE orders)", i))
	}
	if err := postgres.Exec(ctx, "postgres", "CREATE DATABASE shop"); err != nil {
		return err
	}
	return postgres.Exec(ctx, "shop", strings.Join(statements, ";"))
}

// startProven gives the job's catalog a look from before the records, since nothing is proven before the first look.
func (r *rig) startProven(ctx context.Context, j job, url string) (*worker, error) {
	db, err := evidence.Inspect(ctx, config.Secret{Value: url})
	if err != nil {
		return nil, err
	}
	tables, err := catalog.Open(ctx, (&config.Config{Name: j.name}).CatalogTopic(), []kgo.Opt{kgo.SeedBrokers(r.Broker)})
	if err != nil {
		return nil, err
	}
	defer tables.Close()
	topic, table := j.sources[0].topic, db.Tables[look.Name{Database: "shop", Schema: "public", Table: "orders"}]
	_, err = tables.Update(ctx, topic, func(c *catalog.Change) error {
		c.Looks = look.Begin("shop", topic, table, look.Moment{Xmax: 3, LSN: 1, At: firstChange})
		return nil
	})
	if err != nil {
		return nil, err
	}
	w, err := r.startColid(ctx, j, colidSetup{name: "source", config: fmt.Sprintf("sources: {shop: {postgres_url: %q}}\n", url)}, "run")
	if err != nil {
		return nil, err
	}
	w.stop = func() error {
		if strings.Contains(w.process.Log(), evidence.CodeUnexplained) {
			return fmt.Errorf("the source did not prove the records:\n%s", w.process.Log())
		}
		return w.terminate()
	}
	return w, nil
}
