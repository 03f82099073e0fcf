package pools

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

func TestPoolThatIsWantedAgainAfterAFailedDeletionIsSentAgain(t *testing.T) {
	for action, want := range map[events.Action]events.Action{events.Delete: events.Update, events.Update: ""} {
		s := scene.New(t)
		s.Record(events.Event{Type: events.WriteIntended, Pool: "web", Intent: &events.Intent{Action: action}})
		s.Record(events.Event{
			Type: events.WriteSettled, Pool: "web", Live: &events.Version{Document: new(events.Document)},
			Outcome: &events.Outcome{Result: events.NotApplied, Error: "status 500"},
		})
		var step sync.Step
		confirm(&step, &edgelbclient.Pool{Name: "web"}, s.State.Sync("web").Unconfirmed, s.Now.Add(confirmAfter))
		if step.Intent.Action != want {
			t.Errorf("after a failed %s, the action is %q, want %q", action, step.Intent.Action, want)
		}
	}
}
