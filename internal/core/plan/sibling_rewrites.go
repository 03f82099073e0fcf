package plan

import (
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// What a restriction protects is what the Service sees. So an open backend tests a
// path once it has rewritten it, and counts as the host that it sends. A restricted
// one also protects the paths that it rewrites to.

// withSiblingLines puts the lines for siblings among a backend's own.
func withSiblingLines(own, lines []string) []string {
	at := 1 + slices.IndexFunc(own, func(line string) bool { return strings.HasPrefix(line, feature.EndRewriteLine) })
	return slices.Concat(own[:at], lines, own[at:])
}

// virtualHostConditions is siblingConditions for the requests that a backend turns
// into a restricted host's.
func (p *planner) virtualHostConditions(b *edgelbclient.Backend, r restriction, open []routeKey) (conditions, byHost []string) {
	var sent string
	for _, line := range b.MiscStrs {
		if host := feature.ReadHost(line); host != "" {
			sent, _, _ = strings.Cut(strings.ToLower(host), ":")
		}
	}
	if sent == "" {
		return nil, nil
	}
	for _, closed := range r.routes {
		if closed.host == "" || !covers(closed.host, strings.TrimRight(sent, ".")) {
			continue
		}
		var renamed []routeKey
		for _, o := range open {
			if o.host != closed.host {
				renamed = append(renamed, routeKey{closed.host, o.pattern})
			}
		}
		if closed.pattern == "" {
			closed.pattern = pattern.AnyPath // another host's rule does not outrank a default
		}
		one := restriction{routes: []routeKey{closed}, published: true, suspect: r.suspect}
		more, hosts := p.siblingConditions(one, renamed, true)
		conditions = append(conditions, more...)
		byHost = append(byHost, hosts...)
	}
	return conditions, byHost
}

// replacementsIn returns the rewrites that a backend has.
func replacementsIn(b *edgelbclient.Backend) (all []feature.Replacement) {
	for _, line := range b.MiscStrs {
		if r, found := feature.ReadReplacement(line); found {
			all = append(all, r)
		}
	}
	return all
}

// replacementsFor returns the rewrites that an owner asks of a backend.
func replacementsFor(o *model.Owner, backend string) (all []feature.Replacement) {
	for _, route := range o.Routes {
		if route.Backend == backend && route.Groups != "" {
			all = append(all, feature.Replacement{Groups: route.Groups, Target: o.Traffic.Rewrite.Target})
		}
	}
	return all
}

// withTargets adds to restricted routes the paths to which they are rewritten. A
// rewrite to the Service's root adds none, or it would close the sibling's site.
func (p *planner) withTargets(routes []routeKey, replacements []feature.Replacement) []routeKey {
	if len(replacements) == 0 {
		return routes
	}
	var hosts []string
	for _, route := range routes {
		if route.pattern != "" && !slices.Contains(hosts, route.host) {
			hosts = append(hosts, route.host)
		}
	}
	all := slices.Clone(routes)
	for _, r := range replacements {
		if r.Target == "" {
			continue
		}
		image := &edgelbclient.Rule{PathReg: pattern.Image(r.Groups, r.Target)}
		if p.matcher.Path(edgelbclient.HTTP, image, "/") || p.matcher.Path(edgelbclient.HTTP, image, "/z/z") {
			continue
		}
		for _, host := range hosts {
			all = append(all, routeKey{host, image.PathReg})
		}
	}
	return sortedRoutes(all)
}
