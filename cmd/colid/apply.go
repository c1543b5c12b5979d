package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/control"
	"github.com/colid/colid/resolver"
)

func init() { verbs = append(verbs, newApplyCommand) }

func newApplyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "apply",
		Short: "Publish the config file's table settings to running workers",
		Example: `  colid apply --dry-run
  colid apply`,
		Args: cobra.NoArgs,
	}
	configPath, format := cli.ConfigFlag(cmd), formatFlag(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "show what would change and what would be held, and store nothing")
	cmd.RunE = onCluster(configPath, func(cmd *cobra.Command, c *cluster.Cluster) error {
		plan, err := control.Apply(cmd.Context(), c, *dryRun)
		if plan == nil {
			return err
		}
		if *format == "json" {
			if err := printJSON(cmd.OutOrStdout(), plan); err != nil {
				return err
			}
		} else {
			printPlan(cmd.OutOrStdout(), plan)
		}
		blocked := false
		for _, t := range plan.Tables {
			printWarnings(cmd.ErrOrStderr(), t.Topic, t.Warnings)
			if t.Refusal != nil {
				fmt.Fprintf(cmd.ErrOrStderr(), "colid: %s refuses its settings\n", t.Topic)
				cli.PrintFinding(cmd.ErrOrStderr(), *t.Refusal)
			}
			blocked = printHolds(cmd.ErrOrStderr(), t.Topic, "would be held", t.Holds) || blocked
		}
		if err == nil && (blocked || plan.Refused()) {
			return &cli.ExitError{Status: cli.ExitBlocked}
		}
		return err
	})
	return cmd
}

// onCluster runs a verb with the cluster of a config file open.
func onCluster(configPath *string, run func(*cobra.Command, *cluster.Cluster) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, _ []string) error {
		c, err := cluster.Open(cmd.Context(), *configPath)
		if err != nil {
			return err
		}
		defer c.Close()
		return run(cmd, c)
	}
}

func printPlan(w io.Writer, plan *control.Plan) {
	differing, published := 0, 0
	for _, t := range plan.Tables {
		released := slices.DeleteFunc(slices.Clone(t.Holds), func(h *control.Hold) bool { return !h.Settled })
		if len(t.Settings) == 0 {
			continue
		}
		differing++
		if t.Published {
			published++
		}
		switch {
		case t.New:
			fmt.Fprintf(w, "%s: first settings\n", t.Topic)
		case t.Reverts:
			fmt.Fprintf(w, "%s: the file has older settings than the catalog, and takes the table back to them\n", t.Topic)
		default:
			fmt.Fprintf(w, "%s: new settings\n", t.Topic)
		}
		printSection(w, "settings, from the catalog's to the file's", t.Settings, control.Difference.String)
		printSection(w, "columns", t.Changes, messageOf)
		printSection(w, "output schema", t.Columns, control.Difference.String)
		printSection(w, "with the next records", t.Next, messageOf)
		printSection(w, "released", released, func(h *control.Hold) string {
			return fmt.Sprintf("partition %d at offset %d (%s)", h.Partition, h.Offset, h.Code)
		})
		fmt.Fprintln(w)
	}
	for _, topic := range plan.Unread {
		fmt.Fprintf(w, "%s: in the catalog and not in the file; left as it is\n", topic)
	}
	switch {
	case differing == 0:
		fmt.Fprintln(w, "The catalog already has the file's settings.")
	case plan.DryRun:
		fmt.Fprintf(w, "Dry run: %d of %d tables would change. Nothing was published.\n", differing, len(plan.Tables))
	case published == 0:
		fmt.Fprintln(w, "Nothing was published.")
	default:
		fmt.Fprintf(w, "Published the settings of %d of %d tables.\n", published, len(plan.Tables))
	}
}

func messageOf(f resolver.Finding) string { return f.Message }

func printSection[T any](w io.Writer, title string, items []T, line func(T) string) {
	if len(items) > 0 {
		fmt.Fprintf(w, "  %s:\n", title)
	}
	for _, item := range items {
		fmt.Fprintf(w, "    %s\n", line(item))
	}
}
