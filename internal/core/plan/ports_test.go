package plan_test

import (
	"slices"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestOldestServiceHasAPortAndHandsItOnWithoutARelaunch(t *testing.T) {
	s := newStage(t)
	old, young := scene.Balancer("z", 5432, 31001), scene.Balancer("y", 5432, 31002)
	s.sync(old, young, scene.Balancer("other", 6379, 31003))
	s.wantRoutes(5432, "", "z:5432")
	s.wantProblems(young, "PortConflict")

	s.remove(old)
	s.wantRoutes(5432, "", "y:5432")
	s.wantProblems(young)
	if n := s.EdgeLB.Relaunches("web"); n != 0 {
		t.Errorf("%d relaunches, want none", n)
	}
}

func TestLiveFrontendWinsAProtocolMismatch(t *testing.T) {
	s := newStage(t)
	s.sync(scene.Balancer("old", 81, 31001), scene.Ingress("young", "h.test / a"))
	older := scene.Balancer("old", 80, 31001)
	s.sync(older)
	s.wantRoutes(80, "h.test/", "young:a")
	s.wantProblems(older, "PortConflict")

	s.sync(scene.Balancer("youngest", 5432, 31002))
	young := onPort(scene.Ingress("young", "h.test / a"), "5432")
	s.sync(young)
	s.wantRoutes(5432, "", "youngest:5432")
	s.wantProblems(young, "PortConflict")
}

func TestPortsThatAPoolCannotGive(t *testing.T) {
	for name, c := range map[string]struct {
		pool   string
		object scene.Object
	}{
		"an unmanaged frontend's":  {handMade, scene.Balancer("db", 80, 31001)},
		"the stats port":           {handMade, onPort(scene.Ingress("shop", "h.test / a"), "9090")},
		"one that is not reserved": {`{"name":"web","ports":[80,9090],"haproxy":{}}`, scene.Balancer("db", 5432, 31001)},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.Put(c.pool)
			s.wantNoWrite(s.sync(c.object))
			s.wantProblems(c.object, "PortConflict")
		})
	}
}

func TestDynamicPortNeedsAPlaceInThePoolsList(t *testing.T) {
	first, second := clouded(scene.Balancer("db", 5432, 31001), "a", "db:5432"), clouded(scene.Balancer("mq", 5672, 31002), "b", "mq:5672")
	s := newStage(t)
	s.Put(`{"name":"cloud","ports":[80,9090],"haproxy":{}}`)
	s.wantNoWrite(s.sync(first))
	s.wantProblems(first, "PortConflict", "TranslationError")

	s.Put(`{"name":"cloud","ports":[0,9090],"haproxy":{}}`)
	s.sync(first)
	s.wantNoWrite(s.sync(second))
	s.wantBalancers("a")
	s.wantProblems(first)
	s.wantProblems(second, "PortConflict", "TranslationError")
}

func TestServiceThatChangesPortKeepsItsPlaceInThePoolsList(t *testing.T) {
	s := newStage(t)
	s.Put(`{"name":"cloud","ports":[0,9090],"haproxy":{}}`)
	s.sync(clouded(scene.Balancer("db", 5432, 31001), "a", "db:5432"))
	moved := clouded(scene.Balancer("db", 5433, 31001), "a", "db:5433")
	if writes := s.sync(moved); writes != 1 {
		t.Errorf("the change takes %d writes, want 1", writes)
	}
	s.wantBalancers("a")
	s.wantProblems(moved)

	s.Delete(moved)
	next := clouded(scene.Balancer("mq", 5672, 31002), "a", "mq:5672")
	if writes := s.sync(next); writes != 1 {
		t.Errorf("a change of hands takes %d writes, want 1", writes)
	}
	s.wantProblems(next)

	s.wantNoWrite(s.sync(next.Paused(), moved))
	s.wantProblems(moved, "PortConflict", "TranslationError")
}

func TestIngressThatChangesPortLeavesItsNeighboursBehind(t *testing.T) {
	s := newStage(t)
	maker, guest := scene.Ingress("maker", "m.test / a"), scene.Ingress("guest", "g.test / b")
	s.sync(maker, guest)
	s.sync(onPort(maker, "8080"))
	s.wantRoutes(80, "g.test/", "guest:b", "m.test/", "")
	s.wantRoutes(8080, "m.test/", "maker:a", "g.test/", "")

	s.remove(maker, guest)
	s.wantPools()
}

func TestServiceTakesAnOperatorsLinesToItsNewPort(t *testing.T) {
	s := newStage(t)
	db := scene.Balancer("db", 5432, 31001)
	s.sync(db)
	const guard = "tcp-request connection reject unless { src 127.0.0.0/8 }"
	s.Edit(func(p *edgelbclient.Pool) { p.HAProxy.Frontends[0].MiscStrs = []string{guard} })
	s.sync(db.Config("name: web", "frontends: [{servicePort: 5432, port: 6432}]"))
	if f := s.Frontend(6432); f == nil || !slices.Contains(f.MiscStrs, guard) || s.Frontend(5432) != nil {
		t.Errorf("the pool is %s, want the one frontend moved with its line", s.Text("web"))
	}
}

func TestServicesSwapPortsInOneWriteWithoutARelaunch(t *testing.T) {
	s := newStage(t)
	x, y := scene.Balancer("x", 1001, 31001), scene.Balancer("y", 1002, 31002)
	s.sync(x, y)
	writes := s.sync(x.Config("name: web", "frontends: [{servicePort: 1001, port: 1002}]"),
		y.Config("name: web", "frontends: [{servicePort: 1002, port: 1001}]"))
	s.wantRoutes(1001, "", "y:1002")
	s.wantRoutes(1002, "", "x:1001")
	if relaunches := s.EdgeLB.Relaunches("web"); writes != 1 || relaunches != 0 {
		t.Errorf("%d writes and %d relaunches, want 1 and 0", writes, relaunches)
	}
}
