package pools_test

import (
	"slices"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestSizeThatKeepsAnInstanceAwayIsBackedOut(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		memory        int
	}{
		"stated":  {"", "memory: 9000", 128},
		"changed": {"memory: 256", "memory: 9000", 256},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, false)
			r.staysAway = func(p *edgelbclient.Pool) bool { return p.Mem == 9000 }
			r.Apply(site(0, "/x", "a"), site(1, "/x", "a").Config("name: web", c.before))
			r.sync()
			r.check = func() {
				if r.Route(80, "h0.test/") != "s00:b" {
					t.Errorf("a change that relaunches nothing was backed out: %s", r.Text("web"))
				}
			}
			r.Apply(site(0, "/x", "b"), site(1, "/x", "a").Config("name: web", c.after), scene.Balancer("db", 5432, 31001))
			r.sync()
			if r.Pool("web").Mem != c.memory || r.Frontend(5432) == nil || !slices.Equal(r.tainted(), []string{"s01"}) {
				t.Errorf("%q are tainted, and the pool is %s", r.tainted(), r.Text("web"))
			}
		})
	}
}

func TestGivingUpAPortIsNotBlamedForAnInstanceThatStaysAway(t *testing.T) {
	r := newRig(t, false)
	db := scene.Balancer("db", 5432, 31001)
	r.Apply(site(0, "/x", "a"), db)
	r.sync()
	r.staysAway = func(p *edgelbclient.Pool) bool { return len(p.HAProxy.Frontends) == 1 }
	r.Delete(db)
	r.sync()
	if r.Frontend(5432) != nil || len(r.tainted()) > 0 {
		t.Errorf("%q are tainted, and the pool is %s", r.tainted(), r.Text("web"))
	}
}

func TestBackOutThatBringsNoInstanceBackTaintsNobody(t *testing.T) {
	r := newRig(t, false)
	r.Apply(site(0, "/x", "a"))
	r.sync()
	r.check = func() { r.staysAway = func(*edgelbclient.Pool) bool { return true } }
	r.staysAway = func(p *edgelbclient.Pool) bool { return len(p.HAProxy.Frontends) > 1 }
	r.Apply(scene.Balancer("db", 5432, 31001))
	r.sync()
	if r.Frontend(5432) == nil || len(r.tainted()) > 0 {
		t.Errorf("%q are tainted, and the pool is %s", r.tainted(), r.Text("web"))
	}
}
