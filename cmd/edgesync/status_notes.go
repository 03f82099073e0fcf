package main

import (
	"fmt"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/status"
)

func describeProblem(pool string, p events.Problem) string {
	subject := "pool " + pool
	if p.Owner.Name != "" {
		subject = p.Owner.String()
	}
	return fmt.Sprintf("%s: %s: %s", subject, p.Reason, p.Message)
}

// poolNotes returns a line for each thing about a pool that needs a person.
func poolNotes(pool *status.Pool) (notes []string) {
	note := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	if pool.Failing != "" {
		note("pool %s: %s", pool.Name, pool.Failing)
	}
	if r := pool.Rollout; r.State != events.InSync && r.Reason != "" {
		note("pool %s: revision %s is %s: %s", pool.Name, r.Revision, r.State, r.Reason)
	}
	for _, pin := range pool.Pins() {
		why := ""
		if pin.Reason != "" {
			why = fmt.Sprintf(" (%q)", pin.Reason)
		}
		note("%s: PINNED to revision %s by %s at %s%s; changes wait until %q",
			pin.Subject(pool.Name), pin.Revision, pin.By, clock(pin.Made), why, pin.Command(pool.Name))
	}
	for _, kept := range pool.Kept() {
		note("%s", kept)
	}
	for _, p := range pool.OtherProblems() {
		note("%s", describeProblem(pool.Name, p))
	}
	return notes
}

// moveNotes say when the objects that are moving out of a pool leave it.
func moveNotes(pool *status.Pool) (notes []string) {
	for _, o := range pool.Objects {
		if o.MovesTo == "" {
			continue
		}
		when := "once that serves it and the drain has passed"
		if !o.Progress.DrainEnds.IsZero() {
			when = "at " + clock(o.Progress.DrainEnds)
		}
		notes = append(notes, fmt.Sprintf("%s: moving to pool %s; it leaves pool %s %s", o.Ref, o.MovesTo, pool.Name, when))
	}
	return notes
}
