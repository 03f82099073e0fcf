package plan_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/seeded"
)

const (
	toRival = "c:other:rival:a"
	// fence is where a request goes that only a fence takes.
	fence = "default-backend:0"
)

func rival(routes ...string) scene.Object { return scene.Ingress("other/rival", routes...) }

// newRivalStage has an Ingress of another namespace that is older than all others.
func newRivalStage(t *testing.T) stage {
	s := newTLSStage(t)
	s.sync(scene.NodePort("other/a", 30011), rival("own.example / a"))
	return s
}

// wantStable requires that neither a new store nor a pause causes a write.
func (s stage) wantStable() {
	s.t.Helper()
	objects, settings := s.State.Objects(), s.State.Settings()
	s.LoseStore()
	s.Record(events.Event{Type: events.SettingsChanged, Settings: &settings})
	for _, o := range objects {
		s.Apply(scene.Object{Object: o})
	}
	s.wantNoWrite(s.Sync())
	for _, o := range objects {
		if o.Ingress != nil {
			s.wantNoWrite(s.sync(scene.Object{Object: o}.Paused()))
			s.wantNoWrite(s.sync(scene.Object{Object: o}))
		}
	}
}

func TestGuarantee11ANamespaceKeepsWhatItServes(t *testing.T) {
	for name, c := range map[string]struct {
		mine, url, want string
		claim           scene.Object
	}{
		"a longer path":               {"h.test / a", "h.test/pay", "mine:a", rival("h.test /pay a")},
		"the same route":              {"h.test / a", "h.test/", "mine:a", rival("h.test / a")},
		"a host under my wildcard":    {"*.test / a", "h.test/", "mine:a", rival("h.test / a")},
		"a wildcard over my host":     {"h.test /api a", "h.test/", "", rival("*.test / a")},
		"a default that names it":     {"h.test /api a", "h.test/", "", rival("h.test /x a").Default("a")},
		"a longer path with no host":  {"- / a", "any.test/pay", "mine:a", rival("- /pay a")},
		"my host on a different port": {"h.test / a", "h.test/", "mine:a", onPort(rival("h.test / a"), "81")},
	} {
		t.Run(name, func(t *testing.T) {
			s := newRivalStage(t)
			mine := scene.Ingress("mine", c.mine)
			s.sync(mine)
			s.sync(c.claim)
			s.wantRoutes(80, c.url, c.want)
			s.wantRoutes(81, c.url, "")
			s.wantProblems(c.claim, "HostConflict")
			s.wantProblems(mine, "ClaimRefused")
			s.wantStable()

			s.remove(mine)
			s.wantProblems(c.claim)
			if got := s.Route(80, c.url) + s.Route(81, c.url); got != toRival {
				t.Errorf("once it is free, %s goes to %q", c.url, got)
			}
		})
	}
}

func TestHostStaysWithItsNamespaceWhenItsIngressIsReplaced(t *testing.T) {
	s := newRivalStage(t)
	old := scene.Ingress("old", "h.test / a")
	s.sync(old)
	s.sync(rival("h.test / a", "own.example / a"))
	s.Delete(old)
	s.sync(scene.Ingress("new", "h.test / b"))
	s.wantRoutes(80, "h.test/", "new:b", "own.example/", toRival)
}

func TestPortStaysWithItsNamespace(t *testing.T) {
	s := newStage(t)
	mine, older := scene.Balancer("db", 5432, 31000), scene.Balancer("other/db", 5432, 31001)
	s.sync(scene.Balancer("other/db", 6379, 31001), mine)
	s.sync(older)
	s.wantRoutes(5432, "/", "db:5432")
	s.wantProblems(older, "PortConflict")
	s.wantProblems(mine, "ClaimRefused")
	s.wantStable()
	s.remove(mine)
	s.wantRoutes(5432, "/", "c:other:db:5432")
}

func TestFrontendsDefaultStaysWithItsNamespace(t *testing.T) {
	s := newRivalStage(t)
	s.sync(scene.Ingress("mine").Default("a"))
	s.sync(rival().Default("a"))
	s.wantRoutes(80, "any.test/", "mine:a")
}

func TestDefaultWithNoRulesKeepsItsRequestsFromRulesWithNoHost(t *testing.T) {
	s := newRivalStage(t)
	mine, claim := scene.Ingress("mine").Default("a"), rival("- / a")
	s.sync(mine)
	s.sync(claim)
	s.wantRoutes(80, "any.test/pay", "mine:a")
	s.wantProblems(claim, "HostConflict")
	s.wantStable()

	s.sync(mine.Annotate(annotation.ShareHostsKey, "other"))
	s.wantRoutes(80, "any.test/pay", toRival)
	s.wantNoWrite(s.sync(mine))
	s.wantStable()
}

func TestDefaultThatPassesWithinItsNamespaceStillKeepsItsRequests(t *testing.T) {
	s := newRivalStage(t)
	s.sync(scene.Ingress("older", "a.test / a"))
	s.sync(scene.Ingress("rest").Default("a"))
	s.sync(rival("- / a"))
	s.sync(scene.Ingress("older", "a.test / a").Default("a"))
	s.wantRoutes(80, "h.test/", "older:a")
}

func TestDefaultThatComesLaterGivesNoRightToRulesWithNoHost(t *testing.T) {
	s := newRivalStage(t)
	s.sync(scene.Ingress("mine", "- / a"))
	s.sync(scene.Ingress("other/rest").Default("a"))
	claim := rival("- /pay a")
	s.sync(claim)
	s.wantRoutes(80, "h.test/pay", "mine:a")
	s.wantProblems(claim, "HostConflict")
}

func TestHostIsSharedByConsentAndLiveSharingStays(t *testing.T) {
	s := newRivalStage(t)
	mine := scene.Ingress("mine", "h.test /api a", "open.test /api a")
	guest := rival("h.test /blog a", "h.test /api a").Default("a")
	s.sync(mine.Annotate(annotation.ShareHostsKey, "third"))
	s.sync(guest)
	s.wantProblems(guest, "HostConflict")

	s.sync(mine.Annotate(annotation.ShareHostsKey, "third, oth*"))
	s.wantRoutes(80, "h.test/blog", toRival, "h.test/api", "mine:a", "open.test/", toRival)
	s.wantProblems(mine)
	s.wantNoWrite(s.sync(mine))
	s.wantStable()
}

func TestPolicySharesOnlyTheHostsThatItLists(t *testing.T) {
	s := newRivalStage(t)
	settings := scene.Settings
	settings.Policy = &events.Policy{Rules: []events.PolicyRule{{Namespaces: []string{"*"}, Pools: []string{"web"}, Hosts: []string{"*", "*.test", "both.test"}}}}
	s.Record(events.Event{Type: events.SettingsChanged, Settings: &settings})
	s.sync(scene.Ingress("mine", "h.test / a", "both.test / a"))
	s.sync(rival("h.test /x a", "both.test /x a"))
	s.wantRoutes(80, "h.test/x", "mine:a", "both.test/x", toRival)
}

func TestNoChangeInOneNamespaceTakesARequestForAnothersHost(t *testing.T) {
	t.Parallel()
	seeded.Check(t, func(t *rapid.T) {
		s := scene.New(t)
		s.Apply(services...)
		s.Apply(scene.NodePort("other/a", 30011), scene.NodePort("other/b", 30012))
		for range rapid.IntRange(2, 10).Draw(t, "") {
			o := drawIngress(t)
			o.Namespace = pick(t, "ns", "other")
			if pick(t, false, false, false, true) {
				o = o.Paused()
			}
			s.Apply(o)
			if writes := s.Sync(); writes > 1 {
				t.Fatalf("one change took %d writes", writes)
			}
			for _, r := range rulesOn(s, 80) {
				for _, path := range []string{"/", "/a", "/a/b", "/b/b", "/none"} {
					url := strings.Replace(r.host, "*", "any", 1) + path
					to := s.Route(80, url)
					toOther := strings.HasPrefix(to, "c:other:")
					isMiss := to == "" || strings.HasSuffix(to, fence)
					if r.host != "" && !isMiss && toOther != (r.namespace == "other") {
						t.Fatalf("%s of namespace %s goes to %s in %s", url, r.namespace, to, s.Text("web"))
					}
				}
			}
		}
	})
}

type tenantRule struct{ namespace, host string }

// rulesOn returns the rules on a port that are not fences.
func rulesOn(s *scene.Scene, port int) (rules []tenantRule) {
	f := s.Frontend(port)
	if f == nil {
		return nil
	}
	for _, r := range f.LinkBackend.Map {
		host, _ := pattern.ParseHost(r.HostReg)
		if !strings.HasSuffix(r.Backend, fence) {
			rules = append(rules, tenantRule{strings.Split(r.Backend, ":")[1], host})
		}
	}
	return rules
}

func TestAHostStaysWithRulesThatALostStoreLeftUnmanaged(t *testing.T) {
	s := newStage(t)
	s.Put(`{"apiVersion":"V2","name":"web","haproxy":{"frontends":[{"name":"public","bindPort":80,"protocol":"HTTP","linkBackend":{}}],"backends":[]}}`)
	s.sync(scene.Ingress("site", "a.test /shop a"))
	s.LoseStore()
	elsewhere := scene.Ingress("site", "a.test /shop a").Config("name: web", "frontends: {http: {port: 8080}}").Paused()
	thief := rival("a.test / a")
	s.sync(scene.NodePort("a", 30001), scene.NodePort("other/a", 30011), elsewhere, thief)
	if got := s.Route(80, "a.test/cart"); got == toRival {
		t.Errorf("another namespace has taken the host:\n%s", s.Text("web"))
	}
}

func TestAnObjectThatIsMovingOutKeepsItsHostWhenThePoolReturns(t *testing.T) {
	s := newRivalStage(t)
	site := scene.Ingress("site", "a.test /shop a")
	s.sync(site)
	s.sync(site.Config("name: other"))
	s.EdgeLB.Delete("web")
	s.sync(rival("own.example / a", "a.test / a"))
	if got := s.Route(80, "a.test/cart"); got == toRival {
		t.Errorf("another namespace has taken the host:\n%s", s.Text("web"))
	}
}

func TestAHostStaysWhenItsWildcardIsNarrowedOrWidened(t *testing.T) {
	s := newRivalStage(t)
	s.sync(scene.Ingress("site", "*.w.test / a"))
	claim := rival("own.example / a", "x.w.test / a")
	s.sync(claim)
	for _, route := range []string{"x.w.test / a", "*.w.test / a"} {
		s.sync(scene.Ingress("site", route))
		s.wantRoutes(80, "x.w.test/", "site:a")
		s.wantProblems(claim, "HostConflict")
	}
}
