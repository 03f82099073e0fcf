package projector

import (
	"cmp"
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/model"
)

// isCompanionOrParent reports whether an object is a companion, or can have some.
func isCompanionOrParent(obj *events.Object) bool {
	selectsPods := obj.Service != nil && obj.Service.Pods != nil
	return selectsPods || obj.StatefulSet != nil
}

// touchThroughCompanions touches the owners that depend on an object by way of a
// companion. obj is a version that has come or gone, and may be nil.
func (s *State) touchThroughCompanions(obj *events.Object) {
	s.noteWork(obj)
	touch := func(ref events.Ref) {
		if s.Owns(ref) {
			s.touch(s.owners[ref])
		}
	}
	switch c := companion.Of(obj); {
	case c != nil && c.Role == events.CompanionTwin:
		s.touchUsers(companion.Parent(obj.Namespace, *c))
	case c != nil && c.Role == events.CompanionPod:
		touch(companion.Parent(obj.Namespace, *c))
	case obj != nil && obj.StatefulSet != nil:
		for ref := range s.companionsAndParents[obj.Namespace] {
			other := s.objects[ref]
			publishesItsPods := annotation.HasPodPorts(other) && companion.Selects(other, obj)
			if publishesItsPods || companion.Is(other, events.CompanionClient, obj.Ref) {
				touch(ref)
			}
		}
	}
}

// parentOrSelf returns the Service whose traffic a Service takes: the parent of a
// twin or of a pod's Service, and otherwise the Service itself.
func (s *State) parentOrSelf(ref events.Ref) events.Ref {
	if c := companion.Of(s.objects[ref]); c != nil && (c.Role == events.CompanionTwin || c.Role == events.CompanionPod) {
		return companion.Parent(ref.Namespace, *c)
	}
	return ref
}

// companionNodePort returns the node port that a companion has for its
// parent's port, or 0.
func (s *State) companionNodePort(ref events.Ref, role events.CompanionRole, parent events.Ref, port events.ServicePort) int {
	obj := s.objects[ref]
	if !companion.Is(obj, role, parent) {
		return 0
	}
	// A port that has been given another number keeps its node port by its name.
	var byNumber, byName int
	for _, p := range obj.Service.Ports {
		if p.Port == port.Port {
			byNumber = p.NodePort
		} else if p.Name == port.Name && p.Target == port.Target {
			byName = p.NodePort
		}
	}
	return cmp.Or(byNumber, byName)
}

// companionsFix says how to have companions made, for a problem's next step.
func (s *State) companionsFix() string {
	if missing := s.settings.MissingRights; missing != "" {
		return "let edgesync " + missing + `: apply what "edgesync manifests" prints`
	}
	return "have edgesync run on a cluster, with --companion-services on"
}

// Companions returns how all of the cluster's companions should be.
func (s *State) Companions() companion.Desired {
	return s.companions(s.allCompanionsAndParents(), true)
}

func (s *State) allCompanionsAndParents() set[events.Ref] {
	all := set[events.Ref]{}
	for _, refs := range s.companionsAndParents {
		maps.Copy(all, refs)
	}
	return all
}

// companions returns the companions that follow from some objects, all of which
// must be in the log. rolloutsChecked says that the pools' instances are asked
// which revision they run.
func (s *State) companions(refs set[events.Ref], rolloutsChecked bool) companion.Desired {
	b := companionBuilder{State: s, rolloutsChecked: rolloutsChecked, position: map[events.Ref]int{}}
	b.desired.Scope = s.settings.Scope
	if !s.settings.CompanionServices {
		return b.desired
	}
	b.desired.ManagesBooks = b.desired.Scope.IngressClass == ""
	var objects []*events.Object
	for ref := range refs {
		if model.InScope(b.desired.Scope, ref.Namespace) {
			objects = append(objects, s.objects[ref])
		}
	}
	slices.SortFunc(objects, func(a, b *events.Object) int { return a.Compare(b.Ref) })
	for _, obj := range objects {
		switch {
		case obj.Terminating:
		case obj.StatefulSet != nil:
			b.addExposure(obj)
		default:
			b.addTwin(obj)
			b.addPodServices(obj)
		}
	}
	for _, obj := range objects {
		if b.isUnused(obj) {
			b.desired.Unused = append(b.desired.Unused, obj)
		}
	}
	return b.desired
}

// companionBuilder collects the desired companions.
type companionBuilder struct {
	*State
	desired         companion.Desired
	rolloutsChecked bool
	// position has the index of each Service in desired.Services.
	position map[events.Ref]int
}

// addService adds a desired Service. Its name can come up twice, since
// StatefulSets can share a serviceName, or have one that is another companion's
// name. A headless Service then gives way to any other companion, and to a
// headless one that already exists.
func (b *companionBuilder) addService(obj events.Object, concerned ...events.Ref) {
	next := companion.DesiredService{Object: obj, Live: b.objects[obj.Ref], Concerned: concerned}
	at, taken := b.position[obj.Ref]
	if !taken {
		b.position[obj.Ref] = len(b.desired.Services)
		b.desired.Services = append(b.desired.Services, next)
		return
	}
	nextWins := !next.Optional() || companion.Is(next.Live, events.CompanionHeadless, concerned[0])
	if b.desired.Services[at].Optional() && nextWins {
		b.desired.Services[at] = next
	}
}

// isUnused reports whether an object is a companion that can be deleted.
func (b *companionBuilder) isUnused(obj *events.Object) bool {
	if !companion.ManagedBy(b.desired.Scope, obj) || obj.Terminating || b.outlivesStatefulSet(obj) {
		return false
	}
	c := companion.Of(obj)
	parent := companion.Parent(obj.Namespace, *c)
	if at, desired := b.position[obj.Ref]; desired && companion.Is(&b.desired.Services[at].Object, c.Role, parent) {
		return false
	}
	if c.Role != events.CompanionTwin && slices.Contains(b.desired.KeptParents, parent) {
		return false
	}
	for port := range nodePortsOf(obj) {
		if b.mayBeSentTo(port) {
			return false
		}
	}
	return true
}

// mayBeSentTo reports whether a pool sends to a node port, or may have instances
// that still run an earlier version which did.
func (b *companionBuilder) mayBeSentTo(nodePort int) bool {
	for _, name := range b.sentTo[nodePort] {
		p := b.pools[name]
		onlyEarlier := p.nodePorts[nodePort] == 1 && slices.Contains(p.Earlier, nodePort)
		if !onlyEarlier {
			return true
		}
		// If the instances cannot be asked, waiting for them would never end.
		if b.rolloutsChecked && p.Rollout.State != events.Unreachable {
			return true
		}
	}
	return false
}

// Lacking returns the companions whose node ports a pool's owners are waiting for.
func (s *State) Lacking(pool string) (lacking []events.Ref) {
	if !s.settings.CompanionServices {
		return nil
	}
	for ref := range s.members[pool] {
		if t := s.translate(s.owners[ref]); t.State == model.Active {
			lacking = append(lacking, t.lacking...)
		}
	}
	if p := s.pools[pool]; p != nil {
		for _, server := range p.pinned {
			if x := s.reachPinned(server); x.fault == twinPending {
				lacking = append(lacking, x.twin)
			}
		}
	}
	slices.SortFunc(lacking, events.Ref.Compare)
	return slices.Compact(lacking)
}

// CompanionWithNodePort returns the companion through which a node port leads
// to a Service, or false if the port is no companion's.
func (s *State) CompanionWithNodePort(service events.Ref, nodePort int) (events.Ref, bool) {
	ref, found := s.serviceWithNodePort(nodePort)
	return ref, found && ref != service && s.parentOrSelf(ref) == service
}

// LackedBy returns the companions that an owner is waiting for.
func (s *State) LackedBy(ref events.Ref) []events.Ref {
	if !s.Owns(ref) {
		return nil
	}
	return s.translate(s.owners[ref]).lacking
}
