package rollout

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
)

const grace = 15 * time.Second

// silence stands for the config of an instance that does not answer.
const silence = 0

// scene is a pool of two instances on a clock of its own. Version n sends to
// node port 30000+n, and config n is rendered from it.
type scene struct {
	t     *testing.T
	now   time.Time
	judge judge
	sync  projector.Sync
	vs    versions
	// opaque has the configs come from a template that shows no structure.
	opaque bool
	memory int
}

func newScene(t *testing.T) *scene {
	s := &scene{t: t, now: time.Unix(1e9, 0), judge: judge{grace: grace}}
	s.write()
	return s
}

// proven returns a scene whose version 1 is good.
func proven(t *testing.T) *scene {
	s := newScene(t)
	s.expect(events.InSync, 1, 1, 1)
	return s
}

func (s *scene) write() int {
	n := len(s.vs) + 1
	pool := &edgelbclient.Pool{Count: new(2), Mem: s.memory, HAProxy: edgelbclient.HAProxy{Backends: []edgelbclient.Backend{{
		Name: "web", Services: []edgelbclient.Service{{Endpoint: edgelbclient.Endpoint{Port: 30000 + n}}},
	}}}}
	s.vs = append(s.vs, newVersion(&events.Event{Seq: events.Seq(n), Time: s.now, Live: &events.Version{Revision: fmt.Sprint(n)}}, pool))
	return n
}

func (s *scene) config(n int) config {
	if s.opaque {
		return newConfig(fmt.Sprintf("listen all\n server s 10.0.0.1:%d", 30000+n))
	}
	return newConfig(fmt.Sprintf("backend web\n server s 10.0.0.1:%d", 30000+n))
}

func (s *scene) see(rendered int, running ...int) verdict {
	in := sample{rendered: s.config(rendered)}
	for i, n := range running {
		a := answer{addr: netip.AddrPortFrom(netip.MustParseAddr("10.0.0.2"), uint16(9090+i)), config: s.config(n)}
		if n == silence {
			a.config, a.failure = config{}, "is silent"
		}
		in.instances = append(in.instances, a)
	}
	v := s.judge.judge(s.now, s.sync, s.vs, in)
	switch v.State {
	case events.InSync:
		s.sync.Good = v.Version
	case events.Tainted:
		s.judge.refused = v.Version
	}
	return v
}

func (s *scene) expect(want events.RolloutState, rendered int, running ...int) verdict {
	s.t.Helper()
	v := s.see(rendered, running...)
	if v.State != want {
		s.t.Fatalf("with config %d rendered and %v running, the verdict is %+v, want %q", rendered, running, v, want)
	}
	return v
}

// after requires no verdict for that long, and then the wanted one.
func (s *scene) after(d time.Duration, want events.RolloutState, rendered int, running ...int) verdict {
	s.t.Helper()
	for end := s.now.Add(d); s.now.Before(end); s.now = s.now.Add(time.Second) {
		s.expect("", rendered, running...)
	}
	return s.expect(want, rendered, running...)
}

func TestVerdictsAfterTheGrace(t *testing.T) {
	for name, c := range map[string]struct {
		rendered int
		running  []int
		want     events.RolloutState
		reason   string
	}{
		"all refuse":                  {2, []int{1, 1}, events.Tainted, "every instance"},
		"one refuses":                 {2, []int{2, 1}, events.Partial, "10.0.0.2:9091 keeps an older"},
		"one is silent":               {2, []int{silence, 2}, events.Partial, "10.0.0.2:9090 is silent"},
		"one refuses, one is silent":  {2, []int{1, silence}, events.Partial, "keeps an older"},
		"one refuses, one is missing": {2, []int{1}, events.Partial, "keeps an older"},
		"one is missing":              {2, []int{2}, events.Partial, "lists 1 of the pool's 2"},
		"all are silent":              {2, []int{silence, silence}, events.Unreachable, "is silent"},
		"none is listed":              {2, nil, events.Unreachable, "no usable address"},
		"nothing is rendered":         {1, []int{1, 1}, events.Partial, "has not rendered"},
	} {
		t.Run(name, func(t *testing.T) {
			s := proven(t)
			s.write()
			if v := s.after(grace, c.want, c.rendered, c.running...); !v.final || v.Version != 2 || !strings.Contains(v.Reason, c.reason) {
				t.Errorf("got %+v, want a final verdict on version 2 with %q", v, c.reason)
			}
			s.expect(events.InSync, 2, 2, 2)
		})
	}
}

func TestNothingIsTaintedBeforeTheComparisonHasWorked(t *testing.T) {
	s := newScene(t)
	s.write()
	s.after(grace, events.Partial, 2, 1, 1)
}

func TestRelaunchGetsTwelveGraces(t *testing.T) {
	for name, mark := range map[string]func(*scene){
		"ours":    func(s *scene) { s.sync.Relaunched = s.now },
		"by hand": func(s *scene) { s.vs.live().relaunches = true },
	} {
		t.Run(name, func(t *testing.T) {
			s := proven(t)
			s.now = s.now.Add(time.Second)
			s.write()
			mark(s)
			s.after(12*grace, events.Tainted, 2, 1, 1)
		})
	}
}

func TestGoodAdvancesUnderChurn(t *testing.T) {
	s := proven(t)
	s.write()
	s.write()
	for range 100 {
		n := s.write()
		s.now = s.now.Add(time.Second)
		if v := s.see(n-1, n-1, n-2); v.State != events.InSync || v.final || v.Version != events.Seq(n-2) {
			t.Fatalf("at version %d the verdict is %+v, want the last but two in sync", n, v)
		}
	}
}

func TestChurnDoesNotHideARefusal(t *testing.T) {
	s := proven(t)
	s.write()
	s.write()
	s.expect(events.InSync, 3, 2, 2)
	for began := s.now; ; {
		n := s.write()
		s.now = s.now.Add(time.Second)
		v := s.see(n-1, 2, 2)
		if v.State == "" && s.now.Sub(began) < 2*grace {
			continue
		}
		if v.State != events.Tainted || v.Version != events.Seq(n) || v.StuckAt != 2 {
			t.Fatalf("after %s the verdict is %+v", s.now.Sub(began), v)
		}
		return
	}
}

func TestLateCureGetsTimeToReload(t *testing.T) {
	s := proven(t)
	s.write()
	s.after(grace-time.Second, "", 2, 1, 1)
	s.write()
	s.after(grace/3, events.Tainted, 3, 1, 1)
}

func TestRevisionAfterARefusalHasItsOwnGrace(t *testing.T) {
	s := proven(t)
	s.write()
	s.after(grace, events.Tainted, 2, 1, 1)
	s.now = s.now.Add(time.Hour)
	s.write()
	s.after(grace/3, "", 2, 1, 1)
	s.after(grace, events.Tainted, 3, 1, 1)
}

func TestStuckAtIsTheNewestThatAnInstanceRuns(t *testing.T) {
	s := proven(t)
	s.write()
	s.write()
	s.write()
	s.sync.Good = 2
	if v := s.after(grace, events.Tainted, 4, 3, 2); v.StuckAt != 3 {
		t.Errorf("stuck at %d, want 3", v.StuckAt)
	}
	if v := s.after(grace, events.Tainted, 4, 98, 3); v.StuckAt != 3 {
		t.Errorf("beside an unknown config, stuck at %d, want 3", v.StuckAt)
	}
	if v := s.after(grace, events.Tainted, 4, 99, 99); v.StuckAt != 2 {
		t.Errorf("with an unknown config, stuck at %d, want the good version", v.StuckAt)
	}
}

func TestOutageOfEdgeLBRestartsTheGrace(t *testing.T) {
	s := proven(t)
	s.write()
	s.expect("", 2, 1, 1)
	for _, want := range []events.RolloutState{"", events.Unreachable} {
		if v := s.judge.judge(s.now, s.sync, s.vs, sample{failure: "down"}); v.State != want {
			t.Fatalf("got %+v, want %q", v, want)
		}
		s.now = s.now.Add(grace)
	}
	s.after(grace, events.Tainted, 2, 1, 1)
}

func TestOpaqueTemplateFallsBackToEquality(t *testing.T) {
	s := newScene(t)
	s.opaque = true
	s.after(grace, events.InSync, 1, 1, 1)
	s.write()
	s.after(grace, events.InSync, 2, 2, 2)
	s.write()
	if v := s.after(grace, events.Tainted, 3, 2, 2); v.StuckAt != 2 {
		t.Errorf("stuck at %d, want 2", v.StuckAt)
	}
}

func TestNothingIsBackedOutPastAVersionThatTheLogMissed(t *testing.T) {
	const first, added = "backend web\n server s 10.0.0.1:30001\n", "backend db\n"
	for name, c := range map[string]struct {
		running string
		want    events.RolloutState
	}{
		"they run the good version":      {first, events.Tainted},
		"they run one that was not seen": {"backend web\n server s 10.0.0.1:30099\n", events.Partial},
		"they run the good one and more": {first + added, events.Partial},
	} {
		t.Run(name, func(t *testing.T) {
			s := proven(t)
			s.vs = append(s.vs, newVersion(&events.Event{Type: events.PoolObserved, Seq: 2, Time: s.now, Live: new(events.Version)},
				&edgelbclient.Pool{Count: new(2), HAProxy: edgelbclient.HAProxy{Backends: []edgelbclient.Backend{
					{Name: "web", Services: []edgelbclient.Service{{Endpoint: edgelbclient.Endpoint{Port: 30002}}}}, {Name: "db"},
				}}}))
			in := sample{rendered: newConfig(s.config(2).text + "\n" + added)}
			for port := range uint16(2) {
				in.instances = append(in.instances, answer{addr: netip.AddrPortFrom(netip.MustParseAddr("10.0.0.2"), port), config: newConfig(c.running)})
			}
			s.judge.judge(s.now, s.sync, s.vs, in)
			if v := s.judge.judge(s.now.Add(grace), s.sync, s.vs, in); v.State != c.want {
				t.Errorf("got %+v, want %q", v, c.want)
			}
		})
	}
}
