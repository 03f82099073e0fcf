package projector_test

import (
	"fmt"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestOnlySpareTombstonesAreBounded(t *testing.T) {
	const churned = 4100 // two events each, so the last sweep is near the end
	for _, c := range []struct {
		name    string
		prepare func(*scene.Scene)
		bounded bool
	}{
		{"the oldest go", func(*scene.Scene) {}, true},
		{"all stay that an open write may hold", func(s *scene.Scene) {
			s.Record(events.Event{Type: events.WriteIntended, Pool: "web", Intent: &events.Intent{Action: events.Update}})
		}, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := scene.New(t)
			served := scene.Ingress("served", "a.test / app")
			s.Apply(scene.NodePort("app", 30001), served)
			s.Sync()
			s.Delete(served)
			c.prepare(s)
			short := func(n int) scene.Object { return scene.Ingress(fmt.Sprint("short-", n), "b.test / app") }
			for n := range churned {
				s.Apply(short(n))
				s.Delete(short(n))
			}
			knows := func(o scene.Object) bool { return s.State.Cause(o.Ref) != 0 }
			if !knows(served) || !knows(short(churned-2000)) {
				t.Error("an owner is forgotten that a pool holds, or that left of late")
			}
			if forgotten := !knows(short(0)); forgotten != c.bounded {
				t.Errorf("the oldest spare tombstone is forgotten: %t, want %t", forgotten, c.bounded)
			}
		})
	}
}
