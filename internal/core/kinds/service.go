package kinds

import (
	"fmt"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/companion"
)

// A service is logged if we publish it, made it or send to it, or if it has a
// node port that a pool sends to.
type service struct{ defaults }

func (service) published(obj *events.Object) bool { return companion.Served(obj) }

// references returns the canaries of a LoadBalancer. Per-pod ports are not split.
func (service) references(obj *events.Object) []Reference {
	if !obj.Service.Ours() {
		return nil
	}
	return appendCanaries(nil, obj, annotation.SplitsOf(obj)[obj.Name], events.PortRef{})
}

// appendCanaries adds the Services of a split but the first, which is the main one.
func appendCanaries(refs []Reference, from *events.Object, split []annotation.Share, port events.PortRef) []Reference {
	for i := 1; i < len(split); i++ {
		refs = appendReference(refs, from, events.KindService, split[i].Service, port)
	}
	return refs
}

// IsPort reports whether want picks this port of a Service.
func IsPort(port events.ServicePort, want events.PortRef) bool {
	if want.Name != "" {
		return port.Name == want.Name
	}
	return port.Port == want.Number
}

// HasNodePort reports whether an object, which may be nil, is a Service with a
// node port that matches.
func HasNodePort(obj *events.Object, matches func(events.ServicePort) bool) bool {
	if obj == nil || obj.Service == nil {
		return false
	}
	return slices.ContainsFunc(obj.Service.Ports, func(p events.ServicePort) bool { return p.NodePort != 0 && matches(p) })
}

func (service) usable(_ *Selector, obj *events.Object, want events.PortRef) bool {
	return HasNodePort(obj, func(p events.ServicePort) bool { return IsPort(p, want) })
}

func (service) selects(s *Selector, obj *events.Object) bool {
	if s.needsService(obj) {
		return true
	}
	inUse := func(p events.ServicePort) bool { return p.Protocol == "TCP" && s.NodePortInUse(p.NodePort) }
	return s.NodePortInUse != nil && HasNodePort(obj, inUse)
}

// needsService reports whether a Service is selected whatever the pools send to.
func (s *Selector) needsService(obj *events.Object) bool {
	isBackend := s.referenced[obj.Ref] > 0 || s.pinned[obj.Ref] || obj.Ref == s.DefaultBackend
	return isBackend || s.ours(obj) || companion.ManagedBy(s.Scope, obj)
}

// DependsOnNodePorts reports whether the node ports in use decide if an object,
// which may be nil, is selected.
func (s *Selector) DependsOnNodePorts(obj *events.Object) bool {
	return HasNodePort(obj, func(events.ServicePort) bool { return true }) && !s.needsService(obj)
}

func (service) whyReleased(_ *Selector, logged, obj *events.Object) string {
	switch wasBalancer := logged.Service.Ours(); {
	case !wasBalancer && annotation.HasPodPorts(logged):
		return "it no longer asks for per-pod ports"
	case !wasBalancer:
		return "no Ingress of ours names it, and no pool uses its node ports"
	case obj.Service.Type != logged.Service.Type:
		return "its type is " + obj.Service.Type
	}
	return fmt.Sprintf("its loadBalancerClass is %q", obj.Service.LoadBalancerClass)
}

// changed returns the StatefulSets beside a Service that has or had per-pod ports.
func (service) changed(s *Selector, ref events.Ref) []events.Ref {
	was := s.perPod[ref]
	s.notePerPod(ref)
	if was || s.perPod[ref] {
		return s.statefulSetsIn(ref.Namespace)
	}
	return nil
}

func (s *Selector) notePerPod(ref events.Ref) {
	if obj := s.objects[ref]; obj != nil && annotation.HasPodPorts(obj) {
		s.perPod[ref] = true
	} else {
		delete(s.perPod, ref)
	}
}
