package notify

import (
	"errors"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func newPair(t *testing.T) (to *receiver, shared *configMap, leader, standby *rig) {
	to = newReceiver(t)
	shared = &configMap{data: map[string]string{}}
	leader, standby = newRig(t, to, shared), newRig(t, to, shared)
	leader.Add(events.Event{Type: events.LeadTaken, Leader: "m1"})
	standby.Add(events.Event{Type: events.LeadLeft, Leader: "m1", Reason: "m1 leads"})
	return to, shared, leader, standby
}

func TestSuccessorTellsOnlyWhatItsLeaderDidNot(t *testing.T) {
	to, _, leader, standby := newPair(t)
	leader.Add(breach("a"))
	leader.stepIn(quiet)
	to.expect(t, "breach: pool edge: a")
	standby.Add(breach("a"))
	standby.stepIn(standbyDelay)
	standby.restart()

	standby.Add(breach("a"), breach("b")) // the first is a recurrence
	standby.stepIn(longestBurst)
	to.expect(t)
	standby.Add(events.Event{Type: events.LeadTaken, Leader: "m2"})
	standby.stepIn(quiet)
	to.expect(t, "breach: pool edge: a", "breach: pool edge: b", `failover: from "m1": this replica writes ("m2")`)

	leader.Add(breach("a"), breach("b"))
	leader.restart()
	leader.stepIn(standbyDelay)
	to.expect(t)
}

func TestNewLeaderTellsARecurrenceThatItFirstMissed(t *testing.T) {
	to, shared, _, standby := newPair(t)
	shared.data[receiptsKey] = `[{"k":"` + standby.notifier.noticesOf(t.Context(), new(breach("a")))[0].Key + `","t":1}]`
	standby.Add(events.Event{Type: events.LeadTaken, Leader: "m1"}, breach("a"))
	standby.stepIn(quiet)
	to.expect(t, "breach: pool edge: a")
}

func TestStandbyTellsWhatStaysUntold(t *testing.T) {
	to, _, _, standby := newPair(t)
	standby.Add(breach("a"))
	standby.stepIn(standbyDelay)
	to.expect(t, "breach: pool edge: a")
}

func TestLeaderTellsWithoutTheConfigMapAndSharesLater(t *testing.T) {
	to, shared, leader, standby := newPair(t)
	shared.err = errors.New("down")
	leader.Add(breach("a"))
	standby.Add(breach("a"))
	leader.stepIn(quiet)
	to.expect(t, "breach: pool edge: a")
	shared.err = nil
	leader.stepIn(quiet + shareRetry)
	standby.stepIn(standbyDelay)
	to.expect(t)
}

func TestLeadersWriteIsNoDriftToAStandby(t *testing.T) {
	to, _, leader, standby := newPair(t)
	for _, name := range []string{"shop", "blog"} {
		for _, r := range []*rig{leader, standby} {
			r.Apply(scene.NodePort("web", 30001), scene.Ingress(name, name+".test / web"))
		}
		standby.Observe(leader.Diary, "web")
	}
	standby.Add(breach("a"))
	standby.stepIn(standbyDelay)
	to.expect(t, "breach: pool edge: a")
}
