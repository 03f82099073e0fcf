package projector

import (
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
)

// Fate says why an owner that is gone still has its entries.
type Fate string

const (
	// Retained is an owner that asked for its entries to outlive it.
	Retained Fate = "retained"
	// Held is an owner that vanished among too many others.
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

func (s *State) applyDecision(e *events.Event) {
	d := e.Decision
	s.remember(d)
	switch {
	case d.Verb == events.Rollback:
		s.setPin(d.Pool, d)
	case d.Verb == events.Resume:
		s.setPin(d.Pool, nil)
	case d.Verb == events.Prune && len(d.Owners) == 0 && s.pools[d.Pool] != nil:
		s.pools[d.Pool].PruneIfEmpty = true
		s.changedPools.add(d.Pool)
	}

	for _, ref := range d.Owners {
		o := s.owners[ref]
		switch {
		case o == nil && d.Verb == events.Prune:
			o = newOwner(ownerFacts{Ref: ref, Left: e.Time})
			s.owners[ref] = o
		case o == nil:
			continue
		case d.Verb == events.Retry:
			o.Taint = nil
		case d.Verb == events.Approve && o.Fate == Held, d.Verb == events.Prune && o.Fate == Retained:
			o.Fate = ""
		default:
			continue
		}
		s.touch(o)
	}
}

func (s *State) setPin(name string, d *events.Decision) {
	p := s.pool(name)
	if p.Pin != nil {
		s.countPorts(name, p.Pin.Pin.NodePorts, -1)
	}
	p.Pin, p.PinInDoubt = d, false
	if d != nil {
		s.countPorts(name, d.Pin.NodePorts, 1)
	}
	for _, ref := range s.Owners(name) {
		s.owners[ref].Cause = s.seq
	}
	s.touchMembers(name)
	s.forgetIfBare(name)
}

// Pin returns the rollback that is in force for a pool, or nil.
func (s *State) Pin(name string) *events.Decision {
	if p := s.pools[name]; p != nil {
		return p.Pin
	}
	return nil
}

func (s *State) doubtPins() {
	for name, p := range s.pools {
		if p.Pin != nil {
			p.PinInDoubt = true
			s.changedPools.add(name)
			s.touchMembers(name)
		}
	}
}

// PinInDoubt reports whether a pool's pin came with a backup, and has not been
// confirmed since. It is then not carried out, and the pool's entries stay.
func (s *State) PinInDoubt(name string) bool {
	p := s.pools[name]
	return p != nil && p.PinInDoubt
}

// Leftover is an owner that has entries in a pool, but no object.
type Leftover struct {
	events.Ref
	Fate Fate `json:"fate"`
}

// Leftovers returns the owners whose entries wait in a pool for an operator's
// word, in order. A frontend that only bears an orphan's name is no such entry.
// One with a retained or held owner's is, since it stays even when it is empty.
func (s *State) Leftovers(name string) (leftovers []Leftover) {
	p := s.pools[name]
	if p == nil {
		return nil
	}
	for ref := range p.entries {
		switch o := s.owners[ref]; {
		case o == nil && (p.serves(ref) || len(p.findings[ref]) > 0):
			leftovers = append(leftovers, Leftover{ref, Orphaned})
		case o != nil && (o.Fate == Retained || o.Fate == Held):
			leftovers = append(leftovers, Leftover{ref, o.Fate})
		}
	}
	slices.SortFunc(leftovers, func(a, b Leftover) int { return a.Compare(b.Ref) })
	return leftovers
}

// hasRoutesToRemove reports whether a pool has routes of the owner that go when it does.
func (s *State) hasRoutesToRemove(o *owner) bool {
	return o.Fate != Retained && s.served(o.Ref)
}

// decisionMark is enough of a decision to know it again.
type decisionMark struct {
	ID   string
	Made time.Time
	// Pool is set for a rollback or a resume, of which the last one counts.
	Pool string `json:",omitempty"`
}

// DecisionLife is how long after it was made a decision that acts only once is
// still carried out. A store that is started later must not act on it again.
const DecisionLife = time.Hour

func markOf(d *events.Decision) decisionMark {
	m := decisionMark{ID: d.ID, Made: d.Made}
	if d.Verb == events.Rollback || d.Verb == events.Resume {
		m.Pool = d.Pool
	}
	return m
}

func (s *State) remember(d *events.Decision) {
	mark := markOf(d)
	s.decided = append(slices.DeleteFunc(s.decided, func(m decisionMark) bool {
		return m.Pool == mark.Pool && (m.Pool != "" || d.Made.Sub(m.Made) > 24*DecisionLife)
	}), mark)
}

// Decided reports whether a decision, or a later one in its place, is in the
// log. A pin that is in doubt is not: logging it again confirms it.
func (s *State) Decided(d *events.Decision) bool {
	if s.PinInDoubt(d.Pool) && s.Pin(d.Pool).ID == d.ID {
		return false
	}
	mark := markOf(d)
	return slices.ContainsFunc(s.decided, func(m decisionMark) bool {
		return m.ID == d.ID || m.Pool != "" && m.Pool == mark.Pool && m.Made.After(d.Made)
	})
}

// LastDecided returns when a pool's last rollback or resume was made.
func (s *State) LastDecided(pool string) time.Time {
	if i := slices.IndexFunc(s.decided, func(m decisionMark) bool { return m.Pool == pool }); i >= 0 {
		return s.decided[i].Made
	}
	return time.Time{}
}
