package plan_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// These are things that dklb gets wrong; e2e/test-index.md has the whole list.

// The stand-in refuses a backend that no rule names, so this pool is not stored.
func TestBackendsThatNoRuleNamesSurviveAJoin(t *testing.T) {
	s := newStage(t)
	s.Put(handMade)
	live := s.Pool("web")
	live.HAProxy.Backends = append(live.HAProxy.Backends, handBackend("by-line"), handBackend("spare"))
	live.HAProxy.Frontends[0].MiscStrs = []string{"use_backend by-line if { path_beg /line }"}
	s.Apply(scene.Ingress("shop", "h.test / a"))

	var names []string
	for _, b := range plan.Make(s.State.Desired("web"), live, nil).Next.HAProxy.Backends {
		names = append(names, b.Name)
	}
	if want := []string{"home", "crm", "by-line", "spare", "c:ns:shop:a:80"}; !slices.Equal(names, want) {
		t.Errorf("the backends are %q, want %q", names, want)
	}
}

// joinAndLeave requires that an Ingress on port 80 leaves the pool as it was.
func (s stage) joinAndLeave(meanwhile func()) {
	s.t.Helper()
	before, shop := s.Text("web"), scene.Ingress("shop", "h.test / a")
	s.sync(shop)
	s.wantRoutes(80, "h.test/", "shop:a")
	meanwhile()
	s.remove(shop)
	if s.Text("web") != before {
		s.t.Errorf("the pool is %s, want %s", s.Text("web"), before)
	}
}

func TestRedirectOnlyFrontendSurvivesALeave(t *testing.T) {
	s := newStage(t)
	s.Put(`{"name":"web","haproxy":{"frontends":[{"name":"to-https","bindPort":8080,"protocol":"HTTP","redirectToHttps":{}}]}}`)
	s.joinAndLeave(func() {})
}

func TestUnnamedFrontendsAreToldApartByPort(t *testing.T) {
	s := newStage(t)
	s.Put(strings.Replace(handMade, `"frontends":[`, `"frontends":[{"bindPort":81,"protocol":"HTTP","linkBackend":{"defaultBackend":"crm"}},`, 1))
	s.joinAndLeave(func() {
		s.wantRoutes(80, "else.test/", "home")
		s.wantRoutes(81, "h.test/", "crm")
	})
}

func TestIngressAndServiceOfOneNameShareAPool(t *testing.T) {
	s := newStage(t)
	ingress, service := scene.Ingress("shop", "h.test / a"), scene.Balancer("shop", 5432, 31001)
	s.sync(ingress, service)
	s.wantNoWrite(s.sync(ingress))
	s.wantRoutes(80, "h.test/", "shop:a")
	s.remove(ingress)
	s.wantRoutes(5432, "", "shop:5432")
}

func TestMakerThatDisablesHTTPLeavesItsFrontendToTheOthers(t *testing.T) {
	for _, mode := range []string{"disabled", "Disabled"} {
		t.Run(mode, func(t *testing.T) {
			s := newStage(t)
			maker := scene.Ingress("maker", "m.test / a")
			s.sync(maker, scene.Ingress("guest", "g.test / b"))
			s.sync(maker.Config("name: web", "frontends: {http: {mode: "+mode+"}}"))
			s.wantRoutes(80, "g.test/", "guest:b", "m.test/", "")
		})
	}
}

func TestIngressCannotHaveAServicesPortNorOnePortTwice(t *testing.T) {
	s := newStage(t)
	s.sync(scene.Balancer("db", 80, 31001))
	late := scene.Ingress("late", "h.test / a")
	s.wantNoWrite(s.sync(late))
	s.wantProblems(late, "PortConflict")

	twice := withTLS(scene.Ingress("twice", "t.test / a"), "tls").Config("name: web", "frontends: {http: {port: 81}, https: {port: 81}}")
	s.enableSecrets()
	s.wantNoWrite(s.sync(keyPair("tls", "1"), twice))
	s.wantProblems(twice, "TranslationError")
}

func TestChangedPathLeavesNoOldRule(t *testing.T) {
	s := newStage(t)
	s.sync(scene.Ingress("shop", "h.test /removed a", "h.test /old a", "h.test /moved b"))
	shop := scene.Ingress("shop", "h.test /new a", "h.test /moved c")
	s.sync(shop)
	s.wantRoutes(80, "h.test/removed", "", "h.test/old", "", "h.test/new", "shop:a", "h.test/moved", "shop:c")
	s.remove(shop)
	s.wantPools()
}

func TestDeclaredDefaultReplacesTheOldOne(t *testing.T) {
	s := newStage(t)
	first := scene.Ingress("first", "f.test / a")
	s.sync(scene.NodePort("kube-system/dklb", 30080), first)
	s.wantRoutes(80, "else.test/", "first:default-backend:0")
	s.sync(scene.Ingress("later", "l.test / a").Default("b"))
	s.wantRoutes(80, "else.test/", "later:b")
	s.sync(first.Default("b"))
	s.wantRoutes(80, "else.test/", "first:b")
	s.sync(first.Default("c"))
	s.wantRoutes(80, "else.test/", "first:c")
}

func TestGuestThatChangesPortLeavesNothingOnTheOldOne(t *testing.T) {
	for name, host := range map[string]func(stage){
		"hand-made frontend": func(s stage) { s.Put(handMade) },
		"another Ingress's":  func(s stage) { s.sync(scene.Ingress("maker", "m.test / a")) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			host(s)
			before, guest := s.Route(80, "g.test/"), scene.Ingress("guest", "g.test / b")
			s.sync(guest)
			s.sync(onPort(guest, "8080"))
			s.wantRoutes(80, "g.test/", before)
			s.wantRoutes(8080, "g.test/", "guest:b")
		})
	}
}

func TestWrongNumberForAnUnnamedPortIsReported(t *testing.T) {
	s := newStage(t)
	unnamed, shop := scene.NodePort("unnamed", 30009), scene.Ingress("shop", "h.test / unnamed:81")
	unnamed.Service.Ports[0].Name = ""
	s.sync(unnamed, shop)
	s.wantProblems(shop, "InvalidBackendService")
	if strings.Contains(s.Text("web"), "30009") {
		t.Errorf("the pool sends to the Service's other port: %s", s.Text("web"))
	}
}

func TestDeletedObjectDoesNotBringItsPoolBack(t *testing.T) {
	s := newStage(t)
	shop, db := scene.Ingress("shop", "h.test / a"), scene.Balancer("db", 5432, 31001)
	s.sync(shop, db)
	s.EdgeLB.Delete("web")
	s.Delete(shop, db)
	s.wantNoWrite(s.Sync())
}

func TestPoolComesToRestWhateverItsOwnersState(t *testing.T) {
	s := newStage(t)
	s.enableSecrets()
	x := withTLS(scene.Ingress("x", "x.test / a"), "z").Config("name: web", "size: 2")
	y := withTLS(scene.Ingress("y", "y.test / b"), "y").Config("name: web", "size: 3")
	nothing := scene.Ingress("nothing", "n.test / c").Config("name: idle", "frontends: {http: {mode: disabled}}")
	s.sync(keyPair("y", "1"), keyPair("z", "2"), x, y, nothing)
	s.wantCertificates("z", "y")
	for _, o := range []scene.Object{y, x, nothing} {
		s.wantNoWrite(s.sync(o))
	}
	s.wantPools("web")
}

func TestEmptyMappingsMeanTheDefaults(t *testing.T) {
	s := newStage(t)
	shop := scene.Ingress("shop", "h.test / a").Config("name: web", "strategies: {}", "frontends: {https: {}}")
	s.sync(shop)
	s.wantRoutes(80, "h.test/", "shop:a")
	s.wantProblems(shop)
}

func TestDklbsRedirectGoesOnceSomeoneThereDoesNotAskForIt(t *testing.T) {
	bank := scene.Ingress("bank", "b.test / a")
	redirected := bank.Config("name: web", "frontends: {http: {mode: redirect}}")
	for name, change := range map[string]scene.Object{"changed back": bank, "a neighbour joins": scene.Ingress("open", "o.test / b")} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.sync(redirected)
			s.Edit(func(p *edgelbclient.Pool) { p.HAProxy.Frontends[0].RedirectToHTTPS = new(edgelbclient.Redirect) })
			s.Sync()
			redirectsAll := func() bool {
				var m routing.Matcher
				u := routing.URL{Scheme: routing.HTTP, Host: "unnamed.test", Port: 80, Path: "/"}
				return m.Decide(s.Pool("web"), s.Frontend(80), u).Outcome == routing.Redirected
			}
			if !redirectsAll() {
				t.Errorf("the whole frontend is no longer redirected: %s", s.Text("web"))
			}
			s.wantNoWrite(s.Sync())
			s.sync(change)
			if redirectsAll() {
				t.Errorf("the whole frontend is still redirected: %s", s.Text("web"))
			}
		})
	}
}

func TestHTTPSPortWithoutTLSKeepsTheHTTPSThatItHas(t *testing.T) {
	s := newTLSStage(t)
	shop := func(route string) scene.Object {
		return scene.Ingress("shop", route).Config("name: web", "frontends: {https: {port: 443}}")
	}
	s.sync(withTLS(scene.Ingress("site", "site.test / c"), "x"), withTLS(shop("h.test / a"), ""))
	s.wantNoWrite(s.sync(shop("h.test / a")))
	s.sync(shop("h.test / b"))
	s.wantRoutes(443, "h.test/", "shop:b")

	s.sync(scene.Ingress("shop", "h.test / b"))
	s.wantNoWrite(s.sync(shop("h.test / b")))
	s.wantRoutes(443, "h.test/", "")
}
