package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/dpone"
	"github.com/colid/colid/internal/migrate"
)

// migrationFiles are the files that apply reads.
type migrationFiles struct {
	plan, actual, approval, connection string
	lockTimeout                        time.Duration
}

func (f migrationFiles) read(o *migrate.Options) (pack migrate.Pack, err error) {
	if pack, err = dpone.ReadPack(f.plan); err != nil {
		return pack, err
	}
	if f.actual != "" {
		if o.Actual, err = dpone.ReadActual(f.actual, pack.Target.Sink); err != nil {
			return pack, err
		}
	}
	if f.approval != "" {
		if o.Approval, err = dpone.ReadApproval(f.approval); err != nil {
			return pack, err
		}
	}
	if f.connection != "" {
		connection, err := dpone.ReadConnection(f.connection, pack.Target.Sink)
		if err != nil {
			return pack, err
		}
		connection.LockTimeout, o.Connection = f.lockTimeout, &connection
	}
	return pack, nil
}

func newMigrationApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "apply",
		Short:   "Run one phase of a pack, or print it",
		Example: "  colid schema migration apply --plan pack.json --phase expand --target-connection connection.json --execute",
		Args:    schemaNoArguments,
	}
	var files migrationFiles
	options := migrate.Options{Now: time.Now}
	flags, output := cmd.Flags(), addSchemaOutput(cmd)
	flags.StringVar(&files.plan, "plan", "", "the pack `file`, from schema migration plan --format json")
	flags.StringVar(&options.Phase, "phase", "", "expand, backfill, validate, contract or direct_rename")
	flags.BoolVar(&options.Execute, "execute", false, "run the phase; without this it is only checked and printed")
	flags.StringVar(&files.connection, "target-connection", "", "a JSON `file` that leads to the target database")
	flags.StringVar(&files.approval, "approval", "", "a `file` that names this pack; contract and direct_rename need one")
	flags.StringVar(&files.actual, "actual", "", "a JSON `file` of the target table, to check against the pack")
	flags.StringVar(&options.Ledger, "ledger", migrate.DefaultLedger, "the `file` that records what has run")
	flags.DurationVar(&files.lockTimeout, "lock-timeout", 5*time.Second, "how long a PostgreSQL statement waits for a lock; 0 is for ever")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if files.plan == "" {
			return schemaUsage(errors.New("give --plan the file that schema migration plan --format json wrote"))
		}
		pack, err := files.read(&options)
		if err != nil {
			return schemaError(err)
		}
		sometimes := rate.Sometimes{Interval: 5 * time.Second}
		options.Progress = func(operation string, done, total int) {
			sometimes.Do(func() { fmt.Fprintf(cmd.ErrOrStderr(), "%s: batch %d of %d done\n", operation, done, total) })
		}
		result, err := migrate.Apply(cmd.Context(), pack, options)
		if err != nil {
			return err
		}
		if err := output.print(cmd, dpone.Result{Result: result}, result.Blockers, result.Explanations); err != nil || len(result.Blockers) == 0 {
			return err
		}
		return &cli.ExitError{Status: cli.ExitBlocked}
	}
	return cmd
}

func newMigrationHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "history", Short: "List what the ledger has recorded", Args: schemaNoArguments}
	output := addSchemaOutput(cmd, "table")
	ledger := cmd.Flags().String("ledger", migrate.DefaultLedger, "the `file` that records what has run")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := os.Stat(*ledger); err != nil && cmd.Flags().Changed("ledger") {
			return fmt.Errorf("--ledger: %w", err)
		}
		history, err := dpone.ReadHistory(*ledger)
		if err != nil {
			return err
		}
		return output.print(cmd, history, nil, nil)
	}
	return cmd
}
