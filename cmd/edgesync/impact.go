package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/inspect/impact"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
)

func newImpact() *cobra.Command {
	var f readFlags
	cmd := &cobra.Command{
		Use:   "impact [POOL] --from MOMENT",
		Short: "List the requests that fare differently at two moments",
		Long: `List every class of request that fares differently at two moments, in one pool or
in all: sent elsewhere, newly or no longer served, redirected, or opened or closed
to clients. Each has an example, its fate before and after, and the cause. The
exit code is 0 for no difference, 2 for some, and 1 for an error.

` + momentHelp,
		Example: `  edgesync impact --from "2h ago"
  edgesync impact web --from 120 --to 134`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flag("from").Changed {
				return errNoFrom
			}
			logs, err := f.openLogs(cmd.Context())
			if err != nil {
				return err
			}
			defer f.close()
			from, err := endOf(cmd, logs, "from")
			if err != nil {
				return err
			}
			to, err := endOf(cmd, logs, "to")
			if err != nil {
				return err
			}
			report, err := impact.Between(cmd.Context(), from, to, cmp.Or(args...))
			if err != nil {
				return err
			}

			printNotes(cmd.ErrOrStderr(), report.Unsure)
			if f.output == jsonOutput {
				err = display.JSON(cmd.OutOrStdout(), report)
			} else {
				impact.Write(cmd.OutOrStdout(), report.Classes, len(report.Classes))
			}
			if err == nil && len(report.Classes) > 0 {
				return errDifferences
			}
			return err
		},
	}
	f.register(cmd)
	registerFromTo(cmd)
	return cmd
}

// endOf is [momentOf] without the warnings, which the report has.
func endOf(cmd *cobra.Command, logs *moment.Logs, flag string) (impact.End, error) {
	point, err := pointOf(cmd, logs, flag)
	if err != nil {
		return impact.End{}, err
	}
	m, err := point.Moment()
	return impact.End{Moment: m, Asked: point.Time}, err
}
