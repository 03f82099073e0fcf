package pools_test

import (
	"slices"
	"testing"
	"time"

	"github.com/edgesync/edgesync/internal/controller/pools"
	"github.com/edgesync/edgesync/internal/core/projector"
)

func TestFoundersThatAreAllRefusedAreTainted(t *testing.T) {
	r := newRig(t, false)
	r.Apply(site(0, "/poison", "a"), site(1, "/poison", "a"), site(2, "/poison", "a"))
	r.sync()
	if !slices.Equal(r.tainted(), []string{"s00", "s01", "s02"}) || r.sync() > 0 {
		t.Fatalf("%q are tainted", r.tainted())
	}
	r.Apply(site(1, "/mended", "a"))
	r.sync()
	if r.Route(80, "h1.test/") != "s01:a" || !slices.Equal(r.tainted(), []string{"s00", "s02"}) {
		t.Errorf("%q are tainted, and the pool is %s", r.tainted(), r.Text("web"))
	}
}

func TestUninstallWindowOutlivesARestart(t *testing.T) {
	r := newRig(t, false)
	r.Apply(site(0, "/x", "a"))
	r.sync()
	r.EdgeLB.Delete("web")
	r.hiccups = 100
	r.sync()

	data, err := r.State.Snapshot().Encode()
	if err == nil {
		r.State, err = projector.Restore(data)
	}
	if err != nil {
		t.Fatal(err)
	}
	r.isolator = pools.Isolator{}
	r.sync()
	if len(r.tainted()) > 0 {
		t.Fatalf("%q are tainted", r.tainted())
	}
	r.Now = r.Now.Add(10 * time.Minute)
	r.sync()
	if len(r.tainted()) != 1 {
		t.Errorf("after the window, %q are tainted", r.tainted())
	}
}
