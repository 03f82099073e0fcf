package projector

import (
	"iter"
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
	} else if s.objects[ref] = next; reindex {
		s.index(next)
	}

	ours := kinds.IsOwner(s.settings.Scope, next)
	switch o := s.owners[ref]; {
	case ours && !next.Terminating:
		s.setOwner(next)
	case ours && old == nil:
		// It was being deleted before the log first saw it, as after the loss of a
		// store. That is evidence too: its entries are no orphans.
		s.setOwner(next)
		s.markGone(s.owners[ref], e)
	case o != nil && o.present():
		s.markGone(o, e)
	}
	s.touchUsers(ref)
	s.touchThroughCompanions(old)
	s.touchThroughCompanions(next)
}

func (s *State) touchUsers(ref events.Ref) {
	for _, user := range s.users[ref] {
		s.touch(s.owners[user])
	}
	if ref != s.settings.DefaultBackend.Service {
		return
	}
	for _, o := range s.owners {
		if o.present() && o.Kind == events.KindIngress {
			// Only few of them use it, so it is not their Cause.
			s.invalidate(o)
		}
	}
}

// indexedAlike reports whether two versions, which may be nil, are of an Ingress
// that names the same objects in both.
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

func (s *State) touchNodePort(port int) { s.changedPools.add(s.sentTo[port]...) }

// NodePortInUse reports whether a backend of ours in some live pool sends to
// the port.
func (s *State) NodePortInUse(port int) bool { return len(s.sentTo[port]) > 0 }

// serviceWithNodePort returns the Service that has a node port. Between two lists
// the log can show two; the newer then has it.
func (s *State) serviceWithNodePort(port int) (holder events.Ref, found bool) {
	for _, ref := range s.nodePorts[port] {
		if found {
			age := s.objects[ref].Created.Compare(s.objects[holder].Created)
			if age < 0 || age == 0 && ref.Compare(holder) < 0 {
				continue
			}
		}
		holder, found = ref, true
	}
	return holder, found
}

func nodePortsOf(obj *events.Object) iter.Seq[int] {
	return func(yield func(int) bool) {
		if obj.Service == nil {
			return
		}
		for _, port := range obj.Service.Ports {
			if port.Protocol == tcp && port.NodePort != 0 && !yield(port.NodePort) {
				return
			}
		}
	}
}

const tcp = "TCP"

func sibling(of events.Ref, kind events.Kind, name string) events.Ref {
	return events.Ref{Kind: kind, Namespace: of.Namespace, Name: name}
}
