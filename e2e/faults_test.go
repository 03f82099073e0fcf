package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

func TestUnreachableEdgeLBIsWaitedOut(t *testing.T) {
	t.Parallel()
	onReads := func(f standin.Fault) func(*standin.Server) func() {
		f.Method, f.Times = http.MethodGet, -1
		return func(s *standin.Server) func() { return s.Inject(f) }
	}
	for name, begin := range map[string]func(*standin.Server) (end func()){
		"404 in text":         onReads(standin.Fault{Status: http.StatusNotFound, Body: "Service not found."}),
		"404 in HTML":         onReads(standin.Fault{Status: http.StatusNotFound, ContentType: "text/html", Body: "<h1>Not Found</h1>"}),
		"login page with 200": onReads(standin.Fault{Status: http.StatusOK, ContentType: "text/html", Body: "<h1>Log in</h1>"}),
		"outage": func(s *standin.Server) func() {
			s.SetOutage(true)
			return func() { s.SetOutage(false) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t, setup{})
			web, next := service{name: "web"}, service{name: "next"}
			leaves := site("leaves", "edge", web)
			e.apply(web, next, leaves, site("store", "edge", web))
			e.run("--resync-period=1h")
			e.waitAnswer("edge", "http://store.test/", web.label())
			e.waitIdle()

			check, end := e.noWrites(), begin(e.EdgeLB)
			e.remove(leaves)
			e.apply(site("store", "edge", next))
			e.waitState("edge", "failing")
			check("unable to read the pool")
			e.checkAnswer("edge", "http://store.test/", web.label())

			end()
			e.waitAnswer("edge", "http://store.test/", next.label())
			e.waitAnswer("edge", "http://leaves.test/", "503")
			e.waitIdle()
		})
	}
}

func TestFailedWriteIsRepeatedOnlyIfItHadNoEffect(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		fault standin.Fault
		sent  int
	}{
		"500 after the effect":     {standin.Fault{AfterEffect: true}, 1},
		"hang-up after the effect": {standin.Fault{AfterEffect: true, Drop: true}, 1},
		"500 with no effect":       {standin.Fault{}, 2},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t, setup{})
			for _, c.fault.Method = range []string{http.MethodPost, http.MethodPut, http.MethodDelete} {
				e.EdgeLB.Inject(c.fault)
			}
			web, next := service{name: "web"}, service{name: "next"}
			e.apply(web, next, site("store", "edge", web))
			e.run()
			e.waitAnswer("edge", "http://store.test/", web.label())
			e.apply(site("store", "edge", next))
			e.waitAnswer("edge", "http://store.test/", next.label())
			e.remove(site("store", "edge", next))
			e.waitPools()
			e.waitIdle()

			for method, path := range map[string]string{http.MethodPost: "/v2/pools", http.MethodPut: "/v2/pools/edge", http.MethodDelete: "/v2/pools/edge"} {
				if n := e.requests(method, path); n != c.sent {
					t.Errorf("%s was sent %d times, want %d", method, n, c.sent)
				}
			}
			applied := 0
			for _, event := range e.log() {
				if event.Type == events.WriteSettled && event.Outcome.Result == events.Applied {
					applied++
				}
			}
			if applied != 3 {
				t.Errorf("the log has %d applied writes, want 3", applied)
			}
		})
	}
}

func TestV1PoolOfTheSameNameIsLeftAlone(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	e.EdgeLB.AddV1Pool("legacy")
	before := e.pool("legacy")
	web := service{name: "web"}
	blocked := site("blocked", "legacy", web)
	e.apply(web, blocked, site("store", "edge", web))
	e.run(quickResync)
	e.waitAnswer("edge", "http://store.test/", web.label())
	e.waitState("legacy", "failing")
	if status := e.output("status", "legacy"); !strings.Contains(status, "V1") {
		t.Errorf("the status does not name the cause:\n%s", status)
	}

	e.remove(blocked)
	e.waitLogged(0, events.ObjectDeleted, blocked.ref())
	e.waitResyncs()
	if after := e.pool("legacy"); after != before {
		t.Errorf("the V1 pool is now %s, was %s", after, before)
	}
}

func TestHangingPoolHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	lift := e.EdgeLB.Inject(standin.Fault{Method: http.MethodPost, Pool: "stuck", Hang: true, Times: -1})
	web := service{name: "web"}
	e.apply(web, site("stuck", "stuck", web))
	e.run()
	e.waitLogged(0, events.WriteIntended, events.Ref{})
	e.apply(site("store", "edge", web))
	e.waitAnswer("edge", "http://store.test/", web.label())
	e.waitPools("edge")
	lift()
	e.waitAnswer("stuck", "http://stuck.test/", web.label())
}

func TestBurstFoldsIntoFewWrites(t *testing.T) {
	t.Parallel()
	const burst = 40
	e := newEnv(t, setup{})
	web := service{name: "web"}
	// With so long an interval, only a first change can go out at all.
	e.run("--min-write-interval=1h")
	e.apply(web, site("first", "edge", web))
	e.waitAnswer("edge", "http://first.test/", web.label())
	var last ingress
	for n := range burst {
		last = site(fmt.Sprintf("site-%d", n), "edge", web)
		e.apply(last)
	}
	e.waitLogged(0, events.ObjectAdded, last.ref())
	e.waitState("edge", "pending")
	if n := len(e.EdgeLB.Writes()); n != 1 {
		t.Errorf("%d writes were sent within the interval, want 1", n)
	}

	e.stop()
	e.run()
	for n := range burst {
		e.waitAnswer("edge", fmt.Sprintf("http://site-%d.test/", n), web.label())
	}
	if n := len(e.EdgeLB.Writes()); n != 2 {
		t.Errorf("%d Ingresses took %d more writes, want 1", burst, n-1)
	}
}

func TestChangesDuringAWriteFoldIntoTheNext(t *testing.T) {
	t.Parallel()
	const burst = 40
	e := newEnv(t, setup{})
	web := service{name: "web"}
	lift := e.EdgeLB.Inject(standin.Fault{Method: http.MethodPost, AfterEffect: true, Hang: true})
	e.apply(web, site("first", "edge", web))
	e.run()
	e.waitPools("edge")
	var sites []object
	for n := range burst {
		sites = append(sites, site(fmt.Sprintf("site-%02d", n), "edge", web))
	}
	e.apply(sites...)
	e.waitLogged(0, events.ObjectAdded, sites[burst-1].(ingress).ref())
	lift()
	for n := range burst {
		e.waitAnswer("edge", fmt.Sprintf("http://site-%02d.test/", n), web.label())
	}
	// On a slow machine the daemon may give up on the answer mid-burst.
	if n := len(e.EdgeLB.Writes()); n > burst/8 {
		t.Errorf("%d Ingresses took %d writes", burst, n)
	}
}
