package plan

import (
	"fmt"
	"slices"

	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// A host belongs to the namespaces that the live pool serves it for, on any
// port, for as long as they ask for it. Only the live pool counts, so that every
// store gives the same answer. New claims are judged oldest first. Rules with no
// host are judged like a host of their own, but for each frontend apart.

// tenantHost is a host, as one namespace has it or asks for it.
type tenantHost struct{ namespace, host string }

// hostTable says whose the hosts are.
type hostTable struct {
	// holders has, by host, an owner for each namespace that it belongs to.
	holders map[string][]*owner
	// under has, by wildcard, the precise hosts that it covers.
	under map[string][]string
	// shared has the namespaces that each one's share-hosts lets in.
	shared map[tenantHost][]string
}

func newHostTable(shared map[tenantHost][]string) hostTable {
	return hostTable{holders: map[string][]*owner{}, under: map[string][]string{}, shared: shared}
}

func (t hostTable) holds(namespace, host string) bool {
	return slices.ContainsFunc(t.holders[host], func(o *owner) bool { return o.Namespace == namespace })
}

func (t hostTable) add(o *owner, host string) {
	if t.holds(o.Namespace, host) {
		return
	}
	if len(t.holders[host]) == 0 && isPrecise(host) {
		wildcard := pattern.WildcardOver(host)
		t.under[wildcard] = append(t.under[wildcard], host)
	}
	t.holders[host] = append(t.holders[host], o)
}

func isPrecise(host string) bool { return host != "" && !pattern.IsWildcard(host) }

// isGiven reports whether the tenant policy gives an owner that very host.
func isGiven(o *owner, host string) bool {
	return isPrecise(host) && slices.Contains(o.Listed.Hosts, host)
}

// overlapping returns the held hosts that a rule for host would take requests of.
func (t hostTable) overlapping(host string) []string {
	var held []string
	switch {
	case len(t.holders[host]) > 0:
		held = append(held, host)
	case isPrecise(host) && len(t.holders[pattern.WildcardOver(host)]) > 0:
		held = append(held, pattern.WildcardOver(host))
	}
	return append(held, t.under[host]...)
}

// admits reports whether an owner may take requests of a held host.
func (t hostTable) admits(o *owner, held string) bool {
	if t.holds(o.Namespace, held) || slices.Contains(o.Listed.Hosts, held) {
		return true
	}
	return slices.ContainsFunc(t.holders[held], func(holder *owner) bool {
		return model.MatchesAny(t.shared[tenantHost{holder.Namespace, held}], o.Namespace)
	})
}

// obstacle returns a held host that stands in the way of an owner's claim.
func (t hostTable) obstacle(o *owner, host string) (held string, found bool) {
	if t.holds(o.Namespace, host) || isGiven(o, host) {
		return "", false
	}
	for _, held := range t.overlapping(host) {
		if !t.admits(o, held) {
			return held, true
		}
	}
	return "", false
}

// settleHosts takes from the active owners whatever hosts and certificates
// would take another namespace's requests.
func (p *planner) settleHosts() {
	if p.verbatim || !p.hasSeveralNamespaces() {
		return
	}
	names := p.liveCertificateNames()
	p.sharedNames = names.noted
	shared := p.sharedHosts()
	p.hosts = newHostTable(shared)
	givenUp := p.addLiveHolders(p.hosts, p.frontends, func(host string) bool { return host != "" })
	reserved := p.reserveHosts(givenUp)
	p.addCatchAllHolders()
	p.secured = p.securedHosts()
	p.liveHosts = make(map[string]bool, len(p.hosts.holders))
	for host := range p.hosts.holders {
		p.liveHosts[host] = !reserved[host]
	}
	claimants := map[*owner]bool{}
	for _, f := range p.frontends {
		for _, m := range f.members {
			claimants[m.owner] = f.speaksHTTP() && !m.outranks()
		}
	}
	for _, o := range p.active {
		switch {
		case !claimants[o]:
		case o.pinnedAlone():
			p.grantPinnedHosts(o, names)
		default:
			p.grantHosts(o)
			p.grantCertificates(o, names)
		}
	}
	p.reportHiddenCertificates()
	for _, f := range p.frontends {
		p.grantHostless(f, newHostTable(shared))
	}
}

func (p *planner) hasSeveralNamespaces() bool {
	var first string
	for ref := range p.owners {
		if first != "" && ref.Namespace != first {
			return true
		}
		first = ref.Namespace
	}
	return false
}

func (p *planner) sharedHosts() map[tenantHost][]string {
	shared := map[tenantHost][]string{}
	for i := range p.desired.Owners {
		o := &p.desired.Owners[i]
		if len(o.ShareHosts) == 0 {
			continue
		}
		hosts := o.Hosts
		if hasOnlyDefault(o) {
			hosts = []string{""}
		}
		for _, host := range hosts {
			key := tenantHost{o.Namespace, host}
			shared[key] = append(shared[key], o.ShareHosts...)
		}
	}
	return shared
}

// addLiveHolders adds the chosen hosts that some frontends serve and will go on
// serving, and returns those that are given up. An orphan holds none, since it
// yields to objects that exist.
func (p *planner) addLiveHolders(t hostTable, frontends []*frontend, chosen func(host string) bool) (givenUp []tenantHost) {
	asking := map[tenantHost]*owner{}
	for _, f := range frontends {
		for _, m := range slices.Backward(f.members) {
			for _, host := range m.routedHosts() {
				asking[tenantHost{m.Namespace, host}] = m.owner
			}
		}
	}
	for _, f := range frontends {
		for i := range f.rules {
			r := &f.rules[i]
			served, stays := p.servedBy(r)
			if served == nil || r.isFence() {
				continue
			}
			host, ok := hostOf(&r.Rule)
			switch asker := asking[tenantHost{served.Namespace, host}]; {
			case !ok || !chosen(host):
			case p.isGuestChallenge(served, host, r.PathReg):
			case stays:
				t.add(served, host)
			case asker != nil:
				t.add(asker, host)
			default:
				givenUp = append(givenUp, tenantHost{served.Namespace, host})
			}
		}
	}
	return givenUp
}

// servedBy returns the owner to which a live rule sends, and whether the rule stays
// as it is. A lost store can leave an owner's rules on an operator's frontend
// unmanaged, and those go on serving it too.
func (p *planner) servedBy(r *rule) (o *owner, stays bool) {
	if r.owner != nil {
		// Until a lost pool is back, an object that is moving out looks like an orphan.
		mayBeMoving := p.lost != nil && r.treatment() == orphan
		return r.owner, r.treatment() == kept || mayBeMoving
	}
	ref, _, ours := p.names.BackendOwner(r.Backend)
	o = p.owners[ref]
	if !ours || o == nil || !looksGenerated(&r.Rule) {
		return nil, false
	}
	return o, o.treatment == kept || o.treatment == active
}

// routedHosts returns the hosts that a member wants rules for, with repeats.
func (m member) routedHosts() (hosts []string) {
	share := m.recorded()
	if share == nil {
		return routedHosts(m.Owner)
	}
	for _, recorded := range share.rules {
		host, ok := hostOf(&recorded)
		if ok && !isFence(&recorded) {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func routedHosts(o *model.Owner) (hosts []string) {
	for i := range o.Routes {
		hosts = append(hosts, o.Routes[i].Host)
	}
	for _, host := range o.Hosts {
		if o.Default != "" && host != "" {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

// grantHosts leaves an owner with the hosts that it may have.
func (p *planner) grantHosts(o *owner) {
	refused := map[string]bool{}
	for _, host := range slices.Concat(o.Hosts, routedHosts(o.Owner)) {
		if host == "" || refused[host] {
			continue
		}
		if held, found := p.hosts.obstacle(o, host); found && !p.asksOnlyForChallenges(o, host) {
			refused[host] = true
			p.refuseClaim(o, model.HostClaim(host), p.hosts.holders[held][0], held)
		}
	}
	if len(refused) > 0 {
		granted := *o.Owner
		granted.Hosts = slices.DeleteFunc(slices.Clone(o.Hosts), func(host string) bool { return refused[host] })
		granted.Routes = slices.DeleteFunc(slices.Clone(o.Routes), func(r model.Route) bool { return refused[r.Host] })
		if len(granted.Hosts) == 0 {
			granted.Default = "" // with no hosts, it would ask for all
		}
		o.Owner = &granted
	}
	for _, host := range routedHosts(o.Owner) {
		if host != "" && !p.asksOnlyForChallenges(o, host) {
			p.hosts.add(o, host)
		}
	}
}

// grantHostless settles which members may have rules with no host on a frontend.
func (p *planner) grantHostless(f *frontend, t hostTable) {
	asks := func(m member) bool { return !m.outranks() && slices.Contains(m.routedHosts(), "") }
	if !slices.ContainsFunc(f.members, asks) {
		return
	}
	p.addLiveHolders(t, []*frontend{f}, func(host string) bool { return host == "" })
	if len(t.holders[""]) == 0 && f.defaultServesAlone() {
		t.add(f.defaultLink.owner, "")
	}
	f.hostlessRefused = map[*owner]bool{}
	for _, m := range f.members {
		if !asks(m) {
			continue
		}
		_, found := t.obstacle(m.owner, "")
		if found && m.pinnedAlone() {
			p.refusePinnedHost(m.owner, model.HostClaim(""), t.holders[""][0])
			continue
		}
		if found {
			f.hostlessRefused[m.owner] = true
			p.refuseClaim(m.owner, fmt.Sprintf("%s on port %d", model.HostClaim(""), f.Port()), t.holders[""][0], "")
			continue
		}
		t.add(m.owner, "")
	}
}

// defaultServesAlone reports whether the namespace of the live default has an Ingress
// that serves with nothing but a default. Any rule with no host would take from it.
func (f *frontend) defaultServesAlone() bool {
	if f.defaultNamespace() == "" {
		return false
	}
	o := f.defaultLink.owner
	if o.treatment == kept && !slices.ContainsFunc(f.rules, func(r rule) bool { return r.owner == o && !r.isFence() }) {
		return true
	}
	return slices.ContainsFunc(f.members, func(m member) bool {
		if m.Namespace != o.Namespace {
			return false
		}
		if m.pinnedAlone() {
			return m.declared() != "" && len(m.routedHosts()) == 0
		}
		return hasOnlyDefault(m.Owner)
	})
}

func hasOnlyDefault(o *model.Owner) bool { return o.Default != "" && len(o.Hosts) == 0 }

func hasNoHost(route model.Route) bool { return route.Host == "" }

// routesOf returns the routes that a member may have on the frontend.
func (f *frontend) routesOf(m member) []model.Route {
	if f.hostlessRefused[m.owner] {
		return slices.DeleteFunc(slices.Clone(m.Routes), hasNoHost)
	}
	return m.Routes
}

// refuseClaim tells both an owner and the holder of a host that a claim is refused.
func (p *planner) refuseClaim(o *owner, what string, holder *owner, held string) {
	has := quote(held)
	if held == "" {
		has = "such rules"
	}
	p.report(o.Ref, model.HostConflict, "%s is not served in pool %q: namespace %q has %s there. Choose another host or pool, "+
		"or have %s name namespace %q in %s", what, p.desired.Name, holder.Namespace, has, holder.Ref, o.Namespace, annotation.ShareHostsKey)
	p.report(holder.Ref, model.ClaimRefused, "%s is refused %s in pool %q, since this namespace has %s there; to allow it, name namespace %q in %s",
		o.Ref, what, p.desired.Name, has, o.Namespace, annotation.ShareHostsKey)
}

// incumbentsFirst returns members with those of a namespace ahead of the others.
// Restored ones stay ahead of all.
func incumbentsFirst(members []member, namespace string) []member {
	precedence := func(m member) int {
		switch {
		case m.outranks():
			return 0
		case m.Namespace == namespace:
			return 1
		}
		return 2
	}
	members = slices.Clone(members)
	slices.SortStableFunc(members, func(a, b member) int { return precedence(a) - precedence(b) })
	return members
}
