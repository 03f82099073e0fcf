package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/audit"
	"github.com/edgesync/edgesync/internal/display"
)

func newStatus() *cobra.Command {
	var f readFlags
	cmd := &cobra.Command{
		Use:   "status [POOL]",
		Short: "Show each pool's state and problems, or one pool's objects",
		Example: `  edgesync status
  edgesync status web -o json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, pools []string) error {
			log, err := f.open()
			if err != nil {
				return err
			}
			now, err := audit.Now(log)
			if err != nil {
				return err
			}
			status, err := now.Status(time.Now(), pools...)
			if err != nil {
				return err
			}
			running := log.InUse()
			if f.output == jsonOutput {
				return display.JSON(cmd.OutOrStdout(), struct {
					*audit.Status
					Running bool `json:"running"`
				}{status, running})
			}
			noteDaemon(cmd.ErrOrStderr(), status, running)
			return printStatus(cmd.OutOrStdout(), status, len(pools) > 0)
		},
	}
	f.register(cmd)
	return cmd
}

func noteDaemon(w io.Writer, status *audit.Status, running bool) {
	switch {
	case !running:
		display.Linef(w, "note: no daemon is running; this is the state at sequence %d, %s", status.Seq, clock(status.Time))
	case status.Daemon.Stale != "":
		display.Linef(w, "note: nothing is written while the view of the cluster is stale: %s", status.Daemon.Stale)
	case status.Daemon.Held != "":
		display.Linef(w, "note: nothing is written: %s", status.Daemon.Held)
	}
}

// clock writes a time for people, in the local zone.
func clock(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Local().Format("2006-01-02 15:04:05 MST")
}

func printStatus(w io.Writer, status *audit.Status, withObjects bool) error {
	rows := [][]string{{"POOL", "STATE", "OBJECTS", "PROBLEMS", "LAST WRITE", "ADDRESSES"}}
	objects := [][]string{{"OBJECT", "STATE", "ADDRESSES"}}
	var problems []string
	for _, pool := range status.Pools {
		var addresses []string
		for _, f := range pool.Frontends {
			addresses = slices.Concat(addresses, f.Hostnames, f.Private, f.Public)
		}
		slices.Sort(addresses)
		rows = append(rows, []string{
			pool.Name, string(pool.State), strconv.Itoa(len(pool.Objects)), strconv.Itoa(len(pool.Problems)),
			clock(pool.WrittenAt), cell(slices.Compact(addresses)),
		})
		for _, o := range pool.Objects {
			var own []string
			for _, a := range o.Addresses {
				own = append(own, a.String())
			}
			objects = append(objects, []string{o.String(), string(o.State), cell(own)})
		}
		if pool.Failing != "" {
			problems = append(problems, fmt.Sprintf("pool %s: %s", pool.Name, pool.Failing))
		}
		for _, p := range pool.Problems {
			subject := "pool " + pool.Name
			if p.Owner.Name != "" {
				subject = p.Owner.String()
			}
			problems = append(problems, fmt.Sprintf("%s: %s: %s", subject, p.Reason, p.Message))
		}
	}

	if err := display.Table(w, rows); err != nil {
		return err
	}
	if withObjects {
		fmt.Fprintln(w)
		if err := display.Table(w, objects); err != nil {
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
