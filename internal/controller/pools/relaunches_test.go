package pools

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// pacedScene is a pool whose relaunches are a minute apart.
type pacedScene struct {
	*scene.Scene
	pace relaunches
	now  time.Time
}

func newPacedScene(t *testing.T) *pacedScene {
	s := &pacedScene{Scene: scene.New(t), pace: relaunches{interval: time.Minute}}
	s.now = s.Now
	s.Apply(scene.NodePort("a", 30001), scene.NodePort("b", 30002), scene.Ingress("site", "site.test / a"), scene.Balancer("db", 7000, 30003))
	s.Sync()
	return s
}

// step plans once, and writes what is not held back.
func (s *pacedScene) step() Output {
	in := Input{Desired: s.State.Desired("web"), Live: s.Pool("web"), Sync: s.State.Sync("web"), Now: s.now}
	out := Output{Plan: plan.Make(in.Desired, in.Live, nil), in: &in}
	s.pace.postpone(&in, &out)
	if out.Action != "" {
		doc, _ := out.Next.MarshalJSON() // Put fails on what is no pool
		s.Put(string(doc))
		s.Observe("web", events.WriteSettled)
	}
	if out.Relaunch {
		s.pace.written(out.relaunchers, s.State.Seq()-1, s.now)
	}
	return out
}

func TestFlappingPortBacksOffAndDelaysNobodyElse(t *testing.T) {
	s := newPacedScene(t)
	var waits []time.Duration
	for flap := range 8 {
		s.Apply(scene.Balancer("db", 7001+flap, 30003))
		wait := s.step().recheck
		waits = append(waits, wait/time.Minute)
		s.now = s.now.Add(wait)
		s.step()
	}
	if diff := cmp.Diff([]time.Duration{0, 1, 1, 2, 4, 8, 16, 16}, waits); diff != "" {
		t.Errorf("waits in minutes (-want +got):\n%s", diff)
	}

	s.Apply(scene.Balancer("db", 7100, 30003), scene.Balancer("cache", 6379, 30004), scene.Ingress("site", "site.test / b"))
	if wait := s.step().recheck; wait != time.Minute || s.Route(80, "site.test/") != "site:b" || s.EdgeLB.Relaunches("web") != 8 {
		t.Errorf("a neighbour's port waits %s, and the pool is %s", wait, s.Text("web"))
	}
	s.now = s.now.Add(time.Minute)
	s.step()
	if s.Frontend(6379) == nil || s.Frontend(7100) == nil || s.EdgeLB.Relaunches("web") != 9 {
		t.Errorf("after %d relaunches the pool is %s", s.EdgeLB.Relaunches("web"), s.Text("web"))
	}
}

func TestRelaunchWaitsForTheVerdictOnTheLast(t *testing.T) {
	s := newPacedScene(t)
	s.pace.checked = true
	s.Apply(scene.Balancer("db", 7001, 30003))
	s.step()
	s.Apply(scene.Balancer("db", 7002, 30003).Config("name: web", "memory: 256"))
	s.now = s.now.Add(2 * time.Minute)
	if s.step().Action != "" {
		t.Errorf("a write came while a relaunch was under way: %s", s.Text("web"))
	}

	rollout := s.State.Sync("web").Rollout
	rollout.State = events.InSync
	s.Record(events.Event{Type: events.RolloutChecked, Pool: "web", Rollout: &rollout})
	if !s.step().Relaunch {
		t.Error("no relaunch came after the verdict")
	}
}

// newWaitingScene has just had a relaunch.
func newWaitingScene(t *testing.T, objects ...scene.Object) *pacedScene {
	s := newPacedScene(t)
	s.Apply(append(objects, scene.Balancer("cache", 6379, 30004))...)
	s.step()
	return s
}

// wantReload requires one write that relaunches nothing, and then none.
func (s *pacedScene) wantReload(t *testing.T) {
	t.Helper()
	if out := s.step(); out.Action == "" || out.Relaunch || s.step().Action != "" {
		t.Fatalf("want one reload, but the pool is %s", s.Text("web"))
	}
}

func TestDeletedObjectLeavesAtOnceAndItsPortWithTheNextRelaunch(t *testing.T) {
	s := newWaitingScene(t)
	s.Delete(scene.Balancer("db", 7000, 30003), scene.Ingress("site"))
	s.wantReload(t)
	if s.Route(7000, "") != "" || s.Route(80, "site.test/") != "" {
		t.Errorf("the pool is %s", s.Text("web"))
	}
	s.now = s.now.Add(time.Minute)
	if !s.step().Relaunch || s.Frontend(7000) != nil || s.Frontend(80) != nil {
		t.Errorf("the pool is %s", s.Text("web"))
	}
}

func TestObjectThatWaitsForAPortIsFollowedOnItsOldOne(t *testing.T) {
	s := newWaitingScene(t, scene.Ingress("site", "site.test / a", "secret.test / b"))
	s.Apply(scene.Ingress("site", "site.test / b").Config("name: web", "frontends: {http: {port: 8000}}"))
	s.wantReload(t)
	if s.Route(80, "site.test/") != "site:b" || s.Route(80, "secret.test/") == "site:b" {
		t.Errorf("the pool is %s", s.Text("web"))
	}
}

func TestSizeThatWaitsKeepsItsNoteAndHoldsNoRouteBack(t *testing.T) {
	for memory, want := range map[string]int{"memory: 512": 512, "": 128} {
		s := newWaitingScene(t, scene.Ingress("site", "site.test / a").Config("name: web", "memory: 256"))
		s.Apply(scene.Ingress("site", "site.test / b").Config("name: web", memory))
		s.wantReload(t)
		if s.Route(80, "site.test/") != "site:b" || !strings.Contains(s.Text("web"), "# sets memory 256 over 128") {
			t.Errorf("the pool is %s", s.Text("web"))
		}
		s.now = s.now.Add(time.Minute)
		s.step()
		if got := s.Pool("web").Mem; got != want {
			t.Errorf("the pool has %d MB, want %d", got, want)
		}
	}
}

func TestDeletingAnObjectUndoesItsSizeWithoutAWait(t *testing.T) {
	big := scene.Ingress("big", "big.test / a").Config("name: web", "memory: 9000")
	s := newWaitingScene(t, big)
	s.Delete(big)
	s.step()
	if s.Pool("web").Mem != 128 || s.Route(80, "big.test/") == "big:a" {
		t.Errorf("the pool is %s", s.Text("web"))
	}
}
