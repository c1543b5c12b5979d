package cli

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// Program makes a command the root of a program. Without a release's version it has the one that go install or go build has recorded.
func Program(root *cobra.Command, version string) *cobra.Command {
	if build, known := debug.ReadBuildInfo(); known {
		version = cmp.Or(version, build.Main.Version)
	}
	root.Version, root.SilenceUsage, root.SilenceErrors = cmp.Or(version, "unknown"), true, true
	root.SetVersionTemplate("{{.Name}} version {{.Version}} (" + runtime.Version() + ", " + runtime.GOOS + "/" + runtime.GOARCH + ")\n")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	return root
}
