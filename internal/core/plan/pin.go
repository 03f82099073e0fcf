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
	entries := entriesOf(desired, version, everyOwner)
	entries.CloudProvider = version.CloudProvider
	return pinOf(desired, entries, revision)
}

// OwnersIn returns the owners that have routes in a pin, and their canaries, in order.
func OwnersIn(settings events.Settings, pin *events.Pin) (owners []events.Ref) {
	doc, err := edgelbclient.ParsePool(pin.Entries)
	if err != nil {
		return nil
	}
	names := model.NamesFor(settings)
	for i := range doc.HAProxy.Backends {
		if canary, ref := canaryIn(names, &doc.HAProxy.Backends[i]); canary != nil {
			owners = append(owners, ref)
		}
	}
	holdings, _ := Holdings(names, doc, func(events.Ref) []string { return nil })
	for _, h := range holdings {
		if len(h.Frontends) > 0 {
			owners = append(owners, h.Owner)
		}
	}
	slices.SortFunc(owners, events.Ref.Compare)
	return slices.Compact(owners)
}

func pinOf(desired *model.Pool, entries *edgelbclient.Pool, revision string) (*events.Pin, error) {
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
			for ref, o := range p.owners {
				deleted := o.treatment == gone && desired.Unpinned[ref]
				if !deleted && o.Pin == nil {
					o.treatment = kept
				}
			}
		})
	}
	pin := desired.Pin
	if desired.PinInDoubt {
		return unchanged(model.PinInDoubt(events.Ref{}, desired.Name, pin))
	}
	entries, err := pinnedEntries(desired, live, pin)
	if err != nil {
		return unchanged(model.RolledBack.Problem(events.Ref{},
			"the pin of pool %q is unreadable (%v), so the pool stays as it is; resume it, or roll back again", desired.Name, err))
	}
	return makePlan(desired, live, failed, func(p *planner) { p.pin(entries) })
}

// pinnedEntries reads a pin, and puts its redacted values back.
func pinnedEntries(desired *model.Pool, live *edgelbclient.Pool, pin *events.Pin) (earlierEntries, error) {
	doc, err := edgelbclient.ParsePool(pin.Entries)
	if err != nil || !strings.Contains(pin.Entries, redact.Marker) {
		return earlierEntries{doc: doc}, err
	}
	return unredact(model.NamesFor(desired.Settings), doc, originals(desired, live)), nil
}

// pin makes the pinned entries all that the pool has of ours, but for those of
// objects that have left the pin or have their own.
func (p *planner) pin(entries earlierEntries) {
	p.pinned = true
	p.verbatim = len(p.desired.Unpinned) == 0 && len(p.desired.Pins()) == 1
	p.pinnedBalancers = entries.doc.CloudProvider.AWS.ELBs
	for ref, o := range p.owners {
		switch {
		case o.Pin != nil:
		case p.isPinned(ref), p.desired.Unpinned[ref]: // one that is made again waits, like any new one
			o.treatment = gone
		case o.treatment == active:
			o.treatment = kept
		}
	}
	p.restorePinned(entries, func(ref events.Ref) bool {
		hasOwnPin := p.owners[ref] != nil && p.owners[ref].Pin != nil
		return !hasOwnPin && !p.desired.Unpinned[ref]
	})
}

// restorePinned is restore, for entries that may have lost a credential.
func (p *planner) restorePinned(entries earlierEntries, chosen func(events.Ref) bool) {
	p.restore(p.withoutDeletedCanaries(entries.doc), func(ref events.Ref) bool { return chosen(ref) && !entries.lost[ref] })

	// These are problems of the pool, for the operator who rolled it back.
	for ref := range entries.lost {
		if !chosen(ref) {
			continue
		}
		p.owner(ref).treatment = kept
		p.report(events.Ref{}, model.RolledBack, "%s is not rolled back in pool %q: its entries had a credential "+
			"that neither the log nor the pool has now; change the object itself back, and lift the pin", ref, p.desired.Name)
	}
	for ref := range entries.unchecked {
		if chosen(ref) && !entries.lost[ref] {
			p.report(events.Ref{}, model.RolledBack, "%s is rolled back in pool %q without its HTTP health check, whose path had a credential "+
				"that neither the object nor the pool has now; put that path back in the object to have the check again", ref, p.desired.Name)
		}
	}
}

// isPinned reports whether the pin decides an owner's entries. It does not for
// a namespace that has come into scope since the rollback, nor for an object that
// has been deleted since: if the log missed that, its entries are orphans.
func (p *planner) isPinned(ref events.Ref) bool {
	return p.pinned && !p.desired.Unpinned[ref] && model.InScope(p.desired.Pin.Scope, ref.Namespace)
}
