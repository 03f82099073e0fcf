package main

import (
	"io"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/diff"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
)

// poolDiff is the output of "diff -o json".
type poolDiff struct {
	Pool    string        `json:"pool"`
	From    events.Seq    `json:"from"`
	To      events.Seq    `json:"to"`
	Applied bool          `json:"applied"`
	Changes []diff.Change `json:"changes"`
	// FromReplica and ToReplica are whose sequences those are, among several.
	FromReplica string `json:"fromReplica,omitempty"`
	ToReplica   string `json:"toReplica,omitempty"`
}

type poolDiffs struct {
	Pools []poolDiff `json:"pools"`
}

func newDiff() *cobra.Command {
	var f readFlags
	var applied bool
	cmd := &cobra.Command{
		Use:   "diff [POOL] --from MOMENT",
		Short: "Print how a pool, or every pool, changed between two moments",
		Long: `Print how a pool changed between two moments: as edgesync wanted it, or with
--applied as Edge-LB had it. Without a pool, it covers all, others' too. The exit
code is 0 for no difference, 2 for some, and 1 for an error.

` + momentHelp,
		Example: `  edgesync diff web --from "2h ago"
  edgesync diff web --applied --from 120 --to 134`,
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
			diffs, err := diffPools(cmd, logs, args, applied)
			if err != nil {
				return err
			}
			if len(args) == 0 {
				diffs = slices.DeleteFunc(diffs, func(d poolDiff) bool { return len(d.Changes) == 0 })
			}
			w := cmd.OutOrStdout()
			switch {
			case f.output == jsonOutput && len(args) == 0:
				err = display.JSON(w, poolDiffs{diffs})
			case f.output == jsonOutput:
				err = display.JSON(w, diffs[0])
			case len(args) == 0:
				err = printDiffs(w, diffs)
			default:
				err = diff.Write(w, diffs[0].Changes)
			}
			if err == nil && len(diffs) > 0 && len(diffs[0].Changes) > 0 {
				return errDifferences
			}
			return err
		},
	}
	f.register(cmd)
	registerFromTo(cmd)
	cmd.Flags().BoolVar(&applied, "applied", false, "compare what Edge-LB had, not what was desired")
	return cmd
}

// diffPools compares the named pools, or all, between --from and --to.
func diffPools(cmd *cobra.Command, logs *moment.Logs, pools []string, applied bool) ([]poolDiff, error) {
	from, fromAsked, err := momentOf(cmd, logs, "from")
	if err != nil {
		return nil, err
	}
	to, toAsked, err := momentOf(cmd, logs, "to")
	if err != nil {
		return nil, err
	}
	if len(pools) == 0 {
		upcoming, err := history.Upcoming(cmd.Context(), to, toAsked)
		if err != nil {
			return nil, err
		}
		pools = slices.AppendSeq(slices.Concat(from.Pools(), to.Pools()), maps.Keys(upcoming))
		slices.Sort(pools)
	} else if err := to.CheckPool(pools[0]); err != nil && from.CheckPool(pools[0]) != nil {
		return nil, err
	}

	diffs := []poolDiff{}
	for _, pool := range slices.Compact(pools) {
		d := poolDiff{Pool: pool, From: from.Seq, To: to.Seq, Applied: applied, FromReplica: from.Replica, ToReplica: to.Replica}
		before, err := documentAt(cmd, from, fromAsked, pool, applied)
		if err != nil {
			return nil, err
		}
		after, err := documentAt(cmd, to, toAsked, pool, applied)
		if err != nil {
			return nil, err
		}
		d.Changes = append([]diff.Change{}, diff.Pools(before, after)...)
		diffs = append(diffs, d)
	}
	return diffs, nil
}

func printDiffs(w io.Writer, diffs []poolDiff) error {
	if len(diffs) == 0 {
		return diff.Write(w, nil)
	}
	for i, d := range diffs {
		printPoolHeading(w, i, d.Pool)
		if err := diff.Write(w, d.Changes); err != nil {
			return err
		}
	}
	return nil
}
