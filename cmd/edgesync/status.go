package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/controller/admin"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/status"
	"github.com/edgesync/edgesync/internal/text/display"
)

// These are the JSON forms of the status now, and at another moment.
type (
	presentStatus struct {
		*status.Status
		Running bool `json:"running"`
		admin.Health
		Replica string `json:"replica,omitempty"`
	}
	pastStatus struct {
		*status.Status
		Replica string `json:"replica,omitempty"`
	}
)

func newStatus() *cobra.Command {
	var f readFlags
	var wait bool
	var object objectFlag
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "status [POOL]",
		Short: "Show each pool's state and problems, or one pool's objects",
		Long: `Show each pool's revision, how far that is, and whatever needs a person.

With --wait, have the daemon catch up with the cluster, and then wait until an
object, a pool or every pool is live: in sync or, where instances cannot be
checked, published. It fails at once for what is tainted, invalid or pinned.`,
		Example: `  edgesync status
  edgesync status web -o json
  edgesync status --at "yesterday 14:05"
  edgesync status --wait --object ingress/shop/storefront --timeout 2m`,
		Args: takes(0, 1),
		RunE: func(cmd *cobra.Command, pools []string) error {
			hasWaitFlags := object.Name != "" || cmd.Flag("timeout").Changed
			switch {
			case hasWaitFlags && !wait:
				return errors.New("--object and --timeout go with --wait")
			case wait && cmd.Flag("at").Changed:
				return errors.New("--wait is about the present; leave out --at")
			case object.Name != "" && len(pools) > 0:
				return errors.New("both a pool and --object are given; wait for one of them")
			case timeout <= 0:
				return fmt.Errorf("--timeout is %s; give a time to wait, such as 2m", timeout)
			}
			logs, err := f.openLogs(cmd.Context())
			if err != nil {
				return err
			}
			defer f.close()
			if wait && f.archive != nil {
				return errors.New("--wait needs a daemon's data folder, and --data-dir is an archive; leave it out")
			}
			log := logs.Latest().Log
			if wait {
				return (&waiter{log: log, object: object.Ref, pool: cmp.Or(pools...), timeout: timeout}).run(cmd, f.output)
			}
			if cmd.Flag("at").Changed {
				return printPastStatus(cmd, logs, f.output, pools)
			}
			now, err := moment.Now(log)
			if err != nil {
				return err
			}
			st, err := status.Of(now, time.Now(), pools...)
			if err != nil {
				return err
			}
			running := log.InUse()
			health := askHealth(cmd.Context(), log)
			if f.output == jsonOutput {
				return display.JSON(cmd.OutOrStdout(), presentStatus{st, running, health, logs.Latest().Name})
			}
			noteDaemon(cmd.ErrOrStderr(), st, logs.Latest(), running)
			printNotes(cmd.ErrOrStderr(), st.Unread)
			noteHealth(cmd.ErrOrStderr(), health)
			return printStatus(cmd.OutOrStdout(), st, len(pools) > 0)
		},
	}
	f.register(cmd)
	cmd.Flags().String("at", "", "the `moment` to show (default now)")
	cmd.Flags().BoolVar(&wait, "wait", false, "wait until the last changes are live")
	cmd.Flags().Var(&object, "object", "with --wait, wait only for this object")
	cmd.Flags().DurationVar(&timeout, "timeout", 5*time.Minute, "with --wait, how long at most")
	return cmd
}

func printPastStatus(cmd *cobra.Command, logs *moment.Logs, output outputFormat, pools []string) error {
	m, asked, err := momentOf(cmd, logs, "at")
	if err != nil {
		return err
	}
	st, err := status.Of(m, cmp.Or(asked, m.Time), pools...)
	if err != nil {
		return err
	}
	for _, other := range st.Others {
		if err := noteUnsure(cmd, m, other.Name, asked); err != nil {
			return err
		}
	}
	if output == jsonOutput {
		return display.JSON(cmd.OutOrStdout(), pastStatus{st, m.Replica})
	}
	noteDaemon(cmd.ErrOrStderr(), st, moment.Replica{Name: m.Replica}, true)
	return printStatus(cmd.OutOrStdout(), st, len(pools) > 0)
}

func noteDaemon(w io.Writer, st *status.Status, replica moment.Replica, running bool) {
	for i := range st.Pools {
		if pool := &st.Pools[i]; pool.RulesNote != "" {
			display.Linef(w, "note: pool %s: %s", pool.Name, pool.RulesNote)
		}
	}
	switch {
	case !running:
		display.Linef(w, "note: no daemon is running; this is the state at sequence %s, %s", replica.Cite(st.Seq), clock(st.Time))
	case st.Daemon.Stale != "":
		display.Linef(w, "note: nothing is written while the view of the cluster is stale: %s", st.Daemon.Stale)
	case st.Daemon.Held != "":
		display.Linef(w, "note: nothing is written: %s", st.Daemon.Held)
	case st.Daemon.Standby != "":
		display.Linef(w, "note: this replica is a standby: %s", st.Daemon.Standby)
	}
}

// clock writes a time for people, in the local zone.
func clock(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format("2006-01-02 15:04:05 MST")
}

func printStatus(w io.Writer, st *status.Status, withObjects bool) error {
	rows := [][]string{{"POOL", "STATE", "OBJECTS", "PROBLEMS", "REVISION", "ROLLOUT", "PUBLISHED", "ADDRESSES"}}
	objects := [][]string{{"OBJECT", "STATE", "ROLLOUT", "PUBLISHED", "ADDRESSES"}}
	var problems []string
	for _, pool := range st.Pools {
		state := string(pool.State)
		notes := poolNotes(&pool)
		if pool.Pin != nil {
			state += ",pinned"
		}
		problems = slices.Concat(problems, notes, moveNotes(&pool))
		rows = append(rows, []string{
			pool.Name, state, strconv.Itoa(len(pool.Objects)), strconv.Itoa(len(notes)),
			cmp.Or(pool.Rollout.Revision, "-"), cmp.Or(string(pool.Rollout.State), "-"), clock(pool.PublishedAt), cell(pool.Addresses),
		})
		for _, o := range pool.Objects {
			var own []string
			for _, a := range o.Addresses {
				own = append(own, a.String())
			}
			objects = append(objects, []string{o.String(), string(o.State), cmp.Or(string(o.Progress.State), "-"), clock(o.Progress.Published), cell(own)})
		}
	}

	for _, p := range st.Problems {
		problems = append(problems, describeProblem("", p))
	}

	others := [][]string{{"OTHERS' POOL", "API", "REVISION", "RECORDED"}}
	for _, pool := range st.Others {
		others = append(others, []string{pool.Name, pool.APIVersion, pool.Revision, clock(pool.Recorded)})
	}

	var tables [][][]string
	if len(st.Pools) > 0 || len(st.Others) == 0 {
		tables = append(tables, rows)
	}
	if len(st.Pools) > 0 && withObjects {
		tables = append(tables, objects)
	}
	if len(st.Others) > 0 {
		tables = append(tables, others)
	}
	for i, table := range tables {
		if i > 0 {
			fmt.Fprintln(w)
		}
		if err := display.Table(w, table); err != nil {
			return err
		}
	}
	if len(problems) > 0 {
		fmt.Fprintln(w)
	}
	for _, line := range problems {
		display.Linef(w, "%s", line)
	}
	return nil
}

func cell(values []string) string { return cmp.Or(strings.Join(values, ","), "-") }
