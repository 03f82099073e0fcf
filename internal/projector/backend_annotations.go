package projector

import (
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/annotation"
	"github.com/edgesync/edgesync/internal/companion"
	"github.com/edgesync/edgesync/internal/model"
)

// reviewBackends applies the guards on the Services that an Ingress sends to,
// and returns what is skipped there.
func (s *State) reviewBackends(t *translation, ingress *events.Object, c annotation.Config) (skipped []annotation.Skipped) {
	type use struct {
		service string
		port    events.PortRef
	}
	seen, judged := set[use]{}, set[string]{}
	for to := range backendsOf(ingress.Ingress) {
		for _, share := range sharesOf(c, to.Service) {
			service := s.objects[sibling(t.Ref, events.KindService, share.Service)]
			if _, again := seen[use{share.Service, to.Port}]; again || service == nil {
				continue
			}
			seen.add(use{share.Service, to.Port})
			stated, err := annotation.ParseBackend(service, ingress, namedPort(service.Service, to.Port))
			for _, item := range stated.Skipped {
				item.Service = service.Name
				// Charts put the same annotations on all their objects.
				repeated := ingress.Annotations[item.Key] == service.Annotations[item.Key] && ingress.Annotations[item.Key] != ""
				if !repeated && !slices.Contains(skipped, item) {
					skipped = append(skipped, item)
				}
			}
			if _, again := judged[service.Name]; !again {
				judged.add(service.Name)
				t.applyGuards(service, stated, err)
			}
		}
	}
	return skipped
}

// namedPort returns the zero port if the Service has no such one.
func namedPort(service *events.Service, want events.PortRef) events.ServicePort {
	for _, port := range service.Ports {
		if isPort(port, want) {
			return port
		}
	}
	return events.ServicePort{}
}

// applyGuards refuses an Ingress that would open one of its Services further
// than that Service's annotations allow.
func (t *translation) applyGuards(service *events.Object, stated annotation.Config, err error) {
	t.Guards = slices.Concat(t.Guards, stated.Guards)
	switch {
	case err != nil:
		t.Restricted = t.Restricted || stated.Restricted
		t.refuse("Service %q: %v", service.Name, err)
	case stated.Restricted && !slices.Equal(stated.Sources, t.Sources):
		t.Guards = slices.Concat(t.Guards, []string{stated.SourcesKey})
		t.refuse("%s on Service %q admits only %s, and edgesync restricts an Ingress as a whole; give this one the same ranges in %s",
			stated.SourcesKey, service.Name, stated.Sources, annotation.SourceRangesKey)
	}
	_, hasOwnRanges := service.Annotations[annotation.SourceRangesKey]
	if hasOwnRanges && !companion.Served(service) {
		t.warn(model.AnnotationWarning, "%s on Service %q has no effect, and turns nobody away; put it on this Ingress",
			annotation.SourceRangesKey, service.Name)
	}
}

// reviewAnnotations gives an owner its one warning about all that is skipped.
func (s *State) reviewAnnotations(t *translation, obj *events.Object, c annotation.Config) {
	skipped := c.Skipped
	if obj.Ingress != nil && oversize(obj.Ingress) == "" {
		skipped = slices.Concat(skipped, s.reviewBackends(t, obj, c))
	}
	if len(skipped) > 0 {
		t.warn(model.AnnotationWarning, "%s", annotation.SkippedWarning(skipped))
	}
}
