package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/cli"
)

// verbs has the constructor of each command. A verb's file adds its own.
var verbs []func() *cobra.Command

// helpSections arranges the commands in the help. Any other is listed after them.
var helpSections = []struct {
	title string
	names []string
}{
	{"Get started:", []string{"demo", "dev", "init", "check"}},
	{"Run:", []string{"run", "status", "fix", "apply", "approve", "skip", "refresh"}},
	{"History and files:", []string{"catalog", "replay", "project", "tail"}},
	{"Target databases:", []string{"sink", "schema"}},
}

func newRootCommand() *cobra.Command {
	root := cli.Program(&cobra.Command{
		Use:   "colid",
		Short: "Give Debezium's columns IDs that survive renames, drops and type changes",
		Example: `  colid demo    # see it work, with nothing to install
  colid init    # write a colid.yaml for your cluster
  colid run     # write canonical records, exactly once`,
	}, version)
	for _, section := range helpSections {
		root.AddGroup(&cobra.Group{ID: section.title, Title: section.title})
	}
	for _, verb := range verbs {
		cmd := verb()
		for _, section := range helpSections {
			if slices.Contains(section.names, cmd.Name()) {
				cmd.GroupID = section.title
			}
		}
		root.AddCommand(cmd)
	}
	return root
}
