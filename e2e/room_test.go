package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

// bulky returns an Ingress that takes about 140 bytes in Edge-LB for each path.
func bulky(name, pool string, to service, paths int) ingress {
	i := site(name, pool, to)
	for n := range paths {
		i.routes = append(i.routes, route{host: name + ".test", path: fmt.Sprint("/p", n), to: to.name})
	}
	return i
}

// fillStorage adds a hand-made pool that leaves about that many bytes of 1 MiB.
func (e *env) fillStorage(leave int) {
	e.t.Helper()
	e.putPool(fmt.Sprintf(`{"name":"ballast","count":0,"haproxy":{"stats":{"bindPort":0}},"environmentVariables":{"A":%q}}`,
		strings.Repeat("x", 1<<20-leave)))
}

func (e *env) checkNoTaints() {
	e.t.Helper()
	for _, event := range e.log() {
		if event.Type == events.OwnerTainted {
			e.t.Errorf("%s was tainted: %s", event.Object.Ref, event.Taint.Reason)
		}
	}
}

// checkWaits requires that status --wait times out on an object, for that reason.
func (e *env) checkWaits(ref events.Ref, reason string) {
	e.t.Helper()
	name := strings.ToLower(ref.String())
	timeout := time.Second
	e.eventually(fmt.Sprintf("status --wait to give %q for %s", reason, name), func(context.Context) error {
		timeout *= 2 // a busy daemon may need longer to read the manifests afresh
		out := e.command("status", "--wait", "--timeout", timeout.String(), "--object", name)
		if out.Code == 0 || !containsAll(out.Stderr, "is not live", reason) {
			return fmt.Errorf("it ends with %d and %q", out.Code, out.Stderr)
		}
		return nil
	})
}

func TestGuarantee6ObjectThatDoesNotFitHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{allowRefusedWrites: true})
	web, api := service{name: "web"}, service{name: "api"}
	old, stays, far := site("old", "edge", web), site("stays", "edge", web), site("far", "far", web)
	e.fillStorage(20_000)
	e.apply(web, api, old, stays, far, site("other", "far", web))
	e.run(quickResync)
	e.waitAnswer("edge", "http://old.test/", web.label())
	e.waitAnswer("far", "http://far.test/", web.label())

	big, bigFar := bulky("big", "edge", web, 300), bulky("other", "far", web, 300)
	e.apply(big, bigFar, site("small", "edge", web), site("stays", "edge", api))
	e.remove(old, far)
	e.waitAnswer("edge", "http://old.test/", "503")
	e.waitAnswer("far", "http://far.test/", "503")
	e.waitAnswer("edge", "http://stays.test/", api.label())
	e.waitAnswer("edge", "http://small.test/", web.label())
	e.checkAnswer("far", "http://other.test/", web.label())
	e.waitTold(big.ref(), "NoRoom", "ZooKeeper")
	e.checkWaits(big.ref(), "ZooKeeper")

	// It does not keep a pool from being created either.
	e.apply(bulky("a-big", "new", web, 300), site("z-small", "new", web))
	e.waitAnswer("new", "http://z-small.test/", web.label())

	e.EdgeLB.Delete("ballast")
	e.waitAnswer("edge", "http://big.test/p299", web.label())
	e.waitAnswer("new", "http://a-big.test/p299", web.label())
	e.checkNoTaints()
}

func TestServerErrorsForAnotherReasonBlameNobody(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	web := service{name: "web"}
	e.apply(web, site("old", "edge", web))
	e.run()
	e.waitAnswer("edge", "http://old.test/", web.label())

	lift := e.EdgeLB.Inject(standin.Fault{Method: http.MethodPut, Times: -1})
	e.apply(site("added", "edge", web), site("second", "edge", web))
	e.waitState("edge", "failing")
	lift()
	e.waitAnswer("edge", "http://added.test/", web.label())
	e.waitAnswer("edge", "http://second.test/", web.label())
	e.checkNoTaints()
	if log := e.output("log", "-o", "json"); strings.Contains(log, "NoRoom") {
		t.Errorf("an object was said to lack room:\n%s", log)
	}
}

func TestRollbackThatDoesNotFitFailsNoPool(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{allowRefusedWrites: true})
	web, api := service{name: "web"}, service{name: "api"}
	e.apply(web, api, bulky("big", "edge", web, 300))
	e.run(quickResync)
	e.waitAnswer("edge", "http://big.test/p299", web.label())
	e.waitIdle()
	rollback := "rollback edge --yes --reason test --to " + e.revision("edge").Revision
	e.apply(site("big", "edge", api))
	e.waitAnswer("edge", "http://big.test/p299", api.label())
	e.fillStorage(20_000)

	e.says(1, rollback, "does not fit", "--pools-size-limit")
	e.apply(site("next", "edge", api))
	e.waitAnswer("edge", "http://next.test/", api.label())

	// Where the limit is not known, the rollback waits like any other change.
	e.stop()
	e.run(quickResync, "--pools-size-limit=0")
	e.says(0, rollback, "Recorded")
	e.waitSays("pool edge: NoRoom")
	e.checkAnswer("edge", "http://big.test/p299", api.label())
	e.EdgeLB.Delete("ballast")
	e.waitAnswer("edge", "http://big.test/p299", web.label())
}

func TestGuardThatDoesNotFitIsReportedAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{allowRefusedWrites: true})
	web, api := service{name: "web"}, service{name: "api"}
	open := site("open", trafficPool, web)
	e.fillStorage(10_000)
	e.apply(web, api, open, site("other", trafficPool, web))
	e.run(quickResync)
	e.waitAnswer(trafficPool, "http://open.test/", web.label())

	big := bulky("open", trafficPool, web, 150)
	big.name, big.routes, big.annotations = "big", big.routes[1:], policy("allow-source-ranges", "127.8.0/16")
	e.apply(big)
	e.waitTold(open.ref(), "NoRoom", "restricted Ingresses")
	e.apply(site("other", trafficPool, api))
	e.waitAnswer(trafficPool, "http://other.test/", api.label())

	e.EdgeLB.Delete("ballast")
	e.waitAnswer(trafficPool, "http://open.test/p1", "403")
	e.checkNoTaints()
}
