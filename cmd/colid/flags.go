package main

import (
	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/cli"
)

func formatFlag(cmd *cobra.Command, more ...string) *string {
	return cli.ChoiceFlag(cmd, "format", "the report's format", append([]string{"text", "json"}, more...)...)
}
