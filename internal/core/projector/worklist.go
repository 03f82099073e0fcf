package projector

import (
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/kinds"
)

// CompanionWork is [State.Companions] without the twins that are as they should
// be, and costs nothing for each of those. rolloutsChecked says that the
// pools' instances are asked which revision they run.
func (s *State) CompanionWork(rolloutsChecked bool) companion.Desired {
	if !s.settings.CompanionServices {
		s.worklist = nil
		return s.companions(nil, rolloutsChecked)
	}
	if s.worklist == nil {
		s.worklist = s.allCompanionsAndParents()
	}
	// A new map, since one that has been emptied costs its old size to range over.
	rest := set[events.Ref]{}
	for ref := range s.worklist {
		if obj := s.objects[ref]; obj != nil && isCompanionOrParent(obj) && !s.twinIsCurrent(obj) {
			rest.add(ref)
		}
	}
	s.worklist = rest
	return s.companions(rest, rolloutsChecked)
}

// noteWork puts on the worklist all that a version of an object, which may be
// nil, bears on. So whatever is not on the list needs no work.
func (s *State) noteWork(obj *events.Object) {
	if s.worklist == nil || obj == nil {
		return
	}
	refs := []events.Ref{obj.Ref}
	for _, to := range kinds.References(obj) {
		refs = append(refs, to.Ref)
	}
	if c := companion.Of(obj); c != nil {
		refs = append(refs, companion.Parent(obj.Namespace, *c))
	}
	for _, ref := range refs {
		s.worklist.add(ref, s.twinRef(ref))
	}
}

// twinIsCurrent reports whether a Service, or the twin of one, needs no work until
// one of the two changes, or an owner that names it.
func (s *State) twinIsCurrent(obj *events.Object) bool {
	parent := s.objects[s.parentOrSelf(obj.Ref)]
	if parent == nil || parent.Service == nil || parent.Terminating {
		return false
	}
	hasOtherWork := companion.Of(parent) != nil || annotation.HasPodPorts(parent)
	twin := s.objects[s.twinRef(parent.Ref)]
	isParentOrTwin := obj == parent || obj == twin
	if hasOtherWork || !isParentOrTwin {
		return false
	}

	// If the twin has just the ports that are named, neither the pools nor the
	// owners' faults bear on it.
	named := map[int]bool{}
	for _, user := range s.ownersNaming(parent.Ref) {
		for _, number := range s.owners[user].portsNamed(parent) {
			named[number] = true
		}
	}
	for _, number := range s.portsPinned(parent) {
		named[number] = true
	}
	want, wanted := companion.Twin(parent, s.settings.Scope.IngressClass, func(port int) bool { return named[port] })
	if !wanted {
		return twin == nil
	}
	return companion.InStep(twin, &want)
}
