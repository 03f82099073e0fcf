package status

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestPoolWaitsOnlyForTheServersOfWhatHasJustChanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newShop(t)
		idle, fresh := scene.Ingress("idle", "idle.example / a"), scene.Ingress("fresh", "fresh.example / b")
		s.Apply(idle)
		s.Sync()
		time.Sleep(time.Hour)
		s.Apply(fresh)
		s.Sync()
		time.Sleep(10 * time.Second)

		lacking := []events.BackendHealth{{Owner: idle.Ref, State: events.Unhealthy}, {Owner: fresh.Ref, State: events.Unhealthy}}
		type summary struct {
			Object   events.Ref
			Stage    Stage
			Problems int
		}
		for object, want := range map[events.Ref][]summary{
			{}:       {{fresh.Ref, Waiting, 0}, {events.Ref{}, InSync, 1}},
			idle.Ref: {{idle.Ref, Waiting, 0}},
		} {
			var got []summary
			for _, v := range WithServers(s.now(), Verdict{Object: object, Pool: "web", Stage: InSync}, lacking, time.Now()) {
				got = append(got, summary{v.Object, v.Stage, len(v.Problems)})
			}
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("the wait for %q (-want +got):\n%s", object, diff)
			}
		}
	})
}
