package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

const backendProtocol = "edgesync.dcos.io/backend-protocol"

func (s stage) wantSizes(want string) {
	s.t.Helper()
	p := s.Pool("web")
	if got := fmt.Sprint(p.CPUs, p.Mem, *p.Count); got != want {
		s.t.Errorf("CPUs, memory and size are %s, want %s", got, want)
	}
}

func TestRemovingASizeRemovesItsEffect(t *testing.T) {
	const stated, before = "4 4096 5", "2 2048 3"
	sizes := []string{"name: web", "cpus: 4", "memory: 4096", "size: 5"}
	shop, blog := scene.Ingress("shop", "h.test / a"), scene.Ingress("blog", "b.test / b")
	big := shop.Config(sizes...)
	for name, c := range map[string]struct {
		change func(stage)
		want   string
	}{
		"the keys are removed":    {func(s stage) { s.sync(shop) }, before},
		"the object is deleted":   {func(s stage) { s.remove(shop) }, "2 2048 5"},
		"all objects are deleted": {func(s stage) { s.remove(shop, blog) }, before},
		"it is deleted with no route left": {func(s stage) {
			s.sync(shop.Config(append(sizes, "frontends: {http: {port: 22}}")...))
			s.remove(shop)
		}, "2 2048 5"},
		"the store is lost too": {func(s stage) { s.restartEmpty(shop, blog) }, before},
		"it is paused":          {func(s stage) { s.wantNoWrite(s.sync(shop.Paused())) }, stated},
		"it is unreadable":      {func(s stage) { s.wantNoWrite(s.sync(shop.Config("{"))) }, stated},
		"it is an orphan":       {func(s stage) { s.wantNoWrite(s.restartEmpty(blog)) }, stated},
		"it is moving out":      {func(s stage) { s.sync(shop.Config("name: next")) }, stated},
		"another states them":   {func(s stage) { s.sync(blog.Config(sizes...), shop) }, stated},
		"the other stops too": {func(s stage) {
			s.sync(blog.Config(sizes...), shop)
			s.sync(blog)
		}, before},
		"they were changed first": {func(s stage) {
			s.sync(shop.Config("name: web", "memory: 512"))
			s.sync(shop)
		}, before},
		"an operator has set one since": {func(s stage) {
			s.Edit(func(p *edgelbclient.Pool) { p.Mem = 3000 })
			s.sync(shop)
		}, "2 3000 3"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.Put(handMade)
			s.sync(big, blog)
			s.wantSizes(stated)
			c.change(s)
			s.wantSizes(c.want)
		})
	}
}

func TestStatingWhatAPoolHasDoesNotMakeItOurs(t *testing.T) {
	s := newStage(t)
	s.Put(handMade)
	shop := scene.Ingress("shop", "h.test / a")
	s.sync(shop)
	s.wantNoWrite(s.sync(shop.Config("name: web", "memory: 2048")))
	s.wantNoWrite(s.sync(shop))
}

func TestSizeThatAnotherClusterSetsIsNotFoughtOver(t *testing.T) {
	s := newStage(t)
	s.Put(handMade)
	s.Edit(func(p *edgelbclient.Pool) {
		p.HAProxy.Backends[0].MiscStrs = []string{"# sets memory 2048 over 128 # edgesync other:ns:blog:Ingress"}
	})
	shop := scene.Ingress("shop", "h.test / a").Config("name: web", "memory: 512", "size: 4")
	s.sync(shop)
	s.wantSizes("2 2048 4")
	s.wantProblems(shop, "PoolMismatch")

	s.Edit(func(p *edgelbclient.Pool) { p.HAProxy.Backends[0].MiscStrs = nil })
	s.Sync()
	s.wantSizes("2 512 4")
}

func TestRollbackRestoresTheSizesThatObjectsSet(t *testing.T) {
	s := newStage(t)
	shop := scene.Ingress("shop", "h.test / a")
	s.sync(shop.Config("name: web", "size: 2"))
	old := s.Pool("web")
	s.sync(shop.Config("name: web", "memory: 512"))
	s.wantSizes("0.1 512 1")
	rollBack(t, s.Scene, old)
	s.wantSizes("0.1 128 2")
	decide(s.Scene, events.Resume, nil)
	s.wantSizes("0.1 512 1")
}

func TestRemovingTheLastCloudLoadBalancer(t *testing.T) {
	s := newStage(t)
	shop := scene.Ingress("shop", "h.test / a")
	s.sync(clouded(shop, "lb", "shop:http"))
	s.restartEmpty(shop.Config("name: cloud"))
	if text := s.Text("cloud"); strings.Contains(text, "elbs") {
		t.Errorf("the pool is %s", text)
	}
}

func TestAnOperatorsCloudLoadBalancerStays(t *testing.T) {
	s := newStage(t)
	shop := scene.Ingress("shop", "h.test / a")
	s.sync(clouded(shop, "lb", "shop:http"))
	s.Put(strings.Replace(s.Text("cloud"), `"elbs":[`,
		`"elbs":[{"name":"ops","type":"NLB","listeners":[{"port":81,"linkFrontend":"c:ns:shop:http"}]},`, 1))
	s.Sync()
	s.wantBalancers("ops", "lb")
}

func (s stage) wantTLS(want bool) {
	s.t.Helper()
	if options := s.Backend(shopBackend).Services[0].Endpoint.MiscStr; strings.Contains(options, "ssl") != want {
		s.t.Errorf("the server has %q, want TLS: %t", options, want)
	}
}

func TestBackendTLSGoesWithTheSettingThatTurnedItOn(t *testing.T) {
	shop := scene.Ingress("shop", "h.test / a")
	secure := spec(services[0], func(s *events.Service) { s.Ports[0].AppProtocol = "https" })
	t.Run("an annotation", func(t *testing.T) {
		s := newStage(t)
		s.sync(shop.Annotate(backendProtocol, "https"))
		s.wantTLS(true)
		s.restartEmpty(shop)
		s.wantTLS(false)
	})
	t.Run("appProtocol, of a Service that was missing meanwhile", func(t *testing.T) {
		s := newStage(t)
		s.sync(secure, shop)
		s.remove(secure)
		s.sync(services[0])
		s.wantTLS(false)
	})
	t.Run("what dklb found stays", func(t *testing.T) {
		s := newStage(t)
		s.sync(shop)
		s.foundTLS()
		s.wantNoWrite(s.sync(shop.Annotate(backendProtocol, "https")))
		s.wantNoWrite(s.sync(shop))
		s.wantTLS(true)
	})
}

// foundTLS leaves the first server of shopBackend as dklb's probe would.
func (s stage) foundTLS() {
	s.Edit(func(p *edgelbclient.Pool) {
		for _, b := range p.HAProxy.Backends {
			if b.Name == shopBackend {
				b.Services[0].Endpoint.MiscStr = "check-ssl ssl verify none"
			}
		}
	})
}
