package projector

import (
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
)

// applyShared folds in what another replica has told this one.
func (s *State) applyShared(e *events.Event) {
	if e.Type == events.TaintLifted {
		if o := s.owners[e.Object.Ref]; o != nil {
			o.Taint = nil
			s.touch(o)
		}
		return
	}
	for _, ref := range e.Owners {
		switch o := s.owners[ref]; {
		case o == nil && e.Type == events.RemovalsSeen:
			s.owners[ref] = newOwner(ownerFacts{Ref: ref, Left: e.Time})
		case o != nil && !o.present() && e.Type == events.RemovalsRetained:
			o.Fate = Retained
		default:
			continue
		}
		s.touch(s.owners[ref])
	}
}

// Safeguards is what a replica has to be told if it has missed it, since neither
// the cluster nor the pools show it.
type Safeguards struct {
	// Taints are those in force.
	Taints []OwnerTaint
	// Departures are the owners that are gone while a pool still serves them.
	Departures []Departure
}

// OwnerTaint is a taint, and the pool that refused it.
type OwnerTaint struct {
	Owner events.Ref
	Pool  string
	events.Taint
}

// Departure is an owner that is gone. With no Fate, its entries are to go too.
type Departure struct {
	Owner events.Ref
	Fate  Fate
	Since time.Time
}

// Safeguards returns the taints and departures, in the order of their owners.
func (s *State) Safeguards() (all Safeguards) {
	for ref, o := range s.owners {
		if taint := s.taint(o); taint != nil {
			pool := o.Target
			if pool == "" && len(s.poolsOf[ref]) > 0 {
				pool = s.poolsOf[ref][0]
			}
			all.Taints = append(all.Taints, OwnerTaint{ref, pool, *taint})
		}
		if !o.present() && s.served(ref) {
			all.Departures = append(all.Departures, Departure{ref, o.Fate, o.Left})
		}
	}
	slices.SortFunc(all.Taints, func(a, b OwnerTaint) int { return a.Owner.Compare(b.Owner) })
	slices.SortFunc(all.Departures, func(a, b Departure) int { return a.Owner.Compare(b.Owner) })
	return all
}

func (s *State) served(ref events.Ref) bool {
	for _, name := range s.poolsOf[ref] {
		if s.pools[name].serves(ref) {
			return true
		}
	}
	return false
}

// FateOf returns what becomes of the entries of an owner that has no object: ""
// if they go, and Orphaned if the log does not know it.
func (s *State) FateOf(ref events.Ref) (fate Fate, gone bool) {
	o := s.owners[ref]
	if o == nil {
		return Orphaned, true
	}
	return o.Fate, !o.present()
}
