package plan_test

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestSizesAreEnforcedOnlyWhereStated(t *testing.T) {
	s := newStage(t)
	s.Put(handMade)
	wantSizes := func(cpus float64, mem, count int) {
		t.Helper()
		if p := s.Pool("web"); p.CPUs != cpus || p.Mem != mem || *p.Count != count {
			t.Errorf("the pool has %v CPUs, %d MB and %d instances, want %v, %d and %d", p.CPUs, p.Mem, *p.Count, cpus, mem, count)
		}
	}
	old, young := scene.Ingress("old", "o.test / a"), scene.Ingress("young", "y.test / b")
	s.sync(old, young)
	wantSizes(2, 2048, 3)

	s.wantNoWrite(s.sync(old.Config("name: web", "size: 5"), young.Config("name: web", "size: 3")))
	s.wantProblems(old, "PoolMismatch")
	s.wantNoWrite(s.sync(young.Config("name: web", "size: 3").Paused()))

	s.sync(young.Config("name: web", "size: 4", "cpus: 0"))
	wantSizes(0.9, 2048, 5)
	s.wantProblems(young, "PoolMismatch")
}

func TestPlacementAppliesOnlyAtCreation(t *testing.T) {
	s := newStage(t)
	db := scene.Balancer("db", 5432, 31001)
	s.sync(db.Config("name: web", "role: '*'", "constraints: hostname:MAX_PER:2"))
	p := s.Pool("web")
	if p.Role != "*" || len(p.VirtualNetworks) != 1 || p.VirtualNetworks[0].Name != "dcos" || *p.Constraints != "hostname:MAX_PER:2" ||
		p.CPUs != 0.1 || p.Mem != 128 || p.HAProxy.Stats.Port() != 0 {
		t.Errorf("the new pool is %s", s.Text("web"))
	}
	for _, line := range []string{"role: slave_public", "constraints: hostname:UNIQUE", "role: '*'\nnetwork: other"} {
		s.wantNoWrite(s.sync(db.Config("name: web", line)))
		s.wantProblems(db, "PoolMismatch")
	}
}

func TestEmptiedPoolGoesOnlyIfWeOrDklbMadeIt(t *testing.T) {
	for name, c := range map[string]struct {
		pool, made string
		stays      bool
	}{
		"marked":                      {pool: "web"},
		"generated name":              {pool: "c--x7k2p", made: `{"name":"c--x7k2p","haproxy":{}}`},
		"hand-made":                   {pool: "web", made: `{"name":"web","haproxy":{}}`, stays: true},
		"another cluster's generated": {pool: "d--x7k2p", made: `{"name":"d--x7k2p","haproxy":{}}`, stays: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			if c.made != "" {
				s.Put(c.made)
			}
			before := s.Text(c.pool)
			db := scene.Balancer("db", 5432, 31001).Config("name: " + c.pool)
			s.sync(db)
			s.remove(db)
			if !c.stays {
				s.wantPools()
				return
			}
			if findings := s.State.Findings(c.pool); s.Text(c.pool) != before || len(findings) != 1 || findings[0].Reason != "EmptyPool" {
				t.Errorf("the pool is %s with %v, want %s, reported as empty", s.Text(c.pool), findings, before)
			}
		})
	}
}

func TestCreationStrategies(t *testing.T) {
	for strategy, want := range map[string][2]bool{"IfNotPresent": {true, true}, "Once": {true, false}, "Never": {false, false}} {
		t.Run(strategy, func(t *testing.T) {
			s := newStage(t)
			db := scene.Balancer("db", 5432, 31001).Config("name: web", "strategies: {creation: "+strategy+"}")
			for i, when := range []string{"at first", "after it was deleted by hand"} {
				s.sync(db)
				if (s.Pool("web") != nil) != want[i] {
					t.Errorf("%s, the pool exists: %t", when, !want[i])
				}
				if !want[i] {
					s.wantProblems(db, "TranslationError")
				}
				s.EdgeLB.Delete("web")
			}
		})
	}
}

func TestNameThatDoesNotFitItsGroupIsRefusedOnlyForANewPool(t *testing.T) {
	s := newStage(t)
	name := strings.Repeat("n", 46)
	db := scene.Balancer("db", 5432, 31001).Config("name: " + name)
	s.wantNoWrite(s.sync(db))
	s.wantProblems(db, "TranslationError")

	s.Put(`{"name":"` + name + `","namespace":"p","haproxy":{}}`)
	s.Sync()
	s.wantProblems(db)
}

func TestOwnerThatNamesNoPoolStaysWhereItsBackendsAre(t *testing.T) {
	s := newStage(t)
	db := scene.Balancer("db", 5432, 31001)
	s.sync(db)
	s.wantNoWrite(s.restartEmpty(db.Config()))

	s.Put(handMade)
	s.Sync()
	s.wantRoutes(5432, "", "db:5432")

	s.sync(scene.Balancer("new", 5432, 31002).Config())
	if names := s.EdgeLB.PoolNames(); len(names) != 2 || !strings.HasPrefix(names[0], "c--") || len(names[0]) != len("c--")+5 {
		t.Errorf("the pools are %q, want web and one with a generated name", names)
	}
}

func TestPoolWithAnOperatorsBackendOutlivesItsLastOwner(t *testing.T) {
	s := newStage(t)
	shop := scene.Ingress("shop", "h.test / a")
	s.sync(shop)
	s.Edit(func(p *edgelbclient.Pool) {
		p.HAProxy.Backends = append(p.HAProxy.Backends, handBackend("crm"))
		p.HAProxy.Frontends[0].LinkBackend.DefaultBackend = "crm"
	})
	s.remove(shop)
	s.wantRoutes(80, "h.test/", "crm")
}
