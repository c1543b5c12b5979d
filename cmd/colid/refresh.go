package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/refresh"
)

func init() { verbs = append(verbs, newRefreshCommand) }

func newRefreshCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "refresh",
		Short:   "Have Debezium snapshot a table again, after a change that sent no events",
		Example: "  colid refresh --topic shop.public.orders",
		Args:    cobra.NoArgs,
	}
	configPath, format, topic := cli.ConfigFlag(cmd), formatFlag(cmd), heldTopicFlag(cmd)
	cmd.RunE = onCluster(configPath, func(cmd *cobra.Command, c *cluster.Cluster) error {
		signal, err := refresh.Request(cmd.Context(), c, *topic)
		if err != nil {
			return err
		}
		if *format == "json" {
			return printJSON(cmd.OutOrStdout(), signal)
		}
		fmt.Fprintf(cmd.OutOrStdout(), "Asked the connector %s to snapshot %s again, through %s.\nThe rows come through %s, and a worker writes them as it does any others.\n",
			signal.Source, signal.Table, signal.SignalTopic, *topic)
		return nil
	})
	return cmd
}
