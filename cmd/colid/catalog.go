package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/catalog"
	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/cluster"
	"github.com/colid/colid/internal/control"
	"github.com/colid/colid/internal/iceberg"
	"github.com/colid/colid/resolver"
)

func init() { verbs = append(verbs, newCatalogCommand) }

func newCatalogCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "catalog",
		Short: "Show, back up and restore columns, names and IDs",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(newShowCommand(), newHistoryCommand(), newExportCommand(), newImportCommand())
	return cmd
}

func tableFlag(cmd *cobra.Command) *string {
	return cmd.Flags().String("topic", "", "only the table of this source `topic`")
}

// storedTables returns the newest revision of one table, or of all if topic is empty.
func storedTables(c *cluster.Cluster, topic string) ([]*catalog.Entry, error) {
	var entries []*catalog.Entry
	for _, stored := range c.Catalog.Topics() {
		if topic == "" || stored == c.Catalog.Get(topic).Topic {
			entries = append(entries, c.Catalog.Get(stored))
		}
	}
	switch owner := c.Catalog.Owner(topic); {
	case topic == "" || len(entries) > 0:
		return entries, nil
	case owner != "":
		return nil, fmt.Errorf("%s is an output: name its source topic, %s", topic, owner)
	}
	return nil, fmt.Errorf("the catalog has no table for %s: colid catalog show lists those that it has", topic)
}

type shownTable struct {
	Topic    string           `json:"topic"`
	Output   string           `json:"output"`
	Revision int              `json:"revision"`
	LastID   int              `json:"last_id"`
	Columns  []control.Column `json:"columns"`
}

func newShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show",
		Short:   "List each table's columns with their IDs, types and names",
		Example: "  colid catalog show\n  colid catalog show --topic shop.public.orders --format iceberg",
		Args:    cobra.NoArgs,
	}
	configPath, format, topic := cli.ConfigFlag(cmd), formatFlag(cmd, "iceberg"), tableFlag(cmd)
	cmd.RunE = onCluster(configPath, func(cmd *cobra.Command, c *cluster.Cluster) error {
		entries, err := storedTables(c, *topic)
		if err != nil {
			return err
		}
		switch *format {
		case "text":
			return printTables(cmd.OutOrStdout(), entries, *configPath)
		case "iceberg":
			return printIceberg(cmd.OutOrStdout(), entries)
		}
		tables := []shownTable{}
		for _, e := range entries {
			tables = append(tables, shownTable{e.Topic, e.Settings.OutputTopic, e.Revision(), e.Table.LastID, control.Columns(&e.State)})
		}
		return printJSON(cmd.OutOrStdout(), map[string][]shownTable{"tables": tables})
	})
	return cmd
}

const emptyCatalog = "The catalog is empty. A table gets its IDs when colid run reads its first record."

func printTables(w io.Writer, entries []*catalog.Entry, configPath string) error {
	if len(entries) == 0 {
		fmt.Fprintln(w, emptyCatalog)
	}
	for i, e := range entries {
		if i > 0 {
			fmt.Fprintln(w)
		}
		fmt.Fprintf(w, "%s -> %s (revision %d, last ID %d)\n", e.Topic, e.Settings.OutputTopic, e.Revision(), e.Table.LastID)
		if len(e.Table.Columns) == 0 {
			fmt.Fprintln(w, "no columns so far")
		} else if err := control.WriteTable(w, &e.State); err != nil {
			return err
		}
		cli.PrintFixes(w, control.Promotions(e.Topic, &e.State, configPath))
	}
	return nil
}

func printIceberg(w io.Writer, entries []*catalog.Entry) error {
	if len(entries) != 1 {
		return fmt.Errorf("an Iceberg schema is one table's, and the catalog has %d: name one with --topic", len(entries))
	}
	e := entries[0]
	text, err := iceberg.Describe(e.Table, e.Settings.Settings, e.Settings.OutputTopic)
	if err != nil {
		return fmt.Errorf("%s: %w", e.Topic, err)
	}
	_, err = fmt.Fprintf(w, "%s\n", text)
	return err
}

type shownRevision struct {
	Topic    string    `json:"topic"`
	Revision int       `json:"revision"`
	At       time.Time `json:"at"`
	Changes  []string  `json:"changes"`
	// Claims are the names that became declared or proven.
	Claims []string `json:"claims,omitempty"`
}

func newHistoryCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "history",
		Short:   "List what each revision changed, oldest first",
		Example: "  colid catalog history --topic shop.public.orders",
		Args:    cobra.NoArgs,
	}
	configPath, format, topic := cli.ConfigFlag(cmd), formatFlag(cmd), tableFlag(cmd)
	cmd.RunE = onCluster(configPath, func(cmd *cobra.Command, c *cluster.Cluster) error {
		if _, err := storedTables(c, *topic); err != nil {
			return err
		}
		revisions := []shownRevision{}
		before, wanted := map[string]resolver.Table{}, c.Catalog.Get(*topic).ID
		err := c.Catalog.History(cmd.Context(), func(e *catalog.Entry) {
			if *topic == "" || e.ID == wanted {
				claims := control.NewClaims(before[e.ID], e.Table)
				revisions, before[e.ID] = append(revisions, shownRevision{e.Topic, e.Revision(), e.At, append([]string{}, e.Changes...), claims}), e.Table
			}
		})
		if err != nil {
			return err
		}
		if *format == "json" {
			return printJSON(cmd.OutOrStdout(), map[string][]shownRevision{"revisions": revisions})
		}
		printHistory(cmd.OutOrStdout(), revisions)
		return nil
	})
	return cmd
}

func printHistory(w io.Writer, revisions []shownRevision) {
	if len(revisions) == 0 {
		fmt.Fprintln(w, emptyCatalog)
	}
	for _, r := range revisions {
		fmt.Fprintf(w, "%s  %s  revision %d\n", r.At.UTC().Format(time.RFC3339), r.Topic, r.Revision)
		for _, change := range slices.Concat(r.Changes, r.Claims) {
			fmt.Fprintf(w, "  %s\n", change)
		}
		if len(r.Changes)+len(r.Claims) == 0 {
			fmt.Fprintln(w, "  no column changed")
		}
	}
}
