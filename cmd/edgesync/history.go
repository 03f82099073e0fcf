package main

import (
	"cmp"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
)

// textCauses is how many of a revision's causes are printed for people.
const textCauses = 10

// poolHistory is the output of "history -o json".
type poolHistory struct {
	Pool      string             `json:"pool"`
	Revisions []history.Revision `json:"revisions"`
}

type poolHistories struct {
	Pools []poolHistory `json:"pools"`
}

func newHistory() *cobra.Command {
	var f readFlags
	var query history.Query
	cmd := &cobra.Command{
		Use:   "history [POOL]",
		Short: "List a pool's revisions, each with its causes, outcome and state",
		Long: `List each write to a pool, and each change that someone else made, oldest first.
A revision is named after its content, so a name comes back when the content
does. SEQ is the moment to give "show" and "diff". A deleted pool keeps its history.
Without a pool, it lists each in turn, others' too.`,
		Example: `  edgesync history web
  edgesync history web --last 5 -o json`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if query.Limit < 0 {
				return fmt.Errorf("--last is %d; give a number of revisions, or 0 for all", query.Limit)
			}
			logs, err := f.openLogs(cmd.Context())
			if err != nil {
				return err
			}
			defer f.close()
			if f.output == textOutput {
				query.Causes = textCauses
			}
			if len(args) == 0 {
				return printAllHistories(cmd, logs, query, f.output)
			}
			query.Pool = args[0]
			revisions, err := history.JoinedRevisions(cmd.Context(), logs, query)
			if err == nil && len(revisions) == 0 {
				var now *moment.Moment
				if now, err = moment.Now(logs.Latest().Log); err == nil {
					err = now.CheckPool(query.Pool)
				}
			}
			switch {
			case err != nil:
				return err
			case f.output == jsonOutput:
				return display.JSON(cmd.OutOrStdout(), poolHistory{query.Pool, append([]history.Revision{}, revisions...)})
			case len(revisions) == 0:
				display.Linef(cmd.ErrOrStderr(), "note: the log keeps no revision of pool %q", query.Pool)
			default:
				printHistory(cmd.OutOrStdout(), revisions)
			}
			return nil
		},
	}
	f.register(cmd)
	cmd.Flags().IntVar(&query.Limit, "last", 0, "only the last `N` revisions of a pool")
	return cmd
}

func printAllHistories(cmd *cobra.Command, logs *moment.Logs, query history.Query, output outputFormat) error {
	pools, err := logs.PoolNames()
	if err != nil {
		return err
	}
	histories := []poolHistory{}
	for _, query.Pool = range pools {
		revisions, err := history.JoinedRevisions(cmd.Context(), logs, query)
		if err != nil {
			return err
		}
		if len(revisions) > 0 {
			histories = append(histories, poolHistory{query.Pool, revisions})
		}
	}
	if output == jsonOutput {
		return display.JSON(cmd.OutOrStdout(), poolHistories{histories})
	}
	if len(histories) == 0 {
		display.Linef(cmd.ErrOrStderr(), "note: the log keeps no revision of any pool")
	}
	for i, h := range histories {
		printPoolHeading(cmd.OutOrStdout(), i, h.Pool)
		printHistory(cmd.OutOrStdout(), h.Revisions)
	}
	return nil
}

// printPoolHeading starts the part of the output that is about the nth pool.
func printPoolHeading(w io.Writer, n int, pool string) {
	if n > 0 {
		fmt.Fprintln(w)
	}
	display.Linef(w, "Pool %s:", pool)
}

func printHistory(w io.Writer, revisions []history.Revision) {
	last := revisions[len(revisions)-1]
	seqWidth := len("SEQ")
	for i := range revisions {
		seqWidth = max(seqWidth, len(revisions[i].Cite()))
	}
	row := func(seq, time, revision, action, outcome, state any) {
		display.Linef(w, "%*v  %-*v  %-12v  %-6v  %-11v  %v", seqWidth, seq, len(clock(last.Time)), time, revision, action, outcome, state)
	}
	detail := func(text any) { display.Linef(w, "%*s    %v", seqWidth, "", text) }

	row("SEQ", "TIME", "REVISION", "ACTION", "OUTCOME", "STATE")
	for i := range revisions {
		r := &revisions[i]
		row(r.Cite(), clock(r.Time), cmp.Or(r.ID, "-"), cmp.Or(r.Action, "-"), r.Outcome, cmp.Or(r.State, "-"))
		for _, cause := range r.Causes {
			detail(cause)
		}
		if r.MoreCauses > 0 {
			detail(fmt.Sprintf("and %d more, which -o json lists", r.MoreCauses))
		}
		for _, remark := range r.Remarks() {
			detail(remark)
		}
	}
}
