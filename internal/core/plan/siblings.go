package plan

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// A restricted /admin is often an Ingress of its own, beside an open sibling for
// / with the same Service. Whatever request for /admin misses the first one's
// rule would reach the Service through the second: by another spelling, on
// another port, in another pool, or because the first is not published. So the
// sibling's backend turns those requests away itself.

// restriction is what one Ingress keeps from others at one Service.
type restriction struct {
	owner events.Ref
	// sources is empty if nobody is admitted.
	sources model.Sources
	routes  []routeKey
	// published is false for routes that are asked for, but are not in the pool.
	published bool
	// suspect says that its regular expressions may stop or stall HAProxy, and so
	// must not get into a line.
	suspect bool
	// wholeHosts are those on which it rewrites to the Service's root.
	wholeHosts []string
	// virtual says that its routes have the Host that its owner sends the Service.
	virtual bool
}

// guardSiblings rewrites the lines that our backends have for their siblings.
func (p *planner) guardSiblings(next *edgelbclient.Pool) {
	if p.verbatim {
		return
	}
	var routes map[string][]routeKey
	var ports map[events.Ref][]int
	var restrictions map[events.Ref][]restriction
	if p.mayRestrict(next) {
		routes = routesByBackend(next)
		ports = p.portsByOwner(next)
		restrictions = p.restrictions(next, routes)
	}
	var touched []events.Ref
	var liveRoutes map[string][]routeKey
	if p.holdback != nil && len(restrictions) > 0 {
		touched = Touched(p.desired, p.live, next)
		liveRoutes = routesByBackend(p.live)
	}
	for i := range next.HAProxy.Backends {
		b := &next.HAProxy.Backends[i]
		ref, _, ours := p.names.BackendOwner(b.Name)
		if !ours || ref.Kind != events.KindIngress || model.IsFallback(b.Name) {
			continue
		}
		var lines []string
		for _, service := range append(p.servicesOf(b), anyService(ref)) {
			for _, r := range restrictions[service] {
				sharesPort := slices.ContainsFunc(ports[ref], func(port int) bool { return slices.Contains(ports[r.owner], port) })
				lines = append(lines, p.siblingLines(b, r, routes[b.Name], sharesPort)...)
			}
		}
		isNew := func(key routeKey) bool { return !slices.Contains(liveRoutes[b.Name], key) }
		if p.holdsGuards(ref) && !slices.ContainsFunc(routes[b.Name], isNew) {
			lines = p.heldSiblingLines(b.Name, lines, touched)
		}
		if len(lines) > 0 || slices.ContainsFunc(b.MiscStrs, model.IsSiblingLine) {
			slices.SortStableFunc(lines, func(a, b string) int { return p.lineOwner(a).Compare(p.lineOwner(b)) })
			b.MiscStrs = withSiblingLines(withoutSiblingLines(b).MiscStrs, lines)
		}
	}
}

// siblingLines returns what a backend with the open routes needs for a restriction.
func (p *planner) siblingLines(b *edgelbclient.Backend, r restriction, open []routeKey, sharesPort bool) (lines []string) {
	ref, _, _ := p.names.BackendOwner(b.Name)
	sameClients := len(r.sources) > 0 && slices.Equal(r.sources, p.names.SourcesIn(b.MiscStrs))
	if r.owner == ref || sameClients {
		return nil
	}
	p.reportRootRewrite(b, r, open)
	conditions, byHost := p.siblingConditions(r, open, sharesPort)
	more, moreByHost := p.virtualHostConditions(b, r, open)
	conditions = append(conditions, more...)
	byHost = append(byHost, slices.Compact(moreByHost)...)
	if len(conditions) == 0 {
		return nil
	}
	if length(conditions) > maxConditionBytes {
		conditions = byHost
		p.report(ref, model.PathWarning, "%s restricts too many paths of the same Service to guard each, so in pool %q its restriction "+
			"applies to the whole of its hosts; give it fewer, shorter prefixes, or a Service of its own", r.owner, p.desired.Name)
	}
	if !slices.Contains(conditions, "") {
		conditions = append(conditions, absoluteURI)
	}
	for _, text := range r.sources.SiblingLines(conditions) {
		lines = append(lines, p.names.Line(r.owner, text))
	}
	return lines
}

// holdsGuards reports whether an owner's backends wait for room for more lines. They
// all do while a rollback does.
func (p *planner) holdsGuards(ref events.Ref) bool {
	return p.holdback != nil && (p.holdback.Guards[ref] || p.desired.Pin != nil)
}

func (p *planner) lineOwner(line string) events.Ref {
	ref, _, _ := p.names.LineOwner(line)
	return ref
}

// heldSiblingLines gives each untouched owner its live lines in a backend, where
// the wanted ones take more room.
func (p *planner) heldSiblingLines(backend string, wanted []string, touched []events.Ref) (lines []string) {
	live := map[events.Ref][]string{}
	if b := p.liveBackends[backend]; b != nil {
		for _, line := range siblingLinesIn(b) {
			live[p.lineOwner(line)] = append(live[p.lineOwner(line)], line)
		}
	}
	next := map[events.Ref][]string{}
	for _, line := range wanted {
		next[p.lineOwner(line)] = append(next[p.lineOwner(line)], line)
	}
	for _, ref := range slices.SortedFunc(maps.Keys(next), events.Ref.Compare) {
		if length(next[ref]) > length(live[ref]) && !slices.Contains(touched, ref) {
			next[ref] = live[ref]
		}
		lines = append(lines, next[ref]...)
	}
	return lines
}

func siblingLinesIn(b *edgelbclient.Backend) []string {
	return slices.DeleteFunc(slices.Clone(b.MiscStrs), func(line string) bool { return !model.IsSiblingLine(line) })
}

// withoutSiblingLines returns a backend with only what its own owner asks for.
func withoutSiblingLines(b *edgelbclient.Backend) *edgelbclient.Backend {
	if !slices.ContainsFunc(b.MiscStrs, model.IsSiblingLine) {
		return b
	}
	bare := *b
	bare.MiscStrs = slices.DeleteFunc(slices.Clone(b.MiscStrs), model.IsSiblingLine)
	return &bare
}

func asksForRestriction(o model.Owner) bool {
	allClients := len(o.Sources) > 0 && o.Sources.Open()
	return len(o.Guards) > 0 || (o.Restricted && !allClients)
}

func (p *planner) mayRestrict(next *edgelbclient.Pool) bool {
	hasRanges := func(b edgelbclient.Backend) bool { return slices.ContainsFunc(b.MiscStrs, p.isSourceLine) }
	return len(p.desired.Elsewhere) > 0 || slices.ContainsFunc(p.desired.Owners, asksForRestriction) || slices.ContainsFunc(next.HAProxy.Backends, hasRanges)
}

// routesByBackend returns the routes to each backend, in order. A frontend's
// default is a route with no host and no pattern.
func routesByBackend(pool *edgelbclient.Pool) map[string][]routeKey {
	routes := make(map[string][]routeKey, len(pool.HAProxy.Backends))
	for i := range pool.HAProxy.Frontends {
		link := &pool.HAProxy.Frontends[i].LinkBackend
		routes[link.DefaultBackend] = append(routes[link.DefaultBackend], routeKey{})
		for j := range link.Map {
			r := &link.Map[j]
			host, _ := hostOf(r)
			if looksGenerated(r) && (host == "" || pattern.CheckHost(host) == nil) {
				routes[r.Backend] = append(routes[r.Backend], routeKey{host, pattern.Canonical(r.PathReg)})
			}
		}
	}
	for backend, keys := range routes {
		routes[backend] = sortedRoutes(keys)
	}
	return routes
}

// portsByOwner returns the ports on which each owner has a rule or the default,
// or asks for one.
func (p *planner) portsByOwner(pool *edgelbclient.Pool) map[events.Ref][]int {
	ports := map[events.Ref][]int{}
	for i := range p.desired.Owners {
		o := &p.desired.Owners[i]
		for _, l := range o.Listeners {
			ports[o.Ref] = append(ports[o.Ref], l.Port)
		}
	}
	for i := range pool.HAProxy.Frontends {
		f := &pool.HAProxy.Frontends[i]
		add := func(backend string) {
			ref, _, ours := p.names.BackendOwner(backend)
			if ours && !slices.Contains(ports[ref], f.Port()) {
				ports[ref] = append(ports[ref], f.Port())
			}
		}
		add(f.LinkBackend.DefaultBackend)
		for j := range f.LinkBackend.Map {
			add(f.LinkBackend.Map[j].Backend)
		}
	}
	return ports
}

func sortedRoutes(keys []routeKey) []routeKey {
	slices.SortFunc(keys, func(a, b routeKey) int {
		return cmp.Or(strings.Compare(a.host, b.host), strings.Compare(a.pattern, b.pattern))
	})
	return slices.Compact(keys)
}

// servicesOf returns the Services that a backend of ours sends to.
func (p *planner) servicesOf(b *edgelbclient.Backend) []events.Ref {
	_, main, _ := p.names.BackendOwner(b.Name)
	services := []events.Ref{main}
	for i := range b.Services {
		if service := serviceOf(&b.Services[i], main); !slices.Contains(services, service) {
			services = append(services, service)
		}
	}
	return services
}

// anyService stands for every Service of an owner's namespace.
func anyService(owner events.Ref) events.Ref { return events.Ref{Namespace: owner.Namespace} }

// missesService reports whether a backend's Service cannot be found. Its name may
// be a typo for any other.
func missesService(o *model.Owner, backend string) bool {
	return slices.ContainsFunc(o.Backends, func(b model.Backend) bool { return b.Name == backend && b.Substitute })
}

// restrictions returns, by Service, those that the pool has and those that are
// only asked for.
func (p *planner) restrictions(next *edgelbclient.Pool, routes map[string][]routeKey) map[events.Ref][]restriction {
	all := map[events.Ref][]restriction{}
	for i := range next.HAProxy.Backends {
		b := &next.HAProxy.Backends[i]
		ref, _, ours := p.names.BackendOwner(b.Name)
		sources := p.names.SourcesIn(b.MiscStrs)
		if !ours || ref.Kind != events.KindIngress || sources.Open() {
			continue
		}
		services := p.servicesOf(b)
		if missesService(p.owner(ref).Owner, b.Name) {
			services = []events.Ref{anyService(ref)}
		}
		r := p.withTargets(restriction{owner: ref, sources: sources, routes: routes[b.Name], published: true}, replacementsIn(b))
		for _, service := range services {
			all[service] = append(all[service], r.withVirtualHost(hostSentBy(b))...)
		}
	}
	for i := range p.desired.Owners {
		o := &p.desired.Owners[i]
		planned := p.owner(o.Ref)
		heldBack := o.State == model.Active && !planned.enforces()
		p.addUnpublished(all, o, routes, heldBack || planned.recording != nil)
	}
	for i := range p.desired.Elsewhere {
		p.addUnpublished(all, &p.desired.Elsewhere[i], nil, false)
	}
	return all
}

// addUnpublished adds the restrictions of an owner's routes that the pool lacks.
func (p *planner) addUnpublished(all map[events.Ref][]restriction, o *model.Owner, published map[string][]routeKey, suspect bool) {
	if o.Kind != events.KindIngress || !asksForRestriction(*o) {
		return
	}
	backtracks := slices.ContainsFunc(o.Routes, func(r model.Route) bool { return r.Backtracks != "" })
	r := restriction{owner: o.Ref, suspect: suspect || o.Tainted || backtracks}
	if len(o.Guards) == 0 {
		r.sources = o.Sources
	}
	missing := unpublishedRoutes(o, published)
	for _, backend := range slices.Sorted(maps.Keys(missing)) {
		service := anyService(o.Ref)
		if !missesService(o, backend) {
			_, service, _ = p.names.BackendOwner(backend)
		}
		r.routes = sortedRoutes(missing[backend])
		rewritten := p.withTargets(r, replacementsFor(o, backend))
		all[service] = append(all[service], rewritten.withVirtualHost(o.Features().Rewrite.Host)...)
	}
}

// unpublishedRoutes returns, by backend, an owner's routes that the pool lacks.
func unpublishedRoutes(o *model.Owner, published map[string][]routeKey) map[string][]routeKey {
	missing := map[string][]routeKey{}
	add := func(backend string, key routeKey) {
		if backend != "" && !slices.Contains(published[backend], key) {
			missing[backend] = append(missing[backend], key)
		}
	}
	for _, route := range o.Routes {
		if !pattern.IsSpare(route.Pattern) {
			add(route.Backend, routeKey{route.Host, pattern.Canonical(route.Pattern)})
		}
	}
	for _, host := range o.Hosts {
		if host != "" {
			add(o.Default, routeKey{host: host})
		}
	}
	return missing
}
