package plan_test

import (
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestDklbsRootTakesTheWholeHostUnlessAnotherRuleDoes(t *testing.T) {
	root := scene.Ingress("root", "h.test ~/ a")
	for name, tt := range map[string]struct {
		objects  []scene.Object
		deepLink string
		problems []string
	}{
		"alone":                     {[]scene.Object{root}, "root:a", nil},
		"with a default backend":    {[]scene.Object{root.Default("b")}, "root:b", nil},
		"with a rule with no path":  {[]scene.Object{scene.Ingress("root", "h.test ~/ a", "h.test - b")}, "root:b", nil},
		"beside another's whole":    {[]scene.Object{root, scene.Ingress("rest", "h.test - b")}, "rest:b", []string{"PathWarning"}},
		"beside another's default":  {[]scene.Object{root, scene.Ingress("rest", "h.test /x b").Default("b")}, "rest:b", []string{"PathWarning"}},
		"as a regular expression":   {[]scene.Object{root.Annotate(annotation.PathsKey, "regex")}, "", nil},
		"beside a longer path only": {[]scene.Object{root, scene.Ingress("api", "h.test /api b")}, "root:a", nil},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.sync(tt.objects...)
			s.wantRoutes(80, "h.test/", "root:a", "h.test/deep/link", tt.deepLink)
			s.wantProblems(root, tt.problems...)
			s.wantNoWrite(s.Sync())
		})
	}
}

func TestRootDoesNotWidenWhileAKeptRuleHasTheHost(t *testing.T) {
	s := newStage(t)
	rest := scene.Ingress("rest", "h.test - b")
	s.sync(scene.Ingress("root", "h.test ~/ a"), rest)
	s.wantNoWrite(s.sync(rest.Paused()))
}

func TestPlainPathOfDklbsIsDoubtedUnlessItsSubtreeHasARule(t *testing.T) {
	s := newStage(t)
	lone, paired := scene.Ingress("lone", "l.test ~/api a"), scene.Ingress("paired", "p.test ~/api a", "p.test ~/api/.* a")
	s.sync(lone, paired)
	s.wantRoutes(80, "l.test/api", "lone:a", "l.test/api/v1", "")
	s.wantProblems(lone, "PathWarning")
	s.wantProblems(paired)

	s.sync(lone.Annotate(annotation.PathsKey, "prefix"))
	s.wantRoutes(80, "l.test/api/v1", "lone:a")
	s.wantProblems(lone)
}

func TestDklbsRootTakesNothingFromAnOperator(t *testing.T) {
	for name, tt := range map[string]struct {
		route string
		edit  func(*edgelbclient.LinkBackend)
	}{
		"a rule for the host": {"h.test ~/ a", func(l *edgelbclient.LinkBackend) {
			l.Map = append(l.Map, edgelbclient.Rule{Backend: "legacy", HostEq: "h.test"})
		}},
		"a default backend": {"- ~/ a", func(l *edgelbclient.LinkBackend) { l.DefaultBackend = "legacy" }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			root := scene.Ingress("root", tt.route)
			s.sync(root.Annotate(annotation.PathsKey, "regex")) // as dklb wrote it
			s.Edit(func(p *edgelbclient.Pool) {
				legacy := p.HAProxy.Backends[0]
				legacy.Name = "legacy"
				p.HAProxy.Backends = append(p.HAProxy.Backends, legacy)
				tt.edit(&p.HAProxy.Frontends[0].LinkBackend)
			})
			s.sync(root)
			s.wantRoutes(80, "h.test/", "root:a", "h.test/deep/link", "legacy")
			s.wantProblems(root, "PathWarning")
			s.wantNoWrite(s.Sync())
		})
	}
}

func TestWholeHostIsNotLostToALaterDefaultBackend(t *testing.T) {
	s := newStage(t)
	s.sync(scene.Ingress("root", "h.test ~/ a"))
	s.sync(scene.Ingress("rest", "h.test /x b").Default("b"))
	s.wantRoutes(80, "h.test/deep/link", "root:a")
}
