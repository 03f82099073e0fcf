package routes

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/text/display"
)

// Columns names the cells of a row.
var Columns = []string{"pool", "addresses", "ports", "protocol", "host", "path", "to", "clients", "certificate", "owner", "from", "until", "unsure"}

// Cells returns one for each of [Columns]. It sums up more than maxRanges.
func (r *Row) Cells(formatTime func(time.Time) string, maxRanges int) []string {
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

// WriteCSV writes rows below a line that names the columns.
func WriteCSV(w io.Writer, rows []*Row) error {
	records := [][]string{Columns}
	for _, row := range rows {
		cells := row.Cells(func(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }, len(row.Sources))
		for i := range cells {
			cells[i] = display.Cell(cells[i])
		}
		records = append(records, cells)
	}
	return csv.NewWriter(w).WriteAll(records)
}
