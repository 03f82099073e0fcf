package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/audit"
	"github.com/edgesync/edgesync/internal/model"
	"github.com/edgesync/edgesync/internal/projector"
)

func describeProblem(pool string, p events.Problem) string {
	subject := "pool " + pool
	if p.Owner.Name != "" {
		subject = p.Owner.String()
	}
	return fmt.Sprintf("%s: %s: %s", subject, p.Reason, p.Message)
}

// poolNotes returns a line for each thing about a pool that needs a person.
func poolNotes(pool *audit.PoolStatus) (notes []string) {
	note := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	if pool.Failing != "" {
		note("pool %s: %s", pool.Name, pool.Failing)
	}
	if r := pool.Rollout; r.State != events.InSync && r.Reason != "" {
		note("pool %s: revision %s is %s: %s", pool.Name, r.Revision, r.State, r.Reason)
	}
	if pin := pool.Pin; pin != nil {
		why := ""
		if pin.Reason != "" {
			why = fmt.Sprintf(" (%q)", pin.Reason)
		}
		note("pool %s: PINNED to revision %s by %s at %s%s; changes wait until \"edgesync resume %s\"",
			pool.Name, pin.Revision, pin.By, clock(pin.Made), why, pool.Name)
	}
	for _, t := range pool.Taints {
		note("%s: Tainted: %s; edit it, or run \"edgesync retry %s --object %s\"", t.Ref, t.Reason, pool.Name, typed(t.Ref))
	}
	for _, l := range pool.Leftovers {
		prune := fmt.Sprintf("\"edgesync prune %s --object %s\"", pool.Name, typed(l.Ref))
		switch l.Fate {
		case projector.Held:
			note("%s: Held: it vanished with too many others, and pool %s still serves it; create it again, or run \"edgesync approve\"", l.Ref, pool.Name)
		case projector.Retained:
			note("%s: Retained: it was deleted, and pool %s keeps its entries as it asked; create it again, or run %s", l.Ref, pool.Name, prune)
		case projector.Orphaned:
			note("%s: Orphan: pool %s has its entries, but edgesync never saw it; create it again, or run %s", l.Ref, pool.Name, prune)
		}
	}
	for _, p := range pool.Problems {
		var told bool
		switch model.Reason(p.Reason) {
		case model.RolledBack:
			told = pool.Pin != nil && p.Owner.Name != ""
		case model.Tainted:
			told = slices.ContainsFunc(pool.Taints, func(t audit.Taint) bool { return t.Ref == p.Owner })
		case model.Orphan:
			told = slices.ContainsFunc(pool.Leftovers, func(l projector.Leftover) bool { return l.Ref == p.Owner })
		}
		if !told {
			note("%s", describeProblem(pool.Name, p))
		}
	}
	return notes
}

// typed returns an object's name as --object takes it.
func typed(ref events.Ref) string {
	return strings.ToLower(string(ref.Kind)) + "/" + ref.Namespace + "/" + ref.Name
}
