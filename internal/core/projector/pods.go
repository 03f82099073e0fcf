package projector

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/model"
)

const needsCompanions = "%s needs Services that edgesync makes; remove the annotation, or %s"

// translatePodPorts translates a Service's annotation for per-pod ports.
func (s *State) translatePodPorts(t *translation, names model.Names, obj *events.Object, c annotation.Config) {
	switch fault := companion.SelectorFault(obj.Service); {
	case !s.settings.CompanionServices:
		t.refuse(needsCompanions, annotation.PerPodPortsKey, s.companionsFix())
	case fault != "":
		t.refuse("%s cannot be honoured: %s; put it on a Service that selects a StatefulSet's pods", annotation.PerPodPortsKey, fault)
	case c.Spec.Cloud != "":
		t.refuse("%s needs fixed ports, and a pool behind a cloud load balancer has none; remove one of the two", annotation.PerPodPortsKey)
	case len(c.PodPorts) > 0:
		s.addPodPorts(t, names, obj, c)
	}
}

func (s *State) addPodPorts(t *translation, names model.Names, obj *events.Object, c annotation.Config) {
	set := s.statefulSetBehind(t, obj)
	if set == nil {
		return
	}
	var own []int
	for _, l := range t.Listeners {
		own = append(own, l.Port)
	}
	spec := set.StatefulSet
	fault := companion.PodsFault(set)
	if fault == "" {
		fault = annotation.PodPortsFault(c.PodPorts, spec.Start, spec.Replicas, own)
	}
	if fault != "" {
		t.refuse("%s: %s", annotation.PerPodPortsKey, fault)
		return
	}

	t.set = set
	for ordinal := spec.Start; ordinal < spec.Start+spec.Replicas; ordinal++ {
		pod := companion.PodRef(obj.Ref, ordinal)
		for _, port := range obj.Service.Ports {
			base := c.PodPorts[port.Port]
			if base == 0 || port.Protocol != tcp {
				continue
			}
			// The port opens even if its Service is late, so that a scale-up costs one
			// relaunch whatever the order in which they appear.
			b := model.Backend{
				Name: names.PodPort(obj.Ref, port.Port, ordinal), NodePort: s.companionNodePort(pod, events.CompanionPod, obj.Ref, port), TLS: model.TLSOff,
			}
			t.Backends = append(t.Backends, b)
			if b.NodePort == 0 {
				t.lacking = append(t.lacking, pod)
			}
			t.Listeners = append(t.Listeners, model.Listener{Name: b.Name, Protocol: model.TCP, Port: base + ordinal})
		}
	}
}

// statefulSetBehind returns the StatefulSet that a Service is in front of, or
// says why there is none. Of several, it picks the one whose serviceName or
// Service for clients that is.
func (s *State) statefulSetBehind(t *translation, service *events.Object) *events.Object {
	var all, tied []*events.Object
	for _, ref := range sortedRefs(s.companionsAndParents[service.Namespace]) {
		if set := s.objects[ref]; companion.Selects(service, set) && !set.Terminating {
			all = append(all, set)
			if set.StatefulSet.ServiceName == service.Name || companion.Is(service, events.CompanionClient, ref) {
				tied = append(tied, set)
			}
		}
	}
	switch {
	case len(tied) == 1:
		return tied[0]
	case len(all) == 1:
		return all[0]
	case len(all) == 0 && s.hasPodServices(service):
		// The pods may well be running, as when a StatefulSet is made anew around them.
		t.State = model.Kept
		t.warn(model.NoStatefulSet, "the selector no longer matches a StatefulSet's pod template, so its entries in Edge-LB and its pods' "+
			"Services stay as they are; create the StatefulSet again, correct the selector, or remove %s", annotation.PerPodPortsKey)
	case len(all) == 0:
		t.warn(model.NoStatefulSet, "no pod has a port of its own: the selector matches no StatefulSet's pod template; "+
			"create the StatefulSet, or correct the selector")
	default:
		t.refuse("%s: the selector matches StatefulSets %q and %q, whose ordinals would clash; narrow it to one",
			annotation.PerPodPortsKey, all[0].Name, all[1].Name)
	}
	return nil
}

func (s *State) hasPodServices(service *events.Object) bool {
	for ref := range s.companionsAndParents[service.Namespace] {
		if companion.Is(s.objects[ref], events.CompanionPod, service.Ref) {
			return true
		}
	}
	return false
}

// addPodServices adds a Service for each pod behind a Service with per-pod ports,
// and the address book.
func (b *companionBuilder) addPodServices(parent *events.Object) {
	if !annotation.HasPodPorts(parent) || !b.Owns(parent.Ref) {
		return
	}
	o := b.owners[parent.Ref]
	t := b.translate(o)
	if t.State != model.Active {
		b.desired.KeptParents = append(b.desired.KeptParents, parent.Ref)
		return
	}
	if t.set == nil {
		return
	}
	concerned := []events.Ref{parent.Ref}
	if companion.Is(parent, events.CompanionClient, t.set.Ref) {
		concerned = append(concerned, t.set.Ref)
	}
	book := companion.Book{
		Ref:       companion.AddressesRef(parent.Ref),
		Companion: events.Companion{Role: companion.AddressesRole, Parent: parent.Name, OwnerUID: parent.UID},
		Entries:   map[string]string{},
	}
	names := model.NamesFor(b.settings)
	spec := t.set.StatefulSet
	for ordinal := spec.Start; ordinal < spec.Start+spec.Replicas; ordinal++ {
		b.addService(companion.Pod(parent, t.set.Ref, ordinal, o.config.PodPorts), concerned...)
		for port := range o.config.PodPorts {
			if where, served := b.endpoints(o, names.PodPort(parent.Ref, port, ordinal)); served {
				book.Entries[companion.PodName(t.set.Ref, ordinal)+"."+strconv.Itoa(port)] = where
			}
		}
	}
	b.desired.Books = append(b.desired.Books, book)
}

// endpoints returns a frontend's HOST:PORT pairs, with commas between them, and
// whether any pool has it. Like a status, it prefers the owner's own pool.
func (s *State) endpoints(o *owner, frontend string) (where string, served bool) {
	for _, name := range append([]string{o.Target}, s.poolsOf[o.Ref]...) {
		p := s.pools[name]
		if p == nil || !slices.Contains(p.entries[o.Ref].Frontends, frontend) {
			continue
		}
		served = true
		f := p.addresses[frontend]
		f.Hostnames, f.Cloud = nil, false // its ports are those of the instances
		var pairs []string
		for _, host := range chooseAddresses(s.settings.StatusAddresses, f) {
			for _, port := range f.Ports {
				if pair := net.JoinHostPort(host.String(), strconv.Itoa(port)); !slices.Contains(pairs, pair) {
					pairs = append(pairs, pair)
				}
			}
		}
		if len(pairs) > 0 {
			return strings.Join(pairs, ","), true
		}
	}
	return "", served
}
