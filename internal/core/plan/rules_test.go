package plan_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/seeded"
)

func TestHostsComeBeforePathsAndLongPathsFirst(t *testing.T) {
	s := newStage(t)
	s.sync(
		scene.Ingress("any", "- /very/long/path a", "- / b"),
		scene.Ingress("wild", "*.x.test /api a"),
		scene.Ingress("one", "w.x.test / a", "w.x.test /api b", "w.x.test =/api c"),
	)
	s.wantRoutes(80,
		"w.x.test/very/long/path", "one:a",
		"w.x.test/api", "one:c",
		"W.X.test:80/api/", "one:b",
		"w.x.test/apix", "one:a",
		"v.x.test/api", "wild:a",
		"u.v.x.test/api", "any:b",
		"x.test/api", "any:b",
		"v.x.test/very/long/path", "any:a",
		"w.x.test.evil.test/api", "any:b",
	)
}

func TestDeclaredDefaultCatchesTheRestOfItsHosts(t *testing.T) {
	s := newStage(t)
	hostless := scene.Ingress("late", "- /late a").Default("c")
	s.sync(
		scene.Ingress("none", "n.test /n a"),
		scene.Ingress("old", "o.test /o a").Default("b"),
		scene.Ingress("new", "y.test /y a", "*.y.test /y a").Default("c"),
		hostless,
	)
	s.wantRoutes(80, "y.test/other", "new:c", "z.y.test/", "new:c", "y.test/late", "late:a", "n.test/other", "old:b", "else.test/", "old:b")
	s.wantProblems(hostless, "RouteConflict")
}

func TestOldestOwnerHasARouteUntilItGoes(t *testing.T) {
	s := newStage(t)
	old, young := scene.Ingress("z-old", "h.test / a"), scene.Ingress("a-young", "h.test ~/.* b", "h.test /own b")
	s.sync(old, young)
	s.wantRoutes(80, "h.test/x", "z-old:a", "h.test/own", "a-young:b")
	s.wantProblems(old)
	s.wantProblems(young, "RouteConflict")

	s.remove(old)
	s.wantRoutes(80, "h.test/x", "a-young:b")
	s.wantProblems(young)
}

func TestFallbackServesUnmatchedRequestsAndMissingServices(t *testing.T) {
	s := newStage(t)
	shop := scene.Ingress("shop", "h.test /gone missing", "h.test /port a:81")
	s.sync(shop)
	s.wantProblems(shop, "InvalidBackendService")
	s.wantRoutes(80, "other.test/", "")
	if end := s.Backend("c:ns:shop:missing:80").Services[0].Endpoint; end.MiscStr != "disabled" {
		t.Errorf("without a default backend, a missing Service gets %+v, want a disabled server", end)
	}

	s.sync(scene.NodePort("kube-system/dklb", 30080))
	s.wantRoutes(80, "other.test/", "shop:default-backend:0")
	for _, name := range []string{"c:ns:shop:missing:80", "c:ns:shop:a:81", "c:ns:shop:default-backend:0"} {
		if port := s.Backend(name).Services[0].Endpoint.Port; port != 30080 {
			t.Errorf("%s sends to %d, want the default backend's 30080", name, port)
		}
	}
}

func TestRulesGoBehindUnmanagedOnesAndAreToldIfHidden(t *testing.T) {
	s := newStage(t)
	s.Put(handMade)
	hidden, seen := scene.Ingress("hidden", "crm.test /app a"), scene.Ingress("seen", "- / b").Default("c")
	s.sync(hidden, seen)
	s.wantRoutes(80, "crm.test/app", "crm", "else.test/", "seen:b")
	s.wantProblems(hidden, "RouteHidden")
	if got := s.Frontend(80).LinkBackend.DefaultBackend; got != "home" {
		t.Errorf("the default is %q, want the operator's", got)
	}
}

func TestRulesKeepTheirPlaceAmongUnmanagedOnes(t *testing.T) {
	s := newStage(t)
	s.Put(handMade)
	s.sync(scene.Ingress("shop", "shop.test /cart a"))
	s.Edit(func(p *edgelbclient.Pool) {
		link := &p.HAProxy.Frontends[0].LinkBackend
		link.Map = append(link.Map,
			edgelbclient.Rule{HostEq: "shop.test", Backend: "crm"},
			edgelbclient.Rule{HostEq: "hr.test", Backend: "crm"},
			edgelbclient.Rule{PathBeg: "/", Backend: "home"})
	})
	s.wantNoWrite(s.Sync())

	thief := scene.Ingress("thief", "hr.test / c")
	s.sync(scene.Ingress("shop", "shop.test /b a"), scene.Ingress("blog", "blog.test / b"), thief)
	s.wantRoutes(80, "shop.test/b", "shop:a", "shop.test/cart", "crm", "blog.test/", "blog:b", "hr.test/", "crm")
	s.wantProblems(thief, "RouteHidden")
}

func TestRespellingDklbsRulesMovesNoneBehindAnUnmanagedRule(t *testing.T) {
	s := newStage(t)
	s.Put(handMade)
	first, second := scene.Ingress("first", "f.test - a"), scene.Ingress("second", "s.test ~/long/path b")
	s.sync(first, second)
	s.Edit(func(p *edgelbclient.Pool) {
		p.HAProxy.Frontends[0].LinkBackend.Map = []edgelbclient.Rule{
			{HostEq: "f.test", PathReg: "^.*$", Backend: "c:ns:first:a:80"},
			{HostEq: "f.test", Backend: "crm"},
			{HostEq: "s.test", PathReg: "^/long/path$", Backend: "c:ns:second:b:80"},
		}
	})
	s.restartEmpty(first, second)
	s.wantRoutes(80, "f.test/", "first:a", "s.test/long/path", "second:b", "fXtest/", "crm")
}

func TestNewcomerNeverPassesAnUnmanagedRuleForItsHost(t *testing.T) {
	s := newStage(t)
	s.sync(scene.Ingress("first", "a.test /x a", "- /healthz c").Default("a"))
	s.Edit(func(p *edgelbclient.Pool) {
		link := &p.HAProxy.Frontends[0].LinkBackend
		link.Map = append(link.Map, edgelbclient.Rule{HostEq: "crm.test", Backend: "crm"})
		p.HAProxy.Backends = append(p.HAProxy.Backends, handBackend("crm"))
	})
	newcomer := scene.Ingress("new", "crm.test / b")
	s.sync(newcomer)
	s.wantRoutes(80, "crm.test/", "crm", "crm.test/healthz", "first:c")
	s.wantProblems(newcomer, "RouteHidden")
}

func TestKeptRuleOfDklbsStaysBehindTheHostsThatItWouldSwallow(t *testing.T) {
	s := newStage(t)
	others, com := scene.Ingress("others", "shop.com.au - a", "shopxcom - a"), scene.Ingress("com", "shop.com - b")
	s.sync(others, com)
	s.Edit(func(p *edgelbclient.Pool) {
		p.HAProxy.Frontends[0].LinkBackend.Map[2] = edgelbclient.Rule{HostEq: "shop.com", PathReg: "^.*$", Backend: "c:ns:com:b:80"}
	})
	s.restartEmpty(others, com.Paused())
	s.wantRoutes(80, "shop.com.au/", "others:a", "shopxcom/", "others:a", "shop.com/", "com:b")
}

func TestOwnerThatTurnsInvalidOrIsForgottenMovesNoRule(t *testing.T) {
	t.Parallel()
	seeded.Check(t, func(t *rapid.T) {
		s := scene.New(t)
		s.Apply(services...)
		var owners []scene.Object
		for i, path := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{
			"~/(.*)", `~/\w+`, "/admin", "=/admin/", "~/[abcdefgh]*", "~/(a|b|c)/.*", "/a/b", "~/a.b", "~/adm",
		}), 2, 6, rapid.ID).Draw(t, "paths") {
			owners = append(owners, scene.Ingress(string(rune('z'-i)), "h.test "+path+" a"))
		}
		s.Apply(owners...)
		s.Sync()
		before := s.Text("web")

		objects := s.State.Objects()
		s.LoseStore()
		for _, o := range objects {
			switch fate := pick(t, "stays", "invalid", "forgotten"); {
			case o.Ingress == nil || fate == "stays":
				s.Apply(scene.Object{Object: o})
			case fate == "invalid":
				s.Apply(scene.Ingress(o.Name, "h.test ~/( a"))
			}
		}
		if s.Sync() > 0 {
			t.Fatalf("the pool went from\n%s\nto\n%s", before, s.Text("web"))
		}
	})
}
