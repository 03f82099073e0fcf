package status

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// KeptKind says what keeps an owner's entries as they are.
type KeptKind string

// The reasons why an owner is kept.
const (
	KeptTainted  KeptKind = "tainted"
	KeptHeld     KeptKind = "held"
	KeptRetained KeptKind = "retained"
	KeptOrphan   KeptKind = "orphan"
)

// String returns the kind with a capital, to match the Event reasons beside it.
func (k KeptKind) String() string {
	first := min(1, len(k))
	return strings.ToUpper(string(k[:first])) + string(k[first:])
}

// Kept is an owner whose entries stay as they are until a person acts.
type Kept struct {
	Owner  events.Ref `json:"owner"`
	Kind   KeptKind   `json:"kind"`
	Reason string     `json:"reason"`
	// Advice is how its author mends it, and Command how an operator does.
	Advice  string `json:"advice"`
	Command string `json:"command"`
}

// Detail gives the cause and the next step.
func (k Kept) Detail() string { return fmt.Sprintf("%s; %s, or run %q", k.Reason, k.Advice, k.Command) }

// String says it all in one sentence.
func (k Kept) String() string { return fmt.Sprintf("%s: %s: %s", k.Owner, k.Kind, k.Detail()) }

// Kept returns the pool's taints, and then its leftovers.
func (p *Pool) Kept() (kept []Kept) {
	command := func(verb events.Verb, ref events.Ref) string {
		return fmt.Sprintf("edgesync %s %s --object %s/%s/%s", verb, p.Name, strings.ToLower(string(ref.Kind)), ref.Namespace, ref.Name)
	}
	for _, t := range p.Taints {
		kept = append(kept, Kept{t.Ref, KeptTainted, t.Reason, "edit it", command(events.Retry, t.Ref)})
	}
	for _, l := range p.Leftovers {
		k := Kept{Owner: l.Ref, Advice: "create it again", Command: command(events.Prune, l.Ref)}
		switch l.Fate {
		case projector.Held:
			k.Kind = KeptHeld
			k.Reason = "it vanished with too many others, and pool " + p.Name + " still serves it"
			k.Command = "edgesync approve"
		case projector.Retained:
			k.Kind = KeptRetained
			k.Reason = "it was deleted, and pool " + p.Name + " keeps its entries as it asked"
		case projector.Orphaned:
			k.Kind = KeptOrphan
			k.Reason = "pool " + p.Name + " has its entries, but edgesync never saw it"
		}
		kept = append(kept, k)
	}
	return kept
}

// OtherProblems returns the problems that neither the pin nor [Pool.Kept] tells.
func (p *Pool) OtherProblems() []events.Problem {
	return slices.DeleteFunc(slices.Clone(p.Problems), func(problem events.Problem) bool {
		switch model.Reason(problem.Reason) {
		case model.RolledBack:
			pin := p.PinOf(problem.Owner)
			return pin != nil && problem.Owner.Name != "" && !pin.InDoubt
		case model.Tainted:
			return slices.ContainsFunc(p.Taints, func(t history.Taint) bool { return t.Ref == problem.Owner })
		case model.Orphan:
			return slices.ContainsFunc(p.Leftovers, func(l projector.Leftover) bool { return l.Ref == problem.Owner })
		}
		return false
	})
}

// Safeguards returns a pool's status with only its pins, taints and leftovers,
// which need no plan and so are cheap.
func Safeguards(m *moment.Moment, name string) Pool {
	pool := Pool{Name: name, Taints: []history.Taint{}, Leftovers: append([]projector.Leftover{}, m.State().Leftovers(name)...)}
	for _, d := range m.State().Pins(name) {
		pin := Pin{Object: d.Object(), Revision: d.Pin.Revision, By: d.By, Made: d.Made, Reason: d.Reason}
		if d.Verb == events.Rollback {
			pool.Pin = &pin
			continue
		}
		pin.InDoubt = m.State().InDoubt(d)
		pool.ObjectPins = append(pool.ObjectPins, pin)
	}
	for ref, taint := range m.State().Taints(name) {
		pool.Taints = append(pool.Taints, history.Taint{Ref: ref, Taint: taint})
	}
	slices.SortFunc(pool.Taints, func(a, b history.Taint) int { return a.Compare(b.Ref) })
	return pool
}
