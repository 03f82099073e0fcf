package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/why"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// reroute is a change of the site's Service, and when it was being made.
type reroute struct {
	to          service
	began, done time.Time
}

func TestGuarantee13FailoversLeaveOneTrueHistory(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	services := []service{{name: "blue"}, {name: "green"}, {name: "yellow"}}
	e.apply(services[0], services[1], services[2])
	archive := *e
	archive.dataDir = e.Path("archive")
	m := e.newTeam("m1", "m2", "m3")
	for _, r := range m.replicas {
		r.start("--archive", archive.dataDir)
	}

	// Each change but the first is made while the Lease of a dead leader runs out.
	var reroutes []reroute
	var leaders []string
	running := m.replicas
	var dead *replica
	for i, to := range services {
		change := reroute{to: to, began: time.Now()}
		e.apply(site("store", "edge", to))
		e.waitAnswer("edge", "http://store.test/", to.label())
		change.done = time.Now()
		reroutes = append(reroutes, change)
		leader := m.waitLeader(running...)
		leaders = append(leaders, leader.name)
		if dead != nil {
			dead.start("--archive", archive.dataDir)
		}
		for _, r := range m.replicas {
			r.waitWhy(to)
		}
		if i < len(services)-1 {
			leader.kill()
			dead, running = leader, m.others(leader)
		}
	}
	moments := m.momentsSince(e.EdgeLB.Writes()[0].Time)
	leader := m.waitLeader(m.replicas...)
	for _, r := range append(m.others(leader), leader) {
		r.stop() // which ships the rest
	}

	var unsure int
	for _, at := range moments {
		want := reroutes[e.liveAt(at, services)]
		for _, r := range m.replicas {
			if !r.checkWhyAt(r.name, at, want) {
				unsure++
			}
		}
		// Some replica was always watching.
		if !archive.checkWhyAt("the archive", at, want) && !m.isUnsettled(at) {
			t.Errorf("the archive is unsure about %s:\n%v", at, archive.command("why", "http://store.test/", "--at", at.Format(time.RFC3339Nano)))
		}
	}
	if unsure == 0 {
		t.Error("no replica is unsure of any moment, though two were down during a write")
	}
	archive.checkOneHistory(leaders)
}

func (e *env) waitWhy(to service) {
	e.t.Helper()
	e.eventually("why to name "+to.name, func(context.Context) error {
		if out := e.command("why", "http://store.test/"); !strings.HasPrefix(out.Stdout, "http://store.test/ goes to "+to.ref().String()) {
			return fmt.Errorf("it says %v", out)
		}
		return nil
	})
}

// momentsSince returns one between each two times at which an answer may change.
func (m *team) momentsSince(start time.Time) (moments []time.Time) {
	times := []time.Time{time.Now()}
	for _, w := range m.EdgeLB.Writes() {
		times = append(times, w.Time)
	}
	for _, r := range m.replicas {
		for _, e := range r.log() {
			changesRole := e.Type == events.LeadTaken || e.Type == events.DaemonStarted
			if e.LastAlive.After(start) {
				times = append(times, e.LastAlive)
			}
			if e.Time.After(start) && (changesRole || e.Live != nil || e.Type == events.ObjectChanged) {
				times = append(times, e.Time)
			}
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	for i := 1; i < len(times); i++ {
		moments = append(moments, times[i-1].Add(times[i].Sub(times[i-1])/2))
	}
	return moments
}

// liveAt returns which of the Services the pool in Edge-LB sent the site to.
func (e *env) liveAt(at time.Time, services []service) (index int) {
	for _, w := range e.EdgeLB.Writes() {
		if w.Applied && !w.Time.After(at) {
			index = slices.IndexFunc(services, func(s service) bool { return bytes.Contains(w.Stored, []byte(s.name)) })
		}
	}
	return index
}

// isUnsettled reports whether a leader had sent a write, and not yet logged that
// the pool's instances run it.
func (m *team) isUnsettled(at time.Time) (unsettled bool) {
	for _, r := range m.replicas {
		var own bool
		for _, e := range r.log("--until", at.Format(time.RFC3339Nano)) {
			inSync := e.Rollout != nil && e.Rollout.State == events.InSync
			own = e.Intent != nil || (own && !inSync)
		}
		unsettled = unsettled || own
	}
	return unsettled
}

// checkWhyAt requires an answer that is true, with its cause, or says that it is unsure.
func (e *env) checkWhyAt(who string, at time.Time, want reroute) (sure bool) {
	e.t.Helper()
	out := e.command("why", "http://store.test/", "-o", "json", "--at", at.Format(time.RFC3339Nano))
	var x why.Explanation
	if err := json.Unmarshal([]byte(out.Stdout), &x); err != nil {
		e.t.Fatalf("why of %s at %s: %v in %v", who, at, err, out)
	}
	a := x.Answers[0]
	unsure := a.Unsure != nil || len(a.Doubts) > 0 || strings.Contains(a.Delay, "not settled")
	if unsure {
		return false
	}
	if got := a.Destination.Verdict(); !strings.Contains(got, "goes to "+want.to.ref().String()) {
		e.t.Errorf("at %s the request went to %s, and %s says that it %s:\n%v", at, want.to.name, who, got, out)
	}
	if a.Since == nil || !want.isCause(a.Since.Cause) {
		e.t.Errorf("at %s the cause was the change to %s of %s, and %s says:\n%v", at, want.to.name, want.began, who, out)
	}
	return true
}

func (r reroute) isCause(c *history.Cause) bool {
	isSite := c != nil && c.Owner == site("store", "edge", r.to).ref()
	return isSite && !c.When.Latest.Before(r.began) && !c.When.Earliest.After(r.done)
}

// checkOneHistory requires one revision for each leader's write, and each change
// of the site once.
func (e *env) checkOneHistory(leaders []string) {
	e.t.Helper()
	var told struct{ Revisions []history.Revision }
	if err := json.Unmarshal([]byte(e.output("history", "edge", "-o", "json")), &told); err != nil {
		e.t.Fatal(err)
	}
	var writers []string
	for _, r := range told.Revisions {
		if r.ID != "" {
			writers = append(writers, r.Replica)
		}
	}
	if diff := cmp.Diff(leaders, writers); diff != "" {
		e.t.Errorf("the replicas of the revisions (-want +got):\n%s\n%s", diff, e.output("history", "edge"))
	}
	changes := slices.DeleteFunc(e.log(), func(e events.Event) bool { return e.Via == "" || e.Object.Kind != events.KindIngress })
	if len(changes) != len(leaders) {
		e.t.Errorf("the log has %d changes of the site, want %d:\n%s", len(changes), len(leaders), e.output("log"))
	}
}
