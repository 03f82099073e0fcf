package replica

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
)

func ingress(name string) events.Ref {
	return events.Ref{Kind: events.KindIngress, Namespace: "shop", Name: name}
}

// log is a replica's fold.
type log struct{ *projector.State }

func newLog() log {
	l := log{projector.New()}
	l.add(events.Event{Type: events.SettingsChanged, Settings: &events.Settings{Cluster: "dev", PoolSize: 1}})
	return l
}

func (l log) add(batch ...events.Event) {
	for _, e := range batch {
		e.Seq = l.Seq() + 1
		l.Apply(&e)
	}
}

func (l log) put(name, uid, port string) {
	l.add(events.Event{Type: events.ObjectChanged, Object: &events.Object{
		Ref: ingress(name), UID: uid, Ingress: &events.Ingress{Default: &events.Backend{Service: "web", Port: events.PortRef{Number: 80}}},
		Annotations: map[string]string{"kubernetes.dcos.io/dklb-config": "name: edge\nfrontends: {http: {port: " + port + "}}"},
	}})
}

func (l log) taint(name string) {
	l.add(events.Event{Type: events.OwnerTainted, Pool: "edge", Object: &events.Object{Ref: ingress(name)},
		Taint: &events.Taint{Version: l.OwnerVersion(ingress(name)), Reason: "refused"}})
}

func (l log) note(decisions ...*events.Decision) *note {
	return parse[note](format(noteOf("leader", new(l.Safeguards()), decisions)))
}

// adopt also requires that a second look finds nothing to do.
func (l log) adopt(t *testing.T, n *note, own bool) {
	t.Helper()
	l.add(n.adopt(l.State, own)...)
	if again := n.adopt(l.State, own); len(again) > 0 {
		t.Errorf("adopting it again gives %+v", again)
	}
}

func (l log) tainted() bool { return len(l.Safeguards().Taints) > 0 }

func TestTaintCarriesToALogWithAnotherPast(t *testing.T) {
	leader, standby := newLog(), newLog()
	leader.put("a", "first", "81")
	leader.put("a", "second", "80")
	leader.taint("a")

	standby.put("a", "first", "81")
	standby.adopt(t, leader.note(), false)
	if standby.tainted() {
		t.Error("an earlier version is tainted")
	}
	standby = newLog()
	standby.put("a", "second", "80")
	standby.adopt(t, leader.note(), false)
	if !standby.tainted() {
		t.Error("the same version is not tainted")
	}
}

func TestOnlyAnotherReplicasNoteLiftsATaint(t *testing.T) {
	for own, want := range map[bool]bool{true: true, false: false} {
		l := newLog()
		l.put("a", "uid", "80")
		l.taint("a")
		l.adopt(t, new(note), own)
		if l.tainted() != want {
			t.Errorf("with its own note: %t, the owner is tainted: %t", own, l.tainted())
		}
	}
}

func TestLaterDecisionsOverruleANote(t *testing.T) {
	owners := []events.Ref{ingress("a")}
	decisions := []*events.Decision{
		{ID: "retry", Verb: events.Retry, Owners: owners}, {ID: "approve", Verb: events.Approve, Owners: owners}, {ID: "prune", Verb: events.Prune, Owners: owners},
	}
	full := func(decided ...string) *note {
		return &note{Taints: []taint{{Owner: owners[0]}}, Held: []events.Ref{owners[0]}, Retained: []events.Ref{owners[0]}, Decided: decided}
	}
	before, after := full(), full("retry", "approve", "prune")
	before.overrule(decisions)
	if !before.empty() {
		t.Errorf("a note from before the decisions still says %+v", before)
	}
	after.overrule(decisions)
	if diff := cmp.Diff(full("retry", "approve", "prune"), after); diff != "" {
		t.Errorf("a note from after the decisions (-want +got):\n%s", diff)
	}
}

func TestFatesOfOwnersThatAreGone(t *testing.T) {
	l, now := newLog(), time.Now()
	for _, name := range []string{"live", "deleted"} {
		l.put(name, "uid", "80")
	}
	l.add(events.Event{Type: events.ObjectDeleted, Object: &events.Object{Ref: ingress("deleted")}})
	l.adopt(t, &note{Held: []events.Ref{ingress("live"), ingress("held")}, Retained: []events.Ref{ingress("deleted"), ingress("retained")}}, false)
	l.add(AdoptRemovals(l.State, map[string]string{
		removalsKey + "alive":   format(&removals{now, []events.Ref{ingress("live"), ingress("held"), ingress("retained"), ingress("seen")}}),
		removalsKey + "dead":    format(&removals{now.Add(-2 * removalsLife), []events.Ref{ingress("long-ago")}}),
		removalsKey + "damaged": "{",
	}, now)...)

	for name, want := range map[string]projector.Fate{
		"held": projector.Held, "deleted": projector.Retained, "retained": projector.Retained, "seen": "", "long-ago": projector.Orphaned,
	} {
		if got, gone := l.FateOf(ingress(name)); got != want || !gone {
			t.Errorf("%s: fate %q, gone %t; want %q", name, got, gone, want)
		}
	}
	if !l.Owns(ingress("live")) {
		t.Error("a note has removed an object that exists")
	}
}
