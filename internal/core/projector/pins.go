package projector

import (
	"github.com/edgesync/edgesync/events"
)

func (s *State) setPin(name string, d *events.Decision) {
	p := s.pool(name)
	if p.Pin != nil {
		s.countPorts(name, p.Pin.Pin.NodePorts, -1)
	}
	p.Pin, p.PinInDoubt = d, false
	if d != nil {
		s.countPorts(name, d.Pin.NodePorts, 1)
	}
	s.indexPins()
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

// doubtPins follows the restore of a backup, whose pins may have been lifted since.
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
