package main

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/text/display"
)

// tableFormat is the value of -o where the answer is a table.
type tableFormat struct{ outputFormat }

const csvOutput outputFormat = "csv"

func (o *tableFormat) Set(value string) error {
	if strings.EqualFold(value, string(csvOutput)) {
		o.outputFormat = csvOutput
	} else if o.outputFormat.Set(value) != nil {
		return errors.New("write text, json or csv")
	}
	return nil
}

func newRoutes() *cobra.Command {
	var f readFlags
	var onlyPublic bool
	format := tableFormat{textOutput}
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
			var pool string
			if len(args) > 0 {
				pool = args[0]
			}
			report, err := routes.Reachable(cmd.Context(), span, pool, onlyPublic)
			if err != nil {
				return err
			}

			for _, doubt := range report.Unsure {
				display.Linef(cmd.ErrOrStderr(), "note: %s", doubt)
			}
			switch {
			case format.outputFormat == jsonOutput:
				return display.JSON(cmd.OutOrStdout(), report)
			case format.outputFormat == csvOutput:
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
	cmd.Flags().VarP(&format, "output", "o", "text, json or csv")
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
		isTime := name == "from" || name == "until"
		isFilled := slices.ContainsFunc(all, func(cells []string) bool { return cells[column] != "" })
		if isTime && !withTimes || !isTime && !isFilled {
			continue
		}
		table[0] = append(table[0], strings.ToUpper(name))
		for i, cells := range all {
			table[i+1] = append(table[i+1], cmp.Or(cells[column], "-"))
		}
	}
	return display.Table(w, table)
}
