package projector

import (
	"maps"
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

// translateKin translates a Service: its own ports if we are its load balancer,
// and then those of its pods.
func (s *State) translateKin(t *translation, names model.Names, obj *events.Object, c annotation.Config) {
	if s.followExposure(t, obj) {
		return
	}
	if obj.Service.Ours() {
		s.translateService(t, names, obj, c)
	} else if len(c.Splits) > 0 {
		t.warn(model.AnnotationWarning, "%s has no effect: only the ports of a LoadBalancer that edgesync serves are split, "+
			"never those of single pods; remove it", annotation.SplitKey)
	}
	if !annotation.HasPodPorts(obj) {
		return
	}
	switch fault := companion.SelectorFault(obj.Service); {
	case !s.settings.CompanionServices:
		t.refuse(needsCompanions, annotation.PerPodPortsKey, s.companionsFix())
	case fault != "":
		t.refuse("%s cannot be honoured: %s; put it on a Service that selects a StatefulSet's pods", annotation.PerPodPortsKey, fault)
	case c.Spec.Cloud != "":
		t.refuse("%s needs fixed ports, and a pool behind a cloud load balancer has none; remove one of the two", annotation.PerPodPortsKey)
	case len(c.PodPorts) > 0:
		s.translatePods(t, names, obj, c)
	}
}

func (s *State) translatePods(t *translation, names model.Names, obj *events.Object, c annotation.Config) {
	set := s.setBehind(t, obj)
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

// setBehind returns the StatefulSet that a Service is in front of, or says why
// there is none. Of several, it is the one that is tied to the Service by name.
func (s *State) setBehind(t *translation, service *events.Object) *events.Object {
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

// outlivesSet reports whether a companion belongs to a StatefulSet that was, or
// may yet be, deleted without its dependents. Only the owner reference tells the
// two kinds of deletion apart, and it is taken off while the StatefulSet terminates.
func (s *State) outlivesSet(obj *events.Object) bool {
	c := obj.Service.Companion
	parent := companion.Parent(obj.Namespace, *c)
	if set := s.objects[parent]; set != nil {
		return set.StatefulSet != nil && set.Terminating
	}
	return parent.Kind == events.KindStatefulSet && c.OwnerUID == ""
}

// exposureOf returns what a StatefulSet, which may be nil, asks for. A problem
// means that its companions stay as they are.
func (s *State) exposureOf(set *events.Object) (annotation.Exposure, *events.Problem) {
	if set == nil || set.Terminating || !annotation.Exposes(set) {
		return annotation.Exposure{}, nil
	}
	refuse := func(format string, args ...any) *events.Problem {
		meanwhile := "nothing is published"
		if client := s.objects[companion.ClientRef(set.Ref)]; companion.Is(client, events.CompanionClient, set.Ref) {
			meanwhile = "its Services stay as they are, with their last source ranges"
			if len(client.Service.SourceRanges) == 0 {
				meanwhile = "its Services stay as they are, and are still open to all"
			}
		}
		return new(model.TranslationError.Problem(set.Ref, format+" (meanwhile "+meanwhile+")", args...))
	}
	e, err := annotation.ParseExposure(set)
	switch fault := companion.ExposeFault(set, e); {
	case err != nil:
		return e, refuse("%v", err)
	case e.Paused:
		return e, new(model.TranslationPaused.Problem(set.Ref, "its Services and their entries in Edge-LB stay as they are; "+
			"remove the annotation %s to go on", annotation.PausedKey))
	case !e.Wanted:
	case !s.settings.CompanionServices:
		return e, refuse(needsCompanions, annotation.ExposeKey, s.companionsFix())
	case fault != "":
		return e, refuse("%s cannot be honoured: %s", annotation.ExposeKey, fault)
	}
	return e, nil
}

// followExposure has a StatefulSet's Service for clients share its fate, and
// reports whether it is to leave its pool. It is deleted only after that.
func (s *State) followExposure(t *translation, obj *events.Object) (leaves bool) {
	c := companion.Of(obj)
	if c == nil || c.Role != events.CompanionClient || !s.settings.CompanionServices {
		return false
	}
	if s.outlivesSet(obj) {
		t.State = model.Kept
		t.warn(model.NoStatefulSet, "StatefulSet %q is gone or going, and its pods may live on, so its Services and their entries in "+
			"Edge-LB stay as they are; create it again with %s, or delete its Services", c.Parent, annotation.ExposeKey)
		return false
	}
	e, problem := s.exposureOf(s.objects[companion.Parent(obj.Namespace, *c)])
	if problem != nil {
		t.State = model.Kept
		t.warn(model.Reason(problem.Reason), "StatefulSet %q: %s", c.Parent, problem.Message)
		return false
	}
	return !e.Wanted
}

// ExposureProblems returns what is wrong with the StatefulSets' annotations.
func (s *State) ExposureProblems() (problems []events.Problem) {
	for _, namespace := range slices.Sorted(maps.Keys(s.companionsAndParents)) {
		for _, ref := range sortedRefs(s.companionsAndParents[namespace]) {
			if _, problem := s.exposureOf(s.objects[ref]); problem != nil {
				problems = append(problems, *problem)
			}
		}
	}
	return problems
}

func (w *companionBuilder) expose(set *events.Object) {
	e, problem := w.exposureOf(set)
	if problem != nil {
		w.desired.KeptParents = append(w.desired.KeptParents, set.Ref)
		w.desired.Problems = append(w.desired.Problems, *problem)
		return
	}
	if !e.Wanted {
		return
	}
	for _, obj := range companion.Exposed(set, e) {
		w.wish(obj, set.Ref)
	}
	// Its author has written no Service, and will not look at one.
	if client := companion.ClientRef(set.Ref); companion.Is(w.objects[client], events.CompanionClient, set.Ref) {
		status, _ := w.Status(client)
		for _, p := range status.Problems {
			w.desired.Problems = append(w.desired.Problems, model.Reason(p.Reason).Problem(set.Ref, "Service %q: %s", client.Name, p.Message))
		}
	}
}

func (w *companionBuilder) pods(parent *events.Object) {
	if !annotation.HasPodPorts(parent) || !w.Owns(parent.Ref) {
		return
	}
	o := w.owners[parent.Ref]
	t := w.translate(o)
	if t.State != model.Active {
		w.desired.KeptParents = append(w.desired.KeptParents, parent.Ref)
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
	names := model.NamesFor(w.settings)
	spec := t.set.StatefulSet
	for ordinal := spec.Start; ordinal < spec.Start+spec.Replicas; ordinal++ {
		w.wish(companion.Pod(parent, t.set.Ref, ordinal, o.config.PodPorts), concerned...)
		for port := range o.config.PodPorts {
			if where, served := w.endpoints(o, names.PodPort(parent.Ref, port, ordinal)); served {
				book.Entries[companion.PodName(t.set.Ref, ordinal)+"."+strconv.Itoa(port)] = where
			}
		}
	}
	w.desired.Books = append(w.desired.Books, book)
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
