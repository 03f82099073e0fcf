package projector_test

import (
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestMoveWaitsWhileNoInstanceOfTheNewPoolRunsIt(t *testing.T) {
	s := scene.New(t)
	db := scene.Balancer("db", 5432, 30001)
	s.Apply(db.Config("name: old"), scene.Balancer("cache", 6379, 30002))
	s.Sync()
	moves := func(state events.RolloutState) int {
		r := s.State.Sync("web").Rollout
		r.State = state
		s.Record(events.Event{Type: events.RolloutChecked, Pool: "web", Rollout: &r})
		return len(s.State.Moves())
	}
	moves(events.InSync)
	s.Apply(db)
	s.Sync()
	s.Record(events.Event{Type: events.WriteIntended, Pool: "web", Intent: &events.Intent{Action: events.Update, Causes: []events.Cause{{Owner: db.Ref}}}})
	s.Observe("web", events.WriteSettled)
	at := events.FrontendAddresses{Name: s.Frontend(5432).Name, Private: []string{"127.0.0.2"}}
	s.Record(events.Event{Type: events.PoolAddressed, Pool: "web", Addresses: &events.Addresses{Frontends: []events.FrontendAddresses{at}}})

	for _, state := range []events.RolloutState{events.Tainted, events.Unreachable} {
		if moves(state) > 0 {
			t.Errorf("the move goes ahead into a pool that is %s", state)
		}
	}
	if moves(events.InSync) != 1 {
		t.Errorf("the move waits although the pool has recovered")
	}
}
