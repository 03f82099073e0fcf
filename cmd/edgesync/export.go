package main

import (
	"bufio"
	"encoding/csv"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/archive"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/text/display"
)

func newExport() *cobra.Command {
	var f readFlags
	var selection logFlags
	cmd := &cobra.Command{
		Use:   "export",
		Short: "Write the log as JSON lines or as CSV",
		Long: `Write the log's events to stdout, each with its hash, and check the chain on the
way. JSON has all that is in the log. CSV has a row for each event, with times in
UTC; a cell that a spreadsheet would run as a formula starts with an apostrophe.

` + momentHelp,
		Example: `  edgesync export > log.jsonl
  edgesync export -o csv --since 2026-03-01 --until 2026-04-01 > march.csv`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			defer f.close()
			selected, err := selection.open(cmd, &f)
			if err != nil {
				return err
			}
			if f.archive != nil && len(f.archive.Series) > 1 {
				display.Linef(cmd.ErrOrStderr(), `note: this joins several logs, so it is no chain; for an export that "edgesync verify" takes, name one series' folder`)
			}

			out := bufio.NewWriter(cmd.OutOrStdout())
			defer out.Flush()
			write := exportJSON
			if f.output == csvOutput {
				write = exportCSV
				fmt.Fprintln(out, csvHeader)
			}
			if err := selected.read(func(record *selectedRecord) error { return write(out, record) }); err != nil {
				return fmt.Errorf("the export is incomplete: %w", err)
			}
			return out.Flush()
		},
	}
	f.registerDataDir(cmd)
	selection.register(cmd)
	f.output.registerAmong(cmd, "json or csv", jsonOutput, csvOutput)
	return cmd
}

// exportJSON writes a line that, without its hash and its replica, is the text
// that was hashed.
func exportJSON(w io.Writer, record *selectedRecord) error {
	_, err := w.Write(archive.AppendLine(nil, display.EscapeJSON(record.withReplica(record.JSON)), record.Hash))
	return err
}

const csvHeader = "seq,time,type,pool,object,manager,via,summary,hash"

func exportCSV(w io.Writer, record *selectedRecord) error {
	var object string
	if o := record.Object; o != nil {
		object = o.String()
	}
	row := []string{
		record.replica.Cite(record.Seq), record.Time.UTC().Format(time.RFC3339Nano), string(record.Type),
		record.Pool, object, record.actor.Manager, string(record.Via), history.Describe(&record.Event, record.actor), record.Hash.String(),
	}
	for i := range row {
		row[i] = display.Cell(row[i])
	}
	rows := csv.NewWriter(w)
	return rows.WriteAll([][]string{row})
}
