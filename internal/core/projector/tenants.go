package projector

import (
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/policy"
)

// breach keeps an owner for what the tenant policy does not grant.
func (t *translation) breach(faults ...string) {
	for _, fault := range faults {
		t.State = model.Kept
		t.breaches = append(t.breaches, fault)
		t.problems = append(t.problems, model.Breach(t.Ref, fault))
	}
}

// applyPolicy judges an owner by itself. Quotas come later, since they depend
// on its neighbours.
func (s *State) applyPolicy(t *translation, o *owner) {
	// An invalid annotation is kept anyway, and yields defaults that it never meant.
	if s.settings.Policy == nil || o.configErr != nil {
		return
	}
	// An owner that asks for nothing has to be able to leave.
	if len(t.Listeners)+len(t.Import.Frontends)+len(t.Import.Backends) == 0 && t.Spec == (model.PoolSpec{}) {
		return
	}
	grant, fault := s.grant(o)
	if fault != "" {
		t.breach(fault)
		return
	}
	t.Barred = grant.Barred(&t.Owner)
	t.breach(grant.Faults(&t.Owner, func(ref events.Ref) *events.Secret {
		if obj := s.objects[ref]; obj != nil {
			return obj.Secret
		}
		return nil
	})...)
}

func (s *State) grant(o *owner) (_ policy.Grant, fault string) {
	return policy.For(s.settings.Policy, policy.Place{Namespace: o.Namespace, Pool: o.Target, Generated: s.generatedFor(o)})
}

// generatedFor reports whether an owner's pool was generated for its namespace.
// The name alone does not tell: anyone can write another tenant's into an
// annotation, or try names for an object until the hash is the same.
func (s *State) generatedFor(o *owner) bool {
	if !model.IsGeneratedPoolName(s.settings, o.Target) || o.Target == s.settings.DefaultPool {
		return false
	}
	var others bool
	if p := s.pools[o.Target]; p != nil {
		for ref := range p.entries {
			if p.serves(ref) && ref.Namespace == o.Namespace {
				return true
			}
			others = others || p.serves(ref)
		}
	}
	return !others && (o.Target == o.Home || o.Target == model.GeneratePoolName(s.settings, o.Ref, o.config.Spec.Cloud != ""))
}

// quotas is derived from the facts when it is asked for, so that a list of many
// objects costs one review of each pool.
type quotas struct {
	// stale has the pools whose verdicts may be out of date.
	stale set[string]
	// over has, by pool, why each owner does not fit.
	over map[string]map[events.Ref]string
}

// invalidateQuotas records that what a pool's owners ask for, or have, has changed.
func (s *State) invalidateQuotas(pool string) {
	if pool == "" || s.quotas.over[pool] == nil && !policy.HasQuotas(s.settings.Policy) {
		return
	}
	if s.quotas.stale == nil {
		s.quotas = quotas{stale: set[string]{}, over: map[string]map[events.Ref]string{}}
	}
	s.quotas.stale.add(pool)
}

// tenantsChanged records that a pool serves other owners than before.
func (s *State) tenantsChanged(pool string) {
	s.invalidateQuotas(pool)
	if s.settings.Policy != nil && model.IsGeneratedPoolName(s.settings, pool) {
		for ref := range s.members[pool] {
			s.owners[ref].translation = nil
			s.verdictChanged(ref)
		}
	}
}

func (s *State) verdictChanged(ref events.Ref) {
	s.changedOwners.add(ref)
	s.changedPools.add(s.poolsOf[ref]...)
	if o := s.owners[ref]; o != nil && o.Target != "" {
		s.changedPools.add(o.Target)
	}
}

// reviewQuotas brings the verdicts up to date, and marks what they change.
func (s *State) reviewQuotas() {
	for pool := range s.quotas.stale {
		delete(s.quotas.stale, pool)
		before := s.quotas.over[pool]
		after := s.overQuota(pool, nil)
		for _, verdicts := range []map[events.Ref]string{before, after} {
			for ref := range verdicts {
				if before[ref] != after[ref] && s.owners[ref] != nil {
					s.verdictChanged(ref)
				}
			}
		}
		s.quotas.over[pool] = after
		if len(after) == 0 {
			delete(s.quotas.over, pool)
		}
	}
}

// withinQuota returns an owner's translation, or a kept copy if it does not fit.
func (s *State) withinQuota(o *owner, t *translation) *translation {
	if len(s.quotas.stale) > 0 {
		s.reviewQuotas()
	}
	fault := s.quotas.over[o.Target][o.Ref]
	if fault == "" {
		return t
	}
	kept := *t
	kept.problems = slices.Clip(t.problems)
	kept.breaches = slices.Clip(t.breaches)
	kept.version = ""
	kept.breach(fault)
	return &kept
}

// overQuota says which of a pool's owners do not fit. Those that it serves come
// first, and then the oldest. A candidate, if there is one, takes the place of the
// owner of its name.
func (s *State) overQuota(name string, candidate *owner) map[events.Ref]string {
	if !policy.HasQuotas(s.settings.Policy) {
		return nil
	}
	p := s.pools[name]
	tallies := map[string]*policy.Tally{}
	tally := func(ref events.Ref) *policy.Tally {
		if tallies[ref.Namespace] == nil {
			tallies[ref.Namespace] = new(policy.Tally)
		}
		return tallies[ref.Namespace]
	}
	keep := func(ref events.Ref) {
		switch {
		case !p.serves(ref):
		case ref.Kind == events.KindService:
			tally(ref).Keep(len(p.entries[ref].Frontends))
		default:
			tally(ref).Keep(0)
		}
	}

	members := make(map[events.Ref]*owner, len(s.members[name]))
	for ref := range s.members[name] {
		members[ref] = s.owners[ref]
	}
	if candidate != nil {
		members[candidate.Ref] = candidate
	}
	// What is retained, orphaned or draining takes room too, or a tenant could fill
	// the pool by creating and deleting.
	if p != nil {
		for ref := range p.entries {
			if o := s.owners[ref]; members[ref] == nil && (o == nil || o.Fate != "" || o.present() && !o.Drained) {
				keep(ref)
			}
		}
	}

	// One that is pushed out keeps its entries, so age alone would bound nothing.
	var served, waiting []*owner
	for _, o := range slices.SortedFunc(maps.Values(members), compareAge) {
		if p.serves(o.Ref) {
			served = append(served, o)
		} else {
			waiting = append(waiting, o)
		}
	}
	over := map[events.Ref]string{}
	for _, o := range append(served, waiting...) {
		t := s.request(o)
		if len(t.Listeners) == 0 && t.State == model.Active || t.State != model.Active && !p.serves(o.Ref) {
			continue
		}
		grant, fault := s.grant(o)
		if fault == "" {
			fault = grant.Admit(tally(o.Ref), &t.Owner)
			if fault == "" {
				continue
			}
			over[o.Ref] = fault
		}
		keep(o.Ref)
	}
	return over
}

func compareAge(a, b *owner) int {
	if c := a.object.Created.Compare(b.object.Created); c != 0 {
		return c
	}
	return a.Compare(b.Ref)
}

// Breaches returns what the tenant policy would refuse if an Ingress or a Service
// were logged next, and what it may refuse, depending on the live pool.
func (s *State) Breaches(obj events.Object) (faults, warnings []string) {
	if s.settings.Policy == nil {
		return nil, nil
	}
	o := &owner{ownerFacts: ownerFacts{Ref: obj.Ref}}
	var stated model.PoolSpec
	obj.Created = time.Unix(1<<40, 0) // younger than all
	old := s.owners[obj.Ref]
	if old != nil && old.present() {
		o.Home, obj.Created = old.Home, old.object.Created
	}
	o.read(withNodePorts(obj))
	o.Target, o.Home = s.target(o)
	if old != nil && old.Target == o.Target {
		stated = old.config.Spec
	}
	t := s.request(o)
	faults = slices.Concat(t.breaches, changed(t.Barred.CPUs, stated.CPUs, t.Spec.CPUs),
		changed(t.Barred.Memory, stated.Memory, t.Spec.Memory), changed(t.Barred.Size, stated.Size, t.Spec.Size))

	// The log knows nothing of a hand-made pool until somebody joins it.
	switch {
	case t.Barred.Create == "" || s.Sync(o.Target).Exists:
	case model.IsGeneratedPoolName(s.settings, o.Target):
		faults = append(faults, t.Barred.Create)
	default:
		warnings = append(warnings, "it is published only if its pool exists: "+t.Barred.Create)
	}

	// Being older is no reason to let it push out what is there.
	s.reviewQuotas()
	over := s.overQuota(o.Target, o)
	for _, ref := range sortedRefs(over) {
		if ref == o.Ref || s.quotas.over[o.Target][ref] == "" {
			return append(faults, over[ref]), warnings
		}
	}
	return faults, warnings
}

// changed returns a fault, if there is one, unless it is about a value that was
// stated before.
func changed[T comparable](fault string, before, after *T) []string {
	if fault == "" || before != nil && *before == *after {
		return nil
	}
	return []string{fault}
}
