package plan_test

import (
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestEmptyFrontendOfAHeldOwnerCanBeApproved(t *testing.T) {
	s := newStage(t)
	s.Put(handMade)
	before, shop := s.Text("web"), onPort(scene.Ingress("shop", "shop.test / a"), "8080")
	s.sync(shop)
	s.Edit(func(p *edgelbclient.Pool) {
		p.HAProxy.Frontends[1].LinkBackend.Map, p.HAProxy.Backends = nil, p.HAProxy.Backends[:2]
	})
	s.Delete(shop)
	s.Record(events.Event{Type: events.RemovalsHeld, Owners: []events.Ref{shop.Ref}})
	s.wantNoWrite(s.sync())

	var waiting []events.Ref
	for _, leftover := range s.State.Leftovers("web") {
		waiting = append(waiting, leftover.Ref)
	}
	decide(s.Scene, events.Approve, nil, waiting...)
	if s.Text("web") != before {
		t.Errorf("after the approval of %v the pool is %s, want %s", waiting, s.Text("web"), before)
	}
}
