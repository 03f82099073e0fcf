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

// place settles which pool an owner belongs in, and marks all that shows it as
// changed. For a follower that happens at the end of the event.
func (s *State) place(o *owner) {
	var target string
	target, o.Home = s.ownPool(o)
	s.indexHosts(o, target)
	if o.placedByHost() {
		s.hosts.due.add(o.Ref)
		return
	}
	s.assign(o, target)
}

func (s *State) assign(o *owner, target string) {
	if target != o.Target {
		if o.Target != "" {
			s.members.remove(o.Target, o.Ref)
			s.changedPools.add(o.Target)
			s.invalidateQuotas(o.Target)
		}
		o.translation = nil // the policy depends on the pool
		o.Target = target
		o.Arrived = time.Time{}
		o.Drained = false
		o.Written = write{}
	}
	if o.Target != "" {
		s.members.add(o.Target, o.Ref)
		s.changedPools.add(o.Target)
		s.invalidateQuotas(o.Target)
		s.alike.notePorts(o)
	}
	delete(s.moving, o.Ref)
	for _, name := range s.poolsOf[o.Ref] {
		s.changedPools.add(name)
		s.invalidateQuotas(name)
		if o.present() && name != o.Target && !o.Drained && s.pools[name].serves(o.Ref) {
			s.moving.add(o.Ref)
		}
	}
	s.changedOwners.add(o.Ref)
}

// target returns the pool that an owner belongs in, and its next Home. The owner
// need not be in the log.
func (s *State) target(o *owner) (target, home string) {
	target, home = s.ownPool(o)
	if target == "" && o.present() {
		target = s.poolByHost(o)
	}
	return target, home
}

// ownPool is target, but returns "" for a follower.
func (s *State) ownPool(o *owner) (target, home string) {
	if !o.present() {
		return "", ""
	}
	cloud := o.config.Spec.Cloud != ""
	fits := func(name string) bool { return name != "" && (!cloud || strings.HasPrefix(name, model.CloudPrefix)) }
	if fits(o.config.Pool) {
		return o.config.Pool, ""
	}

	generated := model.GeneratePoolName(s.settings, o.Ref, cloud)
	homes := slices.DeleteFunc(slices.Clone(s.poolsOf[o.Ref]), func(name string) bool {
		return !fits(name) || !s.pools[name].serves(o.Ref)
	})
	if len(homes) == 0 && fits(o.Home) {
		return o.Home, o.Home
	}
	if slices.Contains(homes, generated) {
		return generated, generated
	}
	if len(homes) == 0 {
		if o.object.Ingress != nil && s.settings.DefaultPool != "" && !o.config.ShapesPool() {
			return "", ""
		}
		return generated, ""
	}
	// dklb could leave an owner in many pools, of which some never started.
	running := slices.IndexFunc(homes, func(name string) bool {
		return len(homes) > 1 && len(s.pools[name].addressesOf(o.Ref, events.AllAddresses)) > 0
	})
	return homes[max(running, 0)], homes[max(running, 0)]
}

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

// Move is an owner that is served in its new pool and still in an old one.
type Move struct {
	Owner     events.Ref
	Pool      string
	Addresses []model.Address
	// Arrived is zero until the log says that the status has the addresses.
	Arrived time.Time
}

// stalls reports whether the pool, which may be nil, has instances that used to
// follow it, of which none runs the owner's entries.
func (p *pool) stalls(o *owner) bool {
	return p != nil && p.Good != 0 && p.Good < o.Written.Seq && (p.Rollout.State == events.Tainted || p.Rollout.State == events.Unreachable)
}

// Moves returns the moves that wait only for the status or for the drain.
func (s *State) Moves() []Move {
	var moves []Move
	for _, ref := range sortedRefs(s.moving) {
		o := s.owners[ref]
		if s.translate(o).State != model.Active || s.taint(o) != nil || s.moveIsStuck(o) || s.pools[o.Target].stalls(o) {
			continue
		}
		if addresses := s.pools[o.Target].addressesOf(ref, s.settings.StatusAddresses); len(addresses) > 0 {
			moves = append(moves, Move{Owner: ref, Pool: o.Target, Addresses: addresses, Arrived: o.Arrived})
		}
	}
	return moves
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
