package projector

import (
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// objectPin is the rollback of one object. An object has at most one.
type objectPin struct {
	Decision *events.Decision
	// InDoubt says that it came with a backup, and may have been lifted since.
	InDoubt bool `json:",omitempty"`
}

// setObjectPin replaces an object's pin. d is nil to lift it.
func (s *State) setObjectPin(ref events.Ref, d *events.Decision) {
	if old := s.objectPins[ref].Decision; old != nil {
		delete(s.objectPins, ref)
		s.countPorts(old.Pool, old.Pin.NodePorts, -1)
		s.changedPools.add(old.Pool)
		s.forgetIfBare(old.Pool)
	}
	if d != nil {
		s.addObjectPin(objectPin{Decision: d})
	}
	o := s.owners[ref]
	if o != nil && s.isPinnedAway(o) {
		// Clients come back to the pin's pool, so the move has to drain it again.
		o.Arrived = time.Time{}
		o.Drained = false
	}
	s.indexPins()
	s.touch(o)
}

func (s *State) addObjectPin(pin objectPin) {
	d := pin.Decision
	s.objectPins[d.Object()] = pin
	s.pool(d.Pool)
	s.countPorts(d.Pool, d.Pin.NodePorts, 1)
	s.changedPools.add(d.Pool)
}

// reviewObjectPin follows an event about an object that may have a pin. One that
// is only missing from a list keeps it, since a restore of etcd may bring it back.
func (s *State) reviewObjectPin(e *events.Event) {
	ref := e.Object.Ref
	d := s.objectPins[ref].Decision
	if d == nil {
		return
	}
	mayReturn := e.Via == events.ViaList && e.Object.UID != ""
	deleted := e.Type == events.ObjectDeleted && !mayReturn
	replaced := s.Owns(ref) && s.ObjectPin(ref) == nil
	if deleted || replaced {
		s.setObjectPin(ref, nil)
		return
	}
	s.changedPools.add(d.Pool)
	s.indexPins()
}

// exists reports whether that very object is still ours.
func (s *State) exists(object events.PinnedObject) bool {
	return s.Owns(object.Ref) && s.objects[object.Ref].UID == object.UID
}

// ObjectPin returns the rollback that is in force for one object, or nil.
func (s *State) ObjectPin(ref events.Ref) *events.Decision {
	d := s.objectPins[ref].Decision
	exists := func(object events.PinnedObject) bool { return object.Ref == ref && s.exists(object) }
	if d == nil || !slices.ContainsFunc(d.Pin.Objects, exists) {
		return nil
	}
	return d
}

// ObjectPins returns those that are in force in a pool, in the objects' order.
func (s *State) ObjectPins(pool string) (pins []*events.Decision) {
	for _, ref := range sortedRefs(s.objectPins) {
		if d := s.ObjectPin(ref); d != nil && d.Pool == pool {
			pins = append(pins, d)
		}
	}
	return pins
}

// hasObjectPin reports whether a pool has one, in force or not.
func (s *State) hasObjectPin(pool string) bool {
	for _, pin := range s.objectPins {
		if pin.Decision.Pool == pool {
			return true
		}
	}
	return false
}

// isPinnedAway reports whether an owner is pinned in another pool than it asks for.
func (s *State) isPinnedAway(o *owner) bool {
	d := s.ObjectPin(o.Ref)
	return d != nil && d.Pool != o.Target
}

// withObjectPin has an owner's pin stand in for its spec. In any other pool than
// the pin's, its changes wait.
func (s *State) withObjectPin(pool string, in *model.Owner) {
	d := s.ObjectPin(in.Ref)
	if d == nil {
		return
	}
	if d.Pool != pool {
		if in.State == model.Active {
			in.State = model.Kept
		}
		return
	}
	in.Pin = d.Pin
	in.State = model.Active
	if s.InDoubt(d) {
		in.State = model.Kept
	}
}

func (s *State) objectPinProblem(d *events.Decision) events.Problem {
	ref := d.Object()
	resume := model.ResumeCommand(d.Pool, ref)
	if s.InDoubt(d) {
		return model.RolledBack.Problem(ref, "a restored backup pins it to revision %s, which may have been lifted since, so its entries "+
			"stay as they are; an operator has to run %q, or roll back again", d.Pin.Revision, resume)
	}
	return model.RolledBack.Problem(ref, "it is pinned to revision %s of pool %q by %q (%q), so its changes wait; an operator ends that with %q",
		d.Pin.Revision, d.Pool, d.By, model.Clip(d.Reason), resume)
}
