package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

// quickRelaunch gives an instance six seconds to return.
const quickRelaunch = "--reload-grace=500ms"

func TestGuarantee6WhatNoAgentCanGiveIsRefusedBeforehand(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	web := service{name: "web"}
	e.apply(web, site("store", "edge", web))
	e.run()
	e.waitLive("store", web)

	grpc := service{name: "grpc", pool: "edge", port: 50051}
	ssh := service{name: "ssh", pool: "edge", port: 22}
	tiny := service{name: "tiny", pool: "edge", port: 5432, config: "memory: 1"}
	e.apply(grpc, ssh, tiny)
	e.waitTold(grpc.ref(), "PortConflict", "--agent-ports")
	e.waitTold(ssh.ref(), "PortConflict", "--agent-ports")
	e.waitTold(tiny.ref(), "TranslationError", "at least 32")
	e.checkRelaunches("edge", 0)
	e.checkAnswer("edge", "http://store.test/", web.label())
}

func TestGuarantee6FailedRelaunchIsBackedOut(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		instances int
		guilty    service
	}{
		"too much memory":             {1, service{name: "db", pool: "edge", port: 5432, config: "memory: 100000"}},
		"a port that the agents lack": {2, service{name: "db", pool: "edge", port: 20000}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			agents := standin.Agents{Ports: [][2]int{{1, 10000}}}
			e := newEnv(t, setup{edgeLB: standin.Options{FollowCount: true, Agents: agents}, allowConfigErrors: true})
			e.putSharedPool(c.instances)
			web := service{name: "web"}
			e.apply(web, site("store", "edge", web))
			e.run(quickRelaunch)
			e.waitLive("store", web)
			memory := e.livePool("edge").Mem

			e.apply(c.guilty, site("bystander", "edge", web))
			e.waitTold(c.guilty.ref(), "Tainted", "did not return")
			e.waitLive("bystander", web)
			e.checkAnswer("edge", "http://store.test/", web.label())
			e.checkTainted(c.guilty.ref())
			e.checkRelaunches("edge", 2)
			e.checkNoRouteLost()
			if got := e.livePool("edge").Mem; got != memory {
				t.Errorf("the pool has %d MB, want %d", got, memory)
			}
		})
	}
}

func TestRelaunchThatEdgeLBGivesNoAddressesForTaintsNobody(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	e.putSharedPool(1)
	web := service{name: "web"}
	e.apply(web, site("store", "edge", web))
	e.run(quickRelaunch)
	e.waitLive("store", web)

	head := e.head()
	e.EdgeLB.Inject(standin.Fault{Path: "/v2/pools/edge/metadata", Status: http.StatusGatewayTimeout, Times: -1})
	e.apply(service{name: "db", pool: "edge", port: 5432})
	e.waitRollout(head, events.Unreachable)
	if slices.ContainsFunc(e.log(), func(event events.Event) bool { return event.Intent != nil && event.Intent.Probe }) {
		t.Error("the relaunch was backed out")
	}
	e.checkRelaunches("edge", 1)
}

func TestRefusedChangeInAYoungPoolIsBackedOutAtOnce(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{allowConfigErrors: true})
	web := service{name: "web"}
	e.apply(web, site("store", "edge", web))
	// Twelve of these outlast the test's patience.
	e.run("--reload-grace=10s")
	e.waitLive("store", web)

	e.setQuirk(0, standin.Quirk{Refuse: true})
	e.apply(site("next", "edge", web))
	e.waitTold(events.Ref{}, "BackingOut", "new changes wait")
	e.setQuirk(0, standin.Quirk{})
	e.waitTold(site("next", "edge", web).ref(), "Tainted", "every instance")
	e.apply(site("later", "edge", web))
	e.waitLive("later", web)
	if status := e.output("status"); strings.Contains(status, "BackingOut") {
		t.Errorf("the search is still shown:\n%s", status)
	}
}
