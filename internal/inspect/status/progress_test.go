package status

import (
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// checked records a verdict on the live version of pool "web".
func (s shop) checked(state events.RolloutState) {
	r := s.now().State().Sync("web").Rollout
	r.State = state
	s.Add(events.Event{Type: events.RolloutChecked, Pool: "web", Rollout: &r})
}

func (s shop) isAt(o scene.Object, want Stage) {
	s.t.Helper()
	v, err := Progress(s.now(), o.Ref, true, true)
	must(s.t, err)
	if v.Stage != want {
		s.t.Errorf("%s is %s (%s), want %s", o.Ref, v.Stage, v.Reason, want)
	}
}

func TestNothingIsLiveInAPoolWhoseInstancesHaveFallenSilent(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	old, fresh := scene.Ingress("old", "old.example / a"), scene.Balancer("fresh", 5432, 30010)
	poolIsAt := func(want Stage) {
		t.Helper()
		verdicts, err := PoolProgress(s.now(), "web", true)
		must(t, err)
		if len(verdicts) != 1 || verdicts[0].Stage != want {
			t.Errorf("the pool's verdicts are %+v, want %s", verdicts, want)
		}
	}
	s.Apply(old)
	s.Sync()
	s.checked(events.Unreachable) // as behind a firewall
	s.isAt(old, Published)
	poolIsAt(Published)

	s.checked(events.InSync)
	s.Apply(fresh)
	s.Sync()
	s.checked(events.Unreachable)
	s.isAt(fresh, Waiting)
	s.isAt(old, Waiting)
	poolIsAt(Waiting)

	s.checked(events.InSync)
	s.isAt(fresh, InSync)
}

// That is how a standby learns of each write, and a leader of one that timed out.
func TestChangeThatWasOnlyObservedIsNotInSyncYet(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	sized, changed := scene.Ingress("sized", "sized.example / a").Config("name: web", "size: 2"), scene.Ingress("changed", "shop.example / b")
	s.Apply(sized, scene.Ingress("changed", "shop.example / a"))
	s.Sync()
	s.checked(events.InSync)

	s.Apply(changed)
	next, err := s.now().Plan("web")
	must(t, err)
	s.Edit("web", func(p *edgelbclient.Pool) { *p = *next.Next })
	s.isAt(changed, Waiting)
	s.isAt(sized, InSync)
	s.checked(events.Tainted)
	s.isAt(changed, Waiting)
	s.checked(events.InSync)
	s.isAt(changed, InSync)
}
