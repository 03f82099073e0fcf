package projector_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// stock returns an Ingress with no annotation.
func stock(name string, routes ...string) scene.Object {
	o := scene.Ingress(name, routes...)
	o.Annotations = nil
	return o
}

func ownPool(o scene.Object) string { return model.GeneratePoolName(scene.Settings, o.Ref, false) }

func wantPool(t *testing.T, s *scene.Scene, o scene.Object, want string) {
	t.Helper()
	if got, others := s.State.Placement(o.Ref); got != want || len(others) > 0 {
		t.Errorf("%s is in pool %q and in %q, want just %q", o.Ref, got, others, want)
	}
}

func TestWhereANewIngressGoes(t *testing.T) {
	shared := scene.Settings.DefaultPool
	next := stock("next", "h.test /next a")
	withTLS := scene.Ingress("site", "- / a")
	withTLS.Ingress.TLS = []events.TLS{{Hosts: []string{"h.test"}}}
	for name, tt := range map[string]struct {
		others []scene.Object
		next   scene.Object
		want   string
	}{
		"alone":                           {nil, next, shared},
		"to its host's pool":              {[]scene.Object{scene.Ingress("site", "h.test / a")}, next, "web"},
		"to its host's wildcard":          {[]scene.Object{scene.Ingress("site", "*.test / a")}, next, "web"},
		"to its host's certificate":       {[]scene.Object{withTLS}, next, "web"},
		"not for another host":            {[]scene.Object{scene.Ingress("site", "o.test / a")}, next, shared},
		"not for another namespace":       {[]scene.Object{scene.Ingress("other/site", "h.test / a")}, next, shared},
		"not to an invalid Ingress":       {[]scene.Object{scene.Ingress("site", "h.test / a").Config("name: web", "sise: 2")}, next, shared},
		"where its annotation says":       {[]scene.Object{scene.Ingress("site", "h.test / a")}, next.Annotate(annotation.PoolKey, "mine"), "mine"},
		"a redirect shapes no pool":       {nil, next.Config("frontends: {http: {mode: redirect}}"), shared},
		"a size does":                     {nil, next.Config("size: 2"), ownPool(next)},
		"and so does a port":              {nil, next.Config("frontends: {http: {port: 81}}"), ownPool(next)},
		"to the pool that another shaped": {[]scene.Object{stock("site", "h.test / a").Config("size: 2")}, next, ownPool(stock("site"))},
	} {
		for _, order := range []string{"afterwards", "together", "first"} {
			t.Run(name+", "+order, func(t *testing.T) {
				s := scene.New(t)
				if order == "first" {
					s.Apply(tt.next)
				}
				s.Apply(tt.others...)
				if order == "afterwards" {
					s.Sync()
				}
				s.Apply(tt.next)
				s.Sync()
				wantPool(t, s, tt.next, tt.want)
				if !strings.Contains(s.Text(tt.want), "c:ns:next:a:80") {
					t.Errorf("pool %q does not serve it: %s", tt.want, s.Text(tt.want))
				}
			})
		}
	}
}

func TestServedIngressesStayWhereTheyAre(t *testing.T) {
	s := scene.New(t)
	before := scene.Settings
	before.DefaultPool = ""
	s.Record(events.Event{Type: events.SettingsChanged, Settings: &before})
	old, shared := stock("old", "o.test / a"), stock("shared", "h.test /x a")
	s.Apply(old)
	s.Sync()

	s.Record(events.Event{Type: events.SettingsChanged, Settings: &scene.Settings})
	s.Apply(shared)
	s.Sync()
	site := scene.Ingress("site", "h.test / a")
	s.Apply(site)
	s.Sync()
	for _, step := range []string{"as it is", "on an empty store"} {
		if writes := s.Sync(); writes > 0 {
			t.Errorf("%s: %d writes", step, writes)
		}
		wantPool(t, s, old, ownPool(old))
		wantPool(t, s, shared, scene.Settings.DefaultPool)
		s.LoseStore()
		s.Apply(old, shared, site)
	}
}

func TestIngressPlacedByHostNeverShapesThePoolThatItJoins(t *testing.T) {
	s := scene.New(t)
	follower := stock("follower", "h.test /x a")
	private := scene.Ingress("site", "h.test / a").Config("name: web", `role: "*"`)
	s.Apply(follower, private.Config("name: web", "strategies: {creation: Never}"))
	s.Sync()
	if _, text := s.Problems(follower); s.Pool("web") != nil || !strings.Contains(text, "another Ingress with one of its hosts") {
		t.Fatalf("the pool is %s, and the follower is told %q", s.Text("web"), text)
	}
	s.Apply(private)
	s.Sync()
	if role := s.Pool("web").Role; role != "*" {
		t.Errorf("the pool has role %q", role)
	}
}

func TestDefaultPoolStaysWhenItIsEmptied(t *testing.T) {
	s := scene.New(t)
	site, db := stock("site", "h.test / a"), scene.Balancer("db", 5432, 30001).Config()
	s.Apply(site, db)
	s.Sync()
	wantPool(t, s, db, ownPool(db))
	s.Delete(site, db)
	s.Sync()
	name := scene.Settings.DefaultPool
	if diff := cmp.Diff([]string{name}, s.EdgeLB.PoolNames()); diff != "" || len(s.State.Findings(name)) > 0 {
		t.Errorf("its problems are %v; pools (-want +got):\n%s", s.State.Findings(name), diff)
	}
}

func TestPolicyDecidesBetweenTheDefaultPoolAndAnOwnOne(t *testing.T) {
	site := stock("site", "h.test / a")
	for name, tt := range map[string]struct {
		rule    events.PolicyRule
		want    string
		refused bool
	}{
		"granted":        {events.PolicyRule{Pools: []string{scene.Settings.DefaultPool}, GeneratedPools: true}, scene.Settings.DefaultPool, false},
		"only its own":   {events.PolicyRule{GeneratedPools: true}, ownPool(site), false},
		"only named one": {events.PolicyRule{Pools: []string{"web"}}, scene.Settings.DefaultPool, true},
	} {
		t.Run(name, func(t *testing.T) {
			s, settings := scene.New(t), scene.Settings
			tt.rule.Namespaces, tt.rule.Hosts = []string{"ns"}, []string{"h.test"}
			tt.rule.Create = &events.PoolCreation{Roles: []string{model.PublicRole}}
			settings.Policy = &events.Policy{Rules: []events.PolicyRule{tt.rule}}
			s.Record(events.Event{Type: events.SettingsChanged, Settings: &settings})
			s.Apply(site)
			s.Sync()
			wantPool(t, s, site, tt.want)
			if reasons, text := s.Problems(site); slices.Contains(reasons, string(model.PolicyBreach)) != tt.refused {
				t.Errorf("its problems are %q", text)
			}
		})
	}
}

func TestPreciseHostCountsBeforeAnOlderWildcard(t *testing.T) {
	certified := scene.Ingress("www", "www.ex.test / a")
	certified.Ingress.TLS = []events.TLS{{Hosts: []string{"*.ex.test"}}}
	for name, public := range map[string]scene.Object{"of a rule": scene.Ingress("www", "*.ex.test / a"), "of a certificate": certified} {
		t.Run(name, func(t *testing.T) {
			s := scene.New(t)
			debug := stock("debug", "admin.ex.test /debug a")
			s.Apply(scene.NodePort("a", 30001), public, scene.Ingress("admin", "admin.ex.test / a").Config("name: inner"), debug)
			s.Sync()
			wantPool(t, s, debug, "inner")
		})
	}
}
