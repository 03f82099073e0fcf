package kinds

import (
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/model"
)

// A statefulSet is logged if it bears on any companion: it asks to be exposed,
// or a Service with per-pod ports selects its pods.
type statefulSet struct{ defaults }

func (statefulSet) selects(s *Selector, obj *events.Object) bool {
	if !s.StatefulSets || !model.MayOwn(s.Scope, obj.Ref) {
		return false
	}
	for ref := range s.perPod {
		if companion.Selects(s.objects[ref], obj) {
			return true
		}
	}
	return annotation.Exposes(obj)
}

func (statefulSet) whyReleased(s *Selector, _, _ *events.Object) string {
	if !s.StatefulSets {
		return "StatefulSets are not watched"
	}
	return "it is not exposed, and no Service with per-pod ports selects it"
}

func (s *Selector) statefulSetsIn(namespace string) (refs []events.Ref) {
	if !s.StatefulSets {
		return nil
	}
	for ref := range s.objects {
		if ref.Kind == events.KindStatefulSet && ref.Namespace == namespace {
			refs = append(refs, ref)
		}
	}
	return refs
}
