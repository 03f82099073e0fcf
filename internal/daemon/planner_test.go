package daemon

import (
	"testing"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/sync"
)

func TestWriteThatWasStoredButFailedIsSentAgainUntilAcknowledged(t *testing.T) {
	s := scene.New(t)
	live := &edgelbclient.Pool{Name: "web"}
	stepAfter := func(failure string, wait time.Duration) (step sync.Step) {
		s.Record(events.Event{
			Type: events.WriteSettled, Pool: "web", Live: &events.Version{Document: new(events.Document)},
			Outcome: &events.Outcome{Result: events.Applied, Error: failure},
		})
		confirm(&step, live, s.State.Sync("web").Unconfirmed, s.Now.Add(wait))
		return step
	}
	if step := stepAfter("status 500", time.Second); step.Intent.Action != "" || step.Again != confirmAfter-time.Second {
		t.Errorf("soon after the failure, the step is %+v", step)
	}
	if step := stepAfter("status 500", confirmAfter); step.Intent.Action != events.Update || step.Next != live {
		t.Errorf("long after the failure, the step is %+v", step)
	}
	if step := stepAfter("", time.Hour); step.Intent.Action != "" || step.Again != 0 {
		t.Errorf("after an acknowledged write, the step is %+v", step)
	}
}

func TestOnlyRemovalsThatNobodyWasSeenToAskForAreHeld(t *testing.T) {
	s := scene.New(t)
	var sites []scene.Object
	for _, name := range []string{"a", "b", "c", "d", "e", "f"} {
		sites = append(sites, scene.Ingress(name, name+".test / web"))
	}
	s.Apply(sites...)
	removals := func(n int, typ events.Type, via events.Via, more ...events.Event) []events.Event {
		for _, o := range sites[:n] {
			more = append(more, events.Event{Type: typ, Via: via, Object: &events.Object{Ref: o.Ref}})
		}
		return more
	}
	class := events.Event{Type: events.ObjectDeleted, Object: &events.Object{Ref: events.Ref{Kind: events.KindIngressClass, Name: "c"}}}
	recreated := events.Event{Type: events.ObjectAdded, Via: events.ViaList, Object: &sites[0].Object}
	for name, c := range map[string]struct {
		count, want int
		batch       []events.Event
	}{
		"most, listed":        {4, 4, removals(4, events.ObjectDeleted, events.ViaList)},
		"too few":             {5, 0, removals(4, events.ObjectDeleted, events.ViaList)},
		"just half":           {1, 0, removals(3, events.ObjectDeleted, events.ViaList)},
		"one is back":         {1, 0, append(removals(4, events.ObjectDeleted, events.ViaList), recreated)},
		"all, watched":        {1, 0, removals(6, events.ObjectDeleted, events.ViaWatch)},
		"all, by their class": {1, 6, removals(6, events.ObjectReleased, events.ViaWatch, class)},
	} {
		if held := (RemovalLimit{Percent: 50, Count: c.count}).exceeded(s.State, c.batch); len(held) != c.want {
			t.Errorf("%s: %d are held, want %d", name, len(held), c.want)
		}
	}
}
