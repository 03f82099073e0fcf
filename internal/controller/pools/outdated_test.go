package pools_test

import (
	"slices"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestSearchThatAnotherPoolsTaintCutsShortIsMadeAgain(t *testing.T) {
	r := newRig(t, true)
	r.Apply(site(0, "/x", "a"), site(1, "/x", "a"))
	r.sync()
	bad := site(1, "/poison", "a")
	r.Apply(site(0, "/y", "a"), bad)
	writes := 0
	r.check = func() {
		// The second write has backed both changes out.
		if writes++; writes == 2 {
			taint := &events.Taint{Version: r.State.OwnerVersion(bad.Ref), Reason: "refused"}
			r.Record(events.Event{Type: events.OwnerTainted, Pool: "other", Object: &events.Object{Ref: bad.Ref}, Taint: taint})
		}
	}
	r.sync()

	retry := &events.Decision{ID: "1", Verb: events.Retry, Owners: []events.Ref{bad.Ref}}
	r.Record(events.Event{Type: events.OperatorDecided, Pool: "other", Decision: retry})
	r.resume()
	if !slices.Equal(r.tainted(), []string{"s01"}) {
		t.Errorf("%q are tainted, and the pool is %s", r.tainted(), r.Text("web"))
	}
}

func TestOwnerThatLeavesDuringASearchGetsNobodyElseTainted(t *testing.T) {
	r := newRig(t, false)
	taker := scene.Ingress("z", "z.test / a", "moves.test / b")
	r.Apply(scene.Ingress("a", "a.test / a", "moves.test / a"))
	r.Apply(taker)
	r.sync()
	giver := scene.Ingress("a", "poison.test / a").Config("name: other")
	r.Apply(giver)
	r.check = func() {
		r.check = func() {}
		r.Record(events.Event{Type: events.MoveDrained, Pool: "other", Object: &events.Object{Ref: giver.Ref}})
	}
	r.sync()
	if len(r.tainted()) > 0 || r.Route(80, "moves.test/") != "z:b" {
		t.Errorf("%q are tainted, and the pool is %s", r.tainted(), r.Text("web"))
	}
}
