package plan_test

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

const handMadeTCP = `{"name":"web","haproxy":{
	"frontends":[{"name":"pg","bindPort":5432,"protocol":"TCP","linkBackend":{"defaultBackend":"old-pg"}}],
	"backends":[{"name":"old-pg","protocol":"TCP","services":[{"marathon":{"serviceID":"/pg"},"endpoint":{"portName":"pg"}}]}]}}`

func importing(o scene.Object, what string) scene.Object {
	return o.Annotate("edgesync.dcos.io/import", what)
}

func (s stage) allowImport() {
	settings := scene.Settings
	settings.AllowImport = true
	s.Record(events.Event{Type: events.SettingsChanged, Settings: &settings})
}

func TestImportNeedsConsentAndThenTakesOneWrite(t *testing.T) {
	for name, c := range map[string]struct {
		pool     string
		object   scene.Object
		port     int
		routes   []string
		vanishes string
	}{
		"a backend": {
			handMade, importing(scene.Ingress("crm", "crm.test / a"), "backend/crm"), 80,
			[]string{"crm.test/x", "crm:a", "else.test/", "home"}, `"/crm"`,
		},
		"a frontend, and the routes that it has its own for": {
			handMade, importing(scene.Ingress("site").Default("b"), "frontend/frontend_0.0.0.0_80"), 80,
			[]string{"crm.test/x", "crm", "else.test/", "site:b"}, `"/home"`,
		},
		"a TCP frontend": {
			handMadeTCP, importing(scene.Balancer("pg", 5432, 31001), "Frontend: pg"), 5432, []string{"", "pg:5432"}, "old-pg",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.Put(c.pool)
			s.wantNoWrite(s.sync(c.object))
			s.wantProblems(c.object, "TranslationError")

			s.allowImport()
			if writes := s.Sync(); writes != 1 || s.EdgeLB.Relaunches("web") != 0 || strings.Contains(s.Text("web"), c.vanishes) {
				t.Errorf("%d writes and %d relaunches leave %s", writes, s.EdgeLB.Relaunches("web"), s.Text("web"))
			}
			s.wantRoutes(c.port, c.routes...)
			s.wantProblems(c.object)
		})
	}
}

func TestImportThatWouldLeaveAGapIsRefused(t *testing.T) {
	pg := scene.Balancer("pg", 5432, 31001)
	for name, c := range map[string]struct {
		pool    string
		objects []scene.Object
		want    string
	}{
		"its Service is missing": {handMade, []scene.Object{importing(scene.Ingress("crm", "crm.test / missing"), "backend/crm")}, "cannot be reached"},
		"another port":           {handMadeTCP, []scene.Object{importing(scene.Balancer("pg", 5433, 31001), "frontend/pg")}, "port 5432"},
		"no frontend":            {handMadeTCP, []scene.Object{importing(pg, "backend/old-pg")}, "import frontend/pg too"},
		"an older rival":         {handMadeTCP, []scene.Object{scene.Balancer("rival", 5432, 31002), importing(pg, "frontend/pg")}, "is older"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.Put(c.pool)
			before := s.Route(80, "crm.test/") + s.Route(5432, "")
			s.allowImport()
			s.sync(c.objects...)
			if _, text := s.Problems(c.objects[len(c.objects)-1]); !strings.Contains(text, "nothing is imported") || !strings.Contains(text, c.want) {
				t.Errorf("the problems are %q, want a refusal with %q", text, c.want)
			}
			if now := s.Route(80, "crm.test/") + s.Route(5432, ""); now != before {
				t.Errorf("requests go to %q, want %q as before", now, before)
			}
		})
	}
}
