package projector

import (
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/core/model"
)

// twinRef names this daemon's twin of a Service.
func (s *State) twinRef(parent events.Ref) events.Ref {
	return companion.TwinRef(parent, s.settings.Scope.IngressClass)
}

// ownersNaming returns the owners that name a Service, in order.
func (s *State) ownersNaming(service events.Ref) []events.Ref {
	return slices.DeleteFunc(slices.Clone(s.users[service]), func(ref events.Ref) bool { return !s.Owns(ref) })
}

// twin wishes for a Service's twin. A node port is open to whoever can reach a
// node, so only an owner that is published opens one. It stays open while any
// owner names it, or a pool still sends to it.
func (w *companionBuilder) twin(parent *events.Object) {
	users := w.ownersNaming(parent.Ref)
	if len(users) == 0 {
		return
	}
	ref := w.twinRef(parent.Ref)
	needed := map[int]bool{}
	lent := map[int]bool{}
	for _, port := range parent.Service.Ports {
		if nodePort := w.companionNodePort(ref, events.CompanionTwin, parent.Ref, port); nodePort != 0 {
			lent[port.Port] = true
			needed[port.Port] = w.reached(nodePort)
		}
	}
	for _, user := range users {
		o := w.owners[user]
		published := w.translate(o).State == model.Active
		for _, number := range o.portsNamed(parent) {
			if published || lent[number] {
				needed[number] = true
			}
		}
	}
	class := w.desired.Scope.IngressClass
	twin, wanted := companion.Twin(parent, class, func(port int) bool { return needed[port] })
	if !wanted {
		return
	}
	// Taking a port away has to wait, and no other change should wait with it.
	wide, _ := companion.Twin(parent, class, func(port int) bool { return needed[port] || lent[port] })
	narrows := companion.InStep(w.objects[ref], &wide) && len(twin.Service.Ports) < len(wide.Service.Ports)
	if !narrows {
		twin = wide
	}
	w.wish(twin, append([]events.Ref{parent.Ref}, users...)...)
	w.desired.Services[w.wished[ref]].Narrows = narrows
}

// portsNamed returns the numbers of a Service's ports that an owner asks to send
// to, with repeats.
func (o *owner) portsNamed(service *events.Object) (numbers []int) {
	// As in reach, the first of the wanted ports that the Service has counts.
	note := func(main string, wanted ...events.PortRef) {
		if !slices.ContainsFunc(sharesOf(*o.config, main), func(s annotation.Share) bool { return s.Service == service.Name }) {
			return
		}
		for _, want := range wanted {
			if at := slices.IndexFunc(service.Service.Ports, func(p events.ServicePort) bool { return kinds.IsPort(p, want) }); at >= 0 {
				numbers = append(numbers, service.Service.Ports[at].Port)
				return
			}
		}
	}
	if o.object.Ingress != nil {
		for to := range kinds.Backends(o.object.Ingress) {
			note(to.Service, to.Port)
		}
	} else if o.object.Service.Ours() {
		for _, port := range o.object.Service.Ports {
			if port.Protocol == tcp {
				note(o.Name, events.PortRef{Number: port.Port}, events.PortRef{Name: port.Name, Number: port.Port})
			}
		}
	}
	return numbers
}
