package pools_test

import (
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/plan"
)

func TestChangeThatWasOnlyObservedIsNotInSyncBeforeItsVerdict(t *testing.T) {
	r := newRig(t, true)
	changed, other := site(0, "/y", "b"), site(1, "/x", "a")
	r.Apply(site(0, "/x", "a"), other)
	r.sync()
	r.Apply(changed)
	doc, err := plan.Make(r.State.Desired("web"), r.Pool("web"), nil).Next.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	r.Put(string(doc))
	r.Observe("web", events.PoolObserved)

	expect := func(ref events.Ref, want events.RolloutState) {
		t.Helper()
		if status, _ := r.State.Status(ref); status.Progress.State != want {
			t.Errorf("%s is %q, want %q", ref, status.Progress.State, want)
		}
	}
	expect(changed.Ref, events.Published)
	expect(other.Ref, events.InSync)

	rollout := r.State.Sync("web").Rollout
	rollout.State = events.InSync
	r.Record(events.Event{Type: events.RolloutChecked, Pool: "web", Rollout: &rollout})
	expect(changed.Ref, events.InSync)
}
