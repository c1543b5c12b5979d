package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/control"
)

func init() { verbs = append(verbs, newSkipCommand) }

func newSkipCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "skip",
		Short: "Send held records to the dead-letter topic, or go on after a gap",
		Example: `  colid skip --topic shop.public.orders --partition 2
  colid skip --topic shop.public.orders --partition 2 --through 1500`,
		Args: cobra.NoArgs,
	}
	configPath, format, topic := cli.ConfigFlag(cmd), formatFlag(cmd), heldTopicFlag(cmd)
	partition := cmd.Flags().Int32("partition", 0, "the held partition's `number` (default: every held partition)")
	through := cmd.Flags().Int64("through", 0, "also pass each record with the same code, up to and including this `offset`")
	cmd.RunE = onCluster(configPath, func(cmd *cobra.Command, c *cluster.Cluster) error {
		o := control.SkipOptions{Topic: *topic}
		if cmd.Flags().Changed("partition") {
			o.Partition = partition
		}
		if cmd.Flags().Changed("through") {
			o.Through = through
		}
		skips, err := control.Skip(cmd.Context(), c, o)
		if err != nil {
			return err
		}
		if *format == "json" {
			return printJSON(cmd.OutOrStdout(), map[string][]catalog.Skip{"skips": append([]catalog.Skip{}, skips...)})
		}
		for _, skip := range skips {
			fmt.Fprintln(cmd.OutOrStdout(), *topic, control.DescribeSkip(skip))
		}
		if len(skips) == 0 {
			fmt.Fprintln(cmd.OutOrStdout(), "Nothing more is skipped: the hold is settled, and goes when a worker next tries it.")
		}
		return nil
	})
	return cmd
}

// heldTopicFlag adds a --topic that must name a topic: an unset variable in a script must not mean every table.
func heldTopicFlag(cmd *cobra.Command) *string {
	topic := cmd.Flags().String("topic", "", "the source `topic` (required)")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if *topic == "" {
			return fmt.Errorf("%s needs --topic, with a source topic that colid status lists", cmd.Name())
		}
		return nil
	}
	return topic
}
