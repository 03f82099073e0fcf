package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/diff"
	"github.com/edgesync/edgesync/internal/inspect/impact"
	"github.com/edgesync/edgesync/internal/inspect/preview"
	"github.com/edgesync/edgesync/internal/text/display"
)

func printProposal(w io.Writer, result *decided) error {
	for _, d := range result.Decisions {
		switch {
		case d.Verb == events.Rollback:
			display.Linef(w, "Pin pool %s to revision %s.", d.Pool, d.Pin.Revision)
		case d.Verb == events.Resume:
			display.Linef(w, "Lift the pin of pool %s.", d.Pool)
		case d.Verb == events.RollbackObject:
			display.Linef(w, "Pin one object of pool %s to revision %s:", d.Pool, d.Pin.Revision)
		case d.Verb == events.ResumeObject:
			display.Linef(w, "Lift the pin of one object of pool %s:", d.Pool)
		case d.Verb == events.Retry:
			display.Linef(w, "Send %s again:", display.Count(len(d.Owners), "tainted object"))
		case len(d.Owners) == 0:
			display.Linef(w, "Delete the empty pool %s.", d.Pool)
		default:
			display.Linef(w, "Remove the entries of %s:", display.Count(len(d.Owners), "object"))
		}
		for _, ref := range d.Owners {
			display.Linef(w, "  %s", ref)
		}
	}
	var classes []impact.Class
	for _, e := range result.Pools {
		classes = append(classes, e.Impact...)
	}
	impact.Sort(classes)
	fmt.Fprintln(w)
	preview.WriteImpact(w, classes)
	for _, e := range result.Pools {
		printNamespaces(w, &e)
		fmt.Fprintln(w)
		if e.Relaunch {
			display.Linef(w, "Pool %s: %s and RELAUNCH, which drops its connections", e.Pool, e.Action)
		} else {
			display.Linef(w, "Pool %s: %s", e.Pool, cmp.Or(string(e.Action), "no write"))
		}
		if err := diff.Write(w, e.Changes); err != nil {
			return err
		}
		for _, p := range e.Problems {
			display.Linef(w, "! %s", describeProblem(e.Pool, p))
		}
	}
	fmt.Fprintln(w)
	return nil
}

// printNamespaces says whom the rollback of a whole pool affects, if that is more
// than one team.
func printNamespaces(w io.Writer, e *preview.Effect) {
	affected := slices.Concat(e.Namespaces, e.Waiting)
	slices.Sort(affected)
	if len(slices.Compact(affected)) < 2 {
		return
	}
	fmt.Fprintln(w)
	display.Linef(w, "Namespaces whose entries change: %s", cmp.Or(strings.Join(e.Namespaces, ", "), "none"))
	display.Linef(w, "Namespaces whose releases wait: %s", cmp.Or(strings.Join(e.Waiting, ", "), "none"))
	display.Linef(w, "To roll back one object alone, add --object KIND/NS/NAME.")
}
