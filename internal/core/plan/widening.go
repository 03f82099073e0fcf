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

// widen returns a member's widened route, or the route for "/" alone if the rest
// of its host is taken. live has the frontend's managed rules.
func (p *planner) widen(f *frontend, o *owner, route model.Route, whole map[string]*owner, live []*rule) model.Route {
	var rival string
	switch other := whole[route.Host]; {
	case other == o:
	case other != nil:
		rival = other.String()
	case hasWholeHost(live, o, route.Host):
		return route // a later default or rule does not take the host from it
	default:
		rival = p.catchAllFor(f, o, route.Host)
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

func hasWholeHost(live []*rule, o *owner, host string) bool {
	return slices.ContainsFunc(live, func(r *rule) bool { return r.owner == o && r.key() == routeKey{host, pattern.AnyPath} })
}

// catchAllFor names the default backend or the unmanaged rule that is meant for
// a host's unmatched requests, or returns "".
func (p *planner) catchAllFor(f *frontend, o *owner, host string) string {
	for i := range p.desired.Owners {
		other := &p.desired.Owners[i]
		mayHave := other.Namespace == o.Namespace || p.hosts.holds(other.Namespace, host)
		namesHost := mayHave && slices.Contains(other.Hosts, host)
		hasHost := host == "" || namesHost
		declares := other.Default != "" && hasHost
		if declares && other.Ref != o.Ref && slices.Contains(other.UsedPorts, f.Port()) {
			return "the default backend of " + other.String()
		}
	}
	for i := range f.rules {
		r := &f.rules[i]
		if r.treatment() != unmanaged || !p.matcher.Path(f.Protocol, &r.Rule, "/z9") {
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

// wholeHosts returns, by host, the owner that has a route for every path.
// Widened routes do not count.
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
