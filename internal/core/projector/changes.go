package projector

import (
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
)

// HoldingsChange returns what an event must say for the log to show a pool
// with just these entries and secrets.
func (s *State) HoldingsChange(name string, holdings []events.Holding, secrets []string) events.Holdings {
	p := s.pools[name]
	if p == nil {
		return events.Holdings{Set: holdings, SecretsAdded: secrets}
	}
	var change events.Holdings
	staying := 0
	for _, h := range holdings {
		old, known := p.entries[h.Owner]
		same := old.Retain == h.Retain && slices.Equal(old.Frontends, h.Frontends) && slices.Equal(old.NodePorts, h.NodePorts)
		if !known || !same {
			change.Set = append(change.Set, h)
		}
		if known {
			staying++
		}
	}
	if staying < len(p.entries) {
		gone := maps.Clone(p.entries)
		for _, h := range holdings {
			delete(gone, h.Owner)
		}
		change.Dropped = sortedRefs(gone)
	}
	change.SecretsAdded, change.SecretsDropped = difference(slices.Sorted(maps.Keys(p.secrets)), secrets)
	return change
}

// FindingsChange returns what an event must say for the log to show just these
// problems in a pool, or nil if it does already.
func (s *State) FindingsChange(name string, problems []events.Problem) *events.Findings {
	raised, cleared := difference(s.Findings(name), problems)
	if len(raised)+len(cleared) == 0 {
		return nil
	}
	return &events.Findings{Raised: raised, Cleared: cleared}
}

func difference[V comparable](before, after []V) (added, removed []V) {
	without := func(list, others []V) (rest []V) {
		skip := make(set[V], len(others))
		for _, v := range others {
			skip.add(v)
		}
		for _, v := range list {
			if _, found := skip[v]; !found {
				rest = append(rest, v)
			}
		}
		return rest
	}
	return without(after, before), without(before, after)
}
