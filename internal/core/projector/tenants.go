package projector

import (
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/policy"
)

// breach marks an owner as kept, since the tenant policy refuses what it asks.
func (t *translation) breach(faults ...string) {
	for _, fault := range faults {
		t.State = model.Kept
		t.breaches = append(t.breaches, fault)
		t.problems = append(t.problems, model.Breach(t.Ref, fault))
	}
}

// applyPolicy judges an owner by itself. Quotas come later, since they depend
// on the pool's other owners.
func (s *State) applyPolicy(t *translation, o *owner) {
	// An owner with an invalid annotation is kept anyway, and its config has
	// defaults that it never asked for.
	if s.settings.Policy == nil || o.configErr != nil {
		return
	}
	// An owner that asks for nothing has to be able to leave.
	wantsEntries := len(t.Listeners)+len(t.Import.Frontends)+len(t.Import.Backends) > 0
	if !wantsEntries && t.Spec == (model.PoolSpec{}) {
		return
	}
	grant, fault := s.grant(o)
	if fault != "" {
		t.breach(fault)
		return
	}
	t.Barred = grant.Barred(&t.Owner)
	t.Listed = grant.Listed()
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
	if others {
		return false
	}
	return o.Target == o.Home || o.Target == model.GeneratePoolName(s.settings, o.Ref, o.config.Spec.Cloud != "")
}

// Breaches returns what the tenant policy would refuse if an Ingress or a Service
// were logged next, and what it may refuse, depending on the live pool.
func (s *State) Breaches(obj events.Object) (faults, warnings []string) {
	if s.settings.Policy == nil {
		return nil, nil
	}
	var home string
	var stated model.PoolSpec
	obj.Created = time.Unix(1<<40, 0) // younger than all
	old := s.owners[obj.Ref]
	if old != nil && old.present() {
		home, obj.Created = old.Home, old.object.Created
	}
	o := candidateOwner(withNodePorts(obj))
	o.Home = home
	o.Target, o.Home = s.target(o)
	if old != nil && old.Target == o.Target {
		stated = old.config.Spec
	}
	t := s.request(o)
	faults = slices.Concat(t.breaches, faultIfChanged(t.Barred.CPUs, stated.CPUs, t.Spec.CPUs),
		faultIfChanged(t.Barred.Memory, stated.Memory, t.Spec.Memory), faultIfChanged(t.Barred.Size, stated.Size, t.Spec.Size))

	// The log knows nothing of a hand-made pool until somebody joins it.
	switch {
	case t.Barred.Create == "" || s.Sync(o.Target).Exists:
	case model.IsGeneratedPoolName(s.settings, o.Target):
		faults = append(faults, t.Barred.Create)
	default:
		warnings = append(warnings, "it is published only if its pool exists: "+t.Barred.Create)
	}

	// It is also refused if it would push another owner over the quota.
	s.reviewQuotas()
	over := s.overQuota(o.Target, o)
	for _, ref := range sortedRefs(over) {
		if ref == o.Ref || s.quotas.over[o.Target][ref] == "" {
			return append(faults, over[ref]), warnings
		}
	}
	return faults, warnings
}

// faultIfChanged returns a fault, if there is one, unless it is about a value
// that was stated before.
func faultIfChanged[T comparable](fault string, before, after *T) []string {
	if fault == "" {
		return nil
	}
	if before != nil && *before == *after {
		return nil
	}
	return []string{fault}
}
