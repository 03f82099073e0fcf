package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/diff"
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

func newDiff() *cobra.Command {
	var f readFlags
	var result poolDiff
	cmd := &cobra.Command{
		Use:   "diff POOL --from MOMENT",
		Short: "Print how a pool changed between two moments",
		Long: `Print how a pool changed between two moments: as edgesync wanted it, or with
--applied as Edge-LB had it. The exit code is 0 for no difference, 2 for some,
and 1 for an error.

` + momentHelp,
		Example: `  edgesync diff web --from "2h ago"
  edgesync diff web --applied --from 120 --to 134`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !cmd.Flag("from").Changed {
				return errors.New(`--from is missing; give the moment to compare with, such as --from "2h ago"`)
			}
			logs, err := f.openLogs(cmd.Context())
			if err != nil {
				return err
			}
			defer f.close()
			result.Pool = args[0]
			from, before, err := result.side(cmd, logs, "from")
			if err != nil {
				return err
			}
			to, after, err := result.side(cmd, logs, "to")
			if err != nil {
				return err
			}
			if err := to.CheckPool(result.Pool); err != nil && from.CheckPool(result.Pool) != nil {
				return err
			}

			result.From, result.To = from.Seq, to.Seq
			result.FromReplica, result.ToReplica = from.Replica, to.Replica
			result.Changes = append([]diff.Change{}, diff.Pools(before, after)...)
			if f.output == jsonOutput {
				err = display.JSON(cmd.OutOrStdout(), result)
			} else {
				err = diff.Write(cmd.OutOrStdout(), result.Changes)
			}
			if err == nil && len(result.Changes) > 0 {
				return errDifferences
			}
			return err
		},
	}
	f.register(cmd)
	cmd.Flags().String("from", "", "the earlier `moment`")
	cmd.Flags().String("to", "", "the later `moment` (default now)")
	cmd.Flags().BoolVar(&result.Applied, "applied", false, "compare what Edge-LB had, not what was desired")
	return cmd
}

// side returns the moment that a flag names, and the pool then, which may be nil.
func (d *poolDiff) side(cmd *cobra.Command, logs *moment.Logs, flag string) (*moment.Moment, *edgelbclient.Pool, error) {
	m, asked, err := momentOf(cmd, logs, flag)
	if err == nil && d.Applied {
		err = noteUnsure(cmd, m, d.Pool, asked)
	}
	if err != nil {
		return nil, nil, err
	}
	pool, err := m.Document(d.Pool, d.Applied)
	return m, pool, err
}
