package plan_test

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

var mainShop = scene.Ingress("shop", "h.test / a").Default("c")

func canaryOfShop(pairs ...string) scene.Object {
	return scene.Ingress("next", "h.test / b").Canary(pairs...)
}

func variant(v model.Variant) string {
	return model.Canary{Ingress: "next", Service: "b", Port: "80"}.Backend(shopBackend, v)
}

func TestACanaryIsUndoneByRemovingItAndSurvivesALostStore(t *testing.T) {
	s := newStage(t)
	s.sync(mainShop)
	plain := s.Text("web")
	canary := canaryOfShop("weight", "20", "by-header", "X-Next", "by-cookie", "next")
	s.sync(canary)
	s.wantServers(shopBackend, "30001 weight 4", "30002 weight 1")
	s.wantServers(variant(model.CanaryOnly), "30001 weight 0", "30002 weight 1")
	s.wantServers(variant(model.MainOnly), "30001 weight 1", "30002 weight 0")
	s.wantProblems(canary)
	s.wantProblems(mainShop)
	s.wantPools("web")

	s.wantNoWrite(s.restartEmpty(canary, mainShop))
	s.wantNoWrite(s.sync(mainShop.Paused()))
	s.wantNoWrite(s.sync(mainShop, canary.Paused()))
	s.wantNoWrite(s.sync(canaryOfShop("weight", "90").Paused()))
	s.remove(canary)
	if s.Text("web") != plain {
		t.Errorf("the pool is\n%s\nwant\n%s", s.Text("web"), plain)
	}
}

func TestACanaryThatCannotServeIsToldAndLeavesItsMainAlone(t *testing.T) {
	elsewhere := canaryOfShop("weight", "100")
	elsewhere.Namespace = "other"
	guarded := scene.NodePort("guarded", 30009).Annotate("haproxy.org/auth-type", "basic-auth")
	for name, c := range map[string]struct {
		canary scene.Object
		reason string
	}{
		"in another namespace":   {elsewhere, "CanaryIgnored"},
		"for another path":       {scene.Ingress("next", "h.test /x b").Canary("weight", "100"), "CanaryIgnored"},
		"only a default backend": {scene.Ingress("next").Default("b").Canary("weight", "100"), "CanaryIgnored"},
		"a bad weight":           {canaryOfShop("weight", "all"), "TranslationError"},
		"a missing Service":      {scene.Ingress("next", "h.test / gone").Canary("weight", "100", "by-header", "H"), "InvalidBackendService"},
		"a login of its own":     {canaryOfShop("weight", "100").Annotate("nginx.ingress.kubernetes.io/auth-url", "https://sso.test"), "TranslationError"},
		"ranges of its own":      {canaryOfShop("weight", "100").Annotate(annotation.SourceRangesKey, "10.0.0.0/8"), "CanaryIgnored"},
		"a login on its Service": {scene.Ingress("next", "h.test / guarded").Canary("weight", "100"), "CanaryIgnored"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.sync(mainShop, guarded)
			s.wantNoWrite(s.sync(c.canary))
			s.wantProblems(c.canary, c.reason)
			s.wantProblems(mainShop)
		})
	}
}

func TestACanaryServesNothingWhileItsMainIsMadeAgain(t *testing.T) {
	s := newStage(t)
	canary := canaryOfShop("weight", "0")
	s.sync(scene.Ingress("blog", "blog.test / c"), scene.Ingress("next", "h.test / b"))
	s.sync(canary) // it was live as an ordinary Ingress
	s.wantRoutes(80, "h.test/", "")
	s.wantProblems(canary, "CanaryIgnored")
	s.sync(mainShop)
	s.wantServers(shopBackend, "30001 weight 1", "30002 weight 0")
	s.wantProblems(canary)
	s.remove(mainShop)
	s.wantRoutes(80, "h.test/", "")
	s.wantProblems(canary, "CanaryIgnored")
}

func TestACanaryTakesOnlyThePathsThatItNames(t *testing.T) {
	s := newStage(t)
	second := scene.Ingress("second", "h.test /x c").Canary("weight", "50")
	s.sync(scene.Ingress("shop", "h.test / a", "h.test /x a", "h.test /y c"),
		scene.Ingress("next", "h.test /x b", "h.test /y c").Canary("weight", "100"), second)
	s.wantRoutes(80, "h.test/", "shop:a", "h.test/x", strings.TrimSuffix(strings.TrimPrefix(variant(model.Weighted), "c:ns:"), ":80"))
	s.wantServers(shopBackend, "30001")
	s.wantServers(variant(model.Weighted), "30001 weight 0", "30002 weight 1")
	s.wantServers("c:ns:shop:c:80", "30003")
	s.wantProblems(second, "CanaryIgnored")
}

func TestACanaryTakesItsShareFromASplit(t *testing.T) {
	s := newStage(t)
	s.sync(splitShop("a: {a: 3, c: 1}"), canaryOfShop("weight", "200", "weight-total", "1000"))
	s.wantServers(shopBackend, "30001 weight 3", "30003 weight 1", "30002 weight 1")
	s.sync(splitShop("a: {a: 1, b: 1}"), canaryOfShop("weight", "50"))
	s.wantServers(shopBackend, "30001 weight 1", "30002 weight 3")
}

func TestEveryBackendOfACanaryHasItsMainsGuardsAndFeatures(t *testing.T) {
	s := newStage(t)
	main := scene.Ingress("shop", "h.test ~/api/(.*) a").Annotate(annotation.PathsKey, "regex").
		Annotate(annotation.SourceRangesKey, "10.0.0.0/8").Annotate("nginx.ingress.kubernetes.io/rewrite-target", "/v2/$1")
	s.sync(main, scene.Ingress("admin", "h.test /api/admin a").Annotate(annotation.SourceRangesKey, "10.1.0.0/16"))
	want := s.Backend(shopBackend).MiscStrs
	if text := strings.Join(want, "\n"); !strings.Contains(text, "10.1.0.0/16") || !strings.Contains(text, "/v2/") {
		t.Fatalf("the main Ingress has only %q", want)
	}
	s.sync(scene.Ingress("next", "h.test ~/api/(.*) b").Canary("by-header", "H"))
	for _, name := range []string{shopBackend, variant(model.CanaryOnly), variant(model.MainOnly)} {
		for _, line := range want {
			if !slices.Contains(s.Backend(name).MiscStrs, line) {
				t.Errorf("%s lacks %s", name, line)
			}
		}
	}
}

func TestAKeptCanaryStillYieldsToNewRules(t *testing.T) {
	s := newStage(t)
	s.sync(mainShop, canaryOfShop("by-header", "H"))
	s.sync(mainShop.Paused(), scene.Ingress("api", "h.test /api c"), scene.Ingress("blog", "blog.test /posts c"))
	s.Edit(func(p *edgelbclient.Pool) {
		f := &p.HAProxy.Frontends[0]
		f.MiscStrs = append(f.MiscStrs, "use_backend crm if { path_beg /old }")
		f.LinkBackend.Map = append([]edgelbclient.Rule{{PathBeg: "/crm", Backend: "crm"}}, f.LinkBackend.Map...)
		p.HAProxy.Backends = append(p.HAProxy.Backends, handBackend("crm"))
	})
	s.Sync()
	_, lines, _ := strings.Cut(strings.Join(s.Frontend(80).MiscStrs, "\n"), "use_backend crm")
	_, yields, _ := strings.Cut(lines, "str("+shopBackend+")")
	if !strings.Contains(yields, "path_reg ^/api") || !strings.Contains(yields, "str(other) if { path_beg /crm }") || strings.Contains(lines, "posts") {
		t.Errorf("the lines after the hand-made one are:%s", lines)
	}
}

func TestARollbackBringsBackACanaryOnItsOwnPort(t *testing.T) {
	s := newStage(t)
	s.Apply(spec(scene.NodePort("b", 30002), func(b *events.Service) { b.Ports[0].Port = 8080 }))
	canary := scene.Ingress("next", "h.test / b:8080").Canary("weight", "50", "by-cookie", "next")
	s.sync(mainShop, canary)
	then := s.Pool("web")
	s.remove(canary)
	rollBack(t, s.Scene, then)
	s.wantServers(shopBackend, "30001 weight 1", "30002 weight 1")
	if got, want := strings.Join(s.Frontend(80).MiscStrs, "\n"), strings.Join(then.HAProxy.Frontends[0].MiscStrs, "\n"); got != want || !strings.Contains(got, "req.cook(next)") {
		t.Errorf("the lines are\n%s\nwant\n%s", got, want)
	}
}

// drawCanary returns a canary for some of an Ingress's paths.
func drawCanary(t *rapid.T, main scene.Object) scene.Object {
	canary := scene.Ingress(main.Name+"-next").Canary("weight", pick(t, "0", "30", "100"), "by-header", pick(t, "", "H", "H"))
	for _, rule := range main.Ingress.Rules {
		rule.Paths = slices.Clone(rule.Paths)
		rule.Paths[0].Backend.Service = pick(t, "a", "b", "c", "missing")
		canary.Ingress.Rules = append(canary.Ingress.Rules, rule)
	}
	return canary
}

// The log kept only the key while canaries were refused.
func TestACanaryOfAnOlderLogIsStillKept(t *testing.T) {
	s := newStage(t)
	live := scene.Ingress("next", "h.test / b")
	s.sync(live)
	s.wantNoWrite(s.sync(live.Annotate(annotation.CanaryKey, "(not logged)")))
	s.wantProblems(live, "TranslationError")
}
