package main

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/text/display"
)

func newRoutes() *cobra.Command {
	var f readFlags
	var onlyPublic bool
	cmd := &cobra.Command{
		Use:   "routes [POOL]",
		Short: "List what could be reached, at a moment or over a span",
		Long: `List each route that some request takes, in one pool or in all: where it listens,
its host and path, where it leads, who may connect, its certificate and its owner.
A rule that others hide is no route. Over a span, each has its times.

` + momentHelp,
		Example: `  edgesync routes --public --at "last tuesday"
  edgesync routes web --since 2026-01-01 --until 2026-04-01 -o csv`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			logs, err := f.openLogs(cmd.Context())
			if err != nil {
				return err
			}
			defer f.close()
			span, err := spanOf(cmd, logs)
			if err != nil {
				return err
			}
			report, err := routes.Reachable(cmd.Context(), span, cmp.Or(args...), onlyPublic)
			if err != nil {
				return err
			}

			printNotes(cmd.ErrOrStderr(), report.Unsure)
			switch {
			case f.output == jsonOutput:
				return display.JSON(cmd.OutOrStdout(), report)
			case f.output == csvOutput:
				return routes.WriteCSV(cmd.OutOrStdout(), report.Routes)
			case len(report.Routes) == 0:
				display.Linef(cmd.ErrOrStderr(), "note: the log has no such route")
				return nil
			}
			return printRoutes(cmd.OutOrStdout(), report.Routes, !span.IsInstant())
		},
	}
	f.registerDataDir(cmd)
	registerSpan(cmd)
	f.output.registerAmong(cmd, "text, json or csv", textOutput, jsonOutput, csvOutput)
	cmd.Flags().BoolVar(&onlyPublic, "public", false, "only the routes that a client on the internet may take")
	return cmd
}

// printRoutes leaves out the columns that are empty.
func printRoutes(w io.Writer, rows []*routes.Row, withTimes bool) error {
	const maxRanges = 8 // a deny-list leaves some twenty for each address
	var all [][]string
	for _, row := range rows {
		all = append(all, row.Cells(clock, maxRanges))
	}
	table := make([][]string, 1+len(all))
	for column, name := range routes.Columns {
		shown := withTimes
		if name != "from" && name != "until" {
			shown = slices.ContainsFunc(all, func(cells []string) bool { return cells[column] != "" })
		}
		if !shown {
			continue
		}
		table[0] = append(table[0], strings.ToUpper(name))
		for i, cells := range all {
			table[i+1] = append(table[i+1], cmp.Or(cells[column], "-"))
		}
	}
	return display.Table(w, table)
}
