package projector

import (
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/model"
)

// A StatefulSet is never an owner. One that asks to be exposed gets a LoadBalancer
// Service for its clients, and that is the owner.

// outlivesStatefulSet reports whether a companion belongs to a StatefulSet
// that was, or may yet be, deleted without its dependents. Such a deletion
// takes the owner reference off the companion while the StatefulSet
// terminates, and nothing else tells it from an ordinary one.
func (s *State) outlivesStatefulSet(obj *events.Object) bool {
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

// followExposure keeps a StatefulSet's Service for clients as it is while the
// StatefulSet is invalid, paused or missing. It reports whether the Service is no
// longer wanted, and so has to leave its pool before it is deleted.
func (s *State) followExposure(t *translation, obj *events.Object) (leaves bool) {
	c := companion.Of(obj)
	if c == nil || c.Role != events.CompanionClient || !s.settings.CompanionServices {
		return false
	}
	if s.outlivesStatefulSet(obj) {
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

// addExposure adds the Services of a StatefulSet that asks to be exposed.
func (b *companionBuilder) addExposure(set *events.Object) {
	e, problem := b.exposureOf(set)
	if problem != nil {
		b.desired.KeptParents = append(b.desired.KeptParents, set.Ref)
		b.desired.Problems = append(b.desired.Problems, *problem)
		return
	}
	if !e.Wanted {
		return
	}
	for _, obj := range companion.Exposed(set, e) {
		b.addService(obj, set.Ref)
	}
	// The StatefulSet's author did not write that Service and will not look at it,
	// so its problems are repeated on the StatefulSet.
	if client := companion.ClientRef(set.Ref); companion.Is(b.objects[client], events.CompanionClient, set.Ref) {
		status, _ := b.Status(client)
		for _, p := range status.Problems {
			b.desired.Problems = append(b.desired.Problems, model.Reason(p.Reason).Problem(set.Ref, "Service %q: %s", client.Name, p.Message))
		}
	}
}
