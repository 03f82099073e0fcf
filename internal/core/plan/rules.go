package plan

import (
	"slices"
	"strconv"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

func quote(text string) string { return strconv.Quote(text) }

// route rebuilds our part of a frontend's map, and its default backend.
func (p *planner) route(f *frontend) {
	var others, live []*rule
	for i := range f.rules {
		switch r := &f.rules[i]; r.treatment() {
		case unmanaged:
			others = append(others, r)
		case gone:
		default:
			if model.IsOverride(r.backend) {
				continue
			}
			r.recoverRoute()
			r.rank = rankOf(r.route, r.owner, i)
			r.slot = len(others)
			live = append(live, r)
		}
	}

	routes := p.withoutFences(live)
	ours := p.resolveRoutes(f, routes)
	ours = append(ours, carriedOver(routes, ours)...)
	slices.SortStableFunc(ours, func(a, b *rule) int { return a.rank.compare(b.rank) })
	defaultLink := p.chooseDefault(f)
	ours = p.fence(f, ours, defaultLink)
	p.place(f, ours, others, live)

	f.served = make(map[*owner]bool, len(f.members))
	f.LinkBackend.Map = make([]edgelbclient.Rule, 0, len(ours)+len(others))
	slices.SortStableFunc(ours, func(a, b *rule) int { return a.slot - b.slot })
	next := 0
	for _, r := range packFences(ours) {
		for ; next < r.slot; next++ {
			f.LinkBackend.Map = append(f.LinkBackend.Map, others[next].Rule)
		}
		f.LinkBackend.Map = append(f.LinkBackend.Map, r.Rule)
		f.LinkBackend.Map = append(f.LinkBackend.Map, p.overrideRules(r)...)
		f.served[r.owner] = true
	}
	for _, r := range others[next:] {
		f.LinkBackend.Map = append(f.LinkBackend.Map, r.Rule)
	}

	f.LinkBackend.DefaultBackend = defaultLink.backend
	if defaultLink.owner != nil {
		f.served[defaultLink.owner] = true
	}
}

// resolveRoutes returns the members' rules, less those that another rule has
// the better claim to.
func (p *planner) resolveRoutes(f *frontend, live []*rule) []*rule {
	if !f.speaksHTTP() {
		return nil
	}
	winners := make(map[routeKey]*rule, len(live))
	// inForce has the namespace whose rule takes each route now.
	inForce := make(map[routeKey]string, len(live))
	for _, r := range live {
		key := r.key()
		if inForce[key] != "" {
			continue
		}
		inForce[key] = r.owner.Namespace
		// A kept rule outranks others only where it is the one in force.
		if r.treatment() == kept {
			winners[key] = r
		}
	}

	var granted []*rule
	claim := func(r *rule) {
		switch winner := winners[r.key()]; {
		case winner == nil:
			winners[r.key()] = r
			granted = append(granted, r)
		case pattern.IsSpare(r.route.Pattern):
			// Each Ingress of a host may ask for the same redirect.
		case winner.owner != r.owner:
			p.report(r.owner.Ref, model.RouteConflict, "%s is not in effect on port %d of pool %q: %s has that route. "+
				"Change one of the two; this one takes over when the other goes", describe(r.route), f.Port(), p.desired.Name, winner.owner.Ref)
		case winner.backend != r.backend:
			p.report(r.owner.Ref, model.RouteConflict, "%s is there twice with different backends, and only the one to %q is in effect; "+
				"remove the other", describe(r.route), winner.backend)
		}
	}
	// On a shared host too, a route stays with the namespace that has it.
	var challengers []*rule
	claimInTurn := func(r *rule) {
		if holder := inForce[r.key()]; holder != "" && holder != r.owner.Namespace {
			challengers = append(challengers, r)
			return
		}
		claim(r)
	}
	claimChallenged := func() {
		for _, r := range challengers {
			claim(r)
		}
		challengers = nil
	}
	var claims *hostClaims // made for the first widened route
	for _, m := range f.members {
		if share := m.recorded(); share != nil {
			for _, r := range p.withoutFences(p.recordedRules(m.owner, share)) {
				if m.pinnedAlone() {
					claimInTurn(r)
					continue
				}
				granted = append(granted, r)
				if winners[r.key()] == nil {
					winners[r.key()] = r
				}
			}
			continue
		}
		routes := f.routesOf(m)
		own := make([]*rule, len(routes))
		for i, route := range routes {
			if route.Widened {
				if claims == nil {
					claims = p.hostClaimsOn(f, live)
				}
				route = p.widen(f, m.owner, route, claims)
			}
			own[i] = new(newRule(route, m.owner, i))
		}
		slices.SortFunc(own, func(a, b *rule) int { return a.rank.compare(b.rank) })
		for _, r := range own {
			claimInTurn(r)
		}
	}
	claimChallenged()
	for _, m := range f.members {
		for i, host := range m.Hosts {
			if m.Default != "" && host != "" && winners[routeKey{host, pattern.AnyPath}] == nil {
				claimInTurn(new(newRule(model.Route{Host: host, Backend: m.Default}, m.owner, i)))
			}
		}
	}
	claimChallenged()
	return granted
}

// carriedOver returns the live rules of kept owners, and those of orphans that
// no granted rule replaces.
func carriedOver(live, granted []*rule) []*rule {
	isCarried := func(r *rule) bool { return r.treatment() != active }
	if !slices.ContainsFunc(live, isCarried) && !slices.ContainsFunc(granted, func(r *rule) bool { return r.guessed || isCarried(r) }) {
		return nil
	}
	byKey := make(map[routeKey]*rule, len(granted))
	for _, r := range granted {
		byKey[r.key()] = r
	}
	// A path's length decides the order only within such a group.
	type group struct {
		tier tier
		host string
	}
	groups := make(map[group][]*rule, len(granted))
	var carried []*rule
	for _, r := range live {
		winner := byKey[r.key()]
		unclaimedOrphan := r.treatment() == orphan && winner == nil
		switch {
		case r.treatment() == kept || unclaimedOrphan:
			carried = append(carried, r)
			if winner != nil && r.rank.compare(winner.rank) < 0 {
				r.rank = winner.rank
			}
		case winner == nil:
			continue
		default:
			r = winner
		}
		at := group{r.rank.tier, r.route.Host}
		groups[at] = append(groups[at], r)
	}
	for _, rules := range groups {
		keepOrder(rules)
	}
	return carried
}

// keepOrder corrects the ranks of carried-over rules, given all rules in their
// live order. A rule whose rank is a guess keeps its place among all of them.
// Any other keeps it only among its owner's, since dklb put owners in no
// particular order.
func keepOrder(rules []*rule) {
	last := map[*owner]rank{}
	var highest *rank
	for i, r := range rules {
		before, found := last[r.owner]
		if found && r.treatment() != active && r.rank.compare(before) < 0 {
			r.rank = before
		}
		if r.guessed {
			at := slices.IndexFunc(rules[i:], func(next *rule) bool { return !next.guessed })
			if at > 0 && r.rank.compare(rules[i+at].rank) >= 0 {
				r.rank = rules[i+at].rank
				r.rank.offset--
			}
			if highest != nil && r.rank.compare(*highest) < 0 {
				r.rank = *highest
			}
		}
		last[r.owner] = r.rank
		if highest == nil || r.rank.compare(*highest) > 0 {
			highest = &r.rank
		}
	}
}

// chooseDefault returns the frontend's next default backend.
func (p *planner) chooseDefault(f *frontend) link {
	live := f.defaultLink
	if !live.treatment().stays() {
		live = link{}
	}
	if len(f.members) == 0 {
		return live
	}
	first := f.members[0]
	if !f.speaksHTTP() {
		if live.treatment() != unmanaged {
			return link{first.listener.Name, first.owner}
		}
		p.report(first.Ref, model.RouteHidden, "frontend %q of pool %q sends to unmanaged backend %q, which stays; "+
			"remove that default to have this Service served", f.Name, p.desired.Name, live.backend)
		return live
	}

	chosen := p.declaredDefault(f, live)
	orphanedFallback := chosen.treatment() == orphan && model.IsFallback(chosen.backend)
	if chosen.backend != "" && !orphanedFallback {
		return chosen
	}
	return p.fallbackDefault(f, chosen)
}

// declaredDefault returns the oldest member's default backend that may replace
// the live one, or else the live one. The live one's namespace comes first.
func (p *planner) declaredDefault(f *frontend, live link) link {
	chosen := live
	// A kept fallback only answers 503, so it gives way to a declared default.
	keptDefault := live.treatment() == kept && !model.IsFallback(live.backend)
	vacant := live.treatment() != unmanaged && !keptDefault
	for _, m := range incumbentsFirst(f.members, f.defaultNamespace()) {
		if m.declared() == "" {
			continue
		}
		anyHost := len(m.Hosts) == 0 || slices.Contains(m.Hosts, "")
		fromSpec := m.recorded() == nil
		if fromSpec && !anyHost && !m.Sources.Open() {
			continue // it would answer 403 for others' hosts; its own have rules
		}
		if fromSpec && m.Barred.CatchAll {
			if !vacant || !p.staysDefault(f, m) {
				continue
			}
		}
		switch {
		case vacant:
			chosen = link{m.declared(), m.owner}
			vacant = false
		case anyHost:
			p.report(m.Ref, model.RouteConflict, "its default backend takes only the hosts that its rules name: on port %d of pool %q, "+
				"other requests go to %q. Name the hosts, or choose another port or pool", f.Port(), p.desired.Name, chosen.backend)
		}
	}
	return chosen
}

// fallbackDefault returns the default of a frontend on which nobody declares
// one: a member's fallback backend, or else chosen.
func (p *planner) fallbackDefault(f *frontend, chosen link) link {
	for _, m := range f.members {
		if share := m.recorded(); share != nil && share.defaultBackend != "" {
			return link{share.defaultBackend, m.owner}
		}
	}
	first := f.members[max(0, slices.IndexFunc(f.members, func(m member) bool { return m.recording == nil }))]
	fallback := p.names.Fallback(first.Ref)
	answer := "HAProxy answers them with 503"
	if slices.ContainsFunc(first.Backends, func(b model.Backend) bool { return b.Name == fallback && b.NodePort != 0 }) {
		chosen = link{fallback, first.owner}
		answer = "they go to " + p.desired.Settings.DefaultBackend.Service.String()
	}
	p.report(first.Ref, model.NoDefaultBackendSpecified, "no Ingress declares a default backend for requests that match no rule, so %s", answer)
	return chosen
}
