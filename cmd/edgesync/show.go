package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/text/display"
)

func newShow() *cobra.Command {
	var f readFlags
	var applied bool
	cmd := &cobra.Command{
		Use:   "show POOL",
		Short: "Print a pool as an Edge-LB V2 document, now or at a past moment",
		Long: `Print a pool as edgesync wanted it, others' entries included, or with --applied
as it was last read from Edge-LB. Credentials are redacted. The output is JSON.

` + momentHelp,
		Example: `  edgesync show web
  edgesync show web --applied --at "2026-03-01 14:05"`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			name := args[0]
			logs, err := f.openLogs(cmd.Context())
			if err != nil {
				return err
			}
			defer f.close()
			moment, asked, err := momentOf(cmd, logs, "at")
			if err != nil {
				return err
			}
			if err := moment.CheckPool(name); err != nil {
				return err
			}
			pool, err := documentAt(cmd, moment, asked, name, applied)
			if err != nil {
				return err
			}
			if pool == nil {
				absence := "is not to exist"
				switch {
				case !moment.State().Knows(name):
					absence = "is not in Edge-LB, or not recorded yet,"
				case applied:
					absence = "is not in Edge-LB"
				}
				return fmt.Errorf("pool %q %s at sequence %d; \"edgesync status %[1]s\" says why, and \"edgesync history %[1]s\" when it was there", name, absence, moment.Seq)
			}
			return display.JSON(cmd.OutOrStdout(), pool)
		},
	}
	f.register(cmd)
	cmd.Flags().String("at", "", "the `moment` to show (default now)")
	cmd.Flags().BoolVar(&applied, "applied", false, "print what Edge-LB had, not what was desired")
	return cmd
}
