package checker

import (
	"maps"
	"slices"
)

func twinOf(service Ref) Ref {
	service.Name += "-twin"
	return service
}

func (o *Object) needsTwin() bool {
	return o != nil && o.Service != nil && o.Service.Type == "ClusterIP"
}

// nodePortOf returns the node port that leads to a backend's Service, or 0.
func nodePortOf(objects map[Ref]*Object, t target) int {
	if objects[t.service].needsTwin() {
		return objects[twinOf(t.service)].nodePort(t.port)
	}
	return objects[t.service].nodePort(t.port)
}

// checkTwins sees that each ClusterIP Service of an active owner's routes has a twin.
func (s *inspection) checkTwins() *Violation {
	for _, name := range slices.Sorted(maps.Keys(s.pools)) {
		for _, f := range s.pools[name].frontends {
			for _, e := range s.managedOn(name, f) {
				lacksTwin := s.objects[e.service].needsTwin() && nodePortOf(s.objects, e.target) == 0
				if lacksTwin && s.treatment(name, e.owner) == active {
					return broken(Routing, "%s has no twin, although pool %q has %s", e.service, name, e)
				}
			}
		}
	}
	return nil
}
