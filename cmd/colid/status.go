package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/control"
	"github.com/colid/colid/resolver"
)

func init() { verbs = append(verbs, newStatusCommand) }

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show each table's lag, warnings and holds, with their fixes",
		Example: `  colid status
  colid status --topic shop.public.orders --values
  colid status --format json`,
		Args: cobra.NoArgs,
	}
	configPath, format := cli.ConfigFlag(cmd), formatFlag(cmd)
	var o control.StatusOptions
	cmd.Flags().StringVar(&o.Topic, "topic", "", "report on this source `topic` alone")
	cmd.Flags().BoolVar(&o.Values, "values", false, "print the values of each held record")
	cmd.RunE = onCluster(configPath, func(cmd *cobra.Command, c *cluster.Cluster) error {
		report, err := control.Status(cmd.Context(), c, o)
		if err != nil {
			return err
		}
		if *format == "json" {
			err = printJSON(cmd.OutOrStdout(), report)
		} else {
			err = printStatus(cmd.OutOrStdout(), report, *configPath)
		}
		if err == nil && report.IsHeld() {
			return &cli.ExitError{Status: cli.ExitBlocked}
		}
		return err
	})
	return cmd
}

func printStatus(w io.Writer, r *control.Report, configPath string) error {
	if len(r.Workers) == 0 {
		fmt.Fprintf(w, "%s: no worker is running\n\n", r.Name)
	} else {
		fmt.Fprintf(w, "%s: workers %s\n\n", r.Name, strings.Join(r.Workers, ", "))
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "TABLE\tOUTPUT\tLAG\tHELD\tWARNINGS")
	for i := range r.Tables {
		t := &r.Tables[i]
		t.Warnings = t.WarningsWithDrift(configPath)
		fmt.Fprintf(table, "%s\t%s\t%d\t%d of %d\t%d\n", t.Topic, t.Output, t.Lag, len(t.Holds), len(t.Partitions), len(t.Warnings))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	if len(r.Unclaimed) > 0 {
		fmt.Fprintf(w, "\nMatched, and no table so far (empty, new, or Debezium's own): %s\n", strings.Join(r.Unclaimed, ", "))
	}
	for _, t := range r.Tables {
		if t.Waiting != nil {
			fmt.Fprintf(w, "\n%s waits for an outage to end: %s\n", t.Topic, t.Waiting.Message)
		}
		if t.DeadLetters != nil {
			printDeadLetters(w, t.Topic, t.DeadLetters, configPath)
		}
	}
	printFindings(w, r)
	return printSinks(w, r.Sinks, r.At)
}

func printDeadLetters(w io.Writer, topic string, letters *control.DeadLetters, configPath string) {
	fmt.Fprintf(w, "\n%s has %s", topic, letters.Amount())
	if letters.NewestCode != "" {
		fmt.Fprintf(w, ", the newest with %s", control.Printable(letters.NewestCode))
	}
	fmt.Fprintf(w, "; to see them: %s\n", letters.Command(configPath))
}

// printFindings puts every hold ahead of any warning.
func printFindings(w io.Writer, r *control.Report) {
	var all []resolver.Finding
	for _, t := range r.Tables {
		for _, h := range t.Holds {
			all = append(all, h.Finding)
		}
		all = append(all, t.Warnings...)
	}
	if len(all) > 0 {
		fmt.Fprintln(w)
	}
	for _, t := range r.Tables {
		for _, h := range t.Holds {
			printHeld(w, t.Topic, h, r.At)
		}
	}
	for _, t := range r.Tables {
		printWarnings(w, t.Topic, t.Warnings)
	}
	if slices.ContainsFunc(all, func(f resolver.Finding) bool {
		return slices.ContainsFunc(f.Fixes, func(fix resolver.Fix) bool { return fix.Config != "" && fix.Command == "" })
	}) {
		fmt.Fprintln(w, "To use a fix that is YAML, add it to the config file, in place of any lines that set the same keys, and run colid apply.")
	}
}

func printHeld(w io.Writer, topic string, h *control.Hold, now time.Time) {
	fmt.Fprintf(w, "%s partition %d is held at offset %d", topic, h.Partition, h.Offset)
	if !h.Since.IsZero() {
		fmt.Fprintf(w, ", for %s", cli.Roughly(now.Sub(h.Since)))
	}
	if left := h.ExpiresAt.Sub(now); left > 0 {
		fmt.Fprintf(w, "; retention may delete the record in %s", cli.Roughly(left))
	} else if !h.ExpiresAt.IsZero() {
		fmt.Fprint(w, "; retention may delete the record at any moment")
	}
	if h.RetentionBytes > 0 {
		fmt.Fprintf(w, "; the partition keeps only %d bytes", h.RetentionBytes)
	}
	fmt.Fprintf(w, "\n%s: %s\n", h.Code, h.Message)
	if v := h.Values; v != nil {
		for _, name := range slices.Sorted(maps.Keys(v.Cause)) {
			fmt.Fprintf(w, "  %s = %s\n", name, v.Cause[name])
		}
		fmt.Fprintf(w, "  key:   %s\n  value: %s\n", v.Key, v.Value)
	}
	if h.Settled {
		fmt.Fprint(w, "This is settled: the partition goes on when a worker next tries it.\n\n")
	}
	cli.PrintFixes(w, h.Fixes)
}

// roughly gives a duration in its two largest units.
func printWarnings(w io.Writer, topic string, warnings []resolver.Finding) {
	for _, f := range warnings {
		fmt.Fprintf(w, "warning for %s\n", topic)
		cli.PrintFinding(w, f)
	}
}

// printHolds prints the holds that are not settled, and reports whether there are any.
func printHolds(w io.Writer, topic, state string, holds []*control.Hold) (found bool) {
	for _, h := range holds {
		if !h.Settled {
			fmt.Fprintf(w, "colid: %s partition %d %s at offset %d\n", topic, h.Partition, state, h.Offset)
			cli.PrintFinding(w, h.Finding)
			found = true
		}
	}
	return found
}
