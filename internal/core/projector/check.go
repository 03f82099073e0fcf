package projector

import (
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Check returns why an Ingress or a LoadBalancer Service would be refused, and
// what deserves a warning, as far as the object alone tells. It is for one that
// is not stored yet, and so has no node ports.
func Check(obj events.Object) (faults, warnings []string) {
	o := &owner{ownerFacts: ownerFacts{Ref: obj.Ref}}
	o.read(withNodePorts(obj))
	s := New()
	s.settings.CompanionServices = true // that is not the object's to tell
	t := s.translate(o)
	for _, p := range t.problems {
		if reason := model.Reason(p.Reason); reason == model.AnnotationWarning || reason == model.PathWarning || reason == model.UnsupportedProtocol {
			warnings = append(warnings, p.Message)
		}
	}
	return t.faults, warnings
}

// withNodePorts stands in for the API server, which allocates them after admission.
func withNodePorts(obj events.Object) *events.Object {
	if obj.Service != nil {
		obj.Service = new(*obj.Service)
		obj.Service.Ports = slices.Clone(obj.Service.Ports)
		for i := range obj.Service.Ports {
			obj.Service.Ports[i].NodePort = i + 1
		}
	}
	return &obj
}

// PoolFor returns the pool in which dklb is to serve an Ingress or a LoadBalancer
// Service that names none. That is not the default pool unless it is there already,
// since under dklb the Ingresses of one pool harm each other.
func (s *State) PoolFor(obj events.Object) string {
	o := &owner{ownerFacts: ownerFacts{Ref: obj.Ref}}
	o.read(&obj)
	target, home := s.target(o)
	if target == s.settings.DefaultPool && home == "" && o.config.Pool == "" {
		return model.GeneratePoolName(s.settings, o.Ref, false)
	}
	return target
}

// LackedBy returns the companions that an owner is waiting for.
func (s *State) LackedBy(ref events.Ref) []events.Ref {
	if !s.Owns(ref) {
		return nil
	}
	return s.translate(s.owners[ref]).lacking
}
