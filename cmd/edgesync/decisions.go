package main

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/inspect/preview"
)

func newRollback() *cobra.Command {
	var f decideFlags
	var to string
	var object objectFlag
	cmd := &cobra.Command{
		Use:   "rollback POOL --to REV",
		Short: "Pin one object, or the managed part of a pool, to an earlier revision",
		Long: `Show what would change, ask, and then pin the managed part of a pool to a
revision that "edgesync history" lists. Unmanaged entries stay as they are now.
Changes to the pool's objects wait until "edgesync resume"; deletions do not.
With --object, only that object is pinned, and all others go on changing.

REV is 4 or more characters of a revision, or a sequence for what was live then.
A revision that never was live, was tainted or has lost its certificates is
refused. A backend whose node port another Service has taken is disabled.`,
		Example: `  edgesync rollback web --to 3f9c --reason "checkout is down"
  edgesync rollback web --object ingress/shop/storefront --to 3f9c
  edgesync rollback web --to 1042 --dry-run`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if to == "" {
				return errors.New("--to is required; give it a revision or a sequence from \"edgesync history POOL\"")
			}
			return f.decide(cmd, "", func(p *preview.Proposal) error { return p.Rollback(args[0], object.Ref, to) })
		},
	}
	f.register(cmd)
	cmd.Flags().StringVar(&to, "to", "", "the `revision`, or a sequence (required)")
	cmd.Flags().Var(&object, "object", "only this object")
	return cmd
}

func newResume() *cobra.Command {
	var f decideFlags
	var object objectFlag
	cmd := &cobra.Command{
		Use:   "resume POOL",
		Short: "Lift the pin of a pool or of one object, so that changes go through again",
		Example: `  edgesync resume web --dry-run
  edgesync resume web --object ingress/shop/storefront --reason "the Ingress is mended"`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			nothing := cmp.Or(object.String(), "Pool "+args[0]) + " is not pinned."
			return f.decide(cmd, nothing, func(p *preview.Proposal) error { return p.Resume(args[0], object.Ref) })
		},
	}
	f.registerWithoutPrompt(cmd)
	cmd.Flags().Var(&object, "object", "lift this object's own pin")
	return cmd
}

func newRetry() *cobra.Command {
	var f decideFlags
	var object objectFlag
	cmd := &cobra.Command{
		Use:   "retry POOL",
		Short: "Send a pool's tainted objects again",
		Long: `End the taints in a pool, or one object's, for when the cause was outside the
object and has been mended. A version that is refused again is tainted again.`,
		Example: `  edgesync retry web
  edgesync retry web --object ingress/shop/storefront`,
		Args: takes(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return f.decide(cmd, fmt.Sprintf("Nothing in pool %s is tainted.", args[0]),
				func(p *preview.Proposal) error { return p.Retry(args[0], object.Ref) })
		},
	}
	f.registerWithoutPrompt(cmd)
	cmd.Flags().Var(&object, "object", "only this object")
	return cmd
}

func newApprove() *cobra.Command {
	var f decideFlags
	cmd := &cobra.Command{
		Use:   "approve",
		Short: "Let held removals go ahead",
		Long: `Show the removals that are held because too many objects vanished unseen, ask,
and then let just those go ahead. To keep an object's routes, create it again.`,
		Example: `  edgesync approve --dry-run
  edgesync approve --reason "the staging namespaces are gone for good"`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.decide(cmd, "No removal is held.", func(p *preview.Proposal) error {
				p.Approve()
				return nil
			})
		},
	}
	f.register(cmd)
	return cmd
}

func newPrune() *cobra.Command {
	var f decideFlags
	var object objectFlag
	cmd := &cobra.Command{
		Use:   "prune [POOL]",
		Short: "Remove orphans, retained entries and empty pools",
		Long: `Show the entries that have no object any more, and the empty pools that edgesync
did not create; ask; and then remove them. An object goes from every pool that
has it. Held removals need "edgesync approve" instead.`,
		Example: `  edgesync prune --dry-run
  edgesync prune web --object ingress/shop/old-storefront`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 && args[0] == "" {
				return errors.New("the pool's name is empty; name a pool, or leave it out to prune all")
			}
			return f.decide(cmd, "Nothing to prune.", func(p *preview.Proposal) error { return p.Prune(cmp.Or(args...), object.Ref) })
		},
	}
	f.register(cmd)
	cmd.Flags().Var(&object, "object", "only this object")
	return cmd
}
