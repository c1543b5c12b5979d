package cli

import (
	"cmp"
	"log/slog"
	"os"
	"runtime/pprof"

	"github.com/spf13/cobra"

	"github.com/colid/colid/consumer"
	"github.com/colid/colid/internal/telemetry"
)

// WorkerFlags are the flags of the verbs that run the transaction loop.
type WorkerFlags struct {
	instanceID, cpuProfile string
	logFormat, logLevel    *string
}

// AddWorkerFlags adds them to a verb.
func AddWorkerFlags(cmd *cobra.Command) *WorkerFlags {
	f := &WorkerFlags{
		logFormat: ChoiceFlag(cmd, "log-format", "the format of log lines", "text", "json"),
		logLevel:  ChoiceFlag(cmd, "log-level", "the least important lines to log", "info", "debug", "warn", "error"),
	}
	cmd.Flags().StringVar(&f.instanceID, "instance-id", "", "this worker's `name` in its group, the same across restarts (default: the host name)")
	cmd.Flags().StringVar(&f.cpuProfile, "cpu-profile", "", "write a CPU profile to this `file`")
	cmd.Flag("cpu-profile").Hidden = true
	return f
}

// Run calls work with the options that the flags ask for, and exports its spans if the environment asks.
func (f *WorkerFlags) Run(cmd *cobra.Command, work func(consumer.Options) error) error {
	var level slog.Level
	if err := level.UnmarshalText([]byte(*f.logLevel)); err != nil {
		return err
	}
	var handler slog.Handler = slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level})
	if *f.logFormat == "json" {
		handler = slog.NewJSONHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level})
	}
	if f.cpuProfile != "" {
		file, err := os.Create(f.cpuProfile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	options := consumer.Options{InstanceID: f.instanceID, Logger: slog.New(handler)}
	stopTracing, err := telemetry.StartTracing(cmd.Context(), ProcessOf(cmd, options))
	if err != nil {
		return err
	}
	defer stopTracing()
	return work(options)
}

// ProcessOf describes this process to its telemetry.
func ProcessOf(cmd *cobra.Command, o consumer.Options) telemetry.Process {
	host, _ := os.Hostname() // the consumer reports a host with no name
	return telemetry.Process{InstanceID: cmp.Or(o.InstanceID, host), Version: cmd.Root().Version, Log: o.Logger}
}
