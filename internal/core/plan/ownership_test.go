package plan_test

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestGuarantee5RemovalNeedsEvidence(t *testing.T) {
	s := newStage(t)
	shop, db := scene.Ingress("shop", "h.test / a", "h.test /old b").Default("c"), scene.Balancer("db", 5432, 31001)
	s.sync(shop, db)

	s.wantNoWrite(s.restartEmpty())
	s.wantProblems(shop, "Orphan")
	s.wantProblems(db, "Orphan")

	s.sync(scene.Ingress("heir", "h.test / c").Default("b"), scene.Balancer("db2", 5432, 31002))
	s.wantRoutes(80, "h.test/", "heir:c", "h.test/old", "shop:b", "else.test/", "heir:b")
	s.wantRoutes(5432, "", "db2:5432")

	s.Apply(shop)
	s.remove(shop)
	if strings.Contains(s.Text("web"), "c:ns:shop:b") {
		t.Errorf("an owner that was seen to go is still in %s", s.Text("web"))
	}
}

func TestGuarantee6OneBadObjectHarmsOnlyItself(t *testing.T) {
	good := scene.Ingress("shop", "h.test ~/(api|app)/.* a", "h.test =/x b").Default("c")
	for name, c := range map[string]struct {
		bad    scene.Object
		reason string
	}{
		"unreadable annotation": {scene.Ingress("shop", "h.test /new a").Config("{"), "TranslationError"},
		"unknown key":           {good.Config("name: web", "sise: 2"), "TranslationError"},
		"bad path":              {scene.Ingress("shop", "h.test /new a", "h.test ~/( a"), "TranslationError"},
		"bad Service name":      {scene.Ingress("shop", "h.test /new A#"), "TranslationError"},
		"paused":                {scene.Ingress("shop", "h.test /new a").Paused(), "TranslationPaused"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			neighbour := scene.Ingress("neighbour", "n.test / b")
			s.sync(neighbour, good)
			s.wantNoWrite(s.sync(c.bad))
			s.wantProblems(c.bad, c.reason)

			// The neighbour is older, but what is kept outranks it.
			neighbour = scene.Ingress("neighbour", "n.test /moved b", "h.test =/x a")
			s.sync(neighbour)
			s.wantRoutes(80, "n.test/moved", "neighbour:b", "h.test/api/v1", "shop:a", "h.test/x", "shop:b", "h.test/new", "shop:c")
			s.wantProblems(neighbour, "RouteConflict")

			s.remove(c.bad)
			s.wantRoutes(80, "h.test/api/v1", "", "h.test/x", "neighbour:a")
		})
	}
}

func TestWhatIsKeptNeverSendsToAnotherServicesNodePort(t *testing.T) {
	shop := scene.Ingress("shop", "h.test / a")
	for name, keep := range map[string]func(stage){
		"paused": func(s stage) { s.sync(shop.Paused()) },
		"orphan": func(s stage) { s.restartEmpty() },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.sync(shop)
			keep(s)
			server := func() string { return s.Backend("c:ns:shop:a:80").Services[0].Endpoint.MiscStr }

			stranger := scene.NodePort("other/a", 30001)
			s.Delete(services[0])
			s.sync(stranger)
			if _, text := s.Problems(shop); !strings.HasPrefix(server(), "disabled #") || !strings.Contains(text, "node port 30001") {
				t.Errorf("the server has %q and the problems are %q, want it disabled and told", server(), text)
			}

			s.Delete(stranger)
			s.sync(services[0])
			if server() != "" {
				t.Errorf("with its own Service back, the server has %q", server())
			}
		})
	}
}

func TestRuleOnAFrontendThatTheOwnerNeverUsedPinsItsBackend(t *testing.T) {
	s := newStage(t)
	shop := scene.Ingress("shop", "h.test / a")
	s.sync(shop)
	s.Edit(func(p *edgelbclient.Pool) {
		p.HAProxy.Frontends = append(p.HAProxy.Frontends, edgelbclient.Frontend{
			Name: "admin", BindPort: new(8081), Protocol: edgelbclient.HTTP,
			LinkBackend: edgelbclient.LinkBackend{DefaultBackend: "c:ns:shop:a:80"},
		})
	})
	s.wantNoWrite(s.Sync())
	s.remove(shop)
	s.wantRoutes(80, "h.test/", "")
	s.wantRoutes(8081, "h.test/", "shop:a")
	s.wantProblems(shop, "Pinned")

	s.Edit(func(p *edgelbclient.Pool) {
		p.HAProxy.Backends = append(p.HAProxy.Backends, handBackend("new"))
		p.HAProxy.Frontends[0].LinkBackend.Map = []edgelbclient.Rule{{PathBeg: "/", Backend: "new"}}
	})
	s.wantNoWrite(s.Sync())
}

func TestBackendThatAnUnmanagedLineNamesIsNotRemoved(t *testing.T) {
	s := newStage(t)
	shop, blog := scene.Ingress("shop", "h.test / a"), scene.Ingress("blog", "b.test / b")
	s.sync(shop, blog)
	s.Edit(func(p *edgelbclient.Pool) {
		p.HAProxy.Frontends[0].MiscStrs = []string{"acl down nbsrv(c:ns:shop:a:80) lt 1", "acl x nbsrv(c:ns:blog:b:8080) lt 1"}
	})
	s.remove(shop, blog)
	s.wantRoutes(80, "h.test/", "shop:a", "b.test/", "")
	s.wantProblems(shop, "Pinned")

	s.Edit(func(p *edgelbclient.Pool) { p.HAProxy.Frontends[0].MiscStrs = nil })
	s.Sync()
	s.wantPools()
}

func TestAnotherClustersEntriesAreUnmanaged(t *testing.T) {
	s := newStage(t)
	shop := scene.Ingress("shop", "h.test / a")
	s.sync(shop)
	s.Put(strings.NewReplacer(`"c:ns:`, `"c.2:ns:`, " c:frontend", " c.2:frontend").Replace(s.Text("web")))
	theirs := s.Text("web")
	s.Sync()
	s.wantProblems(shop, "RouteHidden")
	s.remove(shop)
	if s.Text("web") != theirs {
		t.Errorf("the pool is %s, want %s", s.Text("web"), theirs)
	}
}

func TestHandEditsOfManagedEntriesAreRepaired(t *testing.T) {
	s := newStage(t)
	s.sync(scene.Ingress("shop", "h.test /a a", "h.test /b b"))
	want := s.Text("web")
	s.Edit(func(p *edgelbclient.Pool) {
		p.HAProxy.Backends[0].Services[0].Endpoint.Port = 1234
		p.HAProxy.Frontends[0].LinkBackend.Map[1].PathReg = "^/c"
	})
	s.Sync()
	if s.Text("web") != want {
		t.Errorf("the pool is %s, want %s", s.Text("web"), want)
	}
}

func TestTypoGetsNobodyRedirected(t *testing.T) {
	s := newStage(t)
	plain := scene.Ingress("plain", "h.test /a a")
	s.sync(plain, scene.Ingress("secure", "h.test /b b").Config("name: web", "frontends: {http: {mode: redirect}}"))
	s.wantNoWrite(s.sync(plain.Config("name: web", "sise: 2")))
}

func TestPortCountsAsUsedOnlyWhereAndAsItWasMeant(t *testing.T) {
	s := newStage(t)
	s.Put(handMade)
	app := scene.Ingress("app", "h.test / a")
	s.sync(app.Config("name: other"))
	s.sync(onPort(app, "8080"))
	s.Edit(func(p *edgelbclient.Pool) {
		link := &p.HAProxy.Frontends[0].LinkBackend
		link.Map = append(link.Map, edgelbclient.Rule{HostEq: "legacy.test", PathBeg: "/x", Backend: "c:ns:app:a:80"})
	})
	s.sync(app.Config("name: web", "frontends: {http: {prot: 8080}}"))
	s.sync(onPort(app, "8080"))
	s.wantRoutes(80, "legacy.test/x", "app:a")
}

func TestOnlyAnIngressMaySendToTheDefaultBackendsNodePort(t *testing.T) {
	s := newStage(t)
	db := scene.Balancer("db", 5432, 30432)
	s.sync(db)
	s.restartEmpty(scene.NodePort("kube-system/dklb", 30432))
	s.wantProblems(db, "NodePortReused", "Orphan")
}
