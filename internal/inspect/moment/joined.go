package moment

import "github.com/edgesync/edgesync/store"

// joinedView is what the other logs add to a moment of one. It is zero for a log
// that is read alone, and for a moment that was given as a sequence.
type joinedView struct {
	// blind, if set, is what [Moment.Blind] says.
	blind     *string
	leadsNext bool
	// stretches are the moment's own, and those after it.
	stretches []*Stretch
}

// LeadsNext reports whether the log is that of a standby which answers since no
// replica led, and which goes on to take over. A write by then shows in its
// later reads.
func (m *Moment) LeadsNext() bool { return m.joined.leadsNext }

// LogOf returns the log of a replica that [Moment.Later] has named.
func (m *Moment) LogOf(replica string) *store.Reader {
	for _, s := range m.joined.stretches {
		if s.Name == replica {
			return s.Log
		}
	}
	return m.log
}

// Later returns the history after the moment.
func (m *Moment) Later() ([]Stretch, error) {
	if len(m.joined.stretches) == 0 {
		head, err := m.log.Head()
		return []Stretch{{Replica: Replica{m.Replica, m.log}, From: m.Seq + 1, To: head.Seq}}, err
	}
	var later []Stretch
	for _, whole := range m.joined.stretches {
		s := *whole
		if s.Log == m.log {
			s.From = max(s.From, m.Seq+1)
		}
		later = append(later, s)
	}
	later[0].From, later[0].asked = m.Seq+1, true
	return later, nil
}
