// Command colid-iceberg is the part of colid that writes Iceberg tables. It is a program of its own because its libraries double a build.
package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/sinks/iceberg"
)

// version is set by the linker in a release.
var version string

func main() {
	root := cli.Program(&cobra.Command{Use: "colid-iceberg", Short: "Write Iceberg tables. colid sink and colid check run this program"}, version)
	root.AddCommand(cli.SinkCommand(iceberg.Open), newCheckCommand())
	cli.Main(root)
}

func newCheckCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "check NAME", Short: "Test an Iceberg sink's catalog and storage", Args: cobra.ExactArgs(1)}
	configPath := cli.ConfigFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, err := config.Load(*configPath)
		if err != nil {
			return err
		}
		found, err := iceberg.Check(cmd.Context(), cfg, args[0])
		if err != nil {
			return err
		}
		fmt.Fprintln(cmd.OutOrStdout(), "the sink", args[0], found)
		return nil
	}
	return cmd
}
