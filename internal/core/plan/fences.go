package plan

import (
	"maps"
	"math"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// The requests that a host's rules miss go on to the rules with no host, and then
// to the default backend. Where those are another namespace's, a fence stops
// them: a rule that sends the rest of the host to a fallback backend. Rules are
// dear, so a host has a fence only while it needs one.

func isFence(r *edgelbclient.Rule) bool {
	return r.PathReg == "" && r.HostReg != "" && model.IsFallback(r.Backend)
}

func (r *rule) isFence() bool { return isFence(&r.Rule) }

// withoutFences returns the rules that are not fences. Every plan makes those
// anew, except that a pin is carried out as it is.
func (p *planner) withoutFences(rules []*rule) []*rule {
	if p.verbatim || !slices.ContainsFunc(rules, (*rule).isFence) {
		return rules
	}
	return slices.DeleteFunc(slices.Clone(rules), (*rule).isFence)
}

// misses says what becomes of the requests that each host's rules miss.
type misses struct {
	rules []*rule
	// owners has, by host, the owners of its rules.
	owners map[string][]*owner
	// closed has, by host, the place of the first rule that takes all that is left.
	closed map[string]int
	// hostless has, by namespace, the place of its first rule with no host.
	hostless map[string]int
}

// missesOf takes managed rules in their order.
func (p *planner) missesOf(rules []*rule) misses {
	m := misses{rules: rules, owners: map[string][]*owner{}, closed: map[string]int{}, hostless: map[string]int{}}
	for i, r := range slices.Backward(rules) {
		host := r.route.Host
		if host == "" {
			m.hostless[r.owner.Namespace] = i
			continue
		}
		if path := r.key().pattern; path == "" || path == pattern.AnyPath {
			m.closed[host] = i
		}
		if !r.isFence() && !p.isGuestChallenge(r.owner, host, r.PathReg) {
			m.owners[host] = append(m.owners[host], r.owner)
		}
	}
	return m
}

const never = math.MaxInt

// end returns the place of the last rule that a host's requests get to, or never.
func (m misses) end(host string) int {
	end := never
	for _, name := range []string{host, pattern.WildcardOver(host)} {
		if at, found := m.closed[name]; found {
			end = min(end, at)
		}
	}
	return end
}

// reach reports whether a host's requests get as far as a namespace's catch-all.
func (m misses) reach(namespace, host string) bool {
	end := m.end(host)
	if at, found := m.hostless[namespace]; end == never || (found && at < end) {
		return true
	}
	return !m.rules[end].isFence() && m.rules[end].owner.Namespace == namespace
}

func (m misses) serves(namespace, host string) bool {
	return slices.ContainsFunc(m.owners[host], func(o *owner) bool { return o.Namespace == namespace })
}

// fencer makes the fences of one frontend.
type fencer struct {
	*planner
	f          *frontend
	live, next misses
	// fallthru is the next default, if an Ingress declares it.
	fallthru link
	// elsewhere has the hosts whose rules are all on other frontends.
	elsewhere map[string]bool
}

// fence returns our next rules, which are sorted by rank, with their fences.
func (p *planner) fence(f *frontend, ours []*rule, defaultLink link) []*rule {
	if defaultLink.treatment() == unmanaged {
		defaultLink.owner = p.leftoverOwner(f)
	}
	if defaultLink.owner == nil || model.IsFallback(defaultLink.backend) {
		defaultLink = link{}
	}
	hasCatchAll := defaultLink.owner != nil || slices.ContainsFunc(ours, func(r *rule) bool { return r.route.Host == "" })
	if p.verbatim || !hasCatchAll || !p.hasSeveralNamespaces() {
		return ours
	}
	x := fencer{p, f, p.missesOf(f.liveRules()), p.missesOf(ours), defaultLink, map[string]bool{}}
	// Whoever types a host's name gets to these two ports, served there or not.
	if f.Port() == annotation.DefaultHTTPPort || f.Port() == annotation.DefaultHTTPSPort {
		for host, holders := range p.hosts.holders {
			if len(x.next.owners[host]) == 0 {
				x.next.owners[host] = holders
				x.elsewhere[host] = true
			}
		}
	}
	// A wildcard comes first here, since its fence bears on the hosts under it.
	fenced := map[string]tier{}
	for _, host := range slices.Sorted(maps.Keys(x.next.owners)) {
		if pattern.CheckHost(host) != nil {
			continue // its rule was edited by hand
		}
		above, underFence := fenced[pattern.WildcardOver(host)]
		// An early fence of the wildcard would otherwise come before the host's own.
		overtaken := underFence && above < anyHost && !x.isWhole(host)
		var fence *rule
		switch taker := x.hostlessTaker(host); {
		case taker != nil || overtaken:
			fence = x.closeEarly(host, taker)
		case !underFence && x.leaksToDefault(host):
			fence = x.newFence(host, defaultLink.owner)
		}
		if fence == nil {
			continue
		}
		fenced[host] = fence.rank.tier
		if fence != x.restRule(host) {
			ours = append(ours, fence)
		}
	}
	slices.SortStableFunc(ours, func(a, b *rule) int { return a.rank.compare(b.rank) })
	shareFallback(ours)
	return ours
}

// leftoverOwner returns the owner of a default backend that a lost store has left
// unmanaged with its rules, or nil.
func (p *planner) leftoverOwner(f *frontend) *owner {
	ref, _, ours := p.names.BackendOwner(f.defaultLink.backend)
	if !ours {
		return nil
	}
	for i := range f.rules {
		if o, _ := p.servedBy(&f.rules[i]); o != nil && o.Ref == ref {
			return o
		}
	}
	return nil
}

// liveRules returns the managed rules of the live frontend, those that go included.
func (f *frontend) liveRules() (rules []*rule) {
	for i := range f.rules {
		r := &f.rules[i]
		if r.owner == nil || r.owner == dangling {
			continue
		}
		if r.route == (model.Route{}) {
			r.recoverRoute()
		}
		rules = append(rules, r)
	}
	return rules
}

// isWhole reports whether a path of a host, or of its wildcard, takes everything.
func (x fencer) isWhole(host string) bool {
	end := x.next.end(host)
	return end != never && x.next.rules[end].route.Pattern != ""
}

// restRule returns the rule by which a default backend takes the rest of a host,
// or nil.
func (x fencer) restRule(host string) *rule {
	at, found := x.next.closed[host]
	if !found || x.next.rules[at].route.Pattern != "" {
		return nil
	}
	return x.next.rules[at]
}

// wasServed reports whether a namespace that has a host had it in the live pool.
func (x fencer) wasServed(host string) bool {
	if x.elsewhere[host] {
		return x.liveHosts[host]
	}
	return slices.ContainsFunc(x.next.owners[host], func(o *owner) bool { return x.live.serves(o.Namespace, host) })
}

func (x fencer) mayTake(o *owner, host string) bool {
	return x.next.serves(o.Namespace, host) || x.hosts.admits(o, host)
}

// hostlessTaker returns an owner whose rule with no host would take requests that
// it may not have, and has not had so far.
func (x fencer) hostlessTaker(host string) *owner {
	if x.isWhole(host) {
		return nil
	}
	var taker *owner
	for _, at := range slices.Sorted(maps.Values(x.next.hostless)) {
		o := x.next.rules[at].owner
		if x.next.serves(o.Namespace, host) {
			return nil // a fence would cut the host off from its own rules
		}
		liveAt, isLive := x.live.hostless[o.Namespace]
		takesAlready := isLive && liveAt < x.live.end(host) && x.wasServed(host)
		if taker == nil && !takesAlready && !x.mayTake(o, host) {
			taker = o
		}
	}
	return taker
}

// leaksToDefault is like hostlessTaker, for the frontend's default backend.
func (x fencer) leaksToDefault(host string) bool {
	o := x.fallthru.owner
	if o == nil || x.next.end(host) != never || x.mayTake(o, host) {
		return false
	}
	isLive := x.f.defaultNamespace() == o.Namespace || x.f.defaultLink.backend == x.fallthru.backend
	takesAlready := isLive && x.live.end(host) == never && x.wasServed(host)
	return !takesAlready
}

// closeEarly returns a rule that takes the rest of a host ahead of the rules with
// no host. Where its namespace has a default backend for them, they still go there.
func (x fencer) closeEarly(host string, taker *owner) *rule {
	r := x.restRule(host)
	if r == nil {
		r = x.ownDefault(host)
	}
	if r == nil {
		r = x.newFence(host, taker)
	}
	if r != nil {
		r.rank.tier = fencedPreciseHost
		if pattern.IsWildcard(host) {
			r.rank.tier = fencedWildcardHost
		}
	}
	return r
}

// ownDefault returns a rule that sends the rest of a host to the default backend
// that would get it, if that is of the host's namespace.
func (x fencer) ownDefault(host string) *rule {
	to := x.fallthru
	if above := x.restRule(pattern.WildcardOver(host)); above != nil {
		to = above.link
	}
	if to.treatment() != active || !x.next.serves(to.owner.Namespace, host) {
		return nil
	}
	return new(newRule(model.Route{Host: host, Backend: to.backend}, to.owner, 0))
}

// newFence returns a host's fence, or nil if no owner has a backend for one. A
// new fence is the entry of the owner whose change calls for it. taker may be nil.
func (x fencer) newFence(host string, taker *owner) *rule {
	var candidates []*owner
	at, wasClosed := x.live.closed[host]
	if wasClosed && x.live.rules[at].isFence() {
		candidates = append(candidates, x.live.rules[at].owner)
	}
	if taker != nil && !x.tookMisses(taker) {
		candidates = append(candidates, taker)
	}
	if !x.elsewhere[host] {
		candidates = append(candidates, x.next.owners[host]...)
	}
	candidates = append(candidates, taker)
	for _, o := range candidates {
		if o != nil && x.hasFallback(o) {
			return new(newRule(model.Route{Host: host, Backend: x.names.Fallback(o.Ref)}, o, 0))
		}
	}
	return nil
}

// tookMisses reports whether an owner's namespace has a catch-all in the live pool.
func (x fencer) tookMisses(o *owner) bool {
	_, hasHostless := x.live.hostless[o.Namespace]
	return hasHostless || x.f.defaultNamespace() == o.Namespace
}

// hasFallback reports whether a rule of the frontend can name an owner's fallback.
func (x fencer) hasFallback(o *owner) bool {
	name := x.names.Fallback(o.Ref)
	if o.treatment != active {
		return o.treatment.stays() && x.liveBackends[name] != nil
	}
	listens := slices.ContainsFunc(o.Listeners, func(l model.Listener) bool {
		return l.Port == x.f.Port() && string(l.Protocol) == string(x.f.Protocol)
	})
	return listens && slices.ContainsFunc(o.Backends, func(b model.Backend) bool { return b.Name == name })
}

// defaultNamespace returns the namespace that declared the live default, or "".
func (f *frontend) defaultNamespace() string {
	if f.defaultLink.owner == nil || model.IsFallback(f.defaultLink.backend) {
		return ""
	}
	return f.defaultLink.owner.Namespace
}
