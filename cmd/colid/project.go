package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/colid/colid/internal/cli"
	"github.com/colid/colid/internal/config"
	"github.com/colid/colid/internal/control"
	"github.com/colid/colid/internal/files"
	"github.com/colid/colid/internal/history"
)

func init() { verbs = append(verbs, newProjectCommand) }

func newProjectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "project FILE...",
		Short: "Write Avro files of any earlier schema under today's, with no broker",
		Example: `  colid project --manifest orders.yaml archive/*.avro
  colid project --catalog export.json --table shop.public.orders --to-dir canonical archive/*.avro`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name the Avro files of one table, as in: colid project --manifest orders.yaml archive/*.avro")
			}
			return nil
		},
	}
	var o history.ProjectOptions
	manifest := cmd.Flags().String("manifest", "", "take the settings from this manifest `file`; IDs then hold for this run only")
	export := cmd.Flags().String("catalog", "", "take the settings and the IDs from this `file` of colid catalog export")
	table := cmd.Flags().String("table", "", "the table's source `topic`, if the export has several")
	cmd.Flags().StringVar(&o.Dir, "to-dir", "", "write a file for each input to this `folder` (default: JSON lines on standard output)")
	cmd.Flags().StringArrayVar(&o.Promote, "promote", nil, "end a type change: this `column`'s companion takes its name (repeatable)")
	cmd.Flags().Func("source-time", "the RFC 3339 `time` of rows that carry none", func(text string) (err error) {
		o.SourceTime, err = config.ParseTime(text)
		return err
	})
	fileFormat, format := fileFormatFlag(cmd), formatFlag(cmd)
	onBadRecord := cli.ChoiceFlag(cmd, "on-bad-record", "stop at a bad record, or set it aside in a file; an export has its own default", "hold", "dead_letter")
	cmd.MarkFlagsOneRequired("manifest", "catalog")
	cmd.MarkFlagsMutuallyExclusive("manifest", "catalog")
	cmd.MarkFlagsMutuallyExclusive("manifest", "table")

	cmd.RunE = func(cmd *cobra.Command, paths []string) (err error) {
		if o.Dir == "" && cmd.Flags().Changed("file-format") && *fileFormat == string(files.Avro) {
			return errors.New("name a folder for the Avro files with --to-dir")
		}
		if *manifest != "" {
			o.Settings, err = config.LoadManifest(*manifest)
		} else {
			err = takeExportedTable(&o, *export, *table)
		}
		if err != nil {
			return err
		}
		if cmd.Flags().Changed("on-bad-record") {
			o.Settings.OnBadRecord = *onBadRecord
		}
		o.Format, o.Lines = files.Format(*fileFormat), cmd.OutOrStdout()
		report, err := history.ProjectFiles(cmd.Context(), paths, o)
		for _, f := range report.Warnings {
			cli.PrintFinding(cmd.ErrOrStderr(), f)
		}
		summary := cmd.OutOrStdout()
		if o.Dir == "" {
			summary = cmd.ErrOrStderr()
		}
		switch {
		case err != nil && len(report.Files) == 0:
		case *format == "json":
			err = errors.Join(err, printJSON(summary, report))
		default:
			printFiles(summary, report.Files)
			fmt.Fprintf(summary, "%d records: %d written, %d dead letters, %d left out\n", report.Records, report.Written, report.DeadLetters, report.LeftOut)
		}
		return err
	}
	return cmd
}

func fileFormatFlag(cmd *cobra.Command) *string {
	return cli.ChoiceFlag(cmd, "file-format", "the format of the files in --to-dir", string(files.Avro), string(files.JSONLines))
}

func printFiles(w io.Writer, written []files.Written) {
	for _, file := range written {
		fmt.Fprintf(w, "%s: %d records\n", file.Path, file.Records)
	}
}

func takeExportedTable(o *history.ProjectOptions, path, topic string) error {
	export, err := control.ReadExport(path)
	if err != nil {
		return err
	}
	var topics []string
	for _, entry := range export.Tables {
		if entry.Topic == topic || topic == "" && len(export.Tables) == 1 {
			o.Settings, o.Table, o.Exported = entry.Settings, entry.Table, true
			return nil
		}
		topics = append(topics, entry.Topic)
	}
	if topics == nil {
		return fmt.Errorf("%s has no tables: export the catalog once colid has run", path)
	}
	return fmt.Errorf("%s: choose one of its tables with --table: %s", path, strings.Join(topics, ", "))
}
