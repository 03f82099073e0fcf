package projector

import (
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// A client can send any Host to any pool. So a restricted Ingress bears on every
// pool in which its namespace has an Ingress.

func (s *State) indexRestriction(o *owner) {
	_, was := s.restricted[o.Namespace][o.Ref]
	asks := o.config.Restricted || len(o.config.Guards) > 0
	is := asks && o.present() && o.Kind == events.KindIngress && !o.isCanary()
	if is {
		s.restricted.add(o.Namespace, o.Ref)
	} else {
		s.restricted.remove(o.Namespace, o.Ref)
	}
	if was || is {
		s.changedGuards.add(o.Namespace)
	}
}

// markGuardChanges marks the pools that the changed restrictions bear on.
func (s *State) markGuardChanges() {
	if len(s.changedGuards) == 0 {
		return
	}
	for ref, o := range s.owners {
		if _, changed := s.changedGuards[ref.Namespace]; !changed || ref.Kind != events.KindIngress {
			continue
		}
		s.changedPools.add(s.poolsOf[ref]...)
		if o.Target != "" {
			s.changedPools.add(o.Target)
		}
	}
	clear(s.changedGuards)
}

// restrictedElsewhere returns, in order, the restricted Ingresses that share a
// namespace with one of a pool's, and ask for nothing in that pool.
func (s *State) restrictedElsewhere(here []model.Owner) (elsewhere []model.Owner) {
	namespaces := set[string]{}
	asking := set[events.Ref]{}
	for i := range here {
		o := &here[i]
		if o.Kind == events.KindIngress && o.State != model.Gone && s.restricted[o.Namespace] != nil {
			namespaces.add(o.Namespace)
			asking.add(o.Ref)
		}
	}
	for namespace := range namespaces {
		for ref := range s.restricted[namespace] {
			if _, isHere := asking[ref]; !isHere {
				elsewhere = append(elsewhere, s.ownerIn(s.owners[ref].Target, s.owners[ref]))
			}
		}
	}
	slices.SortFunc(elsewhere, func(a, b model.Owner) int { return a.Compare(b.Ref) })
	return elsewhere
}
