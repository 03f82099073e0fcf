package plan_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"unsafe"
	"weak"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// The log keeps these for as long as their owners exist. If each held on to the
// version of the pool that it was read from, memory would grow by a pool a change.
func TestWhatIsLoggedOfAPoolLetsGoOfItsText(t *testing.T) {
	s := newStage(t)
	s.sync(scene.Ingress("orphan", "a.test / a"))
	s.LoseStore()
	desired, live := s.State.Desired("web"), s.Pool("web")
	text := weak.Make(unsafe.StringData(live.Name))

	holdings, _ := plan.Holdings(model.NamesFor(desired.Settings), live, s.State.UIDs)
	problems, touched := plan.Make(desired, live, nil).Problems, plan.Touched(desired, live, nil)
	if len(holdings) == 0 || len(holdings[0].Frontends) == 0 || len(problems) == 0 || len(touched) == 0 {
		t.Fatalf("holdings %v, problems %v and touched owners %v should all name the orphan", holdings, problems, touched)
	}
	runtime.GC()
	if text.Value() != nil {
		t.Error("the pool's text is still in memory")
	}
	runtime.KeepAlive([]any{holdings, problems, touched})
}

// BenchmarkPlan adds one Ingress to a pool of many.
func BenchmarkPlan(b *testing.B) {
	for _, n := range []int{100, 1000} {
		s := scene.New(b)
		for i := range n + 1 {
			if i == n {
				s.Sync()
			}
			name := fmt.Sprint("app-", i)
			s.Apply(scene.NodePort(name, 30000+i), scene.Ingress(name, name+".example.com / "+name))
		}
		live := s.Pool("web")
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				desired := s.State.Desired("web")
				next := plan.Make(desired, live, nil)
				if touched := plan.Touched(desired, live, next.Next); next.Action != events.Update || len(touched) != 1 {
					b.Fatalf("the plan is to %q the pool for %v", next.Action, touched)
				}
			}
		})
	}
}

func TestChangeCallsForAPlanOfItsOwnPoolAlone(t *testing.T) {
	s := newStage(t)
	s.sync(scene.Ingress("one", "a.test / a"), scene.Ingress("two", "b.test / b").Config("name: other"))
	for _, o := range []scene.Object{scene.Ingress("one", "a.test /v2 a"), scene.Ingress("new", "c.test / c"), scene.NodePort("a", 30009)} {
		s.Sync()
		s.State.TakeChanges()
		s.Apply(o)
		if got := s.State.TakeChanges().Pools; !slices.Equal(got, []string{"web"}) {
			t.Errorf("a change of %s wakes the pools %q", o.Ref, got)
		}
	}
}

func TestFifteenHundredIngressesFitEdgeLB(t *testing.T) {
	s := newTLSStage(t)
	// Another namespace's default backend gives every host a fence on both ports.
	rest := withTLS(scene.Ingress("rest").Default("a"), "tls")
	s.sync(keyPair("tls", "1"), rest)
	for i := range 1500 {
		service := fmt.Sprint("app-", i)
		name := fmt.Sprintf("team-%d/%s", i%100, service)
		s.Apply(scene.NodePort(name, 30010+i), scene.Ingress(name, service+".example.com /api "+service))
	}
	s.Sync() // the stand-in refuses more than 1 MiB
	t.Logf("they take %d bytes", len(s.Text("web")))
	s.wantRoutes(80, "app-7.example.com/api", "c:team-7:app-7:app-7")
	s.wantFenced("app-7.example.com/")
}
