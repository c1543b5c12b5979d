package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/files"
	"github.com/colid/colid/internal/tail"
)

func init() { verbs = append(verbs, newTailCommand) }

func newTailCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "tail TOPIC",
		Short: "Print a source, output or dead-letter topic as JSON lines",
		Example: `  colid tail canonical.shop.public.orders
  colid tail shop.public.orders --from-beginning | jq .value.after
  colid tail dead-letter.shop.public.orders --follow --headers`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one topic, as in: colid tail canonical.shop.public.orders")
			}
			return nil
		},
	}
	configPath := cli.ConfigFlag(cmd)
	var o tail.Options
	cmd.Flags().IntVarP(&o.Last, "last", "n", 10, "start with so many of the newest `records`")
	cmd.Flags().BoolVar(&o.FromBeginning, "from-beginning", false, "print every record")
	cmd.Flags().BoolVarP(&o.Follow, "follow", "f", false, "go on printing records as they are committed")
	cmd.Flags().BoolVar(&o.Headers, "headers", false, "print each record's headers too")
	cmd.MarkFlagsMutuallyExclusive("last", "from-beginning")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if o.Last < 0 {
			return errors.New("--last takes zero or more; --from-beginning prints every record")
		}
		cfg, err := config.Load(*configPath)
		if err != nil {
			return err
		}
		c, err := cluster.Connect(cmd.Context(), cfg)
		if err != nil {
			return err
		}
		defer c.Close()
		err = tail.Read(cmd.Context(), c, args[0], o, func(line *files.Line) error { return line.Print(cmd.OutOrStdout()) })
		if o.Follow && errors.Is(err, cmd.Context().Err()) {
			return nil
		}
		return err
	}
	return cmd
}
