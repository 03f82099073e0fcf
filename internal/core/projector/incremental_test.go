package projector

import (
	"maps"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
)

// A daemon's fold is asked between events, which fills its caches. A replay's is
// asked once, at the end.
func TestIncrementalFoldIsTheFoldFromNothing(t *testing.T) {
	t.Parallel()
	types := declaredTypes(t)
	for seed := range uint64(8) {
		g := &eventSource{rand.New(rand.NewPCG(seed, 1)), types, sweepEvery - 40, time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)}
		running := New()
		var log []*events.Event
		for len(log) < 80 {
			for range 1 + g.IntN(4) {
				e := g.next()
				running.Apply(e)
				log = append(log, e)
			}
			running.TakeChanges()
			fresh := New()
			for _, e := range log {
				fresh.Apply(e)
			}
			if want, got := allAnswers(fresh, g.now), allAnswers(running, g.now); !maps.Equal(want, got) {
				t.Fatalf("seed %d: the answers at %d differ (-from nothing +incremental):\n%s", seed, g.seq, cmp.Diff(want, got))
			}
		}
	}
}

func TestVerdictsAreToldToEveryOwnerWhoseStatusTheyChange(t *testing.T) {
	t.Parallel()
	types := declaredTypes(t)
	var changed int
	for seed := range uint64(20) {
		g := &eventSource{rand.New(rand.NewPCG(seed, 2)), types, 0, time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)}
		s := New()
		for range 100 {
			s.Apply(g.next())
			s.TakeChanges()
			before := map[events.Ref]any{}
			for _, ref := range sourceRefs {
				before[ref], _ = s.Status(ref)
			}
			pool := pickOne(g.Rand, sourcePools...)
			for range g.IntN(3) {
				g.seq++
				s.Apply(&events.Event{Seq: g.seq, Time: g.now, Type: events.RolloutChecked, Pool: pool, Rollout: &events.Rollout{
					Version: s.Sync(pool).Rollout.Version, State: pickOne(g.Rand, events.InSync, events.Partial),
				}})
			}
			for _, ref := range s.TakeChanges().Owners {
				if status, _ := s.Status(ref); !reflect.DeepEqual(status, before[ref]) {
					changed++
				}
				delete(before, ref)
			}
			for ref, was := range before {
				if status, _ := s.Status(ref); !reflect.DeepEqual(status, was) {
					t.Fatalf("seed %d: the status of %s changed at %d without notice:\n%s", seed, ref, g.seq, cmp.Diff(was, status))
				}
			}
		}
	}
	if changed == 0 {
		t.Error("no verdict changed a status")
	}
}
