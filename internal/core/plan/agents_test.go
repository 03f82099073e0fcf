package plan_test

import (
	"fmt"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestGuarantee6PortThatNoAgentOffersIsRefused(t *testing.T) {
	for name, c := range map[string]struct {
		pool    string
		port    int
		refused bool
	}{
		"above a public agent's": {``, 50051, true},
		"SSH's":                  {``, 22, true},
		"a public agent's last":  {``, 32000, false},
		"low on a private agent": {`"role":"*",`, 80, true},
		"low in another role":    {`"role":"edge",`, 80, true},
		"on a virtual network":   {`"role":"*","virtualNetworks":[{"name":"dcos"}],`, 50051, false},
		"reserved already":       {`"ports":[9090,50051],`, 50051, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.Put(`{"name":"web",` + c.pool + `"haproxy":{}}`)
			db := scene.Balancer("db", c.port, 31001)
			writes := s.sync(db)
			if c.refused {
				s.wantNoWrite(writes)
				s.wantProblems(db, "PortConflict")
			} else {
				s.wantRoutes(c.port, "", fmt.Sprint("db:", c.port))
				s.wantProblems(db)
			}
		})
	}
}

func TestGuarantee6SizeThatCannotRunIsRefused(t *testing.T) {
	s := newStage(t)
	db := scene.Balancer("db", 5432, 31001)
	s.wantNoWrite(s.sync(db.Config("name: web", "memory: 1")))
	s.sync(db)
	for _, line := range []string{"memory: 1", "cpus: 0.001"} {
		s.wantNoWrite(s.sync(db.Config("name: web", line)))
		s.wantProblems(db, "TranslationError")
	}
}

func TestPortAndSizeThatAreLiveStay(t *testing.T) {
	s := newStage(t)
	s.sync(scene.Balancer("db", 5432, 31001))
	s.Edit(func(p *edgelbclient.Pool) {
		p.Mem = 16
		p.HAProxy.Frontends[0].BindPort = new(50051)
	})
	relaunches := s.EdgeLB.Relaunches("web")
	db := scene.Balancer("db", 50051, 31001).Config("name: web", "memory: 16")
	s.sync(db)
	s.wantRoutes(50051, "", "db:50051")
	s.wantProblems(db)
	if s.EdgeLB.Relaunches("web") != relaunches {
		t.Errorf("the pool was relaunched: %s", s.Text("web"))
	}
}
