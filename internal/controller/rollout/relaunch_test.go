package rollout

import (
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
)

const relaunchTime = relaunchFactor * grace

// relaunch writes a version whose instances get that much memory.
func (s *scene) relaunch(memory int) int {
	s.now = s.now.Add(time.Second)
	s.memory = memory
	s.sync.Relaunched = s.now
	return s.write()
}

// waitOut requires that nothing is concluded for that long.
func (s *scene) waitOut(d time.Duration, rendered int, running ...int) {
	s.t.Helper()
	for end := s.now.Add(d); s.now.Before(end); s.now = s.now.Add(time.Second) {
		if v := s.see(rendered, running...); v.final {
			s.t.Fatalf("%s early, the verdict is %+v", end.Sub(s.now), v)
		}
	}
}

func TestGuarantee6InstanceThatStaysAwayTaintsTheRelaunch(t *testing.T) {
	for name, running := range map[string][]int{"one is missing": {2}, "one is silent": {silence, 2}, "all are gone": nil} {
		t.Run(name, func(t *testing.T) {
			s := proven(t)
			s.relaunch(1)
			s.after(relaunchTime/3, events.Published, 2, running...)
			s.waitOut(relaunchTime*2/3, 2, running...)
			if v := s.expect(events.Tainted, 2, running...); v.StuckAt != 1 || v.Away == 0 {
				t.Errorf("got %+v, want an instance away, and version 1 to go back to", v)
			}
		})
	}
}

func TestRelaunchThatBeginsAfterItWasInSyncIsStillFollowed(t *testing.T) {
	s := proven(t)
	s.relaunch(1)
	s.expect(events.InSync, 2, 2, 2)
	s.now = s.now.Add(time.Minute)
	s.waitOut(relaunchTime, 2, 2)
	if v := s.expect(events.Tainted, 2, 2); v.StuckAt != 1 {
		t.Errorf("it goes back to version %d, want 1", v.StuckAt)
	}
}

func TestSlowRelaunchThatMovesOnTaintsNobody(t *testing.T) {
	s := proven(t)
	s.relaunch(256)
	s.waitOut(relaunchTime-time.Second, 2, silence, 2)
	s.waitOut(relaunchTime-time.Second, 2, 2, silence)
	s.expect(events.InSync, 2, 2, 2)

	s.now = s.now.Add(relaunchTime)
	s.expect(events.InSync, 2, 2, 2)
	s.after(grace, events.Partial, 2, 2, silence)
}

func TestRelaunchIsNotBlamedForEarlierTrouble(t *testing.T) {
	for name, before := range map[string]func(*testing.T) *scene{
		"never reachable": newScene,
		"no longer reachable": func(t *testing.T) *scene {
			s := proven(t)
			s.after(grace, events.Unreachable, 1, silence, silence)
			return s
		},
		"unproven for long before a restart": func(t *testing.T) *scene {
			s := proven(t)
			s.write()
			s.now = s.now.Add(time.Hour)
			s.judge = judge{grace: grace}
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := before(t)
			s.after(relaunchTime, events.Unreachable, s.relaunch(256), silence, silence)
		})
	}
}

func TestOutageOfEdgeLBIsNotAnInstanceStayingAway(t *testing.T) {
	s := proven(t)
	s.relaunch(256)
	s.waitOut(relaunchTime-time.Second, 2, 2)
	for range 3 {
		s.now = s.now.Add(relaunchTime)
		if v := s.judge.judge(s.now, s.sync, s.vs, sample{failure: "down"}); v.State == events.Tainted {
			t.Fatalf("got %+v", v)
		}
	}
	s.waitOut(relaunchTime, 2, 2)
	s.expect(events.Tainted, 2, 2)
}

func TestBackOutThatDoesNotHelpIsNotRepeated(t *testing.T) {
	s := proven(t)
	s.relaunch(256)
	s.waitOut(relaunchTime, 2, 2)
	s.expect(events.Tainted, 2, 2)
	s.after(relaunchTime, events.Partial, s.relaunch(0), 3)
	s.after(relaunchTime, events.Partial, s.relaunch(256), 4)
}

func TestYoungPoolThatWasInSyncGetsOneGrace(t *testing.T) {
	s := newScene(t)
	s.sync.Relaunched = s.now
	s.expect(events.InSync, 1, 1, 1)
	s.write()
	s.after(grace, events.Tainted, 2, 1, 1)
}
