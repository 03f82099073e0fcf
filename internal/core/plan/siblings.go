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
// another port, or because the first is not published. So the sibling's backend
// turns those requests away itself.

// restriction is what one Ingress keeps from others at one Service.
type restriction struct {
	owner events.Ref
	// sources is empty if nobody is admitted.
	sources model.Sources
	routes  []routeKey
	// published is false for routes that are asked for, but are not in the pool.
	published bool
}

// guardSiblings rewrites the lines that our backends have for their siblings.
func (p *planner) guardSiblings(next *edgelbclient.Pool) {
	if !p.desired.Settings.RequestGuards || p.pinned {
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
	if p.holdback != nil && len(restrictions) > 0 {
		touched = Touched(p.desired, p.live, next)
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
				sameClients := len(r.sources) > 0 && slices.Equal(r.sources, p.names.SourcesIn(b.MiscStrs))
				if r.owner == ref || sameClients {
					continue
				}
				sharesPort := slices.ContainsFunc(ports[ref], func(port int) bool { return slices.Contains(ports[r.owner], port) })
				conditions := p.siblingConditions(r, routes[b.Name], sharesPort)
				if len(conditions) == 0 {
					continue
				}
				for _, text := range r.sources.SiblingLines(len(lines), conditions) {
					lines = append(lines, p.names.Line(r.owner, text))
				}
			}
		}
		if p.holdback != nil && !slices.Contains(touched, ref) {
			lines = p.heldSiblingLines(b.Name, lines, touched)
		}
		if len(lines) > 0 || slices.ContainsFunc(b.MiscStrs, model.IsSiblingLine) {
			b.MiscStrs = slices.Concat(lines, withoutSiblingLines(b).MiscStrs)
		}
	}
}

// heldSiblingLines returns a backend's live lines in place of the wanted ones, if
// those take more room and are for no touched owner.
func (p *planner) heldSiblingLines(backend string, wanted []string, touched []events.Ref) []string {
	b := p.liveBackends[backend]
	if b == nil {
		return wanted
	}
	live := slices.DeleteFunc(slices.Clone(b.MiscStrs), func(line string) bool { return !model.IsSiblingLine(line) })
	isTouched := func(line string) bool {
		ref, _, _ := p.names.LineOwner(line)
		return slices.Contains(touched, ref)
	}
	if length(wanted) <= length(live) || slices.ContainsFunc(slices.Concat(live, wanted), isTouched) {
		return wanted
	}
	return live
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
	return slices.ContainsFunc(p.desired.Owners, asksForRestriction) || slices.ContainsFunc(next.HAProxy.Backends, hasRanges)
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
		for _, service := range services {
			all[service] = append(all[service], restriction{ref, sources, routes[b.Name], true})
		}
	}
	for i := range p.desired.Owners {
		o := &p.desired.Owners[i]
		// What Edge-LB or HAProxy may have refused must not come back in these lines.
		planned := p.owner(o.Ref)
		inDoubt := o.Tainted || (o.State == model.Active && !planned.enforces()) || planned.recording != nil
		if o.Kind != events.KindIngress || inDoubt || !asksForRestriction(*o) {
			continue
		}
		sources := o.Sources
		if len(o.Guards) > 0 {
			sources = nil
		}
		missing := unpublishedRoutes(o, routes)
		for _, backend := range slices.Sorted(maps.Keys(missing)) {
			_, service, _ := p.names.BackendOwner(backend)
			if missesService(o, backend) {
				service = anyService(o.Ref)
			}
			all[service] = append(all[service], restriction{o.Ref, sources, sortedRoutes(missing[backend]), false})
		}
	}
	for _, list := range all {
		slices.SortStableFunc(list, func(a, b restriction) int { return a.owner.Compare(b.owner) })
	}
	return all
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
		add(route.Backend, routeKey{route.Host, pattern.Canonical(route.Pattern)})
	}
	for _, host := range o.Hosts {
		if host != "" {
			add(o.Default, routeKey{host: host})
		}
	}
	return missing
}
