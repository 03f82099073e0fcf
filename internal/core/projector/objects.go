package projector

import (
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/kinds"
)

// setObject replaces an object with its next version, which is nil if it has
// left the log.
func (s *State) setObject(ref events.Ref, next *events.Object, e *events.Event) {
	old := s.objects[ref]
	reindex := !indexedAlike(old, next)
	if old != nil && reindex {
		s.unindex(old)
	}
	if next == nil {
		delete(s.objects, ref)
		if old != nil && old.Service != nil {
			maps.DeleteFunc(s.probes, func(key probeKey, _ bool) bool { return key.Service == ref })
		}
	} else {
		s.objects[ref] = next
	}
	if next != nil && reindex {
		s.index(next)
	}

	ours := kinds.IsOwner(s.settings.Scope, next)
	switch o := s.owners[ref]; {
	case ours && !next.Terminating:
		s.setOwner(next, e.Via)
	case ours && old == nil:
		// It was being deleted before the log first saw it, as after the loss of a
		// store. The tombstone shows that its entries are not orphans.
		s.setOwner(next, e.Via)
		s.markGone(s.owners[ref], e)
	case o != nil && o.present():
		s.markGone(o, e)
	}
	s.reviewObjectPin(e)
	s.touchUsers(ref)
	s.touchThroughCompanions(old)
	s.touchThroughCompanions(next)
}

func (s *State) touchUsers(ref events.Ref) {
	for pinned := range s.pinnedTo[ref] {
		s.changedPools.add(pinned.pool)
	}
	for _, user := range s.users[ref] {
		s.touch(s.owners[user])
	}
	if ref == s.settings.DefaultCertificate {
		s.changedPools.add(s.Pools()...)
	}
	if ref != s.settings.DefaultBackend.Service {
		return
	}
	for _, o := range s.owners {
		if o.present() && kindOf(o.Ref).usesDefaults() {
			// Few owners use the default backend, so their Cause stays as it is.
			s.invalidate(o)
		}
	}
}

// indexedAlike reports whether two versions, which may be nil, have the same
// index entries. It only tries for objects that are indexed by references alone.
func indexedAlike(old, next *events.Object) bool {
	onlyNames := func(obj *events.Object) bool { return obj != nil && obj.Service == nil && !isCompanionOrParent(obj) }
	return onlyNames(old) && onlyNames(next) && slices.Equal(kinds.References(old), kinds.References(next))
}

func (s *State) index(obj *events.Object) {
	if isCompanionOrParent(obj) {
		s.companionsAndParents.add(obj.Namespace, obj.Ref)
	}
	for _, to := range kinds.References(obj) {
		s.users.add(to.Ref, obj.Ref)
	}
	for port := range nodePortsOf(obj) {
		s.nodePorts.add(port, obj.Ref)
		s.touchNodePort(port)
	}
}

func (s *State) unindex(obj *events.Object) {
	s.companionsAndParents.remove(obj.Namespace, obj.Ref)
	for _, to := range kinds.References(obj) {
		s.users.remove(to.Ref, obj.Ref)
	}
	for port := range nodePortsOf(obj) {
		s.nodePorts.remove(port, obj.Ref)
		s.touchNodePort(port)
	}
}

func sibling(of events.Ref, kind events.Kind, name string) events.Ref {
	return events.Ref{Kind: kind, Namespace: of.Namespace, Name: name}
}
