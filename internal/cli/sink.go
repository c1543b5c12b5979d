package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/colid/colid/consumer"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/sink"
	"github.com/colid/colid/internal/telemetry"
)

// An OpenTarget connects to the target of one of a config's sinks.
type OpenTarget func(ctx context.Context, cfg *config.Config, name string, log *slog.Logger) (sink.Target, error)

// SinkCommand returns the verb sink.
func SinkCommand(open OpenTarget) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sink NAME",
		Short: "Keep a copy of the source's tables in PostgreSQL or Iceberg, through any migration",
		Long: `Keep a copy of the source's tables in PostgreSQL or Iceberg, through any migration.

NAME is one of the sinks in the config file. The sink reads what colid run writes.
Several processes of one sink share its tables. An Iceberg sink needs the program colid-iceberg.`,
		Example: `  colid sink copy
  colid sink copy --until-caught-up`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one of the config file's sinks, as in colid sink copy")
			}
			return nil
		},
	}
	configPath, flags := ConfigFlag(cmd), AddWorkerFlags(cmd)
	untilCaughtUp := cmd.Flags().Bool("until-caught-up", false, "stop once every table is held or at the end offsets read at the start")
	listen := cmd.Flags().String("listen", "", "serve /metrics, /livez and /readyz at this `host:port`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return flags.Run(cmd, func(o consumer.Options) error {
			run := sinkRun{open: open, configPath: *configPath, name: args[0], listen: *listen, untilCaughtUp: *untilCaughtUp}
			return reportSinkHolds(cmd.ErrOrStderr(), run.name, run.in(cmd.Context(), ProcessOf(cmd, o)))
		})
	}
	return cmd
}

type sinkRun struct {
	open                     OpenTarget
	configPath, name, listen string
	untilCaughtUp            bool
}

func (r sinkRun) in(ctx context.Context, process telemetry.Process) error {
	c, err := cluster.Open(ctx, r.configPath)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := c.Config.CheckSink(r.name); err != nil {
		return err
	}
	target, err := r.open(ctx, c.Config, r.name, process.Log)
	if err != nil {
		return err
	}
	defer target.Close()
	metrics, err := telemetry.StartSinkMetrics(ctx, process, sink.GroupName(c, r.name))
	if err != nil {
		return err
	}
	defer metrics.Close()
	if r.listen != "" {
		listener, err := net.Listen("tcp", r.listen)
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		defer metrics.Serve(listener, http.NotFoundHandler())()
	}
	return sink.Run(ctx, c, r.name, target, sink.Options{
		InstanceID: process.InstanceID, Logger: process.Log, UntilCaughtUp: r.untilCaughtUp, OnCommit: metrics.OnCommit, OnReady: metrics.OnReady,
	})
}

func reportSinkHolds(w io.Writer, name string, err error) error {
	held, found := errors.AsType[*sink.HeldError](err)
	if !found {
		return err
	}
	for _, topic := range slices.Sorted(maps.Keys(held.Holds)) {
		fmt.Fprint(w, "colid: ")
		PrintSinkHold(w, name, topic, held.Holds[topic], time.Now())
	}
	return &ExitError{Status: ExitBlocked}
}

// PrintSinkHold writes why a sink holds a table.
func PrintSinkHold(w io.Writer, name, topic string, h sink.Hold, now time.Time) {
	fmt.Fprintf(w, "the sink %s has held %s for %s", name, topic, Roughly(now.Sub(h.Since)))
	if h.Record != nil {
		fmt.Fprintf(w, ", at offset %d in partition %d of its output", h.Record.Offset, h.Record.Partition)
	}
	fmt.Fprintln(w)
	PrintFinding(w, h.Finding)
}
