package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/control"
	"github.com/colid/colid/internal/fix"
	"github.com/colid/colid/resolver"
)

func init() { verbs = append(verbs, newFixCommand) }

// decisionFlags each say something of a table's change.
var decisionFlags = []string{"rename", "new", "same", "route", "retire"}

func newFixCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fix",
		Short: "Settle a hold or a warning: say what a change of schema did",
		Long: `Settle a hold or a warning: say what a change of schema did.

Without a decision, list the holds and warnings, each with the commands that settle it, the likeliest first.
A decision is about the table's oldest unsettled change. It is tried on the held records, written into the
config file, and applied to running workers. One that leaves the change unsettled is refused.`,
		Example: `  colid fix --topic shop.public.orders
  colid fix --topic shop.public.orders --rename client_id=customer_id
  colid fix --topic shop.public.orders --rename a=b --rename b=a --dry-run
  colid fix --topic shop.public.orders --undo`,
		Args: cobra.NoArgs,
	}
	configPath, format := cli.ConfigFlag(cmd), formatFlag(cmd)
	var d resolver.Decision
	flags := cmd.Flags()
	topic := flags.String("topic", "", "the table's source `topic`")
	flags.Func("rename", "`OLD=NEW`: the column that was OLD is NEW from here on (repeatable; two make a swap)", func(text string) error {
		from, to, _ := strings.Cut(text, "=")
		if from == "" || to == "" {
			return errors.New("write the old name and the new one, as in --rename client_id=customer_id")
		}
		d.Renames = append(d.Renames, resolver.Rename{From: from, To: to})
		return nil
	})
	flags.StringArrayVar(&d.New, "new", nil, "this `name` is another column from here on (repeatable)")
	flags.BoolVar(&d.Same, "same", false, "the names that stay mean the same columns, and the rest are drops and adds")
	flags.Func("at", "the `position` of the change, if no schema shows it", func(text string) error { return d.At.UnmarshalText([]byte(text)) })
	flags.BoolVar(&d.Route, "route", false, "send values of a new type to a companion column")
	flags.StringArrayVar(&d.Retire, "retire", nil, "end the mirror that keeps this old `name` in the output (repeatable)")
	undo := flags.Bool("undo", false, "take back the table's last fix")
	dryRun := flags.Bool("dry-run", false, "show the effect, and change nothing")

	cmd.PreRunE = func(*cobra.Command, []string) error {
		switch decided := slices.ContainsFunc(decisionFlags, flags.Changed); {
		case *undo && (decided || flags.Changed("at")):
			return errors.New("--undo stands alone: take the fix back first, and then make the right one")
		case flags.Changed("at") && !decided:
			return errors.New("--at only says where a change lies: say what it was with --rename, --new or --same")
		case *topic == "" && (decided || *undo):
			return errors.New("name the table with --topic; colid fix alone lists the commands for every table")
		}
		return nil
	}
	cmd.RunE = onCluster(configPath, func(cmd *cobra.Command, c *cluster.Cluster) (err error) {
		var report *fix.Report
		switch {
		case *undo:
			report, err = fix.Undo(cmd.Context(), c, *topic, *dryRun)
		case slices.ContainsFunc(decisionFlags, flags.Changed):
			report, err = fix.Settle(cmd.Context(), c, *topic, d, *dryRun)
		default:
			return listUnsettled(cmd, c, *topic, *format)
		}
		if err != nil {
			return err
		}
		if *format == "json" {
			return printJSON(cmd.OutOrStdout(), report)
		}
		printFixReport(cmd.OutOrStdout(), report, *undo)
		return nil
	})
	return cmd
}

func listUnsettled(cmd *cobra.Command, c *cluster.Cluster, topic, format string) error {
	tables, err := fix.List(cmd.Context(), c, topic)
	if err != nil {
		return err
	}
	if format == "json" {
		err = printJSON(cmd.OutOrStdout(), map[string][]fix.Unsettled{"tables": tables})
	} else {
		printUnsettled(cmd.OutOrStdout(), tables)
	}
	if err == nil && slices.ContainsFunc(tables, func(t fix.Unsettled) bool { return len(t.Holds) > 0 }) {
		return &cli.ExitError{Status: cli.ExitBlocked}
	}
	return err
}

func printUnsettled(w io.Writer, tables []fix.Unsettled) {
	if !slices.ContainsFunc(tables, func(t fix.Unsettled) bool { return len(t.Holds)+len(t.Warnings) > 0 }) {
		fmt.Fprintln(w, "Nothing is held, and there is no warning.")
	}
	for _, t := range tables {
		printOpenHolds(w, t.Topic, t.Holds)
		printWarnings(w, t.Topic, t.Warnings)
		cli.PrintFixes(w, t.Next)
	}
}

// printOpenHolds prints a change once, however many partitions wait at it.
func printOpenHolds(w io.Writer, topic string, holds []*control.Hold) {
	var shown []string
	for _, h := range holds {
		if h.Settled {
			continue
		}
		fmt.Fprintf(w, "%s partition %d is unsettled at offset %d", topic, h.Partition, h.Offset)
		if len(h.Fixes) > 0 && strings.HasPrefix(h.Fixes[0].Command, "colid fix") && slices.Contains(shown, h.Code+h.Fixes[0].Command) {
			fmt.Fprintf(w, ", also with %s\n\n", h.Code)
			continue
		}
		fmt.Fprintln(w)
		cli.PrintFinding(w, h.Finding)
		if len(h.Fixes) > 0 {
			shown = append(shown, h.Code+h.Fixes[0].Command)
		}
	}
}

func printFixReport(w io.Writer, r *fix.Report, undo bool) {
	if undo {
		fmt.Fprintf(w, "%s: taking back %s\n", r.Topic, r.Flags)
	} else {
		fmt.Fprintf(w, "%s: %s\n", r.Topic, r.Flags)
	}
	printSection(w, "columns", r.Changes, messageOf)
	released := slices.DeleteFunc(slices.Clone(r.Holds), func(h *control.Hold) bool { return !h.Settled })
	printSection(w, "released", released, func(h *control.Hold) string { return fmt.Sprintf("partition %d at offset %d", h.Partition, h.Offset) })
	printSection(w, "written under that fix", r.Written, func(records fix.Records) string {
		return fmt.Sprintf("partition %d, source offsets %d through %d", records.Partition, records.From, records.Through)
	})

	switch {
	case r.DryRun && r.Lines == "":
		fmt.Fprintln(w, "Dry run: nothing was changed.")
	case r.DryRun:
		fmt.Fprintf(w, "Dry run: nothing was changed. %s would get these lines:\n\n%s", r.File, r.Lines)
	case r.ByHand != "":
		fmt.Fprintf(w, "This is in force, but it is not written down, since %s.\nPut these lines into %s, in place of the table's blocks of the same names, or the next colid apply takes it back:\n\n%s",
			r.ByHand, r.File, r.Lines)
	case r.Lines == "":
		fmt.Fprintf(w, "%s says this already, and it is in force.\n", r.File)
	default:
		fmt.Fprintf(w, "This is written into %s, and in force.\n", r.File)
	}
	if len(r.Warnings) > 0 || len(released) < len(r.Holds) {
		fmt.Fprintln(w)
	}
	printWarnings(w, r.Topic, r.Warnings)
	printOpenHolds(w, r.Topic, r.Holds)
	cli.PrintFixes(w, r.Next)
}
