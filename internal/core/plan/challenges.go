package plan

import (
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// A namespace that serves a certificate with another's host in it has to answer
// that host's ACME challenges to renew it. Such a rule gives it no hold on the host.

// isGuestChallenge reports whether a host and a path's pattern are for the
// challenges of a name that the owner's namespace has a note for.
func (p *planner) isGuestChallenge(o *owner, host, path string) bool {
	return p.sharedNames[tenantHost{o.Namespace, host}] && isPrecise(host) && pattern.IsChallenge(path)
}

// asksOnlyForChallenges reports whether guest challenges are all that an owner
// wants of a host.
func (p *planner) asksOnlyForChallenges(o *owner, host string) (only bool) {
	if o.Default != "" || !p.sharedNames[tenantHost{o.Namespace, host}] {
		return false
	}
	for _, route := range o.Routes {
		if route.Host != host {
			continue
		}
		if !p.isGuestChallenge(o, host, route.Pattern) {
			return false
		}
		only = true
	}
	return only
}
