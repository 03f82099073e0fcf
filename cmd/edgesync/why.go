package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/why"
	"github.com/edgesync/edgesync/internal/text/display"
)

func newWhy() *cobra.Command {
	var f readFlags
	var question why.Question
	cmd := &cobra.Command{
		Use:   "why URL",
		Short: "Explain where a request goes or went, what made it so, and since when",
		Long: `Follow a request through the pools that were served: name the frontend, rule,
Service and owner, the event that last changed where it goes, when Edge-LB took
that, and the rules that lost. A URL with no scheme stands for HTTP and HTTPS.

` + momentHelp,
		Example: `  edgesync why shop.example/cart --at "last tuesday 14:05"
  edgesync why https://shop.example:8443/ --pool web
  edgesync why tcp://:5432 -o json`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if question.URL, err = routing.ParseURL(args[0]); err != nil {
				return err
			}
			logs, err := f.openLogs(cmd.Context())
			if err != nil {
				return err
			}
			defer f.close()
			var m *moment.Moment
			if m, question.Asked, err = momentOf(cmd, logs, "at"); err != nil {
				return err
			}
			explanation, err := why.Explain(cmd.Context(), m, question)
			if err != nil {
				return err
			}
			if note := explanation.Note(); note != "" {
				display.Linef(cmd.ErrOrStderr(), "note: %s; --pool picks one", note)
			}
			if f.output == jsonOutput {
				return display.JSON(cmd.OutOrStdout(), explanation)
			}
			return printExplanation(cmd.OutOrStdout(), explanation)
		},
	}
	f.register(cmd)
	cmd.Flags().String("at", "", "the `moment` to ask about (default now)")
	cmd.Flags().StringVar(&question.Pool, "pool", "", "look at this `pool` alone")
	return cmd
}

func printExplanation(w io.Writer, x *why.Explanation) error {
	for i := range x.Answers {
		a := &x.Answers[i]
		if i > 0 {
			fmt.Fprintln(w)
		}
		display.Linef(w, "%s %s", a.URL, a.Verdict())
		var rows [][]string
		for _, fact := range a.Facts() {
			rows = append(rows, []string{"  " + fact.Label, fact.Text})
		}
		if x.Replica != "" {
			rows = append(rows, []string{"  replica", fmt.Sprintf("%s, whose sequences these are, as in %[1]s:%d", x.Replica, x.Seq)})
		}
		if err := display.Table(w, rows); err != nil {
			return err
		}
	}
	if len(x.Unplaced) > 0 {
		fmt.Fprintln(w, "\nIn no pool:")
	}
	for _, loser := range x.Unplaced {
		display.Linef(w, "  %s", loser)
	}
	return nil
}
