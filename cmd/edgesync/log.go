package main

import (
	"bufio"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/audit"
	"github.com/edgesync/edgesync/internal/display"
	"github.com/edgesync/edgesync/store"
)

const followPoll = 200 * time.Millisecond

func newLog() *cobra.Command {
	var f readFlags
	var filter audit.Filter
	var object string
	var follow bool
	cmd := &cobra.Command{
		Use:   "log",
		Short: "Print the log's events, oldest first",
		Example: `  edgesync log --pool web --follow
  edgesync log --object ingress/shop/storefront -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			log, err := f.open()
			if err == nil && object != "" {
				filter.Object, err = audit.ParseRef(object)
			}
			if err != nil {
				return err
			}
			out := bufio.NewWriter(cmd.OutOrStdout())
			defer out.Flush()
			for next := events.Seq(1); ; {
				head, err := log.Head()
				if err != nil {
					return err
				}
				for record, err := range log.Records(next, head.Seq) {
					if err != nil || cmd.Context().Err() != nil {
						return err
					}
					if filter.Match(&record.Event) {
						printRecord(out, &record, f.output)
					}
				}
				if err := out.Flush(); err != nil || !follow {
					return err
				}
				next = head.Seq + 1
				select {
				case <-cmd.Context().Done():
					return nil
				case <-time.After(followPoll):
				}
			}
		},
	}
	f.register(cmd)
	cmd.Flags().StringVar(&filter.Pool, "pool", "", "only the events of this `pool`")
	cmd.Flags().StringVar(&object, "object", "", "only the events of this `KIND/NAMESPACE/NAME`, and the writes that it caused")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing as events arrive")
	return cmd
}

func printRecord(w io.Writer, record *store.Record, format outputFormat) {
	if format == jsonOutput {
		fmt.Fprintf(w, "%s\n", display.EscapeJSON(record.JSON))
		return
	}
	e := &record.Event
	text := strings.TrimSpace(audit.Subject(e) + "  " + audit.Describe(e))
	display.Linef(w, "%s", strings.TrimRight(fmt.Sprintf("%5d  %s  %-16s  %s", e.Seq, clock(e.Time), e.Type, text), " "))
}
