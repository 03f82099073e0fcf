package e2e

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

// checkVerdicts requires that the instances were only ever found in these states.
func (e *env) checkVerdicts(allowed ...events.RolloutState) {
	e.t.Helper()
	for _, event := range e.log() {
		if event.Rollout != nil && !slices.Contains(allowed, event.Rollout.State) {
			e.t.Errorf("event %d has the verdict %+v", event.Seq, *event.Rollout)
		}
		if event.Intent != nil && event.Intent.Probe {
			e.t.Errorf("write %d holds changes back", event.Seq)
		}
	}
	e.checkTainted()
}

func TestSomeInstancesInTroubleCauseNoRollback(t *testing.T) {
	t.Parallel()
	refuse, silent := standin.Quirk{Refuse: true}, standin.Quirk{Unreachable: true}
	for name, c := range map[string]struct {
		quirks []standin.Quirk
		want   events.Rollout
	}{
		"one refuses":                {[]standin.Quirk{{}, refuse}, events.Rollout{State: events.Partial, Running: 1, Refusing: 1}},
		"one refuses, one is silent": {[]standin.Quirk{silent, refuse}, events.Rollout{State: events.Partial, Refusing: 1}},
		"all are silent":             {[]standin.Quirk{silent, silent}, events.Rollout{State: events.Unreachable}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t, setup{edgeLB: standin.Options{FollowCount: true}, allowConfigErrors: true})
			e.putSharedPool(2)
			web := service{name: "web"}
			e.apply(web, site("store", "edge", web))
			e.run(shortGrace, quickResync)
			e.waitLive("store", web)

			head := e.head()
			for i, q := range c.quirks {
				e.setQuirk(i, q)
			}
			e.apply(site("next", "edge", web))
			// On a busy machine, a verdict can come before Edge-LB or a sound instance is done.
			e.eventually(fmt.Sprintf("the verdict %+v, with an instance's address", c.want), func(context.Context) error {
				got := e.waitRollout(head, c.want.State)
				countsMatch := got.Instances == 2 && got.Running == c.want.Running && got.Refusing == c.want.Refusing
				if !countsMatch || !strings.Contains(got.Reason, "instance 127.") {
					return fmt.Errorf("it is %+v", got)
				}
				return nil
			})
			check := e.noWrites()
			e.waitResyncs()
			e.checkAnswer("edge", "http://next.test/", web.label())

			for i := range c.quirks {
				e.setQuirk(i, standin.Quirk{})
			}
			e.waitRollout(head, events.InSync)
			check("with some instances in trouble")
			e.checkVerdicts(events.InSync, events.Partial, events.Unreachable)
		})
	}
}

func TestReloadUnderWayIsNeitherLiveNorRefused(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{edgeLB: standin.Options{FollowCount: true}})
	e.putSharedPool(2)
	web, next := service{name: "web"}, service{name: "next"}
	e.apply(web, next, site("store", "edge", web))
	e.run("--reload-grace=1h", quickResync)
	e.waitLive("store", web)
	stillPublished := func(after events.Seq) {
		t.Helper()
		e.waitRollout(after, events.Published)
		e.waitRequests(2, http.MethodGet, "/v2/pools/edge/lbconfig")
		e.waitRollout(after, events.Published)
	}

	// While Edge-LB has not rendered the write, the instances agree with it.
	head := e.head()
	e.EdgeLB.SetRenderDelay(time.Hour)
	e.setQuirk(0, standin.Quirk{Late: time.Hour})
	e.setQuirk(1, standin.Quirk{Late: time.Hour})
	e.apply(site("store", "edge", next))
	stillPublished(head)
	first, _, _ := strings.Cut(e.output("why", "http://store.test/"), "\n")
	if !containsAll(first, "cannot be told for sure", "goes to Service/shop/web") {
		t.Errorf("why starts with %q", first)
	}
	e.EdgeLB.SetRenderDelay(0)
	e.setQuirk(0, standin.Quirk{})
	stillPublished(head)
	e.setQuirk(1, standin.Quirk{})
	e.waitRollout(head, events.InSync)
	e.checkVerdicts(events.InSync)

	head = e.head()
	e.waitRequests(2, http.MethodGet, "/v2/pools/edge/lbconfig")
	if now := e.head(); now != head {
		t.Errorf("an idle daemon has appended %d events", now-head)
	}
}

func TestRelaunchUnderWayTaintsNobody(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true, edgeLB: standin.Options{FollowCount: true, RelaunchTime: 2 * time.Second}})
	e.putSharedPool(3)
	web := service{name: "web"}
	e.apply(web, site("store", "edge", web))
	// The three turns together take longer than one grace.
	e.run("--reload-grace=4s")
	e.waitLive("store", web)

	head, secret := e.head(), newSecret(t, "store", "store.test")
	e.apply(secret, secured(site("store", "edge", web), secret))
	e.waitRollout(head, events.InSync)
	e.checkCertificate("edge", "store.test", secret, web)
	e.checkRelaunches("edge", 1)
	e.checkVerdicts(events.InSync)
}

func TestNoReloadGraceSwitchesTheChecksOff(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	if out := e.runRefused("--reload-grace=-1s"); !strings.Contains(out, "--reload-grace") {
		t.Errorf("the error does not name the flag: %s", out)
	}
	web := service{name: "web"}
	e.apply(web, site("store", "edge", web))
	e.run("--reload-grace=0", quickResync)
	e.waitAnswer("edge", "http://store.test/", web.label())
	e.waitResyncs()
	if n := e.requests(http.MethodGet, "/v2/pools/edge/lbconfig"); n > 0 {
		t.Errorf("the config was asked for %d times", n)
	}
}

func TestOutageIsMetWithFewRequests(t *testing.T) {
	t.Parallel()
	const outage, mostRequests = 10 * time.Second, 40
	e := newEnv(t, setup{})
	web := service{name: "web"}
	// It begins just after the creation, when addresses and a verdict are wanted.
	e.EdgeLB.OnRequest(func(r standin.Request) {
		if strings.HasSuffix(r.Path, "/metadata") {
			e.EdgeLB.SetOutage(true)
			e.EdgeLB.OnRequest(nil)
		}
	})
	e.run("--min-write-interval=500ms")
	e.apply(web, site("store", "edge", web))
	e.waitRequests(1, http.MethodGet, "/v2/pools/edge/metadata")

	const changes = 20
	start, tick := time.Now(), time.NewTicker(outage/changes)
	defer tick.Stop()
	for _, s := range sites(changes, web) {
		e.apply(s)
		<-tick.C
	}
	e.EdgeLB.SetOutage(false)
	ended := time.Now()
	e.checkSites(changes, web.label(), "")
	converged := time.Since(ended)
	e.waitLive("store", web)

	during := slices.DeleteFunc(e.EdgeLB.Requests(), func(r standin.Request) bool { return r.Time.Before(start) || r.Time.After(start.Add(outage)) })
	t.Logf("%d requests in the outage, and %s to converge", len(during), converged)
	if len(during) > mostRequests {
		t.Errorf("that is more than %d requests", mostRequests)
	}
	e.checkTainted()
}
