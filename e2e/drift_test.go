package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
)

// misroute gives the rule of store.test another host, as an operator might.
func (e *env) misroute() {
	e.t.Helper()
	e.editByHand(func(p *edgelbclient.Pool) { p.HAProxy.Frontends[0].LinkBackend.Map[0].HostReg = "^meddled$" })
}

func (e *env) waitRepaired() {
	e.t.Helper()
	e.eventually("the hand edit to be undone", func(context.Context) error {
		if strings.Contains(e.pool("edge"), "meddled") {
			return errors.New("it is still there")
		}
		return nil
	})
}

func TestHandEditIsRecordedAndRepaired(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	web := service{name: "web"}
	e.apply(web, site("store", "edge", web))
	e.run(quickResync)
	e.waitLive("store", web)

	head, before := e.head(), e.livePool("edge")
	e.misroute()
	observed := e.waitLogged(head, events.PoolObserved, events.Ref{})
	if diff := e.command("diff", "edge", "--applied", "--from", fmt.Sprint(head), "--to", fmt.Sprint(observed.Seq)); !containsAll(diff.Stdout, "store.test", "meddled") {
		t.Errorf("the log does not show the edit:\n%s%s", diff.Stdout, diff.Stderr)
	}
	e.waitRepaired()
	e.waitLive("store", web)
	if !e.livePool("edge").Equal(before) {
		t.Errorf("the repaired pool is another: %s", e.pool("edge"))
	}
}

func TestPoolRemovedByHandComesBackAsItsStrategyAllows(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	web := service{name: "web"}
	once := site("once", "single", web)
	once.config = "strategies:\n  creation: Once\n"
	e.apply(web, once, site("store", "edge", web))
	e.run(quickResync)
	e.waitAnswer("single", "http://once.test/", web.label())
	e.waitLive("store", web)

	head := e.head()
	e.EdgeLB.Delete("single")
	e.EdgeLB.Delete("edge")
	e.waitRollout(head, events.InSync)
	e.checkAnswer("edge", "http://store.test/", web.label())
	e.waitResyncs()
	e.waitPools("edge")
}

func TestEndlessFightIsSlowedDownAndReported(t *testing.T) {
	t.Parallel()
	const rounds = 7 // two may be races, three are free, and then they wait
	e := newEnv(t, setup{})
	web := service{name: "web"}
	e.apply(web, site("store", "edge", web))
	e.run("--resync-period=200ms")
	e.waitLive("store", web)
	for range rounds {
		e.misroute()
		e.waitRepaired()
	}
	e.waitTold(events.Ref{}, "Contended", "edge")
	e.waitOutput(1, "write withheld")

	// A change in Kubernetes goes out, and takes the repair along.
	e.misroute()
	e.apply(site("next", "edge", web))
	e.waitAnswer("edge", "http://next.test/", web.label())
	e.checkAnswer("edge", "http://store.test/", web.label())
}
