package projector

import (
	"slices"

	"github.com/edgesync/edgesync/events"
)

// Placement returns the pool that an owner belongs in, which is "" unless it is
// present, and the other pools that hold something of it, in order.
func (s *State) Placement(ref events.Ref) (target string, others []string) {
	if o := s.owners[ref]; o != nil {
		target = o.Target
	}
	for _, name := range s.poolsOf[ref] {
		if name != target {
			others = append(others, name)
		}
	}
	slices.Sort(others)
	return target, others
}

// PoolReasons counts, by reason, the problems of a pool that are no owner's.
func (s *State) PoolReasons(name string) map[string]int {
	p := s.pools[name]
	if p == nil || len(p.findings[events.Ref{}]) == 0 {
		return nil
	}
	reasons := map[string]int{}
	for problem := range p.findings[events.Ref{}] {
		reasons[problem.Reason]++
	}
	return reasons
}
