package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// DefaultConfig is the config file of a command that names none.
const DefaultConfig = "colid.yaml"

// ConfigFlag adds --config.
func ConfigFlag(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("config", "c", DefaultConfig, "the config `file`")
}

// A Choice is a flag that takes one of a few words.
type Choice struct {
	Value   string
	Allowed []string
}

// ChoiceFlag adds a Choice whose default is its first word.
func ChoiceFlag(cmd *cobra.Command, name, usage string, allowed ...string) *string {
	c := &Choice{Value: allowed[0], Allowed: allowed}
	cmd.Flags().Var(c, name, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return &c.Value
}

func (c *Choice) String() string { return c.Value }

// Type lists the words, for the help.
func (c *Choice) Type() string { return strings.Join(c.Allowed, "|") }

// Set implements pflag.Value.
func (c *Choice) Set(value string) error {
	if !slices.Contains(c.Allowed, value) {
		return fmt.Errorf("use one of: %s", strings.Join(c.Allowed, ", "))
	}
	c.Value = value
	return nil
}
