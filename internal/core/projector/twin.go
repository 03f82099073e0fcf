package projector

import (
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/kinds"
)

// twinRef names this daemon's twin of a Service.
func (s *State) twinRef(parent events.Ref) events.Ref {
	return companion.TwinRef(parent, s.settings.Scope.IngressClass)
}

// ownersNaming returns the owners that name a Service, in order.
func (s *State) ownersNaming(service events.Ref) []events.Ref {
	return slices.DeleteFunc(slices.Clone(s.users[service]), func(ref events.Ref) bool { return !s.Owns(ref) })
}

// addTwin adds a Service's twin. A node port is open to whoever can reach a
// node, so only a pin or a published owner opens one. It stays open while any
// owner names it, or a pool still sends to it.
func (b *companionBuilder) addTwin(parent *events.Object) {
	users := b.ownersNaming(parent.Ref)
	pinned := b.portsPinned(parent)
	if len(users)+len(pinned) == 0 {
		return
	}
	ref := b.twinRef(parent.Ref)
	needed := map[int]bool{}
	opened := map[int]bool{}
	for _, port := range parent.Service.Ports {
		if nodePort := b.companionNodePort(ref, events.CompanionTwin, parent.Ref, port); nodePort != 0 {
			opened[port.Port] = true
			needed[port.Port] = b.mayBeSentTo(nodePort)
		}
	}
	for _, user := range users {
		o := b.owners[user]
		published := b.isPublished(o)
		for _, number := range o.portsNamed(parent) {
			if published || opened[number] {
				needed[number] = true
			}
		}
	}
	for _, number := range pinned {
		needed[number] = true
	}
	class := b.desired.Scope.IngressClass
	twin, wanted := companion.Twin(parent, class, func(port int) bool { return needed[port] })
	if !wanted {
		return
	}
	// The removal of a port is delayed, and must not delay other changes. So unused
	// ports stay until their removal is all that is left to do.
	wide, _ := companion.Twin(parent, class, func(port int) bool { return needed[port] || opened[port] })
	narrows := companion.InStep(b.objects[ref], &wide) && len(twin.Service.Ports) < len(wide.Service.Ports)
	if !narrows {
		twin = wide
	}
	b.addService(twin, append([]events.Ref{parent.Ref}, users...)...)
	b.desired.Services[b.position[ref]].Narrows = narrows
}

// portsNamed returns the numbers of a Service's ports that an owner asks to send
// to, with repeats.
func (o *owner) portsNamed(service *events.Object) (numbers []int) {
	kindOf(o.Ref).eachBackend(o.object, func(main string, wanted ...events.PortRef) {
		if !slices.ContainsFunc(sharesOf(*o.config, main), func(s annotation.Share) bool { return s.Service == service.Name }) {
			return
		}
		for _, want := range wanted {
			if at := slices.IndexFunc(service.Service.Ports, func(p events.ServicePort) bool { return kinds.IsPort(p, want) }); at >= 0 {
				numbers = append(numbers, service.Service.Ports[at].Port)
				return
			}
		}
	})
	return numbers
}

// twinPending is the fault of a port whose twin is about to be made. It gets no
// Event. If the twin cannot be made, that failure gets one.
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

// awaitsTwin reports whether all that keeps a target from being reached is a twin
// that is about to be made, and notes that.
func (t *translation) awaitsTwin(x target) bool {
	if x.fault == twinPending {
		t.lacking = append(t.lacking, x.twin)
	}
	return x.fault == twinPending
}
