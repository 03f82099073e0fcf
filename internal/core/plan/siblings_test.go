package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

const (
	office   = "10.0.0.0/8"
	everyone = "everyone"
	nobody   = "nobody"
)

func restrictedIngress(name string, routes ...string) scene.Object {
	return scene.Ingress(name, routes...).Annotate(annotation.SourceRangesKey, office)
}

// wantAdmitted takes a URL and the clients that pool "web" serves there by turns.
func (s stage) wantAdmitted(pairs ...string) {
	s.t.Helper()
	for i := 0; i < len(pairs); i += 2 {
		u, err := routing.ParseURL(pairs[i])
		if err != nil {
			s.t.Fatal(err)
		}
		u = u.Readings()[0]
		d := new(routing.Matcher).Decide(s.Pool("web"), s.Frontend(u.Port), u)
		got := nobody
		if d.Outcome == routing.Forwarded {
			got = sceneNames.SourcesIn(d.Backend.MiscStrs).String() + d.Sources.String()
		}
		if got == "" {
			got = everyone
		}
		if got != pairs[i+1] || len(d.Doubts) > 0 {
			s.t.Errorf("%s admits %s, with the doubts %q; want %s", pairs[i], got, d.Doubts, pairs[i+1])
		}
	}
}

func TestASiblingKeepsItsOwnRoutesOpen(t *testing.T) {
	for name, tt := range map[string]struct{ closed, open, want []string }{
		"a longer path": {
			[]string{"h.test / a"}, []string{"h.test /pub a", "h.test ~/(css|js)/.* a"},
			[]string{"h.test/pub/x", everyone, "h.test/js/x", everyone, "h.test/pub/../x", office},
		},
		"but not a pattern for all of the closed path": {
			[]string{"h.test /admin a"}, []string{"h.test ~/admin/.* a", "h.test ~/[a-z]+/edit a"},
			[]string{"h.test/admin/x", office, "h.test/admin/edit", office, "h.test/shop/edit", everyone},
		},
		"a precise host": {
			[]string{"*.test / a"}, []string{"h.test / a", "- / a"},
			[]string{"h.test/x/../y", everyone, "x.test/", office, "else.org/", everyone},
		},
		"what is below an exact path": {
			[]string{"h.test =/keys a"}, []string{"h.test / a"},
			[]string{"h.test/keys/x", everyone, "h.test/keys/", office, "h.test/k%65ys", office},
		},
		"another Service": {
			[]string{"h.test /admin b"}, []string{"h.test / a"},
			[]string{"h.test//admin", everyone},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.sync(restrictedIngress("closed", tt.closed...), scene.Ingress("open", tt.open...))
			s.wantAdmitted(tt.want...)
		})
	}
}

func TestGuarantee12ATypoLeavesNoWayThroughASibling(t *testing.T) {
	admin := restrictedIngress("admin", "h.test /admin a")
	for name, tt := range map[string]struct {
		admin scene.Object
		want  string
	}{
		"in dklb-config":     {admin.Config("naame: web"), office},
		"in its YAML":        {admin.Config("{"), office},
		"in another path":    {restrictedIngress("admin", "h.test /admin a", "h.test /a#b a"), office},
		"in the Service":     {restrictedIngress("admin", "h.test /admin aa"), office},
		"in the port":        {restrictedIngress("admin", "h.test /admin a:No"), office},
		"in the range":       {admin.Annotate(annotation.SourceRangesKey, "10.0.0/8"), nobody},
		"in the ranges' key": {scene.Ingress("admin", "h.test /admin a").Annotate(annotation.SourceRangesKey+"s", office), nobody},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.sync(scene.Ingress("open", "h.test / a"))
			before := s.Text("web")
			s.sync(tt.admin)
			s.wantAdmitted("h.test//admin", tt.want, "h.test/", everyone)
			s.remove(tt.admin)
			if strings.Contains(s.Text("web"), "admin") {
				t.Errorf("the pool is %s, want %s", s.Text("web"), before)
			}
		})
	}
}

func TestSiblingsStayGuardedWhileTheyAreKept(t *testing.T) {
	s := newStage(t)
	open, admin := scene.Ingress("open", "h.test / a"), restrictedIngress("admin", "h.test /admin a")
	s.sync(open)
	s.sync(open.Paused(), admin)
	s.wantAdmitted("h.test//admin", office)
	s.wantNoWrite(s.sync(admin.Paused()))
	s.wantNoWrite(s.restartEmpty())
}

func TestOnlyOurFrontendsGetTheSmugglingGuards(t *testing.T) {
	s := newStage(t)
	s.Put(handMade)
	s.sync(scene.Ingress("guest", "g.test / a"), onPort(scene.Ingress("own", "o.test / a"), "81"))
	for _, guard := range model.SmugglingGuards {
		if lines := s.Frontend(81).MiscStrs; !slices.Contains(lines, sceneNames.FrontendLine(guard)) {
			t.Errorf("our frontend lacks %q: %q", guard, lines)
		}
	}
	if lines := s.Frontend(80).MiscStrs; len(lines) > 0 {
		t.Errorf("the operator's frontend has %q", lines)
	}
}

func TestManyHostsShareALineAgainstMisdirection(t *testing.T) {
	s := newStage(t)
	s.Put(handMade)
	s.Edit(func(p *edgelbclient.Pool) {
		secure := p.HAProxy.Frontends[0]
		secure.Name, secure.BindPort, secure.Protocol, secure.Certificates = "tls", new(443), edgelbclient.HTTPS, []string{"$AUTOCERT"}
		p.HAProxy.Frontends = append(p.HAProxy.Frontends, secure)
	})
	var routes []string
	for i := range 1000 {
		routes = append(routes, fmt.Sprintf("app-%d.example.com / a", i))
	}
	many := scene.Ingress("many", routes...)
	many.Ingress.TLS = append(many.Ingress.TLS, events.TLS{})
	s.sync(many)
	lines := s.Frontend(443).MiscStrs
	if size := len(strings.Join(lines, "")); len(lines) < 3 || len(lines) > 30 || size > 30_000 {
		t.Errorf("1,000 hosts take %d lines and %d bytes", len(lines), size)
	}
	s.wantAdmitted("https://app-7.example.com/", everyone, "https://crm.test/", everyone)
	s.remove(many)
	if lines := s.Frontend(443).MiscStrs; len(lines) > 0 {
		t.Errorf("the operator's frontend is left with %q", lines)
	}
}
func TestGuarantee12TheOldPoolOfAMoveIsRestrictedToo(t *testing.T) {
	s := newStage(t)
	s.sync(scene.Ingress("open", "h.test / a"), scene.Ingress("admin", "h.test /admin a"))
	s.sync(restrictedIngress("admin", "h.test /admin a").Config("name: other"))
	s.wantAdmitted("h.test/admin", office, "h.test//admin", office, "h.test/", everyone)
}

func TestASolverLeavesItsHostToTheDefault(t *testing.T) {
	s := newTLSStage(t)
	s.sync(withTLS(scene.Ingress("app").Default("a"), "x"))
	s.sync(scene.Ingress("solver", "h.test ~/.well-known/acme-challenge/token b"))
	s.wantAdmitted("https://h.test/", everyone)
}

func TestAHugeRestrictionIsGuardedByHost(t *testing.T) {
	s := newStage(t)
	for i := range 5 {
		s.Apply(scene.Ingress(fmt.Sprint("open", i), fmt.Sprintf("h%d.test / a", i), fmt.Sprintf("- /p%d a", i)))
	}
	var routes []string
	for i := range 200 {
		routes = append(routes, fmt.Sprintf("h0.test /%d%s a", i, strings.Repeat("x", 95)))
	}
	s.Sync()
	s.Apply(scene.Ingress("admin", routes...).Annotate(annotation.SourceRangesKey, "10.1.2.3/8"))
	doc, err := plan.Make(s.Desired("web"), s.Pool("web"), nil).Next.MarshalJSON()
	if err != nil || len(doc) > 20_000 {
		t.Fatalf("the pool takes %d bytes: %v", len(doc), err)
	}
	s.Sync()
	s.wantAdmitted("h0.test/0"+strings.Repeat("x", 95), nobody, "h1.test/", everyone, "else.test/p0", everyone)
	if _, text := s.Problems(scene.Ingress("open0")); !strings.Contains(text, "the whole of its hosts") {
		t.Errorf("the sibling is told only %q", text)
	}
}

func TestAHoldAddsOnlyTheGuardsOfWhatItLetsThrough(t *testing.T) {
	s := newTLSStage(t)
	open, admin := withTLS(scene.Ingress("open", "h.test / a"), "x"), restrictedIngress("admin", "h.test /admin a")
	s.sync(open)
	s.Edit(func(p *edgelbclient.Pool) {
		for i := range p.HAProxy.Frontends {
			f := &p.HAProxy.Frontends[i]
			f.MiscStrs = slices.DeleteFunc(f.MiscStrs, func(line string) bool {
				text, ours := sceneNames.CutFrontendLine(line)
				return ours && model.IsFrontendGuard(text)
			})
		}
	})
	held := map[events.Ref]bool{open.Ref: true}
	hold := func() plan.Plan {
		return plan.Hold(s.Desired("web"), s.Pool("web"), nil, plan.Holdback{Owners: held, Guards: held})
	}
	s.Apply(admin.Annotate(annotation.SourceRangesKey, "10.0.0/8"))
	if action := hold().Action; action != "" {
		t.Errorf("with no change to let through, the action is %q", action)
	}

	s.Apply(admin)
	if !slices.ContainsFunc(hold().Next.HAProxy.Backends, isGuarded) {
		t.Error("a restriction is published without its sibling's guard")
	}
}

func TestTheSameRouteStaysOpenOnAPortOfItsOwn(t *testing.T) {
	s := newStage(t)
	s.sync(onPort(restrictedIngress("internal", "- / a", "- /admin a"), "8080"), scene.Ingress("public", "- / a"))
	s.wantAdmitted("h.test/", everyone, "h.test:8080/", office, "h.test/admin", office)
	s.wantNoWrite(s.Sync())
}

func TestAClosedPatternLetsNeededEscapesPass(t *testing.T) {
	s := newStage(t)
	s.sync(restrictedIngress("admin", "h.test ~/[a-z]+/admin a"), scene.Ingress("open", "h.test / a"))
	s.wantAdmitted("h.test/users/bob%40x.com", everyone, "h.test/tags/a%2Cb", everyone)
	for _, path := range []string{"/x/%61dmin", "/%7A/admin", "/x%2Fadmin", "/x%5cadmin", "/x/%2561dmin"} {
		s.wantAdmitted("h.test"+path, office)
	}
}

func TestGuarantee12ASiblingInAnotherPoolLetsNoOutsiderIn(t *testing.T) {
	s := newStage(t)
	admin := restrictedIngress("admin", "h.test /admin a", "both.test / a")
	s.sync(scene.Ingress("open", "h.test / a", "both.test / a"))
	for _, step := range []struct {
		admin scene.Object
		want  string
	}{
		{admin, office},
		{admin.Annotate(annotation.SourceRangesKey, "10.0.0/8"), nobody},
		{scene.Ingress("admin", "h.test /admin a"), everyone},
		{admin, office},
	} {
		s.State.TakeChanges()
		s.Apply(step.admin.Config("name: inside"))
		if woken := s.State.TakeChanges().Pools; !slices.Contains(woken, "web") {
			t.Errorf("only the pools %q are woken", woken)
		}
		s.Sync()
		s.wantAdmitted("h.test/admin", step.want, "h.test/", everyone, "both.test/", everyone)
	}
	s.wantStable()
	s.remove(admin)
	s.wantAdmitted("h.test/admin", everyone)
}

func TestGuarantee12ATaintedIngressIsGuardedWithoutItsPatterns(t *testing.T) {
	s := newStage(t)
	admin := restrictedIngress("admin", "h.test /admin a", "h.test ~/v[0-9]+/keys a")
	s.sync(scene.Ingress("open", "h.test / a"))
	s.Apply(admin)
	taint := events.Taint{Version: s.State.OwnerVersion(admin.Ref), Reason: "refused"}
	s.Record(events.Event{Type: events.OwnerTainted, Pool: "web", Object: &events.Object{Ref: admin.Ref}, Taint: &taint})
	s.Sync()
	s.wantAdmitted("h.test/admin", office, "h.test/v1/keys", office, "h.test/v1/items", everyone)
	if text := s.Text("web"); strings.Contains(text, "/keys") {
		t.Errorf("what may have been refused is back: %s", text)
	}
}

func TestAPatternThatCanStallHAProxyGetsIntoNoGuard(t *testing.T) {
	s := newStage(t)
	s.sync(scene.Ingress("open", "h.test / a"), restrictedIngress("admin", "h.test ~/([a-z]+-?)+/keys a").Paused())
	s.wantAdmitted("h.test/x/keys", office, "h.test/x/items", everyone)
	if text := s.Text("web"); strings.Contains(text, "/keys") {
		t.Errorf("the pattern is in the pool: %s", text)
	}
}

func TestGuarantee12AWaitingIngressIsGuarded(t *testing.T) {
	s := newStage(t)
	admin := restrictedIngress("admin", "h.test /admin a")
	s.sync(scene.Ingress("open", "h.test / a"))
	s.Apply(admin)
	held := plan.Hold(s.Desired("web"), s.Pool("web"), nil, plan.Holdback{Owners: map[events.Ref]bool{admin.Ref: true}})
	if !slices.ContainsFunc(held.Next.HAProxy.Backends, isGuarded) {
		t.Error("its sibling serves its path to everyone")
	}
}

func isGuarded(b edgelbclient.Backend) bool {
	return slices.ContainsFunc(b.MiscStrs, model.IsSiblingLine)
}

func TestOddSpellingsOfOpenPathsPassAClosedPattern(t *testing.T) {
	s := newStage(t)
	s.sync(restrictedIngress("admin", "h.test ~/[a-z]+/admin a", "h.test ~/(ops|staff)/[0-9]+ a"), scene.Ingress("open", "h.test / a"))
	for _, path := range []string{"/cart;jsessionid=1", "/img//a.png", "/projects/a%2Fb", "/%7Euser"} {
		s.wantAdmitted("h.test"+path, everyone)
	}
	for _, path := range []string{"/x;y/admin", "/x//admin", "/x/admin;y", "//ops/1", "/st%61ff/1", "/x/%25%36%31dmin"} {
		s.wantAdmitted("h.test"+path, office)
	}
}

func TestGuarantee12APathThatIsOpenOnOneHostOpensNoOther(t *testing.T) {
	s := newStage(t)
	s.sync(scene.Ingress("open", "h.test /api/v1 a", "*.w.test /api/v2 a", "x.w.test /api/v3 a").Default("a"),
		restrictedIngress("closed", "- /api a").Config("name: inside"))
	s.wantAdmitted("h.test/api/v1", everyone, "h.test/api/v2", office, "else.org/api/v1", office, "else.org/", everyone)
	s.wantAdmitted("x.w.test/api/v2", everyone, "x.w.test/api/v3", everyone, "y.w.test/api/v3", office)
}
