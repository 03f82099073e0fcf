package plan

import "github.com/edgesync/edgesync/internal/core/pattern"

// reserveHosts gives namespaces some hosts that the live pool has no rule for, ahead
// of others' claims, and returns those. A namespace may narrow a wildcard to hosts
// under it, or widen a host to its wildcard. And an object that is rolled back keeps
// the hosts of its spec.
func (p *planner) reserveHosts(givenUp []tenantHost) map[string]bool {
	reserved := map[string]bool{}
	reserve := func(o *owner, host string) {
		if host == "" || len(p.hosts.holders[host]) > 0 {
			return
		}
		if _, found := p.hosts.obstacle(o, host); !found {
			p.hosts.add(o, host)
			reserved[host] = true
		}
	}
	succeeds := successionOf(givenUp)
	for _, f := range p.frontends {
		for _, m := range f.members {
			if m.pinnedAlone() {
				for i := range m.Routes {
					reserve(m.owner, m.Routes[i].Host)
				}
			}
			if len(givenUp) == 0 {
				continue
			}
			for _, host := range m.routedHosts() {
				if succeeds(m.Namespace, host) {
					reserve(m.owner, host)
				}
			}
		}
	}
	return reserved
}

// successionOf returns a test for a host that overlaps one which its namespace gives up.
func successionOf(givenUp []tenantHost) func(namespace, host string) bool {
	had := map[tenantHost]bool{}
	hadUnder := map[tenantHost]bool{}
	for _, old := range givenUp {
		had[old] = true
		hadUnder[tenantHost{old.namespace, pattern.WildcardOver(old.host)}] = true
	}
	return func(namespace, host string) bool {
		return hadUnder[tenantHost{namespace, host}] || had[tenantHost{namespace, pattern.WildcardOver(host)}]
	}
}
