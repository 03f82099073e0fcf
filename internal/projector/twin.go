package projector

import (
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/annotation"
	"github.com/edgesync/edgesync/internal/companion"
)

// twin wishes for a Service's twin. A node port is open to whoever can reach a
// node, so it has only the ports that are named, or that a pool still sends to.
func (w *wisher) twin(parent *events.Object) {
	users := slices.DeleteFunc(slices.Clone(w.users[parent.Ref]), func(ref events.Ref) bool { return !w.Owns(ref) })
	if len(users) == 0 {
		return
	}
	needed, lent := map[int]bool{}, map[int]bool{}
	for _, user := range users {
		if w.settings.Policy != nil && (w.owners[user].configErr != nil || len(w.translate(w.owners[user]).breaches) > 0) {
			continue // no node port is opened for what the policy has not granted
		}
		for _, number := range w.owners[user].portsNamed(parent) {
			needed[number] = true
		}
	}
	ref := companion.TwinRef(parent.Ref)
	for _, port := range parent.Service.Ports {
		if nodePort := w.lentPort(ref, events.CompanionTwin, parent.Ref, port); nodePort != 0 {
			lent[port.Port], needed[port.Port] = true, needed[port.Port] || w.reached(nodePort)
		}
	}
	twin, wanted := companion.Twin(parent, func(port int) bool { return needed[port] })
	if !wanted {
		return
	}
	// Taking a port away has to wait, and no other change should wait with it.
	wide, _ := companion.Twin(parent, func(port int) bool { return needed[port] || lent[port] })
	narrows := companion.InStep(w.objects[ref], &wide) && len(twin.Service.Ports) < len(wide.Service.Ports)
	if !narrows {
		twin = wide
	}
	w.wish(twin, append([]events.Ref{parent.Ref}, users...)...)
	w.Services[w.wished[ref]].Narrows = narrows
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
			if at := slices.IndexFunc(service.Service.Ports, func(p events.ServicePort) bool { return isPort(p, want) }); at >= 0 {
				numbers = append(numbers, service.Service.Ports[at].Port)
				return
			}
		}
	}
	if o.object.Ingress != nil {
		for to := range backendsOf(o.object.Ingress) {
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
