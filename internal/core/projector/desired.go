package projector

import (
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Pools returns the names of the pools that some owner belongs in or that the
// log follows, in order.
func (s *State) Pools() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(s.members)), maps.Keys(s.pools))
	slices.Sort(names)
	return slices.Compact(names)
}

// Knows reports whether name is one of Pools.
func (s *State) Knows(name string) bool { return s.pools[name] != nil || s.members[name] != nil }

// Desired returns the desired state of a pool.
func (s *State) Desired(name string) *model.Pool {
	desired := &model.Pool{Name: name, Settings: s.settings}
	refs := s.unsortedOwners(name)
	owners := slices.Grow(desired.Owners, len(refs))
	order := make([]int, len(refs))
	for i, ref := range refs {
		owners = append(owners, s.ownerIn(name, s.owners[ref]))
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return model.CompareAge(&owners[a], &owners[b]) })
	permute(owners, order)
	desired.Owners = owners
	for i := range owners {
		if s.joins(s.owners[owners[i].Ref]) {
			desired.Joining = append(desired.Joining, owners[i].Ref)
		}
	}

	s.blockGuardedRoutes(desired)

	if p := s.pools[name]; p != nil {
		desired.NodePorts = make(map[int]events.Ref, len(p.nodePorts))
		for port := range p.nodePorts {
			if holder, taken := s.serviceWithNodePort(port); taken {
				desired.NodePorts[port] = s.parentOrSelf(holder)
			}
		}
		desired.Compared = maps.Clone(p.compared)
		desired.PruneIfEmpty = p.PruneIfEmpty
		if p.Pin != nil {
			desired.Pin, desired.PinInDoubt = p.Pin.Pin, p.PinInDoubt
		}
	}
	return desired
}

// permute puts items[order[i]] at i, and uses order up. Owners are large, and a
// sort would move each a dozen times.
func permute[T any](items []T, order []int) {
	for start := range order {
		if order[start] == start {
			continue
		}
		first, at := items[start], start
		for from := order[at]; from != start; from = order[at] {
			items[at], order[at] = items[from], at
			at = from
		}
		items[at], order[at] = first, at
	}
}

// Owners returns the known owners that belong in a pool or have something in
// it, in order.
func (s *State) Owners(name string) []events.Ref {
	refs := s.unsortedOwners(name)
	slices.SortFunc(refs, events.Ref.Compare)
	return refs
}

func (s *State) unsortedOwners(name string) []events.Ref {
	refs := slices.AppendSeq(slices.Grow([]events.Ref(nil), len(s.members[name])), maps.Keys(s.members[name]))
	if p := s.pools[name]; p != nil {
		for ref := range p.entries {
			if o := s.owners[ref]; o != nil && o.Target != name {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}

func (s *State) ownerIn(name string, o *owner) model.Owner {
	in := model.Owner{Ref: o.Ref, State: model.Gone}
	if o.Fate == Retained || o.Fate == Held {
		in.State, in.Redirect = model.Kept, true // it may have asked for one
	}
	if o.present() {
		switch t := s.translate(o); {
		case t.State == model.Kept || name == o.Target:
			in = t.Owner
		case !o.Drained && len(t.Listeners) > 0 && s.pools[name].serves(o.Ref):
			// What it states now is meant for its new pool.
			in = t.Owner
			in.State = model.Kept
			in.Spec = model.PoolSpec{}
		}
	}
	if s.taint(o) != nil {
		in.State = model.Kept
	}
	if s.settings.Policy != nil && in.State == model.Kept && !s.pools[name].serves(o.Ref) {
		in.Spec = model.PoolSpec{} // by stating the live size, a stranger could block a resize
	}
	in.UIDs, in.UsedPorts = o.UIDs, o.UsedPorts[name]
	return in
}
