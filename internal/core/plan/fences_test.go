package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func (s stage) wantFenced(urls ...string) {
	s.t.Helper()
	for _, url := range urls {
		if got := s.Route(80, url); !strings.HasSuffix(got, fence) {
			s.t.Errorf("%s goes to %q, want a fallback", url, got)
		}
	}
}

func TestCatchAllGetsNoMissesOfAnotherNamespacesHost(t *testing.T) {
	for name, catchAll := range map[string]scene.Object{"default": rival().Default("a"), "no host": rival("- / a")} {
		mine := []scene.Object{
			scene.Ingress("mine", "h.test /api a", "*.w.test /api a", "whole.test / a"),
			scene.Ingress("rest", "rest.test /api a").Default("b"),
		}
		for order, steps := range map[string][][]scene.Object{"first": {{catchAll}, mine}, "last": {mine[:1], {catchAll}, mine[1:]}} {
			t.Run(name+" "+order, func(t *testing.T) {
				s := newRivalStage(t)
				for _, objects := range steps {
					s.sync(objects...)
				}
				s.wantRoutes(80, "h.test/api", "mine:a", "rest.test/", "rest:b", "any.example/", toRival)
				s.wantStable()
				s.remove(mine[1])
				s.wantFenced("h.test/", "x.w.test/")
				s.wantStable()

				s.remove(catchAll)
				if rules := s.Frontend(80).LinkBackend.Map; len(rules) != 3 {
					t.Errorf("fences outlast their cause: %v", rules)
				}
			})
		}
	}
}

func TestCatchAllGetsNoHostThatIsServedOnlyOverTheOtherScheme(t *testing.T) {
	for name, catchAll := range map[string]scene.Object{"default": rival().Default("a"), "no host": rival("- / a")} {
		t.Run(name, func(t *testing.T) {
			s := newRivalStage(t)
			s.sync(scene.Ingress("plain", "plain.test / a"))
			s.sync(pairFor("other", "1", "own.example"), withTLS(catchAll, "tls"))
			s.sync(withTLS(scene.Ingress("secure", "secure.test / a"), "x").Config("name: web", "frontends: {http: {mode: disabled}}"))
			s.wantFenced("secure.test/")
			s.wantRoutes(443, "plain.test/", "c:other:rival:"+fence, "secure.test/", "secure:a", "any.example/", toRival)
			s.wantStable()
		})
	}
}

func TestFenceStaysAheadOfHostlessRulesAmongAnotherClustersRules(t *testing.T) {
	s := newRivalStage(t)
	s.Put(`{"name":"web","haproxy":{"frontends":[{"name":"public","bindPort":80,"protocol":"HTTP","linkBackend":{"map":[` +
		`{"backend":"c:ns:mine:a:80","hostReg":"^(?i)h[.]test[.]?(:[0-9]+)?$","pathReg":"^/api$"},` +
		`{"backend":"legacy","hostReg":"^h\\056test(:[0-9]+)?$"},{"backend":"legacy","pathReg":"^/api(/|$)"}]}}],` +
		`"backends":[{"name":"c:ns:mine:a:80","protocol":"HTTP","services":[{"endpoint":{"type":"ADDRESS","address":"127.0.0.1","port":2}}]},` +
		`{"name":"legacy","protocol":"HTTP","services":[{"endpoint":{"type":"ADDRESS","address":"127.0.0.1","port":1}}]}]}}`)
	s.sync(scene.Ingress("mine", "h.test =/api a"))
	s.sync(rival("- ~/api/.* a").Default("a"))
	rules := s.Frontend(80).LinkBackend.Map
	fenceAt := slices.IndexFunc(rules, func(r edgelbclient.Rule) bool { return strings.HasSuffix(r.Backend, fence) })
	takerAt := slices.IndexFunc(rules, func(r edgelbclient.Rule) bool { return r.Backend == toRival+":80" })
	if fenceAt < 0 || takerAt < fenceAt {
		t.Errorf("the rule with no host is not behind the fence: %v", rules)
	}
	s.wantStable()
}

func TestManyFencesShareARuleAndABackend(t *testing.T) {
	s := newRivalStage(t)
	s.sync(rival().Default("a"))
	site := func(i int) scene.Object {
		return scene.Ingress(fmt.Sprint("site", i), fmt.Sprintf("h%d.test /api a", i))
	}
	s.sync(scene.Ingress("wild", "*.w.test /api a"))
	for i := range 34 {
		s.sync(site(i))
	}
	if n := len(s.Frontend(80).LinkBackend.Map); n > 38 {
		t.Errorf("35 hosts have %d rules", n)
	}
	s.wantFenced("h0.test/", "h33.test/", "x.w.test/")
	s.wantRoutes(80, "h1.test/api", "site1:a", "h34.test/", toRival)
	s.wantStable()

	before := s.Pool("web")
	s.sync(site(34))
	if touched := plan.Touched(s.Desired("web"), before, s.Pool("web")); !slices.Equal(touched, []events.Ref{site(34).Ref}) {
		t.Errorf("one more host touches %v", touched)
	}
	for i := range 34 {
		s.remove(site(i))
		s.wantFenced("h34.test/")
		s.wantRoutes(80, fmt.Sprintf("h%d.test/", i), toRival)
	}
}

func TestADefaultThatALostStoreLeftUnmanagedGetsNoNewHost(t *testing.T) {
	s := newStage(t)
	s.Put(`{"apiVersion":"V2","name":"web","haproxy":{"frontends":[{"name":"public","bindPort":80,"protocol":"HTTP","linkBackend":{}}],"backends":[]}}`)
	site := scene.Ingress("site", "a.test /shop a").Default("a")
	s.sync(site)
	s.LoseStore()
	elsewhere := site.Config("name: web", "frontends: {http: {port: 8080}}").Paused()
	s.sync(scene.NodePort("a", 30001), scene.NodePort("other/a", 30011), elsewhere, rival("own.example /api a"))
	s.wantFenced("own.example/cart")
	s.wantNoWrite(s.Sync())
}
