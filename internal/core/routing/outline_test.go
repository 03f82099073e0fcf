package routing

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/pattern"
)

func textOf(t *testing.T, pool *edgelbclient.Pool) string {
	t.Helper()
	text, err := json.Marshal(pool)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func oneOf[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

// editAtRandom makes one change of the kinds that edgesync or an operator makes.
func editAtRandom(r *rand.Rand, h *edgelbclient.HAProxy) {
	f, name := &h.Frontends[r.IntN(len(h.Frontends))], oneOf(r, "a", "b", "c", "d")
	rules := &f.LinkBackend.Map
	switch kind := r.IntN(20); {
	case kind < 7 && len(*rules) < 6:
		rule := edgelbclient.Rule{Backend: name, PathBeg: oneOf(r, "", "", "", "/x", "/x", "/x #")}
		if r.IntN(8) > 0 {
			rule.HostReg = pattern.Host(oneOf(r, "a.test", "b.test", "*.test", "a.b.test", "*.b.test", "A.test", "a*.test", "a.test."))
		} else {
			rule.HostEq, rule.HostReg = oneOf(r, "", "a.t"), oneOf(r, "", "^a", "^(?i)a.test[.]?(:[0-9]+)?$")
		}
		*rules = slices.Insert(*rules, r.IntN(len(*rules)+1), rule)
	case kind < 14 && len(*rules) > 0:
		at := r.IntN(len(*rules))
		rule := (*rules)[at]
		*rules = slices.Delete(*rules, at, at+1)
		if r.IntN(3) > 0 {
			to := &oneOf(r, f, f, &h.Frontends[0]).LinkBackend.Map
			*to = slices.Insert(*to, r.IntN(len(*to)+1), rule)
		}
	case kind < 17:
		h.Backends = slices.DeleteFunc(h.Backends, func(b edgelbclient.Backend) bool { return b.Name == name && r.IntN(4) > 0 })
		h.Backends = slices.Insert(h.Backends, r.IntN(len(h.Backends)+1), edgelbclient.Backend{Name: name, MiscStrs: []string{fmt.Sprint("retries ", r.IntN(9))}})
	case kind == 17:
		f.LinkBackend.DefaultBackend = oneOf(r, name, "")
	case kind == 18:
		f.MiscStrs = oneOf(r, nil, nil, []string{"use_backend a if { src 10.0.0.1 }"})
	default:
		f.Protocol = oneOf(r, edgelbclient.HTTP, edgelbclient.HTTP, edgelbclient.HTTPS, edgelbclient.HTTPS, edgelbclient.TLS, edgelbclient.TCP)
	}
}

func TestARequestOutsideAVersionsReroutesFaresAsBefore(t *testing.T) {
	var urls []URL
	for _, host := range []string{"a.test", "a.test.", "b.test", "c.test", "aa.test", "axtest", "a.b.test", "c.b.test", "a.test:8080", "10.0.0.1"} {
		for _, path := range []string{"/", "/x"} {
			u, err := ParseURL(host + path)
			if err != nil {
				t.Fatal(err)
			}
			urls = append(urls, u.Readings()...)
		}
	}
	var m Matcher
	var bounded int
	for seed := range uint64(25) {
		r := rand.New(rand.NewPCG(seed, 0))
		pool := &edgelbclient.Pool{HAProxy: edgelbclient.HAProxy{Frontends: []edgelbclient.Frontend{{Protocol: edgelbclient.HTTP}, {Protocol: edgelbclient.HTTPS}}}}
		var outline Outline
		fates := map[URL]string{}
		for step := range 60 {
			editAtRandom(r, &pool.HAProxy)
			next := OutlineOf(textOf(t, pool))
			reroutes := outline.Reroutes(next)
			for _, u := range urls {
				var fate string
				for i := range pool.HAProxy.Frontends {
					d := m.Decide(pool, &pool.HAProxy.Frontends[i], u)
					fate += fmt.Sprint(d.Outcome, d.Doubts)
					if d.Backend != nil {
						fate += fmt.Sprint(d.Backend.Name, d.Backend.MiscStrs)
					}
				}
				if reroutes != nil && fate != fates[u] {
					bounded++
					if !slices.ContainsFunc(u.Hosts(), func(host string) bool { return slices.Contains(reroutes.Hosts, host) }) {
						t.Fatalf("seed %d, step %d: %s went from %s to %s, but only %q are rerouted by\n%s", seed, step, u, fates[u], fate, reroutes.Hosts, textOf(t, pool))
					}
				}
				fates[u] = fate
			}
			outline = next
		}
	}
	if bounded == 0 {
		t.Error("no change to a request was bounded by its host")
	}
}
