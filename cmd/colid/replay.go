package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/colid/colid/consumer"
	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/config"
)

func init() { verbs = append(verbs, newReplayCommand) }

func newReplayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay --topic T --to OUT",
		Short: "Write a topic's history to a new topic, under today's schema",
		Example: `  colid replay --topic shop.public.orders --dry-run
  colid replay --topic shop.public.orders --to orders.v2
  colid replay --topic shop.public.orders --to orders.v3 --promote code --rate 20000
  colid replay --topic shop.public.orders --to-dir history --file-format jsonl`,
		Args: cobra.NoArgs,
	}
	configPath, format, flags := cli.ConfigFlag(cmd), formatFlag(cmd), cli.AddWorkerFlags(cmd)
	var o consumer.ReplayOptions
	cmd.Flags().StringVar(&o.Topic, "topic", "", "the source `topic`")
	cmd.Flags().StringVar(&o.To, "to", "", "the new output `topic`")
	cmd.Flags().StringArrayVar(&o.Promote, "promote", nil, "end a type change: this `column`'s companion takes its name (repeatable)")
	cmd.Flags().IntVar(&o.Rate, "rate", 0, "read at most so many `records` a second")
	cmd.Flags().Func("from-time", "start at the first record that Kafka stamped at or after this RFC 3339 `time`", func(text string) (err error) {
		o.From, err = config.ParseTime(text)
		return err
	})
	dryRun := cmd.Flags().Bool("dry-run", false, "write nothing, and report what the config file's settings would do")
	dir, fileFormat := cmd.Flags().String("to-dir", "", "write a file for each partition to this `folder`, in place of a topic"), fileFormatFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("to", "to-dir")
	_ = cmd.MarkFlagRequired("topic") // the flag exists

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		replay := consumer.Replay
		switch {
		case *dryRun:
			replay = consumer.DryRunReplay
		case *dir != "":
			replay = func(ctx context.Context, configPath string, o consumer.ReplayOptions) (consumer.ReplayReport, error) {
				return consumer.ReplayToFiles(ctx, configPath, *dir, *fileFormat, o)
			}
		case cmd.Flags().Changed("file-format"):
			return errors.New("name a folder for the files with --to-dir")
		case o.To == "":
			return errors.New("name the new output topic with --to or a folder with --to-dir, or try the settings with --dry-run")
		}
		return flags.Run(cmd, func(options consumer.Options) error {
			meter := newMeter(cmd.ErrOrStderr(), options.Logger)
			o.Options, o.OnProgress = options, meter.show
			report, err := replay(cmd.Context(), *configPath, o)
			meter.close()
			switch {
			case err != nil && report.Records == 0:
			case *format == "json":
				err = errors.Join(err, printJSON(cmd.OutOrStdout(), report))
			default:
				printReplay(cmd.OutOrStdout(), report, *dryRun)
			}
			if err == nil && *dryRun && report.Remaining > 0 {
				return &cli.ExitError{Status: cli.ExitBlocked, Cause: fmt.Errorf("%d records would hold their partition", report.Remaining)}
			}
			return err
		})
	}
	return cmd
}

func printReplay(w io.Writer, r consumer.ReplayReport, dryRun bool) {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, period := range r.Timeline {
		fmt.Fprintf(table, "%s to %s: %d rows\n", period.From.Format(time.RFC3339), period.To.Format(time.RFC3339), period.Records)
		for _, c := range period.Columns {
			fmt.Fprintf(table, "  %s\t%s\t%s", c.Source, c.Type, strings.ReplaceAll(c.Action, "_", " "))
			if c.ID != 0 {
				fmt.Fprintf(table, "\t%s (ID %d)", c.Output, c.ID)
			}
			fmt.Fprintln(table)
		}
		fmt.Fprintln(table)
	}
	for _, t := range r.Tallies {
		var places []string
		for _, p := range t.First {
			place := fmt.Sprintf("%d:%d", p.Partition, p.Offset)
			if p.Topic != "" {
				place += " (of " + p.Topic + ")"
			}
			places = append(places, place)
		}
		fmt.Fprintf(table, "%s: %d records, the first at partition:offset %s\n", t.Code, t.Records, strings.Join(places, " "))
	}
	for _, path := range r.Files {
		fmt.Fprintln(table, "wrote", path)
	}
	written, remaining := "written", "remaining"
	if dryRun {
		written, remaining = "to write", "held"
	} else if r.Finished {
		remaining = "compacted away meanwhile"
	}
	fmt.Fprintf(table, "%d records of %s: %d %s, %d dead letters, %d left out", r.Records, r.Topic, r.Written, written, r.DeadLetters, r.LeftOut)
	if r.Remaining != 0 {
		fmt.Fprintf(table, ", %d %s", r.Remaining, remaining)
	}
	fmt.Fprintln(table)
	if r.Finished && r.To != "" {
		fmt.Fprintf(table, "To switch over, set this for the table and run colid apply:\noutput_topic: %s\n", r.To)
	}
	table.Flush()
}
