package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Edge-LB's own defaults, which also replace a zero.
const (
	serverCPUs        = model.ServerCPUs
	serverMemory      = model.ServerMemory
	serverCount       = 1
	serverConstraints = "hostname:UNIQUE"
)

// newPool returns the pool to start from, or nil if none may be created.
func (p *planner) newPool() *edgelbclient.Pool {
	name, settings := p.desired.Name, p.desired.Settings
	wanting := slices.DeleteFunc(slices.Clone(p.active), func(o *owner) bool { return !wantsPorts(o) })
	creator := slices.IndexFunc(wanting, p.mayCreate)
	room := model.MaxPoolID - len(settings.PoolGroup) - 1
	if creator >= 0 && len(name) > room {
		for _, o := range wanting {
			p.report(o.Ref, model.TranslationError, "pool %q cannot be created: in group %q its name may have %d characters, not %d; choose a shorter one",
				name, settings.PoolGroup, room, len(name))
		}
		return nil
	}
	if creator < 0 {
		for _, o := range wanting {
			if slices.Contains(p.desired.Joining, o.Ref) {
				p.report(o.Ref, model.TranslationError, "pool %q, which another Ingress with one of its hosts names, does not exist; "+
					"mend that Ingress, or name a pool in edgesync.dcos.io/pool", name)
				continue
			}
			if o.NoCreate == "" {
				p.plan.Problems = append(p.plan.Problems, model.Breach(o.Ref, o.Barred.Create))
				continue
			}
			p.report(o.Ref, model.TranslationError, "pool %q does not exist, and creation strategy %s forbids creating it; "+
				"create it, or set strategies.creation to IfNotPresent", name, o.NoCreate)
		}
		return nil
	}

	spec := wanting[creator].Spec
	if p.desired.Lost != 0 {
		return p.returningPool(spec)
	}
	if p.mayHaveBeenPrivate(spec) {
		p.reportUnseenLoss()
		return nil
	}
	pool := &edgelbclient.Pool{
		APIVersion: "V2", Name: name, Namespace: &settings.PoolGroup, Constraints: spec.Constraints,
		CPUs: model.DefaultCPUs, Mem: model.DefaultMemory, Count: &settings.PoolSize,
		EnvironmentVariables: map[string]string{model.CreatedForVariable: settings.Cluster},
	}
	// With the default stats port, only one pool would fit on an agent.
	pool.HAProxy.Stats.BindPort = new(0)
	var network string
	pool.Role, network = spec.Placement()
	pool.VirtualNetworks = virtualNetworks(network)
	p.creating = true
	return pool
}

// virtualNetworks takes "" for the host's network.
func virtualNetworks(name string) []edgelbclient.VirtualNetwork {
	if name == "" {
		return nil
	}
	return []edgelbclient.VirtualNetwork{{Name: name}}
}

func (p *planner) mayCreate(o *owner) bool {
	return o.NoCreate == "" && o.Barred.Create == "" && !slices.Contains(p.desired.Joining, o.Ref)
}

func (p *planner) madeByUs(pool *edgelbclient.Pool) bool {
	return pool.EnvironmentVariables[model.CreatedForVariable] != "" || model.IsGeneratedPoolName(p.desired.Settings, pool.Name)
}

// preference is a value that an owner states.
type preference[T any] struct {
	owner *owner
	value T
}

// choose keeps live if any owner states it, so that owners who disagree cannot
// flip it, and otherwise follows the oldest active owner.
func choose[T any](live T, preferences []preference[T], equal func(a, b T) bool) (_ T, change bool) {
	if slices.ContainsFunc(preferences, func(w preference[T]) bool { return equal(w.value, live) }) {
		return live, false
	}
	for _, w := range preferences {
		if w.owner.enforces() {
			return w.value, true
		}
	}
	return live, false
}

// resize enforces the sizes that annotations state, and undoes those that they no
// longer do.
func (p *planner) resize(next *edgelbclient.Pool) {
	if cpus, change := settle(p, next, "cpus", cmp.Or(next.CPUs, serverCPUs), serverCPUs, func(s *model.PoolSpec) *float64 { return s.CPUs }); change {
		next.CPUs = cpus
	}
	if mem, change := settle(p, next, "memory", cmp.Or(next.Mem, serverMemory), serverMemory, func(s *model.PoolSpec) *int { return s.Memory }); change {
		next.Mem = mem
	}
	if count, change := settle(p, next, countKey, *cmp.Or(next.Count, new(serverCount)), serverCount, func(s *model.PoolSpec) *int { return s.Size }); change {
		next.Count = &count
	}
}

// settle returns the next value of one size, and keeps its note in next.
func settle[T int | float64](p *planner, next *edgelbclient.Pool, key string, live, zero T, stated func(*model.PoolSpec) *T) (_ T, change bool) {
	value, change := enforce(p, key, live, zero, stated)
	// A note of another value has been overtaken by a hand edit.
	held, isHeld := findSetting(p.liveSettings, func(s setting) bool { return s.key == key && s.value == fmt.Sprint(live) })
	before := live
	if isHeld {
		before = parseSize(held.before, live)
	}
	isLeft := isHeld && held.owner.treatment == gone
	// Deleting an object must cure a size that no agent can give, so that never waits.
	waits := p.holdback != nil && p.holdback.Launch && key != countKey && !isLeft
	if waits && (!isHeld || p.note(next, held)) {
		return live, false
	}
	if isHeld && !change && held.owner.keepsSettings() {
		p.note(next, held)
		return live, false
	}

	stater := p.stater(held.owner, func(s *model.PoolSpec) bool { return stated(s) != nil && cmp.Or(*stated(s), zero) == value })
	if stater != nil {
		if value != before {
			p.note(next, setting{stater, key, fmt.Sprint(value), fmt.Sprint(before)})
		}
		return value, change
	}

	// Its neighbours' DNS points at the instances that would go.
	if isLeft && key == countKey && before < live && !p.pinned && p.firstOfOurs(next) >= 0 {
		return live, false
	}

	value = before
	restored, isRestored := findSetting(p.settingsIn(next), func(s setting) bool {
		return s.key == key && s.owner.recording != nil && s.before == fmt.Sprint(before)
	})
	if isRestored {
		value = parseSize(restored.value, live)
	}
	return value, value != live
}

// parseSize reads a number of a note. For one that is garbled it returns live.
func parseSize[T int | float64](text string, live T) T {
	var size T
	if _, err := fmt.Sscan(text, &size); err != nil || size < 0 {
		return live
	}
	return size
}

func enforce[T int | float64](p *planner, key string, live, zero T, stated func(*model.PoolSpec) *T) (T, bool) {
	var preferences []preference[T]
	for i := range p.desired.Owners {
		o := p.owners[p.desired.Owners[i].Ref]
		if value := stated(&o.Spec); value != nil {
			preferences = append(preferences, preference[T]{o, cmp.Or(*value, zero)})
		}
	}
	// A new pool's default is not kept just because some owner states it.
	chosen, change := choose(live, preferences, func(a, b T) bool { return a == b && !p.creating })
	if change && p.isSetByAnotherDaemon(key, fmt.Sprint(live)) {
		chosen, change = live, false // or each would undo the other's relaunch
	}
	for _, w := range preferences {
		if w.owner.enforces() && w.value != chosen {
			p.report(w.owner.Ref, model.PoolMismatch, "it states %s %v, but pool %q keeps %v, which another object there states; "+
				"make them agree, or leave %s out", key, w.value, p.desired.Name, chosen, key)
		}
	}
	return chosen, change
}

// reportMismatches warns owners that state a role, network or constraints which
// the pool does not have. Those apply only when a pool is created.
func (p *planner) reportMismatches() {
	role := cmp.Or(p.live.Role, model.PublicRole)
	constraints := *cmp.Or(p.live.Constraints, new(serverConstraints))
	var networks []string
	for _, n := range p.live.VirtualNetworks {
		networks = append(networks, n.Name)
	}
	if len(networks) == 0 {
		networks = []string{""}
	}

	for _, o := range p.active {
		mismatch := func(key, stated, live string) {
			p.report(o.Ref, model.PoolMismatch, "it states %s %q, but pool %q has %q, and %s is set only when a pool is created; "+
				"state what the pool has, or name a new pool", key, model.Clip(stated), p.desired.Name, model.Clip(live), key)
		}
		if o.Spec.Role != "" && o.Spec.Role != role {
			mismatch("role", o.Spec.Role, role)
		}
		if _, network := o.Spec.Placement(); o.Spec.Network != nil && !slices.Contains(networks, network) {
			mismatch("network", network, networks[0])
		}
		if o.Spec.Constraints != nil && *o.Spec.Constraints != strings.TrimSpace(constraints) {
			mismatch("constraints", *o.Spec.Constraints, constraints)
		}
	}
}
