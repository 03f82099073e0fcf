package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/text/display"
)

const followPoll = 200 * time.Millisecond

func newLog() *cobra.Command {
	var f readFlags
	var selection logFlags
	var follow bool
	cmd := &cobra.Command{
		Use:   "log",
		Short: "Print the log's events, oldest first",
		Long:  "Print the log's events, oldest first. Both ends of a range are included.\n\n" + momentHelp,
		Example: `  edgesync log --pool web --follow
  edgesync log --since "2026-03-01 14:00" --until "2026-03-01 14:10"
  edgesync log --object ingress/shop/storefront --since "3 days ago" -o json`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			defer f.close()
			selected, err := selection.open(cmd, &f)
			if err != nil {
				return err
			}
			if follow && f.archive != nil {
				return errors.New("--follow needs a daemon's data folder, and --data-dir is an archive; leave it out")
			}
			out := bufio.NewWriter(cmd.OutOrStdout())
			defer out.Flush()
			for {
				err := selected.read(func(record *selectedRecord) error {
					printRecord(out, record, f.output)
					return nil
				})
				if errors.Is(err, context.Canceled) {
					return nil
				}
				if err = cmp.Or(err, out.Flush()); err != nil || !follow || selected.done() {
					return err
				}
				select {
				case <-cmd.Context().Done():
					return nil
				case <-time.After(followPoll):
				}
			}
		},
	}
	f.register(cmd)
	selection.register(cmd)
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing as events arrive")
	return cmd
}

func printRecord(w io.Writer, record *selectedRecord, format outputFormat) {
	if format == jsonOutput {
		fmt.Fprintf(w, "%s\n", display.EscapeJSON(record.withReplica(record.withAttribution())))
		return
	}
	e := &record.Event
	text := strings.TrimSpace(history.Subject(e) + "  " + history.Describe(e, record.actor))
	display.Linef(w, "%s", strings.TrimRight(fmt.Sprintf("%5s  %s  %-16s  %s", record.replica.Cite(e.Seq), clock(e.Time), e.Type, text), " "))
}

// withAttribution returns the record's JSON, with what a later record says of its
// actor as one more field.
func (r *selectedRecord) withAttribution() []byte {
	if r.actor.Attribution == nil || r.Attribution != nil {
		return r.JSON
	}
	return withField(r.JSON, "attribution", r.actor.Attribution)
}
