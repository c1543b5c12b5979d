package main

import (
	"bytes"
	"fmt"

	"github.com/google/renameio/v2/maybe"
	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/control"
)

func newExportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "export",
		Short:   "Write every table's IDs, names and settings as JSON",
		Example: "  colid catalog export --output catalog.json",
		Args:    cobra.NoArgs,
	}
	configPath, topic := cli.ConfigFlag(cmd), tableFlag(cmd)
	output := cmd.Flags().StringP("output", "o", "", "replace this `file`, once the export is whole (default: standard output)")
	cmd.RunE = onCluster(configPath, func(cmd *cobra.Command, c *cluster.Cluster) error {
		entries, err := storedTables(c, *topic)
		if err != nil {
			return err
		}
		export := control.NewExport(c.Config.Name, entries)
		if *output == "" {
			return printJSON(cmd.OutOrStdout(), export)
		}
		var text bytes.Buffer
		if err := printJSON(&text, export); err != nil {
			return err
		}
		if err := maybe.WriteFile(*output, text.Bytes(), 0o644); err != nil {
			return fmt.Errorf("writing %s: %w", *output, err)
		}
		return nil
	})
	return cmd
}

func newImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "import FILE",
		Short:   "Restore an export into a lost or new catalog",
		Example: "  colid catalog import catalog.json",
		Args:    cobra.ExactArgs(1),
	}
	configPath, format := cli.ConfigFlag(cmd), formatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := config.Load(*configPath)
		if err != nil {
			return err
		}
		export, err := control.ReadExport(args[0])
		if err != nil {
			return err
		}
		c, err := cluster.Connect(cmd.Context(), cfg) // Open would stop at the loss that we are here to mend
		if err != nil {
			return err
		}
		defer c.Close()
		if err := c.OpenCatalog(cmd.Context()); err != nil {
			return err
		}
		tables, err := control.Import(cmd.Context(), c, export)
		if err != nil {
			return err
		}
		for _, t := range tables {
			if *format == "text" {
				verdict := map[bool]string{true: "restored", false: "the export has no column that the catalog lacks"}[t.Restored]
				fmt.Fprintf(cmd.OutOrStdout(), "%s: %s; the last ID is %d\n", t.Topic, verdict, t.LastID)
			}
			printWarnings(cmd.ErrOrStderr(), t.Topic, t.Warnings)
		}
		if *format == "json" {
			return printJSON(cmd.OutOrStdout(), map[string][]*control.Imported{"tables": append([]*control.Imported{}, tables...)})
		}
		return nil
	}
	return cmd
}
