package projector_test

import (
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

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
		if held := (projector.RemovalLimit{Percent: 50, Count: c.count}).Exceeded(s.State, c.batch); len(held) != c.want {
			t.Errorf("%s: %d are held, want %d", name, len(held), c.want)
		}
	}
}
