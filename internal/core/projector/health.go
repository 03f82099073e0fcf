package projector

import (
	"cmp"
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// troubles are a pool's unhealthy and flapping backends.
type troubles struct {
	byName  map[string]events.BackendHealth
	byOwner nameIndex[events.Ref]
}

func newTroubles() troubles {
	return troubles{byName: map[string]events.BackendHealth{}, byOwner: nameIndex[events.Ref]{}}
}

func (t troubles) add(h events.BackendHealth) {
	t.byName[h.Backend] = h
	t.byOwner.add(h.Owner, h.Backend)
}

func (t troubles) remove(backend string) {
	t.byOwner.remove(t.byName[backend].Owner, backend)
	delete(t.byName, backend)
}

func (s *State) applyHealth(p *pool, changes []events.BackendHealth) {
	for _, h := range changes {
		p.troubled.remove(h.Backend)
		if h.Troubled() && p.Exists {
			p.troubled.add(h)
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
	return slices.SortedFunc(maps.Values(p.troubled.byName), func(a, b events.BackendHealth) int { return cmp.Compare(a.Backend, b.Backend) })
}

// healthProblems returns one for each troubled backend of an owner, in any pool.
func (s *State) healthProblems(ref events.Ref) (problems []events.Problem) {
	for _, name := range s.poolsOf[ref] {
		troubled := s.pools[name].troubled
		for _, backend := range troubled.byOwner[ref] {
			problems = append(problems, model.HealthProblem(name, troubled.byName[backend]))
		}
	}
	return problems
}
