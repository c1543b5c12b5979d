package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/config"

	"github.com/colid/colid/internal/control"
	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/sinks/postgres"
)

func init() { verbs = append(verbs, newSinkCommand) }

func newSinkCommand() *cobra.Command {
	cmd := cli.SinkCommand(func(ctx context.Context, cfg *config.Config, name string, _ *slog.Logger) (sink.Target, error) {
		return postgres.Open(ctx, cfg, name)
	})
	cmd.PreRunE = handOverIfIceberg
	return cmd
}

// handOverIfIceberg replaces this process with colid-iceberg, which so gets its signals and its place in a container.
func handOverIfIceberg(cmd *cobra.Command, args []string) error {
	cfg, err := config.Load(cmd.Flag("config").Value.String())
	if err != nil || !cfg.Sinks[args[0]].IsIceberg() {
		return err
	}
	program, err := sink.FindIcebergProgram()
	if err != nil {
		return err
	}
	line := []string{program, cmd.Name()}
	cmd.Flags().Visit(func(f *pflag.Flag) { line = append(line, "--"+f.Name+"="+f.Value.String()) })
	err = syscall.Exec(program, append(line, "--", args[0]), os.Environ())
	return fmt.Errorf("starting %s: %w", program, err)
}

// printSinks is the sinks' part of colid status.
func printSinks(w io.Writer, sinks []control.SinkStatus, now time.Time) error {
	for _, s := range sinks {
		if s.Error != "" {
			fmt.Fprintf(w, "\nsink %s: unknown: %s\n", s.Name, s.Error)
			continue
		}
		workers := "no worker is running"
		if len(s.Workers) > 0 {
			workers = "workers " + strings.Join(s.Workers, ", ")
		}
		fmt.Fprintf(w, "\nsink %s: %s\n\n", s.Name, workers)
		table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "TABLE\tCOPY\tLAG\tHELD\tWARNINGS")
		for _, t := range s.Tables {
			held := "no"
			if t.Hold != nil {
				held = "yes"
			}
			fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%d\n", t.Topic, control.Printable(cmp.Or(t.Table, "-")), t.Lag, held, len(t.Warnings))
		}
		if err := table.Flush(); err != nil {
			return err
		}
		for _, t := range s.Tables {
			if t.Hold != nil || len(t.Warnings) > 0 {
				fmt.Fprintln(w)
			}
			if t.Hold != nil {
				cli.PrintSinkHold(w, s.Name, t.Topic, *t.Hold, now)
			}
			printWarnings(w, t.Topic+" in the sink "+s.Name, t.Warnings)
		}
	}
	return nil
}
