package projector

import (
	"slices"

	"github.com/edgesync/edgesync/events"
)

// Fate says why an owner that is gone still has its entries.
type Fate string

const (
	// Retained is an owner that asked for its entries to outlive it.
	Retained Fate = "retained"
	// Held is a held removal: the owner vanished along with too many others.
	Held Fate = "held"
	// Orphaned is an owner that the log never knew.
	Orphaned Fate = "orphan"
)

func (s *State) applyHeldRemovals(e *events.Event) {
	for _, ref := range e.Owners {
		if o := s.owners[ref]; o != nil && !o.present() && o.Fate == "" {
			o.Fate = Held
			s.touch(o)
		}
	}
}

// learnRetention retains an owner that is gone, if a version of a pool is the first
// that this log hears of its asking for that. A note that the log knew already
// counts for nothing: the owner has withdrawn it since, or has been pruned.
func (s *State) learnRetention(p *pool, h events.Holding, e *events.Event) {
	isNew := h.Retain && !p.entries[h.Owner].Retain
	ownWrite := e.Outcome != nil && e.Outcome.Result == events.Applied
	// A pin brings back the notes of its time.
	if !isNew || ownWrite || s.ObjectPin(h.Owner) != nil || p.Pin != nil {
		return
	}
	o := s.owners[h.Owner]
	if o == nil {
		o = newOwner(ownerFacts{Ref: h.Owner, Left: e.Time})
		s.owners[h.Owner] = o
	}
	released := len(o.Withdraw) > 0
	if !o.present() && !released {
		o.Fate = Retained
		s.touch(o)
	}
}

// Leftover is an owner that has entries in a pool, but no object.
type Leftover struct {
	events.Ref
	Fate Fate `json:"fate"`
}

// Leftovers returns the owners whose entries stay in a pool until an operator
// decides, in order. A frontend that is named after an orphan but has none of its
// routes does not count. One that is named after a retained owner or a held
// removal does, since it stays even when it is empty.
func (s *State) Leftovers(name string) (leftovers []Leftover) {
	p := s.pools[name]
	if p == nil {
		return nil
	}
	for ref := range p.entries {
		inEffect := p.serves(ref) || len(p.findings[ref]) > 0
		switch o := s.owners[ref]; {
		case o == nil && inEffect:
			leftovers = append(leftovers, Leftover{ref, Orphaned})
		case o != nil && (o.Fate == Retained || o.Fate == Held):
			leftovers = append(leftovers, Leftover{ref, o.Fate})
		}
	}
	slices.SortFunc(leftovers, func(a, b Leftover) int { return a.Compare(b.Ref) })
	return leftovers
}

// hasRoutesToRemove reports whether a pool has routes of the owner that go
// when it does.
func (s *State) hasRoutesToRemove(o *owner) bool {
	return o.Fate != Retained && s.served(o.Ref)
}
