package plan_test

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

var privatePool = strings.Replace(handMade, `"count":3`, `"role":"*","virtualNetworks":[{"name":"dcos"}],"count":3`, 1)

func TestLostPoolReturnsAsTheLogHasIt(t *testing.T) {
	s := newStage(t)
	s.Put(privatePool)
	shop, blog := scene.Ingress("shop", "h.test / a"), scene.Ingress("blog", "b.test / b")
	s.sync(shop.Config("name: web", "role: slave_public"), blog)
	s.sync(blog.Paused())
	want := s.Text("web")

	s.EdgeLB.Delete("web")
	s.Sync()
	if got := s.Text("web"); got != want {
		t.Errorf("the pool is\n%s\nwant\n%s", got, want)
	}
}

func TestLostPoolDoesNotSendToANodePortThatHasPassedOn(t *testing.T) {
	s := newStage(t)
	shop, blog := scene.Ingress("shop", "h.test / a"), scene.Ingress("blog", "b.test / b")
	s.sync(shop, blog)
	s.sync(shop.Config("name: web", "strategies: {creation: Never}"), blog.Paused())
	s.EdgeLB.Delete("web")
	s.Sync()
	s.wantPools()

	s.sync(scene.NodePort("b", 30009), scene.NodePort("other/thief", 30002), shop)
	if b := s.Backend("c:ns:blog:b:80"); b == nil || !strings.HasPrefix(b.Services[0].Endpoint.MiscStr, "disabled") {
		t.Errorf("the pool is %s", s.Text("web"))
	}
}

func TestLostPoolWithARedactedValueDoesNotReturn(t *testing.T) {
	for name, edit := range map[string]func(*edgelbclient.Pool){
		"a variable": func(p *edgelbclient.Pool) { p.EnvironmentVariables = map[string]string{"KEY": "hunter2"} },
		"a line":     func(p *edgelbclient.Pool) { p.HAProxy.Backends[0].MiscStrs = []string{"stats auth ops:hunter2"} },
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.Put(privatePool)
			s.Edit(edit)
			shop := scene.Ingress("shop", "h.test / a")
			s.sync(shop)
			s.EdgeLB.Delete("web")
			s.Sync()
			s.wantPools()
			s.wantProblems(shop, "TranslationError")
			if status, _ := s.State.Status(shop.Ref); status.Write != model.LeaveAddresses {
				t.Error("its addresses, which tell a replica with no record of the pool, are taken away")
			}

			s.Put(privatePool)
			s.Sync()
			s.wantRoutes(80, "h.test/", "shop:a")
			s.wantProblems(shop)
		})
	}
}

func TestLostPoolIsForgottenWithItsLastObject(t *testing.T) {
	s := newStage(t)
	s.Put(privatePool)
	shop := scene.Ingress("shop", "h.test / a")
	s.sync(shop.Config("name: web", "strategies: {creation: Never}"))
	s.EdgeLB.Delete("web")
	s.Sync()
	s.remove(shop)
	if pools := s.State.Pools(); len(pools) > 0 || s.State.NodePortInUse(30001) {
		t.Errorf("the fold still has %q", pools)
	}
	s.sync(shop)
	s.wantRoutes(80, "h.test/", "shop:a", "crm.test/", "")
}

// listed starts an empty log, whose first list finds objects that have addresses.
func (s stage) listed(objects ...scene.Object) {
	s.LoseStore()
	s.Apply(services...)
	for _, o := range objects {
		o.UID = "listed"
		o.Addressed = true
		s.Record(events.Event{Type: events.ObjectAdded, Object: &o.Object, Via: events.ViaList})
	}
	s.Sync()
}

func TestPoolThatIsLostWithTheStoreDoesNotReturnInPublic(t *testing.T) {
	shop := scene.Ingress("shop", "h.test / a").Config("name: web", "role: slave_public")
	for name, c := range map[string]struct {
		then  func(stage)
		pools []string
	}{
		"the object is edited":   {func(s stage) { s.sync(scene.Ingress("shop", "h.test / b")) }, nil},
		"another asks for it":    {func(s stage) { s.sync(scene.Ingress("blog", "b.test / b")) }, nil},
		"it names another":       {func(s stage) { s.sync(shop.Config("name: next")) }, []string{"next"}},
		"it asks for privacy":    {func(s stage) { s.sync(shop.Config("name: web", `role: "*"`)) }, []string{"web"}},
		"an operator creates it": {func(s stage) { s.Put(privatePool); s.Sync() }, []string{"web"}},
		"the object is made anew": {func(s stage) {
			s.remove(shop)
			s.sync(shop)
		}, []string{"web"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStage(t)
			s.listed(shop)
			s.wantPools()
			s.wantProblems(shop, "TranslationError")
			if status, _ := s.State.Status(shop.Ref); status.Write != model.LeaveAddresses {
				t.Error("its addresses, which tell the next replica, are taken away")
			}
			c.then(s)
			s.wantPools(c.pools...)
		})
	}
}

func TestAddressesFromAKnownPoolKeepNoPoolFromBeingCreated(t *testing.T) {
	s := newStage(t)
	shop := scene.Ingress("shop", "h.test / a")
	s.sync(shop)
	s.listed(shop.Config("name: next"), scene.Balancer("db", 5432, 31001).Config())
	if pools := s.EdgeLB.PoolNames(); len(pools) != 3 {
		t.Errorf("the pools are %q, want the old one, the next and a generated one", pools)
	}
}
