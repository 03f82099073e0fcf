package projector_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/internal/sandbox/seeded"
)

func oneOf[T any](t *rapid.T, from ...T) T { return rapid.SampledFrom(from).Draw(t, "") }

func anyObject(t *rapid.T) scene.Object {
	name, pool := oneOf(t, "a", "b", "c"), oneOf(t, "name: web", "name: other", "", "{")
	var o scene.Object
	switch oneOf(t, 0, 0, 1, 2, 3) {
	case 0:
		o = scene.Ingress(name, "h.test "+oneOf(t, "/", "/x", "~/(")+" "+oneOf(t, "a", "b", "a:web")).Config(pool)
	case 1:
		o = scene.Balancer(name, 80, oneOf(t, 30001, 30002, 0)).Config(pool)
	case 2:
		o = scene.NodePort(name, oneOf(t, 30003, 30004))
	default:
		o = scene.NodePort("kube-system/dklb", oneOf(t, 30080, 30081))
	}
	o.UID, o.Created = o.String(), time.Unix(int64(oneOf(t, 1, 2)), 0).UTC()
	return o
}

// wanted returns the desired pools and the statuses of the objects that exist.
func wanted(s *projector.State) map[string]string {
	all := map[string]string{}
	for _, name := range s.Pools() {
		desired := s.Desired(name)
		for i := range desired.Owners {
			desired.Owners[i].UsedPorts = nil // only for cleaning up after earlier versions
		}
		text, _ := json.Marshal(desired)
		all[name] = string(text)
	}
	for _, o := range s.Objects() {
		if status, _ := s.Status(o.Ref); s.Owns(o.Ref) {
			all[o.String()] = fmt.Sprintf("%+v", status)
		}
	}
	return all
}

func TestGuarantee2TheFoldIsPure(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		// One replica is asked after every event, which fills its caches, and
		// must be told of every pool whose answer has changed.
		live := scene.New(t)
		before := wanted(live.State)
		for range rapid.IntRange(1, 25).Draw(t, "") {
			if o := anyObject(t); oneOf(t, true, true, true, false) {
				live.Apply(o)
			} else {
				live.Delete(o)
			}
			now, changes := wanted(live.State), live.State.TakeChanges()
			for _, name := range changes.Pools {
				before[name] = now[name]
			}
			for _, name := range live.State.Pools() {
				if before[name] != now[name] {
					t.Fatalf("pool %q changed without notice", name)
				}
			}
			before = now
		}

		// The other sees only where that ended, in any order.
		late := scene.New(t)
		for _, o := range rapid.Permutation(live.State.Objects()).Draw(t, "") {
			late.Apply(scene.Object{Object: o})
		}
		if diff := cmp.Diff(wanted(live.State), wanted(late.State)); diff != "" {
			t.Fatalf("the replicas disagree (-live +late):\n%s", diff)
		}
	})
}

func stateIn(s *scene.Scene, pool string, o scene.Object) model.State {
	for _, owner := range s.State.Desired(pool).Owners {
		if owner.Ref == o.Ref {
			return owner.State
		}
	}
	return ""
}

func TestTombstoneOutlivesWhatAPoolHoldsOfIt(t *testing.T) {
	s := scene.New(t)
	held, free := scene.Balancer("held", 1, 30001), scene.Balancer("free", 2, 30002)
	s.Apply(held)
	s.Sync()
	s.Apply(free)
	s.Delete(held, free)

	s.Now = s.Now.AddDate(0, 1, 0)
	for range 5000 {
		s.Record(events.Event{Type: events.ViewSynced})
	}
	if diff := cmp.Diff([]events.Ref{held.Ref}, s.State.AllOwners()); diff != "" || stateIn(s, "web", held) != model.Gone {
		t.Errorf("owners after a month (-want +got):\n%s", diff)
	}
}
