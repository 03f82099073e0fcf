package projector

import (
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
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
	for ref, pin := range s.objectPins {
		s.objectPins[ref] = objectPin{Decision: pin.Decision, InDoubt: true}
		s.changedPools.add(pin.Decision.Pool)
		s.changedOwners.add(ref)
	}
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

// InDoubt is like PinInDoubt for a rollback, of a pool or of an object.
func (s *State) InDoubt(d *events.Decision) bool {
	if pin, found := s.objectPins[d.Object()]; found {
		return pin.InDoubt && pin.Decision.ID == d.ID
	}
	return s.PinInDoubt(d.Pool) && s.Pin(d.Pool).ID == d.ID
}

// Pins returns all the rollbacks that are in force in a pool: its own, and then
// its objects'.
func (s *State) Pins(name string) (pins []*events.Decision) {
	if d := s.Pin(name); d != nil {
		pins = append(pins, d)
	}
	return append(pins, s.ObjectPins(name)...)
}

// hasLeft reports whether an object of a pool's pin has been deleted since. One
// that is retained, or in a held removal, has not left yet.
func (s *State) hasLeft(object events.PinnedObject) bool {
	o := s.owners[object.Ref]
	stays := o != nil && (o.Fate == Retained || o.Fate == Held)
	return !stays && !s.exists(object) && model.InScope(s.settings.Scope, object.Namespace)
}

// unpinned returns the objects that have left a pool's pins, or nil if it has none.
func (s *State) unpinned(name string) map[events.Ref]bool {
	pins := s.Pins(name)
	if len(pins) == 0 {
		return nil
	}
	left := map[events.Ref]bool{}
	for _, d := range pins {
		for _, object := range d.Pin.Objects {
			if s.hasLeft(object) {
				left[object.Ref] = true
			}
		}
	}
	return left
}

// PinKeeps reports whether a pool's pin keeps the routes of an object that is gone.
// It does for one that was gone already when the pool was rolled back.
func (s *State) PinKeeps(name string, ref events.Ref) bool {
	d := s.Pin(name)
	if d == nil || !s.pools[name].serves(ref) {
		return false
	}
	return !slices.ContainsFunc(d.Pin.Objects, func(object events.PinnedObject) bool { return object.Ref == ref && s.hasLeft(object) })
}
