package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/preflight"
)

func init() { verbs = append(verbs, newCheckCommand) }

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Test the config, connections and permissions, and look for traps upstream",
		Long: `Test the config, the connections, permissions, transactions and the catalog topic's settings, and look
for traps upstream. It is safe beside running workers. The exit status is 1 if a check fails; a warning leaves it 0.`,
		Example: `  colid check
  colid check --config shop.yaml --format json
  colid check --offline`,
		Args: cobra.NoArgs,
	}
	configPath, format := cli.ConfigFlag(cmd), formatFlag(cmd)
	offline := cmd.Flags().Bool("offline", false, "check the config and its manifests, and connect to nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := config.Load(*configPath)
		if err != nil {
			return err
		}
		report := preflight.Offline(cfg)
		if !*offline {
			report = preflight.Run(cmd.Context(), cfg)
		}
		if *format == "json" {
			err = printJSON(cmd.OutOrStdout(), report)
		} else {
			printChecks(cmd.OutOrStdout(), report)
		}
		if err == nil && !report.Passed {
			err = &cli.ExitError{Status: 1, Cause: fmt.Errorf("%s does not pass", cfg.Path)}
		}
		return err
	}
	return cmd
}

func printChecks(w io.Writer, report preflight.Report) {
	const line, mostNames = "%-8s %-13s %s\n", 8
	for _, r := range report.Results {
		names := r.Names
		if len(names) > mostNames && r.Check != "config" {
			names = append(names[:mostNames:mostNames], fmt.Sprintf("and %d more (see --format json)", len(names)-mostNames))
		}
		if len(names) > 0 {
			r.Message += ": " + strings.Join(names, ", ")
		}
		fmt.Fprintf(w, line, r.Status, r.Check, r.Message)
		if r.Fix != "" {
			fmt.Fprintf(w, line, "", "", "fix: "+r.Fix)
		}
	}
}
