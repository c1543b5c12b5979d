package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/dpone"
	"github.com/colid/colid/internal/migrate"
)

func init() { verbs = append(verbs, newSchemaCommand) }

func newSchemaCommand() *cobra.Command {
	group := func(name, short string, verbs ...*cobra.Command) *cobra.Command {
		cmd := &cobra.Command{Use: name, Short: short, Args: schemaNoArguments, RunE: func(cmd *cobra.Command, _ []string) error {
			_ = cmd.Help()
			return schemaUsage(fmt.Errorf("%s needs one of the commands above", cmd.CommandPath()))
		}}
		cmd.AddCommand(verbs...)
		return cmd
	}
	cmd := group("schema", "Plan a rename and carry it out on a target database",
		group("identity", "Find out what each column name means", newIdentityPlanCommand()),
		group("migration", "Rename columns in a ClickHouse or PostgreSQL table",
			newMigrationPlanCommand(), newMigrationApplyCommand(), newMigrationHistoryCommand()))
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return schemaUsage(err) })
	return cmd
}

func schemaNoArguments(cmd *cobra.Command, args []string) error {
	if err := cobra.NoArgs(cmd, args); err != nil {
		return schemaUsage(err)
	}
	return nil
}

// schemaUsage gives an error dpone's exit status for a wrong command line.
func schemaUsage(err error) error { return &cli.ExitError{Status: cli.ExitBlocked, Cause: err} }

// schemaError gives the same status to a file whose content is wrong.
func schemaError(err error) error {
	if _, invalid := errors.AsType[*dpone.InvalidError](err); invalid {
		return schemaUsage(err)
	}
	return err
}

// schemaOutput is the --format and --output of a schema verb.
type schemaOutput struct {
	format *string
	path   string
}

func addSchemaOutput(cmd *cobra.Command, moreFormats ...string) *schemaOutput {
	o := &schemaOutput{format: formatFlag(cmd, append([]string{"md"}, moreFormats...)...)}
	cmd.Flags().StringVar(&o.path, "output", "", "also save the report to this `file`")
	return o
}

// print writes the report, and to standard error the reasons for its blockers and warnings.
func (o *schemaOutput) print(cmd *cobra.Command, report dpone.Report, blockers []string, reasons []migrate.Issue) error {
	text, err := dpone.Render(report, *o.format)
	if err != nil {
		return err
	}
	if _, err := cmd.OutOrStdout().Write(text); err != nil {
		return err
	}
	for _, issue := range reasons {
		kind, line := "warning", issue.Code+": "+issue.Message
		if slices.Contains(blockers, issue.Code) {
			kind = "blocked"
		}
		if code, _, _ := strings.Cut(issue.Code, ":"); code == dpone.ConfigurationError {
			line = code + ": " + issue.Message
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "%s: %s\n", kind, strings.ReplaceAll(line, "\n", "\n  "))
	}
	if o.path == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(o.path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(o.path, text, 0o666)
}
