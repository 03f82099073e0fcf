package watch

import (
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/companion"
)

// perPod holds the Services that ask for per-pod ports.
type perPod map[events.Ref]*events.Object

// note takes an object's next version, which is nil if it is gone, and reports
// whether it is or was one of them.
func (p perPod) note(ref events.Ref, object *events.Object) bool {
	if object != nil && annotation.HasPodPorts(object) {
		p[ref] = object
		return true
	}
	was := p[ref] != nil
	delete(p, ref)
	return was
}

// needs reports whether a StatefulSet bears on any companion.
func (p perPod) needs(set *events.Object) bool {
	for _, service := range p {
		if companion.Selects(service, set) {
			return true
		}
	}
	return annotation.Exposes(set)
}

func (r *rules) whySetReleased() string {
	if !r.statefulSets {
		return "StatefulSets are not watched"
	}
	return "it is not exposed, and no Service with per-pod ports selects it"
}

// watchSets says whether StatefulSets are listed from now on. If they are not, the
// next reconsider and diff release those that are logged.
func (l *ledger) watchSets(watched bool) {
	l.statefulSets = watched
	if watched {
		return
	}
	for ref := range l.objects {
		if ref.Kind == events.KindStatefulSet && l.logged[ref] == nil {
			delete(l.objects, ref)
		}
	}
}

// touchSets has the StatefulSets of a namespace looked at again.
func (l *ledger) touchSets(namespace string, via events.Via) {
	for ref := range l.objects {
		if ref.Kind == events.KindStatefulSet && ref.Namespace == namespace {
			l.touch(ref, via)
		}
	}
}
