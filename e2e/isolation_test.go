package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func TestGuarantee6RefusedChangeHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	const burst, bad, mostWrites = 100, 61, 14
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes, allowRefusedWrites: true})
	web, next := service{name: "web"}, service{name: "next"}
	guilty := site("site-61", "edge", web)
	e.refuseWord("poison")
	e.apply(web, next, guilty, site("site-03", "edge", web), site("bystander", "edge", web))
	e.run()
	e.waitLive("site-61", web)
	e.stop()

	before := len(e.EdgeLB.Writes())
	e.apply(sites(burst, next, bad)...)
	e.run()
	e.checkSites(burst, next.label(), web.label(), bad)
	e.waitEvent(guilty.ref(), "Tainted", "no poison here")
	e.waitIdle()
	n := len(e.EdgeLB.Writes()) - before
	t.Logf("%d changes took %d writes", burst, n)
	if n > mostWrites {
		t.Errorf("that is more than %d", mostWrites)
	}

	check := e.noWrites()
	e.kill()
	e.run(quickResync)
	e.waitResyncs()
	check("after a restart")
	e.checkAnswer("edge", "http://site-61.test/", web.label())

	e.apply(site("site-61", "edge", next))
	e.waitAnswer("edge", "http://site-61.test/", next.label())
	e.checkTainted(guilty.ref())
	e.checkNoRouteLost()
}

func TestEachOfSeveralRefusedChangesIsFound(t *testing.T) {
	t.Parallel()
	const burst = 12
	for name, c := range map[string]struct {
		exists bool
		bad    []int
	}{
		"in a pool that exists": {true, []int{2, 9}},
		"in a new pool":         {false, []int{0, 9}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t, setup{allowRefusedWrites: true})
			if c.exists {
				e.putSharedPool(1)
			}
			web := service{name: "web"}
			all := sites(burst, web, c.bad...)
			first, second := all[c.bad[0]].(ingress).ref(), all[c.bad[1]].(ingress).ref()
			e.refuseWord("poison")
			e.apply(append(all, web)...)
			e.run()
			e.waitTold(first, "Tainted", "no poison here")
			e.waitTold(second, "Tainted", "no poison here")
			e.checkSites(burst, web.label(), "503", c.bad...)
			e.checkTainted(first, second)
			e.checkNoRouteLost()
		})
	}
}

func TestUnmanagedPartThatEdgeLBRefusesTaintsNobody(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{allowRefusedWrites: true})
	e.putSharedPool(1)
	e.setWikiLines("# poison")
	e.refuseWord("poison")
	web := service{name: "web"}
	e.apply(append(sites(4, web), web)...)
	e.run(quickResync)
	e.waitTold(events.Ref{}, "UnmanagedFault", "no poison here")

	e.setWikiLines()
	e.checkSites(4, web.label(), "")
	e.waitIdle()
	e.checkTainted()
	if status := e.output("status"); strings.Contains(status, "UnmanagedFault") {
		t.Errorf("the mended fault is still reported:\n%s", status)
	}
}

func TestUnmanagedPartThatHAProxyRefusesTaintsNobody(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{edgeLB: standin.Options{FollowCount: true}, allowConfigErrors: true})
	e.putSharedPool(2)
	web := service{name: "web"}
	e.apply(web, site("store", "edge", web))
	e.run(shortGrace, quickResync)
	e.waitLive("store", web)

	e.setWikiLines("no-such-directive")
	e.apply(site("innocent", "edge", web))
	e.waitTold(events.Ref{}, "UnmanagedFault", "refuse the HAProxy config")
	e.checkAnswer("edge", "http://store.test/", web.label())

	e.waitIdle()
	e.setWikiLines()
	e.waitLive("innocent", web)
	e.checkTainted()
	e.eventually("the fault to be forgotten", func(context.Context) error {
		if status := e.output("status"); strings.Contains(status, "UnmanagedFault") {
			return fmt.Errorf("the status is:\n%s", status)
		}
		return nil
	})
}

// An operator's server tracks one of ours, whose name has the node port in it.
// Edge-LB takes a change of that port, and HAProxy does not.
func TestChangeThatHAProxyRefusesIsBackedOut(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{edgeLB: standin.Options{FollowCount: true}, allowConfigErrors: true})
	e.putSharedPool(2)
	web, tracked := service{name: "web"}, service{name: "tracked", nodePort: 31001}
	guilty := site("site-01b", "edge", tracked)
	e.apply(web, tracked, guilty, site("store", "edge", web))
	e.run(shortGrace, quickResync)
	e.waitLive(guilty.name, tracked)

	backends := e.livePool("edge").HAProxy.Backends
	backend := backends[slices.IndexFunc(backends, func(b edgelbclient.Backend) bool { return b.Services[0].Endpoint.Port == tracked.nodePort })]
	head := e.head()
	e.setWikiLines(fmt.Sprintf("server shadow 127.0.0.1:1 track %s/containerip_%s_%d", backend.Name, e.Node.IP(), tracked.nodePort))
	e.waitRollout(head, events.InSync)
	e.stop()

	tracked.nodePort++
	e.apply(append(sites(3, web), tracked)...)
	e.run(shortGrace, quickResync)
	e.waitTold(guilty.ref(), "Tainted", "every instance")
	e.checkSites(3, web.label(), "")
	if errs := e.EdgeLB.ConfigErrors(); len(errs) == 0 || !containsAll(errs[0].Error(), "HAProxy refuses", "track") {
		t.Errorf("HAProxy's complaints are %v", errs)
	}

	e.apply(site("later", "edge", web))
	e.waitLive("later", web)
	e.checkAnswer("edge", "http://store.test/", web.label())
	e.checkTainted(guilty.ref())
	for n, w := range e.EdgeLB.Writes() {
		if w.Method != http.MethodPut || !containsAll(string(w.Body), "store[.]test", "site-01b[.]test", "wiki.corp") {
			t.Errorf("write %d lacks a route that was live: %s %s", n, w.Method, w.Body)
		}
	}
}
