package web

import (
	"net/http"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// troubled is a site whose pool is pinned, with a taint, a retained object and a
// held removal.
func troubled(t *testing.T, reason string) *site {
	s := newSite(t)
	old, lost := scene.Ingress("old", "old.example / a").Annotate(annotation.ReclaimPolicyKey, "retain"), scene.Ingress("lost", "lost.example / a")
	s.Apply(old, lost)
	s.Sync()
	s.Check("web", events.InSync, "")
	pin := s.Pin("web")
	s.Delete(old)
	s.Delete(lost)
	s.Add(events.Event{Type: events.RemovalsHeld, Owners: []events.Ref{lost.Ref}})

	bad := scene.Ingress("front", "shop.example /cart a")
	s.Apply(bad)
	s.Sync()
	s.Check("web", events.Tainted, reason)
	s.Taint("web", bad.Ref, s.Pin("web").Revision, reason)
	s.Decide(events.Decision{Verb: events.Rollback, Pool: "web", By: "root", Reason: reason, Pin: pin})
	s.Sync()
	return s
}

func TestSafeguardsAreShownWithTheirCommands(t *testing.T) {
	t.Parallel()
	s := troubled(t, markup)
	for _, url := range []string{"", "pool?pool=web"} {
		body := s.expect(url, http.StatusOK, "Pool web is pinned to revision", "by root", `"badge pinned"`,
			">edgesync resume web<", ">edgesync retry web --object ingress/ns/front<", ">edgesync prune web --object ingress/ns/old<", ">edgesync approve<")
		if strings.Contains(body, "<img/") || strings.Contains(body, "RolledBack") {
			t.Errorf("%q has users' text as it came, or tells the pin twice:\n%s", url, body)
		}
	}
	s.expect("pool?pool=web", http.StatusOK, `<li class="applied tainted">`, `<li class="applied in-sync">`, "made for the rollback to revision")
	if body := s.expect("pool?pool=web&at="+sequence(s.writes[2]), http.StatusOK); strings.Contains(body, "edgesync resume") {
		t.Error("the pin shows at a moment before it")
	}
}

func TestAVerdictShowsOnTheNextVisit(t *testing.T) {
	t.Parallel()
	s := troubled(t, "no")
	s.expect("pool?pool=web", http.StatusOK)
	s.Check("web", events.Partial, "one instance is silent")
	s.expect("pool?pool=web", http.StatusOK, "is partial: one instance is silent", "<li>partial at")
}

func TestAnObjectsPinIsShownWithItsCommand(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	blog := scene.Ingress("blog", "blog.example / a")
	s.Apply(blog)
	s.Sync()
	pin := s.Pin("web")
	pin.Objects = []events.PinnedObject{{Ref: blog.Ref}}
	s.Decide(events.Decision{Verb: events.RollbackObject, Pool: "web", Owners: []events.Ref{blog.Ref}, By: "root", Reason: markup, Pin: pin})
	for _, url := range []string{"", "pool?pool=web"} {
		body := s.expect(url, http.StatusOK, "Ingress/ns/blog is pinned to revision", ">edgesync resume web --object ingress/ns/blog<")
		if strings.Contains(body, "<img/") || strings.Contains(body, "RolledBack") || strings.Contains(body, "Pool web is pinned") {
			t.Errorf("%q has users' text as it came, tells the pin twice, or calls it the pool's:\n%s", url, body)
		}
	}
}
