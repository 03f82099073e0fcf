package checker

import (
	"cmp"
	"slices"
	"strings"
)

// requests are the hosts and paths that a frontend is tried with.
type requests struct{ hosts, paths []string }

// requestsFor returns requests at, and just beside, every route of some Ingresses.
func requestsFor(owners []*Object) requests {
	r := requests{hosts: []string{"nobody.test"}, paths: []string{"/", "/nothing"}}
	for _, o := range owners {
		if o.Ingress == nil || o.fault() != "" {
			continue
		}
		for _, rule := range o.Ingress.Rules {
			if host := strings.Replace(rule.Host, "*", "any", 1); host != "" {
				r.hosts = append(r.hosts, host, "below."+host, host+".org")
			}
			for _, p := range rule.Paths {
				stem := strings.TrimRight(p.Path, "/")
				if p.isExpression() && p.Path != "" {
					stem, _ = expression(p.Path).LiteralPrefix()
				}
				for _, end := range []string{"", "/", "/1", "1", "1.png"} {
					if path := stem + end; strings.HasPrefix(path, "/") {
						r.paths = append(r.paths, path)
					}
				}
			}
		}
	}
	slices.Sort(r.hosts)
	slices.Sort(r.paths)
	return requests{slices.Compact(r.hosts), slices.Compact(r.paths)}
}

// reach says which of the requests a route takes, with a '+' for each host and
// each path. Two routes are one if they have the same.
type reach struct {
	hosts, paths string
	// rest is for the route that takes what is left of a host's requests.
	rest bool
}

func (r requests) reach(takesHost, takesPath func(string) bool, rest bool) reach {
	marks := func(texts []string, takes func(string) bool) string {
		out := make([]byte, len(texts))
		for i, text := range texts {
			if takes(text) {
				out[i] = '+'
			}
		}
		return string(out)
	}
	return reach{marks(r.hosts, takesHost), marks(r.paths, takesPath), rest}
}

func (r reach) takes(host, path int) bool { return r.hosts[host] == '+' && r.paths[path] == '+' }

// claim is a route that an Ingress asks for.
type claim struct {
	reach
	owner *Object
	host  string
	path  Path
}

func (c claim) tier() int {
	tier := 0
	if c.host == "" {
		tier = 2
	} else if strings.HasPrefix(c.host, "*") {
		tier = 1
	}
	if c.rest {
		tier += 3
	}
	return tier
}

func byRank(a, b claim) int {
	loose := func(c claim) int {
		if c.path.Type == "Exact" {
			return 0
		}
		return 1
	}
	return cmp.Or(a.tier()-b.tier(), b.path.length()-a.path.length(), loose(a)-loose(b), byAge(a.owner, b.owner))
}

// guests returns the active Ingresses that are served on a frontend, oldest first.
func (s *inspection) guests(pool string, f *frontend) (guests []*Object) {
	for _, o := range s.owners {
		if o.Ingress != nil && s.treatment(pool, o.Ref) == active && slices.Contains(o.listeners(), f.listener) {
			// One without a certificate may make do with those of others.
			if f.protocol == "HTTP" || s.certificate(o) != "" || slices.ContainsFunc(s.entriesOn(f), func(e entry) bool { return e.owner == o.Ref }) {
				guests = append(guests, o)
			}
		}
	}
	return guests
}

// claims returns the guests' routes in the order in which they apply. Of those
// that want one route the oldest has it, unless it is taken, or held by another
// namespace that still wants it.
func claims(guests []*Object, r requests, taken map[reach]bool, held map[reach]string) (all []claim) {
	var incumbents, others []claim
	for _, o := range guests {
		var own []claim
		for _, rule := range o.Ingress.Rules {
			takesHost := func(asked string) bool { return hostTakes(rule.Host, asked) }
			for _, p := range rule.Paths {
				own = append(own, claim{r.reach(takesHost, p.takes, false), o, rule.Host, p})
			}
			if o.Ingress.Default != nil && rule.Host != "" {
				rest := Path{Backend: *o.Ingress.Default}
				own = append(own, claim{r.reach(takesHost, rest.takes, true), o, rule.Host, rest})
			}
		}
		slices.SortStableFunc(own, byRank)
		for _, c := range own {
			if held[c.reach] == o.Namespace {
				incumbents = append(incumbents, c)
			} else {
				others = append(others, c)
			}
		}
	}
	for _, c := range slices.Concat(incumbents, others) {
		if !taken[c.reach] {
			all = append(all, c)
			taken[c.reach] = true
		}
	}
	slices.SortStableFunc(all, byRank)
	return all
}

// checkRoutes tries each request on the cluster's share of each frontend. Rules
// of others may come first, which is their right.
func (s *inspection) checkRoutes(name string) *Violation {
	r := requestsFor(s.owners)
	for _, f := range s.pools[name].frontends {
		guests := s.granted(name, f, s.guests(name, f), r)
		if len(guests) == 0 {
			continue
		}
		entries := s.managedOn(name, f)
		taken := map[reach]bool{}
		held := map[reach]string{}
		reaches := make([]reach, len(entries))
		treatments := make([]treatment, len(entries))
		for i, e := range entries {
			reaches[i] = r.reach(e.rule.takesHost, e.rule.takesPath, e.rule.pathReg == "")
			treatments[i] = s.treatment(name, e.owner)
			if !e.isDefault() && !e.isFallback() && !slices.Contains(reaches[:i], reaches[i]) {
				taken[reaches[i]] = treatments[i] == kept
				held[reaches[i]] = e.owner.Namespace
			}
		}
		wanted := claims(guests, r, taken, held)
		for h, host := range r.hosts {
			for p, path := range r.paths {
				got := slices.IndexFunc(reaches, func(r reach) bool { return r.takes(h, p) })
				want := slices.IndexFunc(wanted, func(c claim) bool { return c.takes(h, p) })
				var backend, should string
				if got >= 0 && !entries[got].isFallback() {
					backend = entries[got].backend
				}
				if want >= 0 {
					should = s.backendName(wanted[want].owner.Ref, wanted[want].path.Backend)
				} else if o := s.defaultGuest(f, guests); o != nil {
					if f.fallthru == "" || slices.ContainsFunc(entries, entry.isDefault) {
						should = s.backendName(o.Ref, *o.Ingress.Default)
					}
				}
				isMiss := want < 0 || wanted[want].host == "" || wanted[want].rest
				byRestOfHost := got >= 0 && reaches[got].rest && !entries[got].isDefault()
				if isMiss && byRestOfHost && s.mayBeFenced(name, entries, host) {
					continue
				}
				if backend != "" && treatments[got] != active {
					// What is only kept has lost its rank, but it is no default over a rule.
					if isRule := !entries[got].isDefault(); isRule && (treatments[got] == kept || want < 0 || wanted[want].reach != reaches[got]) ||
						!isRule && want < 0 && (treatments[got] == kept || should == "") {
						continue
					}
				}
				if backend != should && (want < 0 || !s.hidden(name, f, wanted[want], r, host, path)) {
					return broken(Routing, "port %d of pool %q sends %s%s to %q, and not to %q", f.port, name, host, path, backend, should)
				}
			}
		}
		for i, e := range entries {
			if got, want := s.pools[name].backend(e.backend).sendsTo(), nodePortOf(s.objects, e.target); treatments[i] == active && got != want {
				return broken(Routing, "%s of pool %q sends to node port %d, but its Service has %d", e.backend, name, got, want)
			}
		}
	}
	return nil
}

// hidden reports whether a claim has its rule, but behind an unmanaged one that
// takes a request of its, and its owner has been told.
func (s *inspection) hidden(pool string, f *frontend, c claim, r requests, host, path string) bool {
	hider := slices.IndexFunc(f.rules, func(other rule) bool { return !s.manages(other) && other.takesHost(host) && other.takesPath(path) })
	return hider >= 0 && s.log.finds(pool, c.owner.Ref, "RouteHidden") && slices.ContainsFunc(f.rules[hider:], func(own rule) bool {
		return own.backend == s.backendName(c.owner.Ref, c.path.Backend) && r.reach(own.takesHost, own.takesPath, own.pathReg == "") == c.reach
	})
}
