package plan

import (
	"cmp"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

// rule is an entry of a frontend's map. The fields after link are set only if
// it is managed.
type rule struct {
	edgelbclient.Rule
	link

	route model.Route
	rank  rank
	// guessed says that route may not be the one that the rule was written for.
	guessed bool
	// followers are the rules that a recorded one was ahead of.
	followers []edgelbclient.Rule
	// slot is the number of unmanaged rules before it, or unplaced.
	slot int
}

const unplaced = -1

// routeKey is the same for two rules that take the same requests. The pattern
// is empty for the rule that takes the rest of a host's.
type routeKey struct{ host, pattern string }

func (r *rule) key() routeKey { return routeKey{r.route.Host, pattern.Canonical(r.route.Pattern)} }

// tier is the first thing that rules are ordered by.
type tier int

const (
	preciseHost tier = iota
	wildcardHost
	// These two take the rest of a host from another namespace's rules with none.
	fencedPreciseHost
	fencedWildcardHost
	anyHost
	restOfPreciseHost
	restOfWildcardHost
)

// rank orders our rules. Its fields are compared in their order.
type rank struct {
	tier   tier
	host   string
	length int
	loose  bool // not an Exact path
	age    int
	index  int
	// offset puts a rule just ahead of the one whose rank it has borrowed.
	offset int
}

func (a rank) compare(b rank) int {
	if a.tier != b.tier || a.host != b.host || a.length != b.length {
		return cmp.Or(cmp.Compare(a.tier, b.tier), compareHosts(a.host, b.host), cmp.Compare(b.length, a.length))
	}
	if a.loose != b.loose {
		if a.loose {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(a.age, b.age), cmp.Compare(a.index, b.index), cmp.Compare(a.offset, b.offset))
}

// compareHosts puts each host ahead of those that would match it by accident. A
// kept rule of dklb's for "a.b" also matches "a.b.c" and "a-b".
func compareHosts(a, b string) int {
	weight := func(host string, i int) int {
		switch {
		case i == len(host):
			return 257
		case host[i] == '.':
			return 256
		}
		return int(host[i])
	}
	i := 0
	for i < len(a) && i < len(b) && a[i] == b[i] {
		i++
	}
	return weight(a, i) - weight(b, i)
}

func rankOf(route model.Route, o *owner, index int) rank {
	r := rank{host: route.Host, length: pattern.Length(route.Type, route.Path), loose: route.Type != events.Exact, age: o.age, index: index}
	switch {
	case route.Host == "":
		r.tier = anyHost
	case pattern.IsWildcard(route.Host):
		r.tier = wildcardHost
	}
	if route.Pattern == "" && route.Host != "" {
		r.tier += restOfPreciseHost
	}
	return r
}

// newRule writes a route as a rule. A route with no pattern takes the rest of
// its host's requests. hostEq is of no use: Edge-LB makes an unanchored regular
// expression of it.
func newRule(route model.Route, o *owner, index int) rule {
	r := rule{link: link{route.Backend, o}, route: route, rank: rankOf(route, o, index), slot: unplaced}
	r.Rule = edgelbclient.Rule{Backend: route.Backend, PathReg: route.Pattern}
	if route.Host != "" {
		r.HostReg = pattern.Host(route.Host)
	}
	return r
}

// dklbAnyHost is how dklb writes a rule that has no host.
const dklbAnyHost = "^.*$"

// hostOf returns the host for which we or dklb would have written the rule.
func hostOf(r *edgelbclient.Rule) (host string, ok bool) {
	if r.HostReg == "" || r.HostReg == dklbAnyHost {
		return r.HostEq, true
	}
	host, ok = pattern.ParseHost(r.HostReg)
	return host, ok && r.HostEq == ""
}

// looksGenerated reports whether we or dklb could have written the rule.
func looksGenerated(r *edgelbclient.Rule) bool {
	if r.PathBeg != "" || r.PathEnd != "" {
		return false
	}
	_, ok := hostOf(r)
	return ok && (r.PathReg != "" || r.HostReg != "")
}

// recoverRoute works out which route a live, managed rule stands for. A pattern
// does not tell how long the path was, so the owner's routes are searched
// first.
func (r *rule) recoverRoute() {
	host, ok := hostOf(&r.Rule)
	if !ok {
		host = r.HostEq + " " + r.HostReg // edited by hand: equal to no other
	}
	known := func(text string) bool {
		for _, route := range r.owner.Routes {
			if route.Pattern == text && route.Host == host {
				r.route, r.guessed = route, false
				return true
			}
		}
		return false
	}

	// dklb's patterns are the paths as they were typed.
	r.route = model.Route{Host: host}
	r.guessed = r.HostEq == "" && r.HostReg != dklbAnyHost
	switch {
	case r.PathBeg != "" || r.PathEnd != "":
		r.route.Path = r.PathBeg + r.PathEnd
		r.route.Pattern = r.PathBeg + " " + r.PathReg + " " + r.PathEnd
	case r.PathReg == "" && r.HostEq != "":
		r.route.Pattern = pattern.AnyPath
	case r.PathReg != "" && !known(r.PathReg):
		r.route.Type, r.route.Path, r.route.Pattern, _ = pattern.ParsePath(r.PathReg)
		known(r.route.Pattern)
	}
}

// describe names a route for its owner.
func describe(route model.Route) string {
	host := cmp.Or(route.Host, "any host")
	switch {
	case route.Pattern == "":
		return "the default backend for " + host
	case route.Path == "":
		return "the rule for " + host
	}
	return "the rule for " + host + " " + quote(model.Clip(route.Path))
}
