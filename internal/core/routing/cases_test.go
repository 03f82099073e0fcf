package routing_test

import (
	"fmt"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/traffic"
)

func TestEveryRequestHasACaseWithItsDecision(t *testing.T) {
	paths := []string{"/"}
	for i := 0; len(paths[i]) < 5; i++ {
		for _, c := range "xy/." {
			paths = append(paths, paths[i]+string(c))
		}
	}
	hosts := []string{"a.test", "a.test.", "b.test", "x.a.test", "y.a.test", "y.x.a.test", "axtest", "a.test.evil", "10.0.0.1"}
	gist := func(d routing.Decision) string {
		return fmt.Sprint(d.Outcome, d.Step, d.Rule, d.Line, d.Sources, d.Doubts)
	}
	schemes := map[edgelbclient.Protocol]routing.Scheme{edgelbclient.HTTP: routing.HTTP, edgelbclient.HTTPS: routing.HTTPS}

	for seed := range uint64(3) {
		d, s := traffic.NewDice(seed), scene.New(t)
		s.Apply(append(traffic.Services(), d.Restricted("i"), d.Restricted("j"), d.Restricted("k"))...)
		s.Sync()
		pool := s.Pool("web")
		d.Meddle(pool)
		var m routing.Matcher
		for i := range pool.HAProxy.Frontends {
			f := &pool.HAProxy.Frontends[i]
			if schemes[f.Protocol] == "" {
				continue
			}
			scopes := map[routing.Scope]map[string]bool{{}: {}, {Host: "a.test", Prefix: "/x"}: {}, {Host: "*.a.test", Except: "/x/"}: {}}
			for scope, decisions := range scopes {
				for _, c := range m.Cases(routing.NewTable(pool, f), scope) {
					if c.TooComplex || !m.InScope(scope, c.URL) || gist(m.Decide(pool, f, c.URL)) != gist(c.Decision) {
						t.Fatalf("seed %d: %+v has the wrong case %+v", seed, scope, c)
					}
					decisions[gist(c.Decision)] = true
				}
			}
			for _, host := range hosts {
				for _, path := range paths {
					u := routing.URL{Scheme: schemes[f.Protocol], Port: f.Port(), Host: host, Path: path}
					decision := gist(m.Decide(pool, f, u))
					for scope, decisions := range scopes {
						if m.InScope(scope, u) && !decisions[decision] {
							t.Fatalf("seed %d: %+v has no case for %s, which is %s", seed, scope, u, decision)
						}
					}
				}
			}
		}
	}
}
