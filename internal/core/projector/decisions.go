package projector

import (
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
)

func (s *State) applyDecision(e *events.Event) {
	d := e.Decision
	s.remember(d)
	switch {
	case d.Verb == events.Rollback:
		s.setPin(d.Pool, d)
	case d.Verb == events.Resume:
		s.setPin(d.Pool, nil)
	case d.Verb == events.RollbackObject && d.Object() != events.Ref{}:
		s.setObjectPin(d.Object(), d)
	case d.Verb == events.ResumeObject:
		s.setObjectPin(d.Object(), nil)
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

// decisionMark is enough of a decision to recognise it.
type decisionMark struct {
	ID   string
	Made time.Time
	// Pool is set for a rollback or a resume, of which the last one counts.
	Pool string `json:",omitempty"`
	// Object is set instead for one of an object, and ObjectPool is then its pool.
	Object     events.Ref `json:",omitzero"`
	ObjectPool string     `json:",omitempty"`
}

// DecisionLife is how long after it was made a decision that acts only once is
// still carried out. A store that is started later must not act on it again.
const DecisionLife = time.Hour

func markOf(d *events.Decision) decisionMark {
	m := decisionMark{ID: d.ID, Made: d.Made}
	if d.Object() != (events.Ref{}) {
		m.Object = d.Object()
		m.ObjectPool = d.Pool
	} else if d.Verb.Lasts() {
		m.Pool = d.Pool
	}
	return m
}

func (m decisionMark) lasts() bool { return m.Pool != "" || m.Object != events.Ref{} }

// samePin reports whether both decisions set or lift the pin of one pool or object.
func (m decisionMark) samePin(other decisionMark) bool {
	return m.lasts() && m.Pool == other.Pool && m.Object == other.Object
}

func (s *State) remember(d *events.Decision) {
	mark := markOf(d)
	s.decided = append(slices.DeleteFunc(s.decided, func(m decisionMark) bool {
		superseded := m.samePin(mark)
		expired := !m.lasts() && !mark.lasts() && d.Made.Sub(m.Made) > 24*DecisionLife
		return superseded || expired
	}), mark)
}

// Decided reports whether a decision, or a later one in its place, is in the
// log. A pin that is in doubt is not: logging it again confirms it.
func (s *State) Decided(d *events.Decision) bool {
	if s.InDoubt(d) {
		return false
	}
	mark := markOf(d)
	return slices.ContainsFunc(s.decided, func(m decisionMark) bool {
		superseded := m.samePin(mark) && m.Made.After(d.Made)
		return m.ID == d.ID || superseded
	})
}

// LastDecided returns when the rollback or resume was made that d replaces.
func (s *State) LastDecided(d *events.Decision) time.Time {
	if i := slices.IndexFunc(s.decided, markOf(d).samePin); i >= 0 {
		return s.decided[i].Made
	}
	return time.Time{}
}

// Resumes returns the resume of each pool and object that has not been rolled back
// since. They lack who made them, and why.
func (s *State) Resumes() (resumes []*events.Decision) {
	for _, m := range s.decided {
		if m.Pool != "" && s.Pin(m.Pool) == nil {
			resumes = append(resumes, &events.Decision{ID: m.ID, Verb: events.Resume, Pool: m.Pool, Made: m.Made})
		}
		if _, pinned := s.objectPins[m.Object]; m.Object != (events.Ref{}) && !pinned {
			resumes = append(resumes, &events.Decision{
				ID: m.ID, Verb: events.ResumeObject, Pool: m.ObjectPool, Owners: []events.Ref{m.Object}, Made: m.Made,
			})
		}
	}
	return resumes
}
