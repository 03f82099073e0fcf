package plan

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/redact"
)

// PinOf returns the managed part of a version of a pool, which may be from long
// ago. Its credentials are redacted, since a pin is logged and shared.
func PinOf(desired *model.Pool, version *edgelbclient.Pool, revision string) (*events.Pin, error) {
	entries := entriesOf(desired, version)
	entries.CloudProvider = version.CloudProvider
	text, err := redact.Text(entries)
	if err != nil {
		return nil, err
	}
	pin := &events.Pin{Revision: revision, Entries: text, Scope: desired.Settings.Scope}
	holdings, _ := Holdings(model.NamesFor(desired.Settings), entries, func(events.Ref) []string { return nil })
	for _, h := range holdings {
		pin.NodePorts = append(pin.NodePorts, h.NodePorts...)
	}
	slices.Sort(pin.NodePorts)
	pin.NodePorts = slices.Compact(pin.NodePorts)
	for _, s := range entries.Secrets {
		pin.Secrets = append(pin.Secrets, s.Secret)
	}
	return pin, nil
}

// planPinned plans a pool whose pin is in force.
func planPinned(desired *model.Pool, live *edgelbclient.Pool, failed map[string]error) Plan {
	unchanged := func(why events.Problem) Plan {
		return makePlan(desired, live, failed, func(p *planner) {
			p.plan.Problems = append(p.plan.Problems, why)
			for _, o := range p.owners {
				o.treatment = kept
			}
		})
	}
	pin := desired.Pin
	if desired.PinInDoubt {
		return unchanged(model.PinInDoubt(events.Ref{}, desired.Name, pin))
	}
	doc, err := edgelbclient.ParsePool(pin.Entries)
	if err != nil {
		return unchanged(model.RolledBack.Problem(events.Ref{},
			"the pin of pool %q is unreadable (%v), so the pool stays as it is; resume it, or roll back again", desired.Name, err))
	}
	entries := earlierEntries{doc: doc}
	if strings.Contains(pin.Entries, redact.Marker) {
		entries = unredact(model.NamesFor(desired.Settings), doc, originals(desired, live))
	}
	return makePlan(desired, live, failed, func(p *planner) { p.pin(entries) })
}

// pin makes the pinned entries all that the pool has of ours.
func (p *planner) pin(entries earlierEntries) {
	p.pinned = true
	p.pinnedBalancers = entries.doc.CloudProvider.AWS.ELBs
	for ref, o := range p.owners {
		if p.isPinned(ref) {
			o.treatment = gone
		} else if o.treatment == active {
			o.treatment = kept
		}
	}
	p.restore(entries.doc, func(ref events.Ref) bool { return !entries.lost[ref] })

	// These are problems of the pool, for the operator who rolled it back.
	for ref := range entries.lost {
		p.owner(ref).treatment = kept
		p.report(events.Ref{}, model.RolledBack, "%s is not rolled back in pool %q: its entries had a credential "+
			"that neither the log nor the pool has now; change the object itself back, and resume the pool", ref, p.desired.Name)
	}
	for ref := range entries.unchecked {
		if !entries.lost[ref] {
			p.report(events.Ref{}, model.RolledBack, "%s is rolled back in pool %q without its HTTP health check, whose path had a credential "+
				"that neither the object nor the pool has now; put that path back in the object to have the check again", ref, p.desired.Name)
		}
	}
}

// isPinned reports whether the pin decides an owner's entries. It does not for
// a namespace that has come into scope since the rollback.
func (p *planner) isPinned(ref events.Ref) bool {
	return p.pinned && model.InScope(p.desired.Pin.Scope, ref.Namespace)
}
