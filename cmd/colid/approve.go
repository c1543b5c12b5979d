package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/control"
)

func init() { verbs = append(verbs, newApproveCommand) }

func newApproveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "approve",
		Short: "Accept the changes that hold a table, and settle its warnings",
		Long: `Accept the changes that hold a table, and settle its warnings.

A suspected rename is settled as a drop and an add. For a changed key, the compatibility of the
output's key subject is set to NONE. See what there is to approve with colid status --topic.`,
		Example: "  colid approve --topic shop.public.orders",
		Args:    cobra.NoArgs,
	}
	configPath, format, topic := cli.ConfigFlag(cmd), formatFlag(cmd), heldTopicFlag(cmd)
	cmd.RunE = onCluster(configPath, func(cmd *cobra.Command, c *cluster.Cluster) error {
		approval, err := control.Approve(cmd.Context(), c, *topic)
		if approval == nil {
			return err
		}
		if *format == "json" {
			if err := printJSON(cmd.OutOrStdout(), approval); err != nil {
				return err
			}
		} else if err == nil || len(approval.Accepted) > 0 {
			printApproval(cmd.OutOrStdout(), approval)
		}
		printWarnings(cmd.ErrOrStderr(), *topic, approval.Warnings)
		if printHolds(cmd.ErrOrStderr(), *topic, "is still held", approval.Holds) && err == nil {
			return &cli.ExitError{Status: cli.ExitBlocked}
		}
		return err
	})
	return cmd
}

func printApproval(w io.Writer, a *control.Approval) {
	if len(a.Accepted) == 0 {
		fmt.Fprintf(w, "%s: nothing was approved\n", a.Topic)
		return
	}
	fmt.Fprintln(w, a.Topic)
	printSection(w, "approved", a.Accepted, messageOf)
	printSection(w, "columns", a.Changes, messageOf)
}
