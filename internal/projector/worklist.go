package projector

import (
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/annotation"
	"github.com/edgesync/edgesync/internal/companion"
)

// Worklist is [State.Companions] for a caller that asks after every batch. It
// leaves out the twins that are settled, and so costs nothing for each of those.
// It is for one State, and is not safe for concurrent use.
type Worklist struct {
	// checked says that rollouts get a verdict.
	checked bool
	// open holds the objects to look at. It is nil if that is all of them.
	open set[events.Ref]
	// reopens gives, for an owner or a twin, the Services that were found
	// settled by what it was.
	reopens refIndex[events.Ref]
}

// NewWorklist returns one that has yet to look at everything. checked says
// whether anything checks rollouts.
func NewWorklist(checked bool) *Worklist { return &Worklist{checked: checked} }

// Note must be told of every batch, once the State has folded it.
func (l *Worklist) Note(s *State, batch []events.Event) {
	for i := range batch {
		e := &batch[i]
		if e.Type == events.SettingsChanged {
			l.open, l.reopens = nil, nil
		}
		if l.open == nil || e.Object == nil {
			continue
		}
		ref := e.Object.Ref
		l.open.add(ref)
		l.open.add(l.reopens[ref]...)
		delete(l.reopens, ref)
		if obj := s.objects[ref]; obj != nil {
			l.open.add(named(obj)...)
		}
	}
}

// Wishes returns how the companions should be, but for the settled twins.
func (l *Worklist) Wishes(s *State) companion.Wishes {
	if !s.settings.CompanionServices {
		return s.companions(nil, l.checked)
	}
	if l.open == nil {
		l.open = s.allKin()
		l.reopens = refIndex[events.Ref]{}
	}
	// A twin and its parent are judged together.
	parents := set[events.Ref]{}
	for ref := range l.open {
		parents.add(ref)
		if c := companion.Of(s.objects[ref]); c != nil && c.Role == events.CompanionTwin {
			parents.add(companion.Parent(ref.Namespace, *c))
		}
	}
	open := set[events.Ref]{}
	for ref := range parents {
		if l.settle(s, ref) {
			continue
		}
		for _, candidate := range []events.Ref{ref, s.twinRef(ref)} {
			if obj := s.objects[candidate]; obj != nil && isKin(obj) {
				open.add(candidate)
			}
		}
	}
	l.open = open
	return s.companions(open, l.checked)
}

// settle reports whether an object asks for no work until it, its twin or an owner
// that names it changes. That is so if the twin has just the ports that are named:
// then neither the pools nor the owners' faults bear on it.
func (l *Worklist) settle(s *State, ref events.Ref) bool {
	obj := s.objects[ref]
	if obj == nil || obj.Service == nil || obj.Terminating || annotation.HasPodPorts(obj) {
		return false
	}
	if c := companion.Of(obj); c != nil {
		parent := companion.Parent(ref.Namespace, *c)
		isUnnamedTwin := c.Role == events.CompanionTwin && ref == s.twinRef(parent) && len(s.users[ref]) == 0
		// Only a Service that is no companion itself is asked, so this cannot loop.
		return isUnnamedTwin && companion.Of(s.objects[parent]) == nil && l.settle(s, parent)
	}

	users := s.ownersNaming(ref)
	named := map[int]bool{}
	for _, user := range users {
		for _, number := range s.owners[user].portsNamed(obj) {
			named[number] = true
		}
	}
	want, wanted := companion.Twin(obj, s.settings.Scope.IngressClass, func(port int) bool { return named[port] })
	twin := s.objects[s.twinRef(ref)]
	if !wanted {
		return twin == nil
	}
	if !companion.InStep(twin, &want) {
		return false
	}
	for _, other := range append(users, twin.Ref) {
		l.reopens.add(other, ref)
	}
	return true
}
