package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/dpone"
	"github.com/colid/colid/internal/migrate"
)

// planFlags say where both plans get their input.
type planFlags struct {
	manifest, source, topic, now string
	config                       *string
	target                       dpone.TargetFiles
	sink                         cli.Choice
}

func addPlanFlags(cmd *cobra.Command) *planFlags {
	f := &planFlags{config: cli.ConfigFlag(cmd), sink: cli.Choice{Allowed: []string{"clickhouse", "postgres", "mssql", "bigquery", "kafka"}}}
	flags := cmd.Flags()
	flags.StringVar(&f.manifest, "manifest", "", "the dpone manifest `file`")
	flags.StringVar(&f.source, "source", "", "a `file` with the source's columns, as a JSON list or an Avro schema")
	flags.StringVar(&f.topic, "topic", "", "take the source's columns and the settings from the catalog's entry for this source `topic`")
	flags.StringVar(&f.target.Actual, "actual", "", "a JSON `file` that describes the target table")
	flags.StringVar(&f.target.Connection, "target-connection", "", "read the target table from the database that this JSON `file` leads to")
	flags.StringVar(&f.target.Table, "table", "", "the target table as `schema.name` (default: the manifest's sink.table)")
	flags.Var(&f.sink, "sink", "the target's kind; SQL exists for the first two (default: the manifest's sink.type)")
	flags.StringVar(&f.now, "now", "", "judge remove_after by this `date` (default: today in UTC)")
	return f
}

func (f *planFlags) input(cmd *cobra.Command) (in dpone.Input, err error) {
	if f.manifest == "" && f.topic == "" {
		return in, schemaUsage(errors.New("give --manifest, or --topic to use the catalog's settings"))
	}
	if f.manifest != "" {
		if in, err = dpone.ReadManifest(f.manifest); err != nil {
			return in, err
		}
	}
	in.Now = time.Now()
	if f.now != "" {
		if in.Now, err = dpone.ParseTime(f.now); err != nil {
			return in, schemaUsage(fmt.Errorf("--now: %w", err))
		}
	}
	f.target.Sink, f.target.Table = cmp.Or(f.sink.Value, in.Target.Sink), cmp.Or(f.target.Table, in.Target.Table)
	in.Target = f.target
	if f.topic != "" {
		if err := f.readCatalog(cmd, &in); err != nil {
			return in, err
		}
	}
	if f.source != "" {
		in.Source, err = dpone.ReadSource(f.source)
	}
	return in, err
}

func (f *planFlags) readCatalog(cmd *cobra.Command, in *dpone.Input) error {
	c, err := cluster.Open(cmd.Context(), *f.config)
	if err != nil {
		return err
	}
	defer c.Close()
	entry := c.Catalog.Get(f.topic)
	if entry == nil || len(entry.Table.Columns) == 0 {
		return fmt.Errorf("the catalog has no columns for %s: check the name, let colid run read the topic, or give --source", f.topic)
	}
	in.Source = dpone.CatalogSource(entry.Table)
	if f.manifest == "" {
		in.Settings = entry.Settings.Settings
	}
	return nil
}

func newIdentityPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "plan",
		Short:   "Say what each name of the source and the target means",
		Example: "  colid schema identity plan --manifest orders.yaml --source source.json --actual actual.json",
		Args:    schemaNoArguments,
	}
	flags, output := addPlanFlags(cmd), addSchemaOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		var plan dpone.IdentityPlan
		in, err := flags.input(cmd)
		if err == nil {
			plan, err = dpone.PlanIdentity(cmd.Context(), in)
		}
		if invalid, ok := dpone.InvalidPlan(err); ok {
			plan = invalid
		} else if err != nil {
			return err
		}
		if err := output.print(cmd, plan, plan.Blockers, plan.Explanations); err != nil || len(plan.Blockers) == 0 {
			return err
		}
		return &cli.ExitError{Status: cli.ExitBlocked}
	}
	return cmd
}

func newMigrationPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "plan",
		Short:   "Write the SQL of a rename as one pack, for review, approval and apply",
		Example: "  colid schema migration plan --manifest orders.yaml --target-connection connection.json --format json --output pack.json",
		Args:    schemaNoArguments,
	}
	flags, output := addPlanFlags(cmd), addSchemaOutput(cmd)
	strategy := cli.ChoiceFlag(cmd, "strategy", "dpone's strategy for physical design, which is only recorded", "block", "online_safe", "shadow")
	pages := cmd.Flags().Int("batch-pages", migrate.DefaultBatchPages, "how many 8 KiB `pages` one batch of a PostgreSQL backfill covers")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *pages < 1 || *pages > 1<<30 {
			return schemaUsage(fmt.Errorf("--batch-pages must be from 1 to %d", 1<<30))
		}
		in, err := flags.input(cmd)
		if err != nil {
			return schemaError(err)
		}
		pack, err := dpone.PlanMigration(cmd.Context(), in, dpone.MigrationOptions{Strategy: *strategy, BatchPages: *pages})
		if err != nil {
			return schemaError(err)
		}
		// As in dpone, blockers stop apply, and not the plan.
		return output.print(cmd, pack, pack.Blockers, pack.Explanations)
	}
	return cmd
}
