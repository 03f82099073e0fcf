package projector

import (
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/model"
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
		if reason := model.Reason(p.Reason); reason == model.AnnotationWarning || reason == model.UnsupportedProtocol {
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

// PoolFor returns the pool that an Ingress or a LoadBalancer Service would
// belong in if it were logged next.
func (s *State) PoolFor(obj events.Object) string {
	o := &owner{ownerFacts: ownerFacts{Ref: obj.Ref}}
	o.read(&obj)
	target, _ := s.target(o)
	return target
}
