package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// What a restriction protects is what the Service sees. So an open backend tests a
// path once it has rewritten it, and counts as the host that it sends. A restricted
// one also protects the paths that it rewrites to, under the host that it sends too.

// withSiblingLines puts the lines for siblings among a backend's own.
func withSiblingLines(own, lines []string) []string {
	at := 1 + slices.IndexFunc(own, func(line string) bool { return strings.HasPrefix(line, feature.EndRewriteLine) })
	return slices.Concat(own[:at], lines, own[at:])
}

// virtualHostConditions is siblingConditions for the requests that a backend turns
// into a restricted host's.
func (p *planner) virtualHostConditions(b *edgelbclient.Backend, r restriction, open []routeKey) (conditions, byHost []string) {
	sent := bareHost(hostSentBy(b))
	if sent == "" {
		return nil, nil
	}
	for _, closed := range r.routes {
		if closed.host == "" || !covers(closed.host, sent) {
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
		one := restriction{routes: []routeKey{closed}, published: !r.virtual, suspect: r.suspect}
		more, hosts := p.siblingConditions(one, renamed, true)
		conditions = append(conditions, more...)
		byHost = append(byHost, hosts...)
	}
	return conditions, byHost
}

// hostSentBy returns the Host that a backend gives its Service, or "" for the client's.
func hostSentBy(b *edgelbclient.Backend) (sent string) {
	for _, line := range b.MiscStrs {
		sent = cmp.Or(feature.ReadHost(line), sent)
	}
	return sent
}

func bareHost(header string) string {
	host, _, _ := strings.Cut(strings.ToLower(header), ":")
	return strings.TrimRight(host, ".")
}

// withVirtualHost returns a restriction, and another for its paths under the Host
// that its owner sends. A whole host is left out, and a sibling's own route stays
// open, or a public site would close for sharing that name with a private one.
func (r restriction) withVirtualHost(header string) []restriction {
	host := bareHost(header)
	if host == "" {
		return []restriction{r}
	}
	virtual := restriction{owner: r.owner, sources: r.sources, suspect: r.suspect, virtual: true}
	for _, route := range r.routes {
		if route.host != host && route.pattern != "" && route.pattern != pattern.AnyPath {
			virtual.routes = append(virtual.routes, routeKey{host, route.pattern})
		}
	}
	virtual.routes = sortedRoutes(virtual.routes)
	return []restriction{r, virtual}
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
			all = append(all, feature.Replacement{Groups: route.Groups, Target: o.Features().Rewrite.Target})
		}
	}
	return all
}

// withTargets adds to a restriction the paths to which its routes are rewritten. A
// rewrite to the Service's root adds none, or it would close the sibling's site.
func (p *planner) withTargets(r restriction, replacements []feature.Replacement) restriction {
	if len(replacements) == 0 {
		return r
	}
	var hosts []string
	for _, route := range r.routes {
		if route.pattern != "" && !slices.Contains(hosts, route.host) {
			hosts = append(hosts, route.host)
		}
	}
	all := slices.Clone(r.routes)
	for _, replacement := range replacements {
		if replacement.Target == "" {
			continue
		}
		image := &edgelbclient.Rule{PathReg: pattern.Image(replacement.Groups, replacement.Target)}
		if p.matcher.Path(edgelbclient.HTTP, image, "/") || p.matcher.Path(edgelbclient.HTTP, image, "/z/z") {
			r.wholeHosts = hosts
			continue
		}
		for _, host := range hosts {
			all = append(all, routeKey{host, image.PathReg})
		}
	}
	r.routes = sortedRoutes(all)
	return r
}

// reportRootRewrite warns of a backend with the open routes that serves further
// clients what a restriction rewrites to.
func (p *planner) reportRootRewrite(b *edgelbclient.Backend, r restriction, open []routeKey) {
	sharesHost := func(o routeKey) bool {
		return slices.ContainsFunc(r.wholeHosts, func(host string) bool { return covers(o.host, host) || covers(host, o.host) })
	}
	if !slices.ContainsFunc(open, sharesHost) {
		return
	}
	_, admitsMore := p.names.SourcesIn(b.MiscStrs).Beyond(r.sources)
	if !admitsMore && len(r.sources) > 0 {
		return
	}
	sibling, _, _ := p.names.BackendOwner(b.Name)
	warn := func(ref events.Ref) {
		p.report(ref, model.PathWarning, "%s is restricted, but rewrites to the root of a Service that %s serves to other clients "+
			"on the same host, so they may get the same content; restrict both, or give each a Service of its own", r.owner, sibling)
	}
	warn(sibling)
	if r.published {
		warn(r.owner)
	}
}
