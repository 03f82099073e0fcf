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
	return obj.StatefulSet != nil || obj.Service != nil && obj.Service.Pods != nil
}

// touchThroughCompanions records that a version of an object, which may be nil, has come or
// gone, for the owners that depend on it through companions.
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
			if annotation.HasPodPorts(other) && companion.Selects(other, obj) || companion.Is(other, events.CompanionClient, obj.Ref) {
				touch(ref)
			}
		}
	}
}

// parentOrSelf returns the Service whose traffic a Service takes. That is its parent
// if it only lends it node ports.
func (s *State) parentOrSelf(ref events.Ref) events.Ref {
	if c := companion.Of(s.objects[ref]); c != nil && (c.Role == events.CompanionTwin || c.Role == events.CompanionPod) {
		return companion.Parent(ref.Namespace, *c)
	}
	return ref
}

// companionNodePort returns the node port that a companion has for its parent's port, or 0.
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

// twinPending is the fault of a port whose twin is about to be made. It is not
// worth an Event; what keeps the twin from being made is.
const twinPending = "its NodePort twin is not there yet"

// throughTwin gives a port that has no node port its twin's, or says why it cannot.
// A twin that exists is used even where none would be made now.
func (s *State) throughTwin(obj *events.Object, port events.ServicePort) (_ events.ServicePort, fault string) {
	const none = "it has no node port"
	port.NodePort = s.companionNodePort(s.twinRef(obj.Ref), events.CompanionTwin, obj.Ref, port)
	switch selectorFault := companion.SelectorFault(obj.Service); {
	case obj.Service.Type != "ClusterIP":
		fault = none + " (give it one, or make the Service's type NodePort)"
	case selectorFault == "" && port.NodePort != 0:
		return port, ""
	case selectorFault != "":
		fault = none + " and can have no NodePort twin, since " + selectorFault + " (make the Service's type NodePort)"
	case !s.settings.CompanionServices:
		fault = none + " (make the Service's type NodePort or, for a NodePort twin, " + s.companionsFix() + ")"
	default:
		fault = twinPending
	}
	return events.ServicePort{}, fault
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

// companions returns the wishes that follow from some objects, each of which the
// log must hold. checked says that rollouts get a verdict.
func (s *State) companions(refs set[events.Ref], checked bool) companion.Desired {
	w := companionBuilder{State: s, checked: checked, wished: map[events.Ref]int{}}
	w.desired.Scope = s.settings.Scope
	if !s.settings.CompanionServices {
		return w.desired
	}
	w.desired.ManagesBooks = w.desired.Scope.IngressClass == ""
	var kin []*events.Object
	for ref := range refs {
		if model.InScope(w.desired.Scope, ref.Namespace) {
			kin = append(kin, s.objects[ref])
		}
	}
	slices.SortFunc(kin, func(a, b *events.Object) int { return a.Compare(b.Ref) })
	for _, obj := range kin {
		switch {
		case obj.Terminating:
		case obj.StatefulSet != nil:
			w.expose(obj)
		default:
			w.twin(obj)
			w.pods(obj)
		}
	}
	for _, obj := range kin {
		if w.isUnused(obj) {
			w.desired.Unused = append(w.desired.Unused, obj)
		}
	}
	return w.desired
}

// companionBuilder collects Wishes.
type companionBuilder struct {
	*State
	desired companion.Desired
	// checked says that rollouts get a verdict.
	checked bool
	// wished gives the place of each in Services.
	wished map[events.Ref]int
}

// wish adds a Service. StatefulSets can share a serviceName, or have one that is
// another companion's name; that companion, or else the one that exists, wins.
func (w *companionBuilder) wish(obj events.Object, concerned ...events.Ref) {
	next := companion.DesiredService{Object: obj, Live: w.objects[obj.Ref], Concerned: concerned}
	at, twice := w.wished[obj.Ref]
	switch {
	case !twice:
		w.wished[obj.Ref], w.desired.Services = len(w.desired.Services), append(w.desired.Services, next)
	case w.desired.Services[at].Optional() && (!next.Optional() || companion.Is(next.Live, events.CompanionHeadless, concerned[0])):
		w.desired.Services[at] = next
	}
}

func (w *companionBuilder) isUnused(obj *events.Object) bool {
	if !companion.ManagedBy(w.desired.Scope, obj) || obj.Terminating || w.outlivesSet(obj) {
		return false
	}
	c := companion.Of(obj)
	parent := companion.Parent(obj.Namespace, *c)
	if at, wished := w.wished[obj.Ref]; wished && companion.Is(&w.desired.Services[at].Object, c.Role, parent) {
		return false
	}
	if c.Role != events.CompanionTwin && slices.Contains(w.desired.KeptParents, parent) {
		return false
	}
	for port := range nodePortsOf(obj) {
		if w.reached(port) {
			return false
		}
	}
	return true
}

// reached reports whether a pool sends to a node port, or instances that have
// not taken its latest version may.
func (w *companionBuilder) reached(nodePort int) bool {
	for _, name := range w.sentTo[nodePort] {
		p := w.pools[name]
		if onlyEarlier := p.nodePorts[nodePort] == 1 && slices.Contains(p.Earlier, nodePort); !onlyEarlier {
			return true
		}
		// Without a verdict to come, the wait would never end.
		if w.checked && p.Rollout.State != events.Unreachable {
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
	slices.SortFunc(lacking, events.Ref.Compare)
	return slices.Compact(lacking)
}

// awaitsTwin reports whether all that keeps a target from being reached is a twin
// that is about to be made, and notes that.
func (t *translation) awaitsTwin(x target) bool {
	if x.fault == twinPending {
		t.lacking = append(t.lacking, x.twin)
	}
	return x.fault == twinPending
}

// CompanionWithNodePort returns the companion through which a node port leads to a Service, or
// false if it is not one of those.
func (s *State) CompanionWithNodePort(service events.Ref, nodePort int) (events.Ref, bool) {
	holder, taken := s.serviceWithNodePort(nodePort)
	return holder, taken && holder != service && s.parentOrSelf(holder) == service
}
