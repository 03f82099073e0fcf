package projector

import (
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/policy"
)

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
	hasVerdicts := s.quotas.over[pool] != nil || policy.HasQuotas(s.settings.Policy)
	if pool == "" || !hasVerdicts {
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
		if p.serves(ref) {
			tally(ref).Keep(kindOf(ref).quotaPorts(p.entries[ref]))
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
			if members[ref] == nil && entriesStay(s.owners[ref]) {
				keep(ref)
			}
		}
	}

	// Served owners go first. One that is pushed over the quota keeps its entries, so
	// admitting an older one in its place would let the pool grow without bound.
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
		asksNothing := t.State == model.Active && len(t.Listeners) == 0
		keepsNothing := t.State != model.Active && !p.serves(o.Ref)
		if asksNothing || keepsNothing {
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

// entriesStay reports whether an owner's entries stay for now in a pool that it
// does not belong in. A nil owner is an orphan.
func entriesStay(o *owner) bool {
	if o == nil || o.Fate != "" {
		return true
	}
	return o.present() && !o.Drained
}

func compareAge(a, b *owner) int {
	if c := a.object.Created.Compare(b.object.Created); c != 0 {
		return c
	}
	return a.Compare(b.Ref)
}
