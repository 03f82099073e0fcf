package projector_test

import (
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestACompanionStaysWhileInstancesMayStillSendToIt(t *testing.T) {
	t.Parallel()
	s := newKinScene(t)
	judge := func(state events.RolloutState) {
		rollout := s.State.Sync("web").Rollout
		rollout.State = state
		s.Record(events.Event{Type: events.RolloutChecked, Pool: "web", Rollout: &rollout})
	}
	s.settle(perPod("web: 9000"), replicas("db", 0, 2))
	judge(events.InSync)
	s.settle(replicas("db", 0, 1))
	s.checkSpare("while the write is only published")

	data, err := s.State.Snapshot().Encode()
	if err == nil {
		s.State, err = projector.Restore(data)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, state := range []events.RolloutState{events.Partial, events.Tainted} {
		judge(state)
		s.checkSpare("while the rollout is " + string(state))
	}
	if spare := s.State.CompanionWork(false).Unused; len(spare) != 1 {
		t.Errorf("with the checks off, %d Services would be deleted, want 1", len(spare))
	}
	judge(events.Unreachable)
	s.checkSpare("when the instances cannot be asked", "db-pod-1")
	judge(events.InSync)
	s.settle(scene.Balancer("other", 7000, 30001))
	s.checkSpare("during a later rollout", "db-pod-1")
}
