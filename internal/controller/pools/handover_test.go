package pools_test

import (
	"slices"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestRouteOfARenamedOwnerIsInEveryTrial(t *testing.T) {
	for _, byProxy := range []bool{false, true} {
		r := newRig(t, byProxy)
		old := scene.Ingress("old", "moves.test / a")
		r.Apply(scene.Ingress("a", "a.test / a"), old)
		r.sync()
		r.check = func() {
			if r.Route(80, "moves.test/") == "" {
				t.Errorf("by proxy %t: a write lacks the route", byProxy)
			}
		}
		r.Delete(old)
		r.Apply(scene.Ingress("m", "poison.test / a"), scene.Ingress("new", "moves.test / b"))
		r.sync()
		if r.Route(80, "moves.test/") != "new:b" || r.Backend("c:ns:old:a:80") != nil || !slices.Equal(r.tainted(), []string{"m"}) {
			t.Errorf("by proxy %t: %q are tainted, and the pool is %s", byProxy, r.tainted(), r.Text("web"))
		}
	}
}

func TestOwnerThatOnlyLosesARouteToARefusedOneIsNotTainted(t *testing.T) {
	for _, byProxy := range []bool{false, true} {
		r := newRig(t, byProxy)
		r.Apply(scene.Ingress("older", "a.test / a"), scene.Ingress("younger", "z.test / a", "both.test / a"))
		r.sync()
		r.Apply(scene.Ingress("older", "poison.test / a", "both.test / b"))
		r.sync()
		if r.Route(80, "both.test/") != "younger:a" || !slices.Equal(r.tainted(), []string{"older"}) {
			t.Errorf("by proxy %t: the route goes to %q, and %q are tainted", byProxy, r.Route(80, "both.test/"), r.tainted())
		}
	}
}

func TestTaintsOfAHandoverEndTogether(t *testing.T) {
	for _, byProxy := range []bool{false, true} {
		r := newRig(t, byProxy)
		r.Apply(scene.Ingress("giver", "a.test / a", "moves.test / a"), scene.Ingress("taker", "z.test / a"))
		r.sync()
		r.Apply(scene.Ingress("giver", "a.test / a"), scene.Ingress("taker", "poison.test / a", "moves.test / b"))
		r.sync()
		if r.Route(80, "moves.test/") != "giver:a" || !slices.Equal(r.tainted(), []string{"giver", "taker"}) {
			t.Fatalf("by proxy %t: the route goes to %q, and %q are tainted", byProxy, r.Route(80, "moves.test/"), r.tainted())
		}
		r.Apply(scene.Ingress("taker", "z.test / a", "moves.test / b"))
		r.sync()
		if r.Route(80, "moves.test/") != "taker:b" || len(r.tainted()) > 0 {
			t.Errorf("by proxy %t: once mended, the route goes to %q, and %q are tainted", byProxy, r.Route(80, "moves.test/"), r.tainted())
		}
	}
}

func TestGiverIsNotTaintedAloneIfTheTakerIsMendedDuringTheSearch(t *testing.T) {
	mended := scene.Ingress("taker", "z.test / a", "moves.test / b")
	for name, mend := range map[string]func(*rig){
		"edited":  func(r *rig) { r.Apply(mended) },
		"deleted": func(r *rig) { r.Delete(mended) },
	} {
		r := newRig(t, false)
		r.Apply(scene.Ingress("giver", "a.test / a", "moves.test / a"), scene.Ingress("taker", "z.test / a"))
		r.sync()
		r.Apply(scene.Ingress("giver", "a.test / b"), scene.Ingress("taker", "poison.test / a", "moves.test / b"))
		r.check = func() { mend(r); r.check = func() {} }
		r.sync()
		if r.Route(80, "a.test/") != "giver:b" || len(r.tainted()) > 0 {
			t.Errorf("%s: the giver's route goes to %q, and %q are tainted", name, r.Route(80, "a.test/"), r.tainted())
		}
	}
}

func TestTakerIsNotTaintedAloneIfAnotherPoolTaintsTheGiver(t *testing.T) {
	r := newRig(t, false)
	r.Apply(scene.Ingress("giver", "a.test / a", "moves.test / a"), scene.Ingress("taker", "z.test / a"))
	r.sync()
	giver := scene.Ingress("giver", "poison.test / a")
	r.Apply(giver, scene.Ingress("taker", "z.test / b", "moves.test / b"))
	r.check = func() {
		taint := &events.Taint{Version: r.State.OwnerVersion(giver.Ref), Revision: "other", Reason: "no poison"}
		r.Record(events.Event{Type: events.OwnerTainted, Pool: "next", Object: &events.Object{Ref: giver.Ref}, Taint: taint})
		r.check = func() {}
	}
	r.sync()
	if r.Route(80, "z.test/") != "taker:b" || !slices.Equal(r.tainted(), []string{"giver"}) {
		t.Errorf("the taker's route goes to %q, and %q are tainted", r.Route(80, "z.test/"), r.tainted())
	}
}
