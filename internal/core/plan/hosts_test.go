package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/pattern"
	"github.com/edgesync/edgesync/internal/core/plan"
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

func (s stage) wantFenced(urls ...string) {
	s.t.Helper()
	for _, url := range urls {
		if got := s.Route(80, url); !strings.HasSuffix(got, fence) {
			s.t.Errorf("%s goes to %q, want a fallback", url, got)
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

func pairFor(namespace, digest string, names ...string) scene.Object {
	o := keyPair("tls", digest)
	o.Namespace, o.Secret.DNSNames = namespace, names
	return o
}

func (s stage) wantPairs(digests string) {
	s.t.Helper()
	var got []string
	for _, file := range s.Frontend(443).Certificates {
		got = append(got, file[strings.LastIndex(file, "_")+1:])
	}
	if strings.Join(got, " ") != digests {
		s.t.Errorf("port 443 has the pairs %q, want %q", got, digests)
	}
}

func TestCertificateMayNotNewlyBearAnotherNamespacesHost(t *testing.T) {
	for _, name := range []string{"h.test", "H.test.", "*.test"} {
		t.Run(name, func(t *testing.T) {
			s := newRivalStage(t)
			mine, other := withTLS(scene.Ingress("mine", "h.test / a"), "tls"), withTLS(rival("own.example / a"), "tls")
			s.sync(pairFor("other", "old", "own.example"), other, pairFor("ns", "mine", "h.test"), mine)
			s.wantNoWrite(s.sync(pairFor("other", "new", "own.example", name)))
			s.wantProblems(other, "HostConflict")
			s.wantProblems(mine, "ClaimRefused")
			s.wantStable()

			s.sync(mine.Annotate(annotation.ShareHostsKey, "other"))
			s.wantPairs("new mine")
			s.sync(mine)
			s.sync(pairFor("other", "renewed", "own.example", name))
			s.wantPairs("renewed mine")
			s.wantStable()
		})
	}
}

func TestCopiesOfOneWildcardCertificateAreRenewedOneByOne(t *testing.T) {
	s := newRivalStage(t)
	mine, other := withTLS(scene.Ingress("mine", "h.test / a"), "tls"), withTLS(rival("o.test / a"), "tls")
	s.sync(pairFor("other", "1", "*.test"), other)
	s.sync(pairFor("ns", "1", "*.test"), mine)
	s.sync(pairFor("ns", "2", "*.test"))
	s.wantPairs("1 2")
	s.sync(pairFor("other", "3", "*.test"))
	s.wantPairs("3 2")
	s.wantProblems(mine)
	s.wantProblems(other)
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

func TestGuarantee11ACertificateHoldsTheHostsOfACatchAll(t *testing.T) {
	for name, catchAll := range map[string]scene.Object{"default": scene.Ingress("mine").Default("a"), "no host": scene.Ingress("mine", "- / a")} {
		t.Run(name, func(t *testing.T) {
			s := newTLSStage(t)
			mine, pair := withTLS(catchAll, "tls"), pairFor("ns", "1", "h.test", "*.w.test")
			claim := withTLS(rival("h.test /pay a", "x.w.test / a"), "")
			s.sync(pair, mine)
			s.sync(scene.NodePort("other/a", 30011), claim)
			s.wantRoutes(443, "h.test/pay", "mine:a", "x.w.test/", toRival)
			s.wantProblems(claim, "HostConflict")
			s.wantStable()

			s.sync(pairFor("other", "2", "h.test"), withTLS(rival("x.w.test / a"), "tls"))
			s.wantPairs("1")
			s.sync(claim, pairFor("ns", "3", "h.test", "*.w.test"))
			s.remove(pair)
			s.wantRoutes(443, "h.test/pay", "mine:a")

			s.sync(pair, mine.Annotate(annotation.ShareHostsKey, "other"))
			s.wantRoutes(443, "h.test/pay", toRival)
			s.wantNoWrite(s.sync(mine))
			s.wantStable()
		})
	}
}

func withRSA(pair scene.Object) scene.Object {
	pair.Secret.KeyType = events.RSA
	return pair
}

func withECDSA(pair scene.Object) scene.Object {
	pair.Secret.KeyType = events.ECDSA
	return pair
}

func TestAWildcardCertificateIsServedWhereItTakesNothing(t *testing.T) {
	type keyed func(scene.Object) scene.Object
	for name, tt := range map[string]struct {
		theirs, mine keyed
		myName, want string
	}{
		"RSA beside RSA":        {withRSA, withRSA, "h.test", "mine wild"},
		"RSA beside ECDSA":      {withRSA, withECDSA, "h.test", "mine wild"},
		"ECDSA beside ECDSA":    {withECDSA, withECDSA, "h.test", "mine wild"},
		"ECDSA beside RSA":      {withECDSA, withRSA, "h.test", "mine"},
		"beside a wildcard":     {withRSA, withRSA, "*.test", "mine"},
		"beside a host in HTTP": {withECDSA, withRSA, "", "mine wild"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newRivalStage(t)
			mine := withTLS(scene.Ingress("secure", "h.example / a"), "tls")
			if tt.myName != "" {
				mine = withTLS(scene.Ingress("secure", "h.test / a"), "tls")
			}
			s.sync(tt.mine(pairFor("ns", "mine", tt.myName)), mine, scene.Ingress("plain", "h.test /plain a"))
			s.sync(tt.theirs(pairFor("other", "wild", "*.test")), withTLS(rival("o.test / a"), "tls"))
			s.wantPairs(tt.want)
			s.wantStable()
		})
	}
}

func TestAWildcardCertificateIsNotRenewedWithAKeyThatOutranksANeighbours(t *testing.T) {
	s := newRivalStage(t)
	s.sync(withRSA(pairFor("ns", "mine", "h.test")), withTLS(scene.Ingress("mine", "h.test / a"), "tls"))
	s.sync(withRSA(pairFor("other", "1", "*.test")), withTLS(rival("o.test / a"), "tls"))
	s.sync(withRSA(pairFor("other", "2", "*.test")))
	s.wantPairs("mine 2")
	s.wantNoWrite(s.sync(withECDSA(pairFor("other", "3", "*.test"))))
}

func TestACertificateThatAnOlderWildcardHidesIsReported(t *testing.T) {
	s := newRivalStage(t)
	mine := withTLS(scene.Ingress("mine", "h.test / a"), "tls")
	s.sync(withECDSA(pairFor("other", "1", "*.test")), withTLS(rival("o.test / a"), "tls"))
	s.sync(withRSA(pairFor("ns", "mine", "h.test")), mine)
	s.wantProblems(mine, "SecretReflectionError")
	s.sync(withECDSA(pairFor("other", "2", "*.test")), withECDSA(pairFor("ns", "new", "h.test")))
	s.wantPairs("2 new")
	s.wantProblems(mine)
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

func TestARefusedHostDoesNotComeWithACopyOfItsCertificate(t *testing.T) {
	s := newTLSStage(t)
	s.sync(pairFor("ns", "1", "h.test"), withTLS(scene.Ingress("mine", "- / a"), "tls"))
	claim := withTLS(rival("h.test /pay a", "own.example / a").Default("a"), "tls")
	s.sync(scene.NodePort("other/a", 30011), pairFor("other", "1", "h.test"), claim)
	s.wantRoutes(443, "h.test/pay", "mine:a")
	s.wantProblems(claim, "HostConflict")
	s.wantStable()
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
