package planner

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
