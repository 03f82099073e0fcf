package plan_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/seeded"
)

func decide(s *scene.Scene, verb events.Verb, pin *events.Pin, owners ...events.Ref) {
	s.Record(events.Event{Type: events.OperatorDecided, Decision: &events.Decision{Verb: verb, Pool: "web", Pin: pin, Owners: owners}})
	s.Sync()
}

func rollBack(t scene.T, s *scene.Scene, to *edgelbclient.Pool) {
	pin, err := plan.PinOf(s.State.Desired("web"), to, "r")
	if err != nil {
		t.Fatalf("%v", err)
	}
	decide(s, events.Rollback, pin)
}

func TestPinPutsBackOursAndLeavesTheRestAsItIsNow(t *testing.T) {
	s := newStage(t)
	s.Put(handMade)
	shop, db := scene.Ingress("shop", "h.test /old a"), scene.Balancer("db", 5432, 31001)
	s.sync(shop, db)
	old := s.Pool("web")

	s.remove(db)
	s.sync(scene.Ingress("shop", "h.test /new b"), scene.Ingress("late", "l.test / c"), scene.NodePort("other/thief", 31001))
	s.Edit(func(p *edgelbclient.Pool) { p.HAProxy.Frontends[0].LinkBackend.Map[0].HostEq = "crm2.test" })
	rollBack(t, s.Scene, old)
	s.wantRoutes(80, "h.test/old", "shop:a", "h.test/new", "home", "l.test/", "home", "crm2.test/", "crm")
	s.wantProblems(shop, "RolledBack")
	if end := s.Backend("c:ns:db:5432").Services[0].Endpoint; !strings.HasPrefix(end.MiscStr, "disabled") {
		t.Errorf("the backend whose node port has passed on has %+v", end)
	}
	s.wantNoWrite(s.sync(scene.Ingress("shop", "h.test /newer b").Config("name: web", "size: 9")))

	decide(s.Scene, events.Resume, nil)
	s.wantRoutes(80, "h.test/old", "home", "h.test/newer", "shop:b", "l.test/", "late:c")
	s.wantRoutes(5432, "", "")
}

func TestPinPutsARuleBackAheadOfTheUnmanagedOnesThatItWasAheadOf(t *testing.T) {
	s := newStage(t)
	s.Put(handMade)
	shop := scene.Ingress("shop", "h.test /cart a")
	s.sync(shop)
	s.Edit(func(p *edgelbclient.Pool) {
		link := &p.HAProxy.Frontends[0].LinkBackend
		link.Map = append(link.Map, edgelbclient.Rule{HostEq: "h.test", Backend: "crm"})
	})
	old := s.Pool("web")
	s.remove(shop)
	rollBack(t, s.Scene, old)
	if !s.Pool("web").Equal(old) {
		t.Errorf("the pool is %s, want the pinned revision", s.Text("web"))
	}
}

// routes lists what each port does with some requests.
func routes(s *scene.Scene) string {
	var all []string
	for _, port := range somePorts {
		for _, url := range []string{"a.test/", "a.test/a", "a.test/a/b", "b.test/a/", "x.a.test/b/b", "c.test/a.b"} {
			all = append(all, s.Route(port, url))
		}
	}
	return strings.Join(all, ",")
}

func TestAnyRevisionCanBePinnedAndResumedFrom(t *testing.T) {
	t.Parallel()
	seeded.Check(t, func(t *rapid.T) {
		s := scene.New(t)
		s.Put(`{"name":"web","haproxy":{}}`)
		type revision struct {
			pool   *edgelbclient.Pool
			routes string
		}
		var revisions []revision
		churn(t, s, func() { revisions = append(revisions, revision{s.Pool("web"), routes(s)}) })

		to := pick(t, revisions...)
		rollBack(t, s, to.pool)
		if routes(s) != to.routes {
			t.Fatalf("pinned, the routes are\n%s\nwant\n%s", routes(s), to.routes)
		}
		decide(s, events.Resume, nil)
		for _, o := range s.State.Objects() {
			s.Delete(scene.Object{Object: o})
		}
		s.Sync()
		if len(s.Pool("web").HAProxy.Backends) > 0 {
			t.Fatalf("after a resume, and with no object, the pool is %s", s.Text("web"))
		}
	})
}

func TestRetainedEntriesWaitForANewOwnerOrForPrune(t *testing.T) {
	s := newStage(t)
	db := scene.Balancer("db", 5432, 31001).Annotate("edgesync.dcos.io/reclaim-policy", "Retain")
	s.sync(db)
	s.Delete(db)
	s.wantNoWrite(s.Sync())
	s.wantNoWrite(s.sync(db))

	s.remove(db)
	if left := s.State.Leftovers("web"); len(left) != 1 || left[0].Fate != "retained" {
		t.Errorf("the leftovers are %v", left)
	}
	decide(s.Scene, events.Prune, nil, db.Ref)
	s.wantPools()
}

func TestPruneRemovesJustTheOrphansThatItNames(t *testing.T) {
	s := newStage(t)
	s.Put(handMade)
	before := s.Text("web")
	x, y, live := scene.Ingress("x", "x.test / a"), scene.Ingress("y", "y.test / b"), scene.Ingress("live", "l.test /long c")
	s.sync(x, y, live)
	s.wantNoWrite(s.restartEmpty(live))

	decide(s.Scene, events.Prune, nil, x.Ref, live.Ref)
	s.wantRoutes(80, "x.test/", "home", "y.test/", "y:b", "l.test/long", "live:c")
	s.Delete(live)
	decide(s.Scene, events.Prune, nil, y.Ref)
	decide(s.Scene, events.Prune, nil)
	if s.Text("web") != before {
		t.Errorf("the pool is %s, want %s", s.Text("web"), before)
	}
}

func TestPinLeavesAloneWhatAWiderFilterBrings(t *testing.T) {
	s := newStage(t)
	s.sync(scene.Ingress("shop", "h.test /old a"), scene.NodePort("other/web", 31002), scene.Ingress("other/blog", "b.test / web"),
		scene.Balancer("other/db", 5432, 31001), scene.Balancer("other/lost", 5433, 31003))
	old := s.Pool("web")
	s.sync(scene.Ingress("shop", "h.test /new b"))

	narrow := scene.Settings
	narrow.Scope.Excluded = []string{"other"}
	s.Record(events.Event{Type: events.SettingsChanged, Settings: &narrow})
	s.Delete(scene.Balancer("other/lost", 5433, 31003)) // it comes back as an orphan
	rollBack(t, s.Scene, old)
	s.wantRoutes(80, "h.test/old", "shop:a")
	pinned := s.Text("web")

	s.Record(events.Event{Type: events.SettingsChanged, Settings: &scene.Settings})
	s.Sync()
	if got := s.Text("web"); got != pinned {
		t.Errorf("the pinned pool went from %s to %s", pinned, got)
	}
}
