package main

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/dpone"
	"github.com/colid/colid/internal/starter"
)

func init() { verbs = append(verbs, newInitCommand) }

func newInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Write a starting config for the Debezium topics that a cluster has",
		Long: `Write a starting config for the Debezium topics that a cluster has. It changes nothing in the cluster,
and never replaces a file. Secrets come from KAFKA_PASSWORD, KAFKA_TOKEN and REGISTRY_PASSWORD.

With --postgres-url, the config lets that database prove its renames. A URL that may have a password is not
saved: the config names the variable ` + starter.URLVariable + ` for it. MySQL's history topic is found unasked.

With a target table (--actual or --target-connection) and one --topic, the config locks that topic's
columns to the target's types. Without --topic, that block alone is printed, for a config that you have.`,
		Example: `  colid init
  colid init --brokers kafka:9093 --tls --sasl scram-sha-512 --username colid --registry https://registry:8081
  colid init --postgres-url postgres://colid@localhost:5432/shop
  colid init --topic shop.public.orders --actual orders.json
  colid init --target-connection warehouse.json --table public.orders`,
		Args: cobra.NoArgs,
	}
	var o starter.Options
	var target dpone.TargetFiles
	sasl := cli.Choice{Allowed: []string{"plain", "scram-sha-256", "scram-sha-512", "oauthbearer"}}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVarP(&o.Path, "config", "c", cli.DefaultConfig, "the `file` to write, or - for standard output")
	flags.StringVar(&o.Name, "name", "", "the deployment's `name` (default: the first topic's prefix)")
	flags.StringSliceVar(&o.Brokers, "brokers", []string{"localhost:9092"}, "bootstrap `addresses`, with commas between them")
	flags.StringVar(&o.Registry, "registry", "http://localhost:8081", "the schema registry's `URL`, or \"\" if every topic is JSON")
	flags.StringSliceVar(&o.Topics, "topic", nil, "take this `topic` only (repeatable)")
	flags.StringVar(&o.PostgresURL, "postgres-url", "", "the source database's `URL`, or '${NAME}' for a variable that has it")
	flags.BoolVar(&o.TLS, "tls", false, "reach the brokers over TLS")
	flags.StringVar(&o.CAFile, "ca-file", "", "the PEM `file` with the brokers' authority")
	flags.StringVar(&o.CertFile, "cert-file", "", "the PEM `file` with the client's certificate")
	flags.StringVar(&o.KeyFile, "key-file", "", "the PEM `file` with the client's key")
	flags.Var(&sasl, "sasl", "how to log in to the brokers")
	_ = cmd.RegisterFlagCompletionFunc("sasl", cobra.FixedCompletions(sasl.Allowed, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	flags.StringVar(&o.Username, "username", "", "the SASL user's `name`")
	flags.StringVar(&o.RegistryUsername, "registry-username", "", "the registry user's `name`")
	flags.StringVar(&target.Actual, "actual", "", "a JSON `file` that describes a target table")
	flags.StringVar(&target.Connection, "target-connection", "", "read a target table from the database that this JSON `file` leads to")
	flags.StringVar(&target.Table, "table", "", "that table, as `schema.name`")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		o.SASL = sasl.Value
		if target != (dpone.TargetFiles{}) {
			if len(o.Topics) > 1 {
				return errors.New("a target table belongs to one --topic")
			}
			o.Contract, err = dpone.ContractBlock(cmd.Context(), target)
			if err != nil || len(o.Topics) == 0 {
				fmt.Fprint(cmd.OutOrStdout(), o.Contract)
				return err
			}
		}
		return writeStarter(cmd, o)
	}
	return cmd
}

func writeStarter(cmd *cobra.Command, o starter.Options) error {
	if _, err := os.Lstat(o.Path); err == nil && o.Path != "-" {
		return fmt.Errorf("%s exists: name another file with --config, or print the new config with --config -", o.Path)
	}
	text, found, err := starter.Draft(cmd.Context(), o)
	for _, topic := range slices.Sorted(maps.Keys(found.Unreadable)) {
		fmt.Fprintf(cmd.ErrOrStderr(), "colid: cannot read %s, since %s\n", topic, found.Unreadable[topic])
	}
	if err != nil {
		return err
	}
	if o.Path == "-" {
		_, err = io.WriteString(cmd.OutOrStdout(), text)
		return err
	}
	if err := os.WriteFile(o.Path, []byte(text), 0o644); err != nil {
		return err
	}
	next := "colid check"
	if o.Path != cli.DefaultConfig {
		next += " --config " + o.Path
	}
	if strings.Contains(text, starter.URLVariable) && os.Getenv(starter.URLVariable) == "" {
		next = "set " + starter.URLVariable + " to the database's URL, then " + next
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. Tables: %d. Next: %s\n", o.Path, len(found.Sources), next)
	return nil
}
