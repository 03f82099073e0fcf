package projector

import (
	"cmp"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/core/policy"
)

// An Ingress that names no pool, states no pool settings and has no entries yet is
// placed by host. If its namespace already uses one of its hosts, DNS points that
// at some pool, and the Ingress goes there. Otherwise it goes to the default pool.

// hostKey is a host in a namespace.
type hostKey struct{ namespace, host string }

// hostIndex finds Ingresses by their hosts.
type hostIndex struct {
	// fixed has those with a pool of their own choice, or with entries.
	fixed refIndex[hostKey]
	// automatic has those that are placed by host.
	automatic refIndex[hostKey]
	// due has the automatic ones to place at the end of the event. By then every
	// other owner is in place, so the order does not matter.
	due set[events.Ref]
	// changed has the hosts whose automatic Ingresses are due too.
	changed set[hostKey]
}

// hostEntry is what the index has of one Ingress. It is zero for any other owner.
type hostEntry struct {
	spec *events.Ingress
	// pool is empty if it is placed by host.
	pool   string
	served bool
}

// keys returns the hosts that a fixed Ingress offers, or that an automatic one
// looks for.
func (e hostEntry) keys(namespace string) (keys []hostKey) {
	if e.spec == nil {
		return nil
	}
	for _, rule := range e.spec.Rules {
		if rule.Host == "" {
			continue
		}
		keys = append(keys, hostKey{namespace, rule.Host})
		if e.pool == "" {
			keys = append(keys, hostKey{namespace, pattern.WildcardOver(rule.Host)})
		}
	}
	// A certificate's challenge comes for these, even if no rule names them.
	for _, tls := range e.spec.TLS {
		for _, host := range tls.Hosts {
			keys = append(keys, hostKey{namespace, host})
		}
	}
	return keys
}

func (x *hostIndex) of(e hostEntry) refIndex[hostKey] {
	if e.pool == "" {
		return x.automatic
	}
	return x.fixed
}

// indexHosts records an owner's pool, which is "" if it is placed by host.
func (s *State) indexHosts(o *owner, pool string) {
	var next hostEntry
	if o.present() && o.object.Ingress != nil && !o.isCanary() {
		next = hostEntry{o.object.Ingress, pool, s.pools[pool].serves(o.Ref)}
		invalidOrPaused := o.configErr != nil || o.config.Paused
		if next.pool != "" && !next.served && invalidOrPaused {
			next = hostEntry{} // it is not on its way to that pool
		}
	}
	if next == o.hosts {
		return
	}
	s.updateHosts(o, refIndex[hostKey].remove)
	o.hosts = next
	s.updateHosts(o, refIndex[hostKey].add)
}

func (s *State) updateHosts(o *owner, update func(refIndex[hostKey], hostKey, events.Ref)) {
	for _, key := range o.hosts.keys(o.Namespace) {
		update(s.hosts.of(o.hosts), key, o.Ref)
		if o.hosts.pool != "" && len(s.hosts.automatic[key]) > 0 {
			s.hosts.changed.add(key)
		}
	}
}

func (o *owner) placedByHost() bool { return o.hosts.spec != nil && o.hosts.pool == "" }

// placeByHost places the automatic Ingresses that the event has affected.
func (s *State) placeByHost() {
	if len(s.hosts.due)+len(s.hosts.changed) == 0 {
		return
	}
	for key := range s.hosts.changed {
		s.hosts.due.add(s.hosts.automatic[key]...)
	}
	for ref := range s.hosts.due {
		if o := s.owners[ref]; o != nil && o.placedByHost() {
			s.assign(o, s.poolByHost(o))
		}
	}
	s.hosts.due = set[events.Ref]{}
	s.hosts.changed = set[hostKey]{}
}

// poolByHost returns the pool of an Ingress that is placed by host.
func (s *State) poolByHost(o *owner) string {
	var others []*owner
	for _, key := range (hostEntry{spec: o.object.Ingress}).keys(o.Namespace) {
		for _, ref := range s.hosts.fixed[key] {
			if ref != o.Ref {
				others = append(others, s.owners[ref])
			}
		}
	}
	if len(others) == 0 {
		return s.defaultPool(o)
	}
	return slices.MinFunc(others, func(a, b *owner) int {
		return cmp.Or(hostMatch(o, a)-hostMatch(o, b), compareServedFirst(a, b))
	}).Target
}

// hostMatch is lowest for the other Ingress that matches a host of o most
// precisely. A wildcard in a public pool must not draw away a host of a
// private one.
func hostMatch(o, other *owner) int {
	const (
		sameRule = iota
		sameCertificate
		wildcardRule
		wildcardCertificate
	)
	match := wildcardCertificate
	for _, own := range o.object.Ingress.Rules {
		if own.Host == "" {
			continue
		}
		for _, rule := range other.object.Ingress.Rules {
			switch rule.Host {
			case own.Host:
				return sameRule
			case pattern.WildcardOver(own.Host):
				match = min(match, wildcardRule)
			}
		}
		for _, tls := range other.object.Ingress.TLS {
			if slices.Contains(tls.Hosts, own.Host) {
				match = sameCertificate
			}
		}
	}
	return match
}

func compareServedFirst(a, b *owner) int {
	switch {
	case a.hosts.served == b.hosts.served:
		return compareAge(a, b)
	case a.hosts.served:
		return -1
	}
	return 1
}

// defaultPool returns the default pool or, if the tenant policy grants the
// namespace only pools of its own, one of those.
func (s *State) defaultPool(o *owner) string {
	grants := func(pool string, generated bool) bool {
		_, fault := policy.For(s.settings.Policy, policy.Place{Namespace: o.Namespace, Pool: pool, Generated: generated})
		return fault == ""
	}
	if s.settings.Policy == nil || grants(s.settings.DefaultPool, false) {
		return s.settings.DefaultPool
	}
	if own := model.GeneratePoolName(s.settings, o.Ref, false); grants(own, true) {
		return own
	}
	return s.settings.DefaultPool
}

// joins reports whether an owner is in its pool only for another's host.
func (s *State) joins(o *owner) bool {
	return o.placedByHost() && o.Target != s.defaultPool(o)
}
