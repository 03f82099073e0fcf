package web

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/feature"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestAStandbysHistoryOfAnObjectHasItsLeadersWrites(t *testing.T) {
	t.Parallel()
	leader := diary.New(t, t.TempDir())
	s := &site{Diary: diary.New(t, t.TempDir()), t: t}
	s.Handler = s.newHandler()
	s.Add(events.Event{Type: events.LeadLeft, Leader: "master-2", Reason: `"master-2" leads`})
	s.Observe(leader, "web")
	write := func(objects ...scene.Object) (link string) {
		leader.Apply(objects...)
		s.Apply(objects...)
		return `<a href="event?seq=` + sequence(s.Observe(leader, "web")) + `">applied in pool web</a>`
	}
	added := write(scene.NodePort("a", 30001), scene.Ingress("front", "shop.example /cart a"))
	moved := write(scene.Ingress("front", "shop.example /basket a"))
	another := write(scene.NodePort("b", 30002), scene.Ingress("blog", "blog.example / b"))
	newPort := write(scene.NodePort("a", 30003))

	front := s.expect("objects/ingress/ns/front", http.StatusOK, added, moved, newPort, "by the leader &#34;master-2&#34;")
	service := s.expect("objects/service/ns/a", http.StatusOK, newPort)
	if strings.Contains(front+service, another) {
		t.Errorf("another object's write is listed:\n%s%s", front, service)
	}
}

func TestRulesThatServeNothingCanBeFound(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(scene.Ingress("lame", "lame.example / nowhere"), scene.Ingress("closed", "closed.example / a").Annotate(feature.MaintenanceKey, "true"),
		scene.Ingress("app", "app.example / a"), scene.Ingress("app-next", "app.example / b").Canary("by-header", "X-Next"))
	s.Sync()
	s.Edit("web", func(p *edgelbclient.Pool) {
		link := &p.HAProxy.Frontends[0].LinkBackend
		link.Map = append(link.Map, edgelbclient.Rule{Backend: "legacy", HostEq: "late.example", PathBeg: "/old/page"})
	})
	s.Check("web", events.InSync, "")
	for host, want := range map[string]string{"lame": "no server enabled", "closed": "in maintenance", "late": "hidden", "app": "", "shop": ""} {
		for _, view := range []string{"pool?pool=web&", "routes?"} {
			_, idle, _ := strings.Cut(s.expect(view+"filter="+host+".example", http.StatusOK), `id="idle"`)
			if !strings.Contains(idle, want) || (idle == "") != (want == "") {
				t.Errorf("for %s, %s should list %q among the rules that serve nothing:\n%s", host, view, want, idle)
			}
		}
	}
	s.expect("routes.csv?filter=closed.example", http.StatusOK, "closed.example,ACME challenges")
}

func TestAPastAnswerIsInThePastTense(t *testing.T) {
	t.Parallel()
	s := detailed(t)
	s.Apply(scene.Ingress("lame", "lame.example / nowhere"), scene.Ingress("front", "shop.example /cart a", "shop.example / b"))
	s.Sync()
	s.Check("web", events.InSync, "")
	s.Apply(scene.Ingress("front", "shop.example /cart b", "shop.example / b"))
	at := sequence(s.Decide(events.Decision{Verb: events.Rollback, Pool: "web", By: "root", Reason: "it goes to the wrong app", Pin: s.Pin("web")}))

	// A problem's message is quoted as it was given, like the reason for a pin.
	quoted := regexp.MustCompile(`<dt>problem</dt>.*|it goes to the wrong app`)
	present := regexp.MustCompile(`.{0,30}\b(is|are|has|have|goes|gets|comes|reaches|matches|listens|wait)\b.{0,30}`)
	for _, url := range []string{"shop.example/cart", "lame.example", "sick.example", "old.example", "none.example", ":1"} {
		_, body, _ := strings.Cut(s.expect("why?url="+url+"&at="+at, http.StatusOK), `class="card answer"`)
		body, _, _ = strings.Cut(body, "</main>")
		if found := present.FindAllString(quoted.ReplaceAllString(body, ""), -1); found != nil || body == "" {
			t.Errorf("the answer for %s says %q", url, found)
		}
	}
	s.expect("why?url=shop.example/cart&at="+at, http.StatusOK, "was pinned to revision", "it goes to the wrong app")
}

func TestAWriteThatTheInstancesRefuseIsNotGreen(t *testing.T) {
	t.Parallel()
	s := healthy(t)
	changed := s.Apply(scene.Ingress("blog", "blog.example / a"))
	s.Sync()
	s.Check("web", events.Tainted, "HAProxy refuses it")
	s.expect("event?seq="+sequence(changed), http.StatusOK, `<span class="badge tainted">`)
}

func TestAnObjectInMaintenanceShowsItsClosedRules(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.Apply(scene.Ingress("closed", "closed.example / a").Annotate(feature.MaintenanceKey, "true"))
	s.Sync()
	at := sequence(s.Check("web", events.InSync, ""))
	s.expect("objects/ingress/ns/closed", http.StatusOK, "gets 503: Ingress/ns/closed is in maintenance", "1 unserved rule")
	s.expect("objects/ingress/ns/closed?at="+at, http.StatusOK, "got 503: Ingress/ns/closed was in maintenance", "ran it")
}
