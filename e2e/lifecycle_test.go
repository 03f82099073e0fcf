package e2e

import (
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func TestObjectsGoLiveFollowChangesAndLeave(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *env) {
		web, api := service{name: "web", nodePort: 30001}, service{name: "api", port: 8080, nodePort: 30002}
		db := service{name: "db", port: 5432, nodePort: 30003, pool: "data"}
		store := ingress{name: "store", pool: "edge", routes: []route{
			{host: "store.test", to: "web"},
			{host: "store.test", path: "/api", to: "api:main"},
			{host: "*.store.test", to: "api:8080"},
		}}
		e.run()
		e.apply(web, api, db, store)
		e.waitAnswer("edge", "http://store.test/", web.label())
		e.waitAnswer("edge", "http://store.test/api/cart", api.label())
		e.waitAnswer("edge", "http://eu.store.test/", api.label())
		e.waitAnswer("data", "tcp://:5432", db.label())
		e.checkAnswer("edge", "http://store.test/apiary", web.label())
		e.checkAnswer("edge", "http://store.test:80/api", api.label())
		e.checkAnswer("edge", "http://a.b.store.test/", "503")
		e.waitAddresses(store.ref(), e.poolAddresses("edge")...)
		e.waitAddresses(db.ref(), e.poolAddresses("data")...)

		store.routes[1].path = "/v2"
		e.apply(store)
		e.waitAnswer("edge", "http://store.test/v2/cart", api.label())
		e.checkAnswer("edge", "http://store.test/api/cart", web.label())

		db.nodePort = 30004
		e.apply(db)
		e.waitLogged(0, events.ObjectChanged, db.ref())
		e.waitIdle()
		e.waitAnswer("data", "tcp://:5432", db.label())

		e.remove(store)
		e.waitPools("data")
		e.checkAnswer("data", "tcp://:5432", db.label())
		e.remove(db)
		e.waitPools()
		if n := e.EdgeLB.Relaunches("edge"); n != 0 {
			t.Errorf("changing routes relaunched the pool %d times", n)
		}
	})
}

func TestObjectWithoutConfigGetsAPoolOfItsOwn(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	db := service{name: "db", port: 5432, loadBalancer: true}
	e.apply(db)
	e.run()
	e.waitIdle()
	generatedName := regexp.MustCompile(`^dev--kubernetes01--[a-z0-9]{5}$`)
	pools := e.status().Pools
	if len(pools) != 1 || !generatedName.MatchString(pools[0].Name) {
		t.Fatalf("the pools are %v, want one whose name matches %s", pools, generatedName)
	}
	e.waitAnswer(pools[0].Name, "tcp://:5432", db.label())
	e.remove(db)
	e.waitPools()
}

func ingressClass(name, controller string, isDefault bool) object {
	class := &networkingv1.IngressClass{Spec: networkingv1.IngressClassSpec{Controller: controller}}
	class.APIVersion, class.Kind, class.Name = "networking.k8s.io/v1", "IngressClass", name
	if isDefault {
		class.Annotations = map[string]string{networkingv1.AnnotationIsDefaultIngressClass: "true"}
	}
	return typed(class)
}

func TestIngressClassDecidesWhatIsOurs(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	web := service{name: "web"}
	named, foreign, early, late := site("named", "edge", web), site("foreign", "edge", web), site("early", "edge", web), site("late", "edge", web)
	named.className, foreign.className = "public", "nginx"
	early.classless, late.classless = true, true
	otherDB := service{name: "other-db", port: 5432, pool: "other", edit: func(s *corev1.Service) {
		s.Spec.LoadBalancerClass = new("example.com/metal")
	}}
	ourDB := service{name: "our-db", port: 5432, pool: "edge", edit: func(s *corev1.Service) {
		s.Spec.LoadBalancerClass = new(events.Controller)
	}}
	e.apply(ingressClass("public", events.Controller, false), ingressClass("nginx", "example.com/nginx", false))
	e.apply(web, named, foreign, early, otherDB, ourDB)
	e.run()
	e.waitAnswer("edge", "http://named.test/", web.label())
	e.waitAnswer("edge", "tcp://:5432", ourDB.label())
	e.waitIdle()
	e.waitPools("edge")
	e.checkAnswer("edge", "http://foreign.test/", "503")
	e.checkAnswer("edge", "http://early.test/", "503")

	// The server stamps a default class only on Ingresses that come after it.
	e.apply(ingressClass("public", events.Controller, true), late)
	e.waitAnswer("edge", "http://early.test/", web.label())
	e.waitAnswer("edge", "http://late.test/", web.label())
	e.checkAnswer("edge", "http://foreign.test/", "503")
	e.waitAddresses(late.ref(), e.poolAddresses("edge")...)
	e.waitAddresses(foreign.ref())
	e.waitAddresses(otherDB.ref())

	e.kill()
	named.className = "nginx"
	e.apply(named)
	e.run()
	e.waitAnswer("edge", "http://named.test/", "503")
	e.checkAnswer("edge", "http://late.test/", web.label())

	e.remove(ingressClass("public", events.Controller, true), ourDB)
	e.waitPools()
}

func TestOurClassNeedsNoIngressClass(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	web := service{name: "web"}
	implied := site("implied", "edge", web)
	implied.className = "edgelb"
	e.apply(web, implied, site("annotated", "edge", web))
	e.run()
	e.waitAnswer("edge", "http://implied.test/", web.label())

	theirs := ingressClass("edgelb", "example.com/other", false)
	e.apply(theirs)
	e.waitAnswer("edge", "http://implied.test/", "503")
	e.checkAnswer("edge", "http://annotated.test/", web.label())
	e.remove(theirs)
	e.waitAnswer("edge", "http://implied.test/", web.label())
	e.waitIdle()

	unwritten := e.noWrites()
	e.apply(rawManifest(e.output("manifests", "--rbac-only", "--name=class", "--user=class", "--kubernetes-version", e.Cluster.Version(),
		"--edgelb-host=127.0.0.1:1", "--dcos-url=http://127.0.0.1:1")))
	class := events.Ref{Kind: events.KindIngressClass, Name: "edgelb"}
	e.waitLogged(e.waitLogged(0, events.ObjectDeleted, class).Seq, events.ObjectAdded, class)
	e.waitIdle()
	unwritten("when the printed IngressClass came")
	e.checkAnswer("edge", "http://implied.test/", web.label())
}

func TestLeavingTheClassWhileDownIsARemoval(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(_ *testing.T, e *env) {
		web, db := service{name: "web"}, service{name: "db", port: 5432, pool: "data"}
		stays, leaves := site("stays", "edge", web), site("leaves", "edge", web)
		e.apply(web, db, stays, leaves)
		e.run()
		e.waitAnswer("edge", "http://leaves.test/", web.label())
		e.waitAddresses(leaves.ref(), e.poolAddresses("edge")...)
		e.waitAddresses(db.ref(), e.poolAddresses("data")...)

		e.kill()
		leaves.annotations = map[string]string{classAnnotation: "nginx"}
		db.edit = func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeNodePort }
		e.apply(leaves, db)
		e.run()
		e.waitAnswer("edge", "http://leaves.test/", "503")
		e.checkAnswer("edge", "http://stays.test/", web.label())
		e.waitPools("edge")
		e.waitAddresses(leaves.ref())
		e.waitAddresses(db.ref())
	})
}
