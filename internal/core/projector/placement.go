package projector

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// place settles which pool an owner belongs in, and marks its pools and its
// status as changed. One that is placed by host waits for the end of the event.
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
			s.forgetLossIfDeserted(o.Target)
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
		o.recordPorts()
	}
	delete(s.moving, o.Ref)
	for _, name := range s.poolsOf[o.Ref] {
		s.changedPools.add(name)
		s.invalidateQuotas(name)
		leaving := o.present() && !o.isCanary() && name != o.Target && !o.Drained
		if leaving && s.pools[name].serves(o.Ref) {
			s.moving.add(o.Ref)
		}
	}
	s.indexRestriction(o)
	s.changedOwners.add(o.Ref)
}

// target returns the pool that an owner belongs in, and its next Home. The owner
// need not be in the log.
func (s *State) target(o *owner) (target, home string) {
	target, home = s.ownPool(o)
	if target == "" && o.present() && !o.isCanary() {
		target = s.poolByHost(o)
	}
	return target, home
}

// ownPool is target, but returns "" for an owner that is placed by host.
func (s *State) ownPool(o *owner) (target, home string) {
	if !o.present() || o.isCanary() {
		return "", ""
	}
	cloud := o.config.Spec.Cloud != ""
	fits := func(name string) bool {
		if cloud {
			return strings.HasPrefix(name, model.CloudPrefix)
		}
		return name != ""
	}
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
		if kindOf(o.Ref).usesDefaults() && s.settings.DefaultPool != "" && !o.config.ShapesPool() {
			return "", ""
		}
		return generated, ""
	}
	// dklb could leave an owner in many pools, of which some never started.
	running := slices.IndexFunc(homes, func(name string) bool {
		return len(homes) > 1 && len(s.pools[name].addressesOf(o.Ref, events.AllAddresses)) > 0
	})
	home = homes[max(running, 0)]
	return home, home
}

// Placement returns the pool that an owner belongs in, which is "" unless it is
// present, and the other pools that have entries of it, in order.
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

// IsUnplaced reports whether an owner is in no pool and names none that can be read.
// Its [State.Placement] is then only where it is filed.
func (s *State) IsUnplaced(ref events.Ref) bool {
	o := s.owners[ref]
	return o != nil && o.configErr != nil && o.config.Pool == "" && !o.isCanary() && len(s.poolsOf[ref]) == 0
}

// recordPorts adds the ports that an Ingress asks of its pool to UsedPorts. An
// invalid annotation yields default ports, which it never meant to use.
func (o *owner) recordPorts() {
	if !o.present() || o.object.Ingress == nil || o.configErr != nil {
		return
	}
	for _, l := range ingressListeners(model.Names{}, o.object, *o.config) {
		if at, known := slices.BinarySearch(o.UsedPorts[o.Target], l.Port); !known {
			// Snapshots and desired pools share the old map and its lists.
			used := map[string][]int{}
			maps.Copy(used, o.UsedPorts)
			used[o.Target] = slices.Insert(slices.Clone(used[o.Target]), at, l.Port)
			o.UsedPorts = used
		}
	}
}
