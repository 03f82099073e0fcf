package projector

import (
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

func (s *State) applyMove(e *events.Event) {
	o := s.owners[e.Object.Ref]
	if o == nil || o.Target != e.Pool {
		return
	}
	if e.Type == events.MoveArrived {
		o.Arrived = e.Time
		return
	}
	o.Drained = true
	s.touch(o)
}

// leaving returns what an owner asks of a pool that it is moving out of. Clients
// still come there, so its routes follow the object, as far as the tenant policy
// allows them in that pool. Its pool settings are for the new one.
func (s *State) leaving(name string, o *owner) model.Owner {
	config := *o.config
	config.Spec = model.PoolSpec{}
	config.Import = model.Import{}
	there := *o
	there.Target = name
	there.config = &config
	there.translation = nil
	in := s.request(&there).Owner
	in.Leaving = true
	return in
}

// drainEnd returns when a moving owner leaves its old pools. It is zero until the
// drain has begun, and while something holds the move up.
func (s *State) drainEnd(o *owner) time.Time {
	_, moving := s.moving[o.Ref]
	if !moving || o.Arrived.IsZero() || s.settings.MoveDrain == 0 || s.moveWaits(o) {
		return time.Time{}
	}
	return o.Arrived.Add(s.settings.MoveDrain)
}

// moveWaits reports whether more than the drain keeps an owner in its old pools.
func (s *State) moveWaits(o *owner) bool {
	kept := s.translate(o).State != model.Active || s.taint(o) != nil || s.isPinnedAway(o)
	return kept || s.moveIsStuck(o) || s.pools[o.Target].stalls(o) || s.otherHome(o) != ""
}

// otherHome returns a second generated pool that runs with an owner which names
// none, or "". dklb made such pools, and DNS may point at any of them.
func (s *State) otherHome(o *owner) string {
	if o.Home == "" || !model.IsGeneratedPoolName(s.settings, o.Target) {
		return ""
	}
	isCloud := func(name string) bool { return strings.HasPrefix(name, model.CloudPrefix) }
	for _, name := range s.poolsOf[o.Ref] {
		isAlike := name != o.Target && model.IsGeneratedPoolName(s.settings, name) && isCloud(name) == isCloud(o.Target)
		if isAlike && !o.Drained && len(s.pools[name].addressesOf(o.Ref, events.AllAddresses)) > 0 {
			return name
		}
	}
	return ""
}

// Move is an owner that is served in its new pool and still in an old one.
type Move struct {
	Owner     events.Ref
	Pool      string
	Addresses []model.Address
	// Arrived is zero until the log says that the status has the addresses.
	Arrived time.Time
}

// stalls reports whether the pool, which may be nil, was once in sync, but has
// refused or cannot be asked about the write with the owner's entries.
func (p *pool) stalls(o *owner) bool {
	if p == nil || p.Good == 0 || p.Good >= o.Written.Seq {
		return false
	}
	return p.Rollout.State == events.Tainted || p.Rollout.State == events.Unreachable
}

// Moves returns the moves that wait only for the status or for the drain.
func (s *State) Moves() []Move {
	var moves []Move
	for _, ref := range sortedRefs(s.moving) {
		o := s.owners[ref]
		if s.moveWaits(o) {
			continue
		}
		if addresses := s.pools[o.Target].addressesOf(ref, s.settings.StatusAddresses); len(addresses) > 0 {
			moves = append(moves, Move{Owner: ref, Pool: o.Target, Addresses: addresses, Arrived: o.Arrived})
		}
	}
	return moves
}

// IsLeaving reports whether an owner is on its way from a pool to another.
func (s *State) IsLeaving(ref events.Ref, pool string) bool {
	_, moving := s.moving[ref]
	return moving && s.owners[ref].Target != pool
}

// moveIsStuck reports whether an owner is on its way to a pool that cannot serve
// it in full yet.
func (s *State) moveIsStuck(o *owner) bool {
	if _, moving := s.moving[o.Ref]; !moving {
		return false
	}
	names := model.NamesFor(s.settings)
	has := func(pool string, secret events.Ref) bool {
		p := s.pools[pool]
		return p != nil && slices.ContainsFunc(slices.Collect(maps.Keys(p.secrets)), func(at string) bool { return names.IsVersionOf(path.Base(at), secret) })
	}
	// The certificate of a Secret that has gone bad cannot follow its Ingress.
	for _, c := range s.translate(o).Certificates {
		for _, old := range s.poolsOf[o.Ref] {
			if has(old, c.Secret) && !has(o.Target, c.Secret) {
				return true
			}
		}
	}
	return s.pools[o.Target].refuses(o.Ref)
}
