package preview

import (
	"bufio"
	"fmt"
	"io"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/diff"
	"github.com/edgesync/edgesync/internal/inspect/impact"
	"github.com/edgesync/edgesync/internal/text/display"
)

// Write prints what Make returned, for people.
func (r *Result) Write(w io.Writer) error {
	out := bufio.NewWriter(w)
	if len(r.Pools) > 0 {
		WriteImpact(out, r.Impact)
		r.writeGuards(out)
		fmt.Fprintln(out)
	}
	r.writeCompanions(out)
	actions := map[events.Action]int{}
	relaunches := 0
	for _, pool := range r.Pools {
		actions[pool.Action]++
		if pool.Relaunch {
			relaunches++
			display.Linef(out, "Pool %s: %s and RELAUNCH, which drops its connections", pool.Name, pool.Action)
		} else {
			display.Linef(out, "Pool %s: %s", pool.Name, pool.Action)
		}
		for _, u := range pool.Uploads {
			display.Linef(out, "+ upload %s to DC/OS as %s", u.Secret, u.Path)
		}
		for _, ref := range pool.Leaving {
			display.Linef(out, "~ %s leaves only when its new pool serves it and --move-drain has passed", ref)
		}
		for _, ref := range pool.Restricted {
			display.Linef(out, "! %s is open to all now: its source ranges start to apply, and other clients are turned away", ref)
		}
		if err := diff.Write(out, pool.Changes); err != nil {
			return err
		}
		fmt.Fprintln(out)
	}
	r.writeProblems(out)
	if len(r.Pools)+len(r.Companions) == 0 {
		display.Linef(out, "Nothing to change: %s in step.", display.Count(len(r.InStep), "pool"))
	} else {
		display.Linef(out, "Pools: %d to create, %d to update (%d with a relaunch), %d to delete, %d in step.",
			actions[events.Create], actions[events.Update], relaunches, actions[events.Delete], len(r.InStep))
	}
	if r.Checks != nil {
		fmt.Fprintln(out)
		r.Checks.Write(out, false)
	}
	return out.Flush()
}

// WriteImpact prints the gravest of the classes with which a preview starts.
func WriteImpact(w io.Writer, classes []impact.Class) {
	const shown = 25
	impact.Write(w, classes, shown)
}

// WriteVerdict prints what Validate returned, for people.
func (r *Result) WriteVerdict(w io.Writer) error {
	out := bufio.NewWriter(w)
	r.writeProblems(out)
	display.Linef(out, "Checked %s: %d invalid.", display.Count(len(r.Checked), "object"), len(r.Invalid))
	return out.Flush()
}

func (r *Result) writeGuards(w io.Writer) {
	for _, pool := range r.Pools {
		for _, guard := range pool.Guards {
			display.Linef(w, "~ In pool %s, %s.", pool.Name, guardEffects[guard])
		}
	}
}

func (r *Result) writeProblems(w io.Writer) {
	for _, p := range r.Problems {
		if p.Owner == (events.Ref{}) {
			display.Linef(w, "! %s: %s", p.Reason, p.Message)
		} else {
			display.Linef(w, "! %s: %s: %s", p.Owner, p.Reason, p.Message)
		}
	}
	for _, ref := range r.Skipped {
		display.Linef(w, "! %s is skipped: its class is not edgesync's", ref)
	}
	if len(r.Problems)+len(r.Skipped) > 0 {
		fmt.Fprintln(w)
	}
}
