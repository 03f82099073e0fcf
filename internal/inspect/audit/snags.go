package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
)

// SnagKind says what keeps an owner's entries as they are.
type SnagKind string

// The kinds of snag.
const (
	TaintedSnag  SnagKind = "tainted"
	HeldSnag     SnagKind = "held"
	RetainedSnag SnagKind = "retained"
	OrphanSnag   SnagKind = "orphan"
)

// String returns the kind with a capital, as it stands among Event reasons in text.
func (k SnagKind) String() string {
	first := min(1, len(k))
	return strings.ToUpper(string(k[:first])) + string(k[first:])
}

// Snag is an owner whose entries stay as they are until a person acts.
type Snag struct {
	Owner  events.Ref `json:"owner"`
	Kind   SnagKind   `json:"kind"`
	Reason string     `json:"reason"`
	// Advice is how its author mends it, and Command how an operator does.
	Advice  string `json:"advice"`
	Command string `json:"command"`
}

// Detail gives the cause and the next step.
func (s Snag) Detail() string { return fmt.Sprintf("%s; %s, or run %q", s.Reason, s.Advice, s.Command) }

// String says it all in one sentence.
func (s Snag) String() string { return fmt.Sprintf("%s: %s: %s", s.Owner, s.Kind, s.Detail()) }

// Snags returns the pool's taints, and then its leftovers.
func (p *PoolStatus) Snags() (snags []Snag) {
	command := func(verb events.Verb, ref events.Ref) string {
		return fmt.Sprintf("edgesync %s %s --object %s/%s/%s", verb, p.Name, strings.ToLower(string(ref.Kind)), ref.Namespace, ref.Name)
	}
	for _, t := range p.Taints {
		snags = append(snags, Snag{t.Ref, TaintedSnag, t.Reason, "edit it", command(events.Retry, t.Ref)})
	}
	for _, l := range p.Leftovers {
		s := Snag{Owner: l.Ref, Advice: "create it again", Command: command(events.Prune, l.Ref)}
		switch l.Fate {
		case projector.Held:
			s.Kind = HeldSnag
			s.Reason = "it vanished with too many others, and pool " + p.Name + " still serves it"
			s.Command = "edgesync approve"
		case projector.Retained:
			s.Kind = RetainedSnag
			s.Reason = "it was deleted, and pool " + p.Name + " keeps its entries as it asked"
		case projector.Orphaned:
			s.Kind = OrphanSnag
			s.Reason = "pool " + p.Name + " has its entries, but edgesync never saw it"
		}
		snags = append(snags, s)
	}
	return snags
}

// OtherProblems returns the problems that neither the pin nor a snag tells.
func (p *PoolStatus) OtherProblems() []events.Problem {
	return slices.DeleteFunc(slices.Clone(p.Problems), func(problem events.Problem) bool {
		switch model.Reason(problem.Reason) {
		case model.RolledBack:
			return p.Pin != nil && problem.Owner.Name != ""
		case model.Tainted:
			return slices.ContainsFunc(p.Taints, func(t Taint) bool { return t.Ref == problem.Owner })
		case model.Orphan:
			return slices.ContainsFunc(p.Leftovers, func(l projector.Leftover) bool { return l.Ref == problem.Owner })
		}
		return false
	})
}

// safeguards returns a pool's status with only its pin, taints and leftovers,
// which take no plan to find.
func (m *Moment) safeguards(name string) PoolStatus {
	pool := PoolStatus{Name: name, Taints: []Taint{}, Leftovers: append([]projector.Leftover{}, m.state.Leftovers(name)...)}
	if d := m.state.Pin(name); d != nil {
		pool.Pin = &Pin{Revision: d.Pin.Revision, By: d.By, Made: d.Made, Reason: d.Reason}
	}
	for ref, taint := range m.state.Taints(name) {
		pool.Taints = append(pool.Taints, Taint{ref, taint})
	}
	slices.SortFunc(pool.Taints, func(a, b Taint) int { return a.Compare(b.Ref) })
	return pool
}
