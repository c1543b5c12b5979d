package main

import (
	"github.com/spf13/cobra"

	"github.com/colid/colid/consumer"
	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/monitor"
	"github.com/colid/colid/internal/statuspage"
	"github.com/colid/colid/internal/telemetry"
)

func init() { verbs = append(verbs, newRunCommand) }

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Read the source topics and write canonical records, exactly once",
		Long: `Read the source topics and write canonical records, exactly once.

The status page, /metrics, /livez and /readyz are at http://` + telemetry.DefaultAddress + `,
or at http.listen in the config file. The OTEL_* variables switch on OTLP.`,
		Example: `  colid run
  colid run --config shop.yaml --instance-id worker-1
  colid run --until-caught-up`,
		Args: cobra.NoArgs,
	}
	configPath, flags := cli.ConfigFlag(cmd), cli.AddWorkerFlags(cmd)
	untilCaughtUp := cmd.Flags().Bool("until-caught-up", false, "stop once every partition is held or at the end offset read at the start")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return flags.Run(cmd, func(o consumer.Options) error {
			return runObserved(cmd, *configPath, consumer.RunOptions{Options: o, UntilCaughtUp: *untilCaughtUp})
		})
	}
	return cmd
}

// runObserved runs a worker with its metrics, probes and status page.
func runObserved(cmd *cobra.Command, configPath string, o consumer.RunOptions) error {
	cfg, err := config.Load(configPath)
	if err != nil {
		return err
	}
	pipeline := monitor.New(cfg)
	defer pipeline.Close()
	metrics, err := telemetry.StartMetrics(cmd.Context(), cli.ProcessOf(cmd, o.Options), pipeline)
	if err != nil {
		return err
	}
	defer metrics.Close()

	fallback := telemetry.DefaultAddress
	if o.UntilCaughtUp {
		fallback = ""
	}
	listener, err := telemetry.Listen(cfg, fallback, o.Logger)
	if err != nil {
		return err
	}
	if listener != nil {
		defer metrics.Serve(listener, statuspage.New(pipeline))()
	}
	o.OnCommit, o.OnReady, o.OnSource = metrics.OnCommit, metrics.OnReady, metrics.OnSource
	go paceCollector(cmd.Context())
	return consumer.Run(cmd.Context(), configPath, o)
}
