package e2e

import (
	"testing"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func TestGuarantee6RenewalsAreGatheredWhileReloadsFlow(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true, kubernetes: tools.NewKubernetes})
	web, api := service{name: "web"}, service{name: "api"}
	secret, other := newSecret(t, "tls", "shop.test"), newSecret(t, "other", "leaves.test")
	shop, leaves := secured(site("shop", "edge", web), secret), secured(site("leaves", "edge", web), other)
	neighbour := site("neighbour", "edge", web)
	e.apply(web, api, secret, other, shop, leaves, neighbour)
	e.run("--min-relaunch-interval=1h")
	e.waitCertificate("edge", "shop.test", secret, web)

	first := newSecret(t, "tls", "shop.test")
	e.apply(first)
	e.waitCertificate("edge", "shop.test", first, web)

	// Reloads flow, also those of the object that waits, and so does a removal.
	e.apply(newSecret(t, "tls", "shop.test"), secured(site("shop", "edge", api), secret), site("neighbour", "edge", api))
	e.remove(leaves)
	e.waitAnswer("edge", "http://neighbour.test/", api.label())
	e.waitAnswer("edge", "http://shop.test/", api.label())
	e.waitAnswer("edge", "http://leaves.test/", "503")
	e.checkRelaunches("edge", 1)
	e.checkCertificate("edge", "shop.test", first, api)
	e.waitTold(shop.ref(), "RelaunchPending")
	e.waitTold(neighbour.ref(), "FrequentRelaunches", "shop/shop")
	e.checkWaits(shop.ref(), "--min-relaunch-interval")
}

func TestGatheredChangesShareOneRelaunchOnceTheLastIsOver(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	balancer := func(name string, port int) service { return service{name: name, pool: "edge", port: port} }
	first, second, third, fourth := balancer("first", 7001), balancer("second", 7002), balancer("third", 7003), balancer("fourth", 7004)
	e.apply(first)
	e.run("--min-relaunch-interval=3s")
	e.waitAnswer("edge", "tcp://:7001", first.label())

	e.EdgeLB.SetRelaunchTime(time.Hour)
	e.apply(second)
	e.waitOutput(1, "write settled", `"relaunch":true`)
	e.apply(third, fourth)
	e.waitTold(third.ref(), "RelaunchPending", "under way")
	e.checkRelaunches("edge", 1)

	e.EdgeLB.SetRelaunchTime(0)
	e.waitAnswer("edge", "tcp://:7003", third.label())
	e.waitAnswer("edge", "tcp://:7004", fourth.label())
	e.checkRelaunches("edge", 2)
}
