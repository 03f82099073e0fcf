package projector

import (
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/core/model"
)

// reviewAnnotations applies the guards on an Ingress's Services, and gives an
// owner its one warning about all that is skipped.
func (s *State) reviewAnnotations(t *translation, obj *events.Object, c annotation.Config) {
	skipped := slices.Clone(c.Skipped)
	for _, use := range s.servicesOf(obj, c) {
		stated, err := annotation.ParseBackend(use.service, obj, use.ports...)
		t.applyGuards(use.service.Name, stated, err)
		for _, item := range stated.Skipped {
			// Charts put the same annotations on all their objects.
			value, onIngress := obj.Annotations[item.Key]
			if !onIngress || value != use.service.Annotations[item.Key] {
				item.Service = use.service.Name
				skipped = append(skipped, item)
			}
		}
	}
	if len(skipped) > 0 {
		t.warn(model.AnnotationWarning, "%s", annotation.SkippedWarning(skipped))
	}
}

// usedService is a Service, and those of its ports that an Ingress sends to.
type usedService struct {
	service *events.Object
	ports   []events.ServicePort
}

// servicesOf returns the Services of an Ingress that exist, in the manifest's order.
func (s *State) servicesOf(obj *events.Object, c annotation.Config) (used []usedService) {
	if obj.Ingress == nil || oversize(obj.Ingress) != "" {
		return nil
	}
	index := map[string]int{}
	for to := range kinds.Backends(obj.Ingress) {
		for _, share := range sharesOf(c, to.Service) {
			service := s.objects[sibling(obj.Ref, events.KindService, share.Service)]
			if service == nil {
				continue
			}
			i, seen := index[share.Service]
			if !seen {
				i = len(used)
				index[share.Service] = i
				used = append(used, usedService{service: service})
			}
			for _, port := range service.Service.Ports {
				if kinds.IsPort(port, to.Port) && !slices.Contains(used[i].ports, port) {
					used[i].ports = append(used[i].ports, port)
				}
			}
		}
	}
	return used
}

// applyGuards refuses an Ingress that would open one of its Services further
// than that Service's annotations allow.
func (t *translation) applyGuards(service string, stated annotation.Config, err error) {
	guards := stated.Guards
	switch {
	case err != nil:
		t.Restricted = t.Restricted || stated.Restricted
		t.refuse("Service %q: %v", service, err)
	case stated.Restricted && !slices.Equal(stated.Sources, t.Sources):
		guards = []string{stated.SourcesKey}
		t.refuse("%s on Service %q admits only %s, and edgesync restricts an Ingress as a whole; give this one the same ranges in %s",
			stated.SourcesKey, service, stated.Sources, annotation.SourceRangesKey)
	}
	for _, key := range guards {
		if !slices.Contains(t.Guards, key) {
			t.Guards = append(slices.Clip(t.Guards), key) // Ingresses share the Config's list
		}
	}
}
