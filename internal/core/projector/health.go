package projector

import (
	"cmp"
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

func (s *State) applyHealth(p *pool, changes []events.BackendHealth) {
	for _, h := range changes {
		if h.Troubled() && p.Exists {
			p.troubled[h.Backend] = h
		} else {
			delete(p.troubled, h.Backend)
		}
		if s.owners[h.Owner] != nil {
			s.changedOwners.add(h.Owner)
		}
	}
}

// Troubled returns a pool's unhealthy and flapping backends, by name.
func (s *State) Troubled(name string) []events.BackendHealth {
	p := s.pools[name]
	if p == nil {
		return nil
	}
	return slices.SortedFunc(maps.Values(p.troubled), func(a, b events.BackendHealth) int { return cmp.Compare(a.Backend, b.Backend) })
}

// healthProblems returns one for each troubled backend of an owner, in any pool.
func (s *State) healthProblems(ref events.Ref) (problems []events.Problem) {
	for _, name := range s.poolsOf[ref] {
		for _, h := range s.pools[name].troubled {
			if h.Owner == ref {
				problems = append(problems, model.HealthProblem(name, h))
			}
		}
	}
	return problems
}
