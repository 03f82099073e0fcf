package projector

import (
	"maps"
	"slices"
	"sort"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/policy"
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
	desired.Owners = s.ownersByAge(name)
	for i := range desired.Owners {
		o := s.owners[desired.Owners[i].Ref]
		if s.joins(o) {
			desired.Joining = append(desired.Joining, o.Ref)
		}
		if o.ServedUnseen && o.present() && !s.Sync(name).Exists {
			desired.ServedUnseen = append(desired.ServedUnseen, o.Ref)
		}
	}
	desired.DefaultCertificate, desired.DefaultCertificateFault = s.defaultCertificate()
	if c := desired.DefaultCertificate; c.Digest != "" {
		secret := s.objects[c.Secret].Secret
		desired.DefaultNames, desired.DefaultKeyType = policy.HostNames(secret), secret.KeyType
	}
	desired.Elsewhere = s.restrictedElsewhere(desired.Owners)

	if p := s.pools[name]; p != nil {
		desired.NodePorts = make(map[int]events.Ref, len(p.nodePorts))
		for port := range p.nodePorts {
			if service, taken := s.serviceWithNodePort(port); taken {
				desired.NodePorts[port] = s.parentOrSelf(service)
			}
		}
		desired.Compared = maps.Clone(p.compared)
		desired.PruneIfEmpty = p.PruneIfEmpty
		desired.Lost = p.Loss.Seq
		if p.Pin != nil {
			desired.Pin, desired.PinInDoubt = p.Pin.Pin, p.PinInDoubt
		}
		desired.Unpinned = s.unpinned(name)
		if len(p.pinned) > 0 {
			desired.PinnedServers = s.pinnedServers(p)
		}
	}
	return desired
}

// ownersByAge returns what the owners ask of a pool, oldest first.
func (s *State) ownersByAge(name string) []model.Owner {
	refs := s.unsortedOwners(name)
	known := make([]*owner, len(refs))
	for i, ref := range refs {
		known[i] = s.owners[ref]
	}
	// An Owner is costly to move, so they are made in the order that most end up in.
	slices.SortFunc(known, func(a, b *owner) int {
		if c := a.created().Compare(b.created()); c != 0 {
			return c
		}
		return a.Compare(b.Ref)
	})
	owners := slices.Grow([]model.Owner(nil), len(known))
	for _, o := range known {
		owners = append(owners, s.ownerIn(name, o))
	}
	sort.Slice(owners, func(i, j int) bool { return model.CompareAge(&owners[i], &owners[j]) < 0 })
	return owners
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
		for _, d := range s.ObjectPins(name) {
			if !slices.Contains(refs, d.Object()) {
				refs = append(refs, d.Object()) // it has moved out
			}
		}
	}
	return refs
}

// ownerIn returns what an owner asks of the named pool.
func (s *State) ownerIn(name string, o *owner) model.Owner {
	in := model.Owner{Ref: o.Ref, State: model.Gone}
	if o.Fate == Retained || o.Fate == Held {
		// The object is gone, so assume that it asked for a redirect.
		in.State, in.Redirect = model.Kept, true
	}
	if o.present() {
		switch t := s.translate(o); {
		case o.isCanary() && !o.config.Paused:
			// What it had as an ordinary Ingress goes, even if it is invalid.
		case t.State == model.Kept || name == o.Target:
			in = t.Owner
		case !o.Drained && len(t.Listeners) > 0 && s.pools[name].serves(o.Ref):
			in = s.leaving(name, o)
		}
	}
	s.withObjectPin(name, &in)
	if s.taint(o) != nil {
		in.State = model.Kept
		in.Tainted = true
	}
	if s.settings.Policy != nil && in.State == model.Kept && !s.pools[name].serves(o.Ref) {
		// Otherwise an owner that the pool does not serve could block a resize,
		// by stating the live size.
		in.Spec = model.PoolSpec{}
	}
	in.UIDs, in.UsedPorts = o.UIDs, o.UsedPorts[name]
	return in
}
