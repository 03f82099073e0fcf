// Package impact finds the classes of request that fare differently in two
// versions of a pool.
package impact

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/inspect/why"
)

// Change is a way in which the fate of a request differs.
type Change string

// The changes, the gravest first.
const (
	NoLongerServed Change = "no-longer-served"
	Rerouted       Change = "rerouted"
	// Rewritten is a request that reaches its Service with another path, Host or prefix.
	Rewritten   Change = "rewritten"
	Opened      Change = "opened"
	Closed      Change = "closed"
	Redirected  Change = "redirected"
	NewlyServed Change = "newly-served"
	// HeadersOrLimits is a request that is forwarded with other headers, CORS or limits.
	HeadersOrLimits Change = "headers-or-limits"
	// CannotTell is a change to something hand-made that may act on the request.
	CannotTell Change = "cannot-tell"
	// OtherError is a request that fails in both versions, but not in the same way.
	OtherError Change = "other-error"
)

var gravity = []Change{NoLongerServed, Rerouted, Rewritten, Opened, Closed, Redirected, NewlyServed, HeadersOrLimits, CannotTell, OtherError}

func (c Change) compare(other Change) int {
	return cmp.Compare(slices.Index(gravity, c), slices.Index(gravity, other))
}

// Class is all the requests that had one destination and now have another. Each
// destination includes the rule that leads to it.
type Class struct {
	Pool string `json:"pool"`
	// Changes has at least one, the gravest first.
	Changes []Change `json:"changes"`
	// Example is the URL of one of the requests.
	Example string `json:"example"`
	// Client is an address to which they are opened or, failing that, closed.
	Client netip.Addr         `json:"client,omitzero"`
	Before routes.Destination `json:"before"`
	After  routes.Destination `json:"after"`
	// TooComplex says that the patterns for the example's host combine in too many
	// ways, so that other classes of it may be missing.
	TooComplex bool `json:"tooComplex,omitempty"`
	// Setting is as in a [routing.Pair], if nothing else differs.
	Setting string `json:"setting,omitempty"`
	// LookAlikeOf is the hostEq that took the requests, if none of them is for that
	// host or for one that a rule now names.
	LookAlikeOf string `json:"lookAlikeOf,omitempty"`
	// Since is the last change to the example's fate. A preview has none.
	Since *why.Change `json:"since,omitempty"`

	url    routing.URL
	socket socket
}

// Version is a pool with no credential in it, or nil, and what its entries mean.
type Version struct {
	Pool   *edgelbclient.Pool
	Legend *routes.Legend
}

// socket is where a frontend listens. One whose port Mesos picks goes by its name.
type socket struct {
	port          int
	address, name string
}

func (s socket) compare(other socket) int {
	return cmp.Or(cmp.Compare(s.port, other.port), cmp.Compare(s.address, other.address), cmp.Compare(s.name, other.name))
}

func frontends(pool *edgelbclient.Pool) map[socket]*edgelbclient.Frontend {
	all := map[socket]*edgelbclient.Frontend{}
	if pool == nil {
		return all
	}
	for i := range pool.HAProxy.Frontends {
		f := &pool.HAProxy.Frontends[i]
		at := socket{port: f.Port(), address: cmp.Or(f.BindAddress, "0.0.0.0")}
		if at.port == 0 {
			at.name = f.EffectiveName()
		}
		all[at] = f
	}
	return all
}

// Of returns the classes of request whose fate differs between two versions of a
// pool, the gravest first. The list is never nil.
func Of(pool string, before, after Version) []Class {
	changed := routing.ChangedBackends(before.Pool, after.Pool)
	for _, backend := range before.Legend.Reassigned(after.Legend, after.Pool) {
		changed[backend] = true
	}
	old, now := frontends(before.Pool), frontends(after.Pool)
	either := maps.Clone(old)
	maps.Copy(either, now)

	var matcher routing.Matcher
	classes := []Class{}
	for _, at := range slices.SortedFunc(maps.Keys(either), socket.compare) {
		places := map[string]int{}
		for _, pair := range matcher.Compare(routing.NewTable(before.Pool, old[at]), routing.NewTable(after.Pool, now[at]), changed) {
			c := Class{Pool: pool, Example: pair.URL.String(), TooComplex: pair.TooComplex, url: pair.URL, socket: at}
			c.Before = before.Legend.LiveDestination(old[at], pair.Before)
			c.After = after.Legend.LiveDestination(now[at], pair.After)
			c.Changes, c.Client = changes(c.Before, c.After, pair.Unsure)
			if pair.TooComplex {
				c.Changes = []Change{CannotTell}
			}
			if len(c.Changes) == 0 && pair.Setting != "" {
				c.Changes = []Change{CannotTell}
				c.Setting = pair.Setting
			}
			if len(c.Changes) == 0 {
				continue
			}
			c.LookAlikeOf = lookAlikeOf(&matcher, old[at], now[at], pair)
			place, known := places[c.key()]
			if !known {
				places[c.key()] = len(classes)
				classes = append(classes, c)
				continue
			}
			if c.LookAlikeOf == "" || classes[place].LookAlikeOf == "" {
				c.LookAlikeOf = ""
				classes[place].LookAlikeOf = ""
			}
			switch {
			case c.showsHandling() && !classes[place].showsHandling():
				classes[place] = c
			case classes[place].url.Host == pair.URL.Host:
			case isHostEq(old[at], pair.Before, pair.URL), isHostEq(now[at], pair.After, pair.URL):
				classes[place] = c
			}
		}
	}
	Sort(classes)
	return classes
}

// Sort puts the gravest classes first, and those of look-alike hosts last.
func Sort(classes []Class) {
	rank := func(c *Class) int {
		if c.LookAlikeOf != "" {
			return len(gravity)
		}
		return slices.Index(gravity, c.Changes[0])
	}
	slices.SortStableFunc(classes, func(a, b Class) int { return cmp.Compare(rank(&a), rank(&b)) })
}

// lookAlikeOf returns the hostEq that took a request for another host, unless a rule
// for that host takes it now. Over HTTP, Edge-LB makes an open-ended pattern of a
// hostEq, so a takeover from dklb has such a class for each rule.
func lookAlikeOf(m *routing.Matcher, old, now *edgelbclient.Frontend, p routing.Pair) string {
	if p.TooComplex || p.Before.Step != routing.ByRule || now == nil {
		return ""
	}
	host := old.LinkBackend.Map[p.Before.Rule].HostEq
	isOwnHost := strings.TrimSuffix(p.URL.Host, ".") == host
	if host == "" || isOwnHost || pattern.CheckHost(host) != nil {
		return ""
	}
	isNamed := p.After.Step == routing.ByRule && m.NamesHost(now.Protocol, &now.LinkBackend.Map[p.After.Rule], p.URL)
	// A hostEq that was meant as a prefix gets no rule for exactly that name.
	exact := pattern.Host(host)
	hasSuccessor := slices.ContainsFunc(now.LinkBackend.Map, func(r edgelbclient.Rule) bool { return r.HostReg == exact })
	if isNamed || !hasSuccessor {
		return ""
	}
	return host
}

// key is the same for the requests of one class on one frontend.
func (c *Class) key() string {
	if c.TooComplex {
		return c.Example
	}
	key := fmt.Sprint(c.url.Scheme, c.Changes)
	for _, d := range []*routes.Destination{&c.Before, &c.After} {
		key += fmt.Sprintf(" %s %s %d %q %v %q %q", d.Outcome, d.Step, d.Rule, d.Match, []netip.Prefix(d.Sources), d.Doubts, d.Recipe)
	}
	return key
}

// showsHandling reports whether the example is rewritten or redirected differently.
// Two targets can agree on some requests of a class.
func (c *Class) showsHandling() bool {
	samePath := cmp.Or(c.Before.ServicePath, c.url.Path) == cmp.Or(c.After.ServicePath, c.url.Path)
	return !samePath || c.Before.Location != c.After.Location
}

// isHostEq reports whether the rule that took a request, or may have, has its very
// host as its hostEq. That is a better example than the rule's other hosts.
func isHostEq(f *edgelbclient.Frontend, d routing.Decision, u routing.URL) bool {
	isOwn := func(r edgelbclient.Rule) bool { return r.HostEq == u.Host }
	if len(d.OtherBackends) > 0 {
		return slices.ContainsFunc(f.LinkBackend.Map, isOwn)
	}
	return d.Step == routing.ByRule && isOwn(f.LinkBackend.Map[d.Rule])
}
