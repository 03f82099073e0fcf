package plan

import (
	"fmt"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// To dklb the path "/" was just that path. A widened route takes it to mean the
// whole host, but never takes requests that somebody has asked for.

// hostClaims says who has asked for all of a host's requests on one frontend.
type hostClaims struct {
	// whole has, by host, the owner with a route for every path. Widened routes
	// do not count.
	whole map[string]*owner
	// live has the hosts for which an owner has such a rule in the live pool.
	live map[hostOfOwner]bool
	// defaults are the owners that declare a default backend, oldest first.
	defaults []*model.Owner
	// unmanaged are the rules that are not ours.
	unmanaged []*rule
}

type hostOfOwner struct {
	owner *owner
	host  string
}

// hostClaimsOn takes a frontend and its managed rules.
func (p *planner) hostClaimsOn(f *frontend, live []*rule) *hostClaims {
	c := &hostClaims{whole: wholeHosts(f, live), live: map[hostOfOwner]bool{}}
	for _, r := range live {
		if r.key().pattern == pattern.AnyPath {
			c.live[hostOfOwner{r.owner, r.route.Host}] = true
		}
	}
	for i := range p.desired.Owners {
		if o := &p.desired.Owners[i]; o.Default != "" && slices.Contains(o.UsedPorts, f.Port()) {
			c.defaults = append(c.defaults, o)
		}
	}
	for i := range f.rules {
		if f.rules[i].treatment() == unmanaged {
			c.unmanaged = append(c.unmanaged, &f.rules[i])
		}
	}
	return c
}

// widen returns a member's widened route, or the route for "/" alone if the rest
// of its host is taken.
func (p *planner) widen(f *frontend, o *owner, route model.Route, claims *hostClaims) model.Route {
	var rival string
	switch other := claims.whole[route.Host]; {
	case other == o:
	case other != nil:
		rival = other.String()
	case claims.live[hostOfOwner{o, route.Host}]:
		return route // a later default or rule does not take the host from it
	default:
		rival = p.catchAllFor(f, o, route.Host, claims)
		if rival == "" {
			return route
		}
	}
	if rival != "" {
		p.report(o.Ref, model.PathWarning, "%s takes nothing below that path, since %s has the rest of the host; "+
			"remove one of the two, or set edgesync.dcos.io/paths to regex if this is meant", describe(route), rival)
	}
	route.Type = events.ImplementationSpecific
	route.Pattern = pattern.RootOnly
	return route
}

// catchAllFor names the default backend or the unmanaged rule that is meant for
// a host's unmatched requests, or returns "".
func (p *planner) catchAllFor(f *frontend, o *owner, host string, claims *hostClaims) string {
	for _, other := range claims.defaults {
		mayHave := other.Namespace == o.Namespace || p.hosts.holds(other.Namespace, host)
		namesHost := mayHave && slices.Contains(other.Hosts, host)
		hasHost := host == "" || namesHost
		if hasHost && other.Ref != o.Ref {
			return "the default backend of " + other.String()
		}
	}
	for _, r := range claims.unmanaged {
		if !p.matcher.Path(f.Protocol, &r.Rule, "/z9") {
			continue
		}
		anyHost := p.takesAnyHost(f, &r.Rule)
		forHost := !anyHost && p.matcher.Host(f.Protocol, &r.Rule, sampleHost(host))
		bothForAny := anyHost && host == ""
		if forHost || bothForAny {
			return fmt.Sprintf("unmanaged backend %q", r.backend)
		}
	}
	if host == "" && f.defaultLink.treatment() == unmanaged {
		return fmt.Sprintf("unmanaged backend %q", f.defaultLink.backend)
	}
	return ""
}

func wholeHosts(f *frontend, live []*rule) map[string]*owner {
	whole := map[string]*owner{}
	for _, m := range slices.Backward(f.members) {
		for _, route := range f.routesOf(m) {
			if !route.Widened && pattern.Canonical(route.Pattern) == pattern.AnyPath {
				whole[route.Host] = m.owner
			}
		}
	}
	for _, r := range live {
		carried := r.treatment() == kept || r.owner.recording != nil
		if carried && !r.route.Widened && r.key().pattern == pattern.AnyPath {
			whole[r.route.Host] = r.owner
		}
	}
	return whole
}
