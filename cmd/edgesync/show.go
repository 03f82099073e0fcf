package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/audit"
	"github.com/edgesync/edgesync/internal/display"
)

func newShow() *cobra.Command {
	var f readFlags
	var applied bool
	cmd := &cobra.Command{
		Use:   "show POOL",
		Short: "Print a pool as an Edge-LB V2 document",
		Long: `Print a pool as edgesync wants it, others' entries included, or with --applied
as it was last read from Edge-LB. Credentials are redacted. The output is JSON.`,
		Example: `  edgesync show web
  edgesync show web --applied`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			log, err := f.open()
			if err != nil {
				return err
			}
			moment, err := audit.Now(log)
			if err != nil {
				return err
			}
			pool, err := poolAt(moment, args[0], applied)
			if err != nil {
				return err
			}
			return display.JSON(cmd.OutOrStdout(), pool)
		},
	}
	f.register(cmd)
	cmd.Flags().BoolVar(&applied, "applied", false, "print what Edge-LB had, not what was desired")
	return cmd
}

func poolAt(moment *audit.Moment, name string, applied bool) (*edgelbclient.Pool, error) {
	if applied {
		pool, err := moment.Applied(name)
		if err == nil && pool == nil {
			err = fmt.Errorf("pool %q is not in Edge-LB at sequence %d; \"edgesync status %s\" says why", name, moment.Seq, name)
		}
		return pool, err
	}
	next, err := moment.Plan(name)
	if err == nil && next.Next == nil {
		err = fmt.Errorf("pool %q is not to exist at sequence %d; \"edgesync status %s\" says why", name, moment.Seq, name)
	}
	return next.Next, err
}
