package impact

import (
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/sandbox/traffic"
)

// generate returns two versions of a pool, between which a few Ingresses change.
// In most, an operator has made edits, which may be the same in both.
func generate(t *testing.T, seed uint64) (before, after Version) {
	d, s := traffic.NewDice(seed), newShop(t)
	meddled := func(edits uint64) Version {
		v := s.version()
		if seed%4 != 0 {
			traffic.NewDice(edits).Meddle(v.Pool)
		}
		return v
	}
	last := d.Restricted("k")
	s.Apply(d.Restricted("i"), d.Restricted("j"), last)
	s.Sync()
	before = meddled(seed)
	if seed%14 >= 12 {
		after = meddled(seed)
		editInPlace(before.Pool, after.Pool, seed%2 == 0)
		return before, after
	}
	s.Apply(d.Restricted([]string{"i", "l"}[d.IntN(2)]))
	if d.IntN(3) == 0 {
		s.Delete(last)
	}
	s.Sync()
	return before, meddled(seed + seed%2)
}

// editInPlace makes two equal pools differ only within their rules, or else within a line.
func editInPlace(before, after *edgelbclient.Pool, ofRules bool) {
	old, now := &before.HAProxy.Frontends[0], &after.HAProxy.Frontends[0]
	if !ofRules {
		old.MiscStrs = append(old.MiscStrs, "http-request deny if { path /X }")
		now.MiscStrs = append(now.MiscStrs, "http-request deny if { path /off }")
		return
	}
	for i := range now.LinkBackend.Map {
		now.LinkBackend.Map[i].PathReg = "^/y"
	}
}

// classOf follows a request as "why" does, with no index. Its Changes are empty if
// the request fares the same.
func classOf(t *testing.T, m *routing.Matcher, url string, before, after Version) Class {
	u, err := routing.ParseURL(url)
	must(t, err)
	c := Class{url: u.Readings()[0]}
	c.socket = socket{port: c.url.Port, address: "0.0.0.0"}
	follow := func(v Version) routes.Destination {
		f := frontends(v.Pool)[c.socket]
		return v.Legend.LiveDestination(f, m.Decide(v.Pool, f, c.url))
	}
	c.Before, c.After = follow(before), follow(after)
	c.Changes, _ = changes(c.Before, c.After, false)
	return c
}

// lowerHost returns a URL as a browser sends it.
func lowerHost(url string) string {
	parts := strings.SplitN(url, "/", 4)
	parts[2] = strings.ToLower(parts[2])
	return strings.Join(parts, "/")
}

func isAmong(c Class, classes []Class) bool {
	return slices.ContainsFunc(classes, func(o Class) bool { return o.socket == c.socket && o.key() == c.key() })
}

// expected returns what HAProxy is to answer.
func expected(d routes.Destination, client netip.Addr) string {
	switch {
	case d.Outcome == routing.Denied || !d.Sources.Admits(client):
		return "403"
	case d.Outcome == routing.Redirected:
		return "307"
	case d.Outcome == routing.Misdirected:
		return "421"
	case d.Outcome == routing.Unavailable:
		return "503"
	case d.NodePort != 0:
		return strconv.Itoa(d.NodePort)
	}
	return d.Servers[0][strings.LastIndex(d.Servers[0], " ")+1:]
}

type request struct {
	client netip.Addr
	url    string
}

func answers(t *testing.T, proxy *traffic.Proxy, pool *edgelbclient.Pool, requests []request) map[request]string {
	proxy.Load(pool)
	all := map[request]string{}
	for _, r := range requests {
		answer, err := proxy.Send(r.client, r.url)
		must(t, err)
		all[r] = answer
	}
	return all
}

func TestImpactAgreesWithHAProxy(t *testing.T) {
	t.Parallel()
	const seeds, generated = 14, 250
	proxy := traffic.Start(t)
	m := new(routing.Matcher)
	seen := map[string]int{}
	for seed := range uint64(seeds) {
		before, after := generate(t, seed)
		classes := Of("web", before, after)

		var requests []request
		for d := traffic.NewDice(seed); len(requests) < generated; {
			url := lowerHost(d.URL())
			if c := classOf(t, m, url, before, after); c.Before.Frontend.Port != 0 && c.Before.Frontend.Protocol != edgelbclient.TCP {
				requests = append(requests, request{traffic.Clients[d.IntN(3)], url})
			}
		}
		for _, c := range classes {
			for _, client := range traffic.Clients {
				requests = append(requests, request{client, c.Example})
			}
		}
		was, is := answers(t, proxy, before.Pool, requests), answers(t, proxy, after.Pool, requests)

		for _, c := range classes {
			if len(c.Before.Doubts)+len(c.After.Doubts) > 0 {
				continue
			}
			differs := false
			for _, client := range traffic.Clients {
				r := request{client, c.Example}
				differs = differs || was[r] != is[r]
				if was[r] != expected(c.Before, client) || is[r] != expected(c.After, client) {
					t.Errorf("seed %d: HAProxy answers %s with %s and then %s, but:\n%s", seed, client, was[r], is[r], spelt(c))
				}
			}
			if !differs {
				t.Errorf("seed %d: HAProxy sees no difference in:\n%s", seed, spelt(c))
			}
			seen[string(c.Changes[0])]++
		}
		for _, r := range requests[:generated] {
			if was[r] == is[r] {
				continue
			}
			seen["differing request"]++
			if !isAmong(classOf(t, m, r.url, before, after), classes) {
				t.Errorf("seed %d: HAProxy answers %v with %s and then %s, but it is in none of:\n%s", seed, r, was[r], is[r], spelt(classes...))
			}
		}
	}
	t.Log(seen)
	for _, change := range []Change{NoLongerServed, Rerouted, Opened, Closed, Redirected, NewlyServed, "differing request"} {
		if seen[string(change)] == 0 {
			t.Errorf("no case of %s was tried", change)
		}
	}
}

func TestNoClassIsMissed(t *testing.T) {
	t.Parallel()
	m := new(routing.Matcher)
	for seed := range uint64(40) {
		before, after := generate(t, seed)
		classes := Of("web", before, after)
		d := traffic.NewDice(seed)
		for range 100 {
			url := lowerHost(d.URL())
			if c := classOf(t, m, url, before, after); len(c.Changes) > 0 && !isAmong(c, classes) {
				t.Fatalf("seed %d: %s changes, but is in none of:\n%s", seed, fmt.Sprint(url, c.Changes), spelt(classes...))
			}
		}
		for _, c := range classes {
			if again := classOf(t, m, c.Example, before, after); again.key() != c.key() && !slices.Contains(c.Changes, CannotTell) {
				t.Fatalf("seed %d: the example is not of its class:\n%s", seed, spelt(c, again))
			}
		}
	}
}
