package projector

import (
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Check returns why an Ingress or a LoadBalancer Service would be refused, and
// what deserves a warning, as far as the object alone tells. It is for one that
// is not stored yet, and so has no node ports.
func Check(obj events.Object) (faults, warnings []string) {
	o := candidateOwner(withNodePorts(obj))
	s := New()
	s.settings.CompanionServices = true // only the object is judged, not the daemon's settings
	t := s.translate(o)
	for _, p := range t.problems {
		switch model.Reason(p.Reason) {
		case model.AnnotationWarning, model.PathWarning, model.UnsupportedProtocol:
			warnings = append(warnings, p.Message)
		}
	}
	faults = t.faults
	for _, route := range t.Routes {
		if route.Backtracks != "" {
			faults = append(faults, route.Refusal())
		}
	}
	return faults, warnings
}

// PoolFor returns the pool in which dklb is to serve an Ingress or a LoadBalancer
// Service that names none. That is not the default pool unless it is there already,
// since under dklb the Ingresses of one pool harm each other.
func (s *State) PoolFor(obj events.Object) string {
	o := candidateOwner(&obj)
	target, home := s.target(o)
	if target == s.settings.DefaultPool && home == "" && o.config.Pool == "" {
		return model.GeneratePoolName(s.settings, o.Ref, false)
	}
	return target
}
