package main

import (
	"cmp"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/events"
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
				return writeRoutesCSV(cmd.OutOrStdout(), report.Routes)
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

var routeColumns = []string{"pool", "addresses", "ports", "protocol", "host", "path", "to", "clients", "certificate", "owner", "from", "until", "unsure"}

// routeCells returns one for each of routeColumns. It sums up more than maxRanges.
func routeCells(r *routes.Row, formatTime func(time.Time) string, maxRanges int) []string {
	var ports, clients []string
	for _, port := range r.Ports {
		ports = append(ports, strconv.Itoa(port))
	}
	for _, prefix := range r.Sources {
		clients = append(clients, prefix.String())
	}
	if len(clients) > maxRanges {
		clients = []string{r.Sources.String()}
	}
	if r.RestrictedBy != (events.Ref{}) {
		clients = append(clients, fmt.Sprintf("(where %s restricts it)", r.RestrictedBy))
	}
	owner := "unmanaged"
	if r.Owner != (events.Ref{}) && r.Managed {
		owner = r.Owner.String()
	} else if r.Managed {
		owner = "edgesync"
	}
	var until string
	if !r.Until.IsZero() {
		until = formatTime(r.Until)
	}
	doubts := display.Labelled("may be routed by", strings.Join(r.Doubts, ", or by "))
	return []string{
		r.Pool, strings.Join(r.Addresses, " "), strings.Join(ports, " "), string(r.Protocol), r.Host, r.Path, r.To,
		cmp.Or(strings.Join(clients, " "), "anyone"), strings.Join(r.Certificates, " or "), owner,
		formatTime(r.From), until, display.Join(doubts, r.Unconfirmed),
	}
}

func writeRoutesCSV(w io.Writer, rows []*routes.Row) error {
	records := [][]string{routeColumns}
	for _, row := range rows {
		cells := routeCells(row, func(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }, len(row.Sources))
		for i := range cells {
			cells[i] = spreadsheetText(cells[i])
		}
		records = append(records, cells)
	}
	return csv.NewWriter(w).WriteAll(records)
}

// printRoutes leaves out the columns that are empty.
func printRoutes(w io.Writer, rows []*routes.Row, withTimes bool) error {
	const maxRanges = 8 // a deny-list leaves some twenty for each address
	var all [][]string
	for _, row := range rows {
		all = append(all, routeCells(row, clock, maxRanges))
	}
	table := make([][]string, 1+len(all))
	for column, name := range routeColumns {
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
