package sim_test

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/internal/sandbox/sim"
)

const enoughForAll = 1000

var quickSet = sim.SeedsForEveryPlot()

// inQuickSet has at least one of each family of steps and faults.
var inQuickSet = []string{
	"write", "apply hostile text", "apply what Edge-LB refuses", "renew Secret", "move", "reuse node port",
	"add rule by hand", "rollback", "prune", "compact", "kill leader", "logged lead.taken", "fresh daemon on settled pools",
	"crash after log.compacted", "cut watch", "list fails", "write fails",
	"why names the cause of another replica's write", "why lays a change on someone else", "why is unsure while the log is behind",
	"a start logs when the last run ended", "the joined logs are sure where one is behind",
}

var (
	seeds  = flag.Uint64("seeds", quickSet, "how many seeds to run")
	start  = flag.Uint64("start", 0, "the first seed")
	repeat = flag.Uint64("repeat", 1, "how often to run each seed")
	report = flag.Int64("report", 3, "after how many failures to stop")
	shrink = flag.Bool("shrink", true, "shorten the history of a failure")
)

func TestSimulation(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(800)) // little is live, and much is garbage
	var next atomic.Uint64
	var failures atomic.Int64
	var mu sync.Mutex
	counts := map[string]int{}
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			t.Run("worker", func(t *testing.T) {
				for n := next.Add(1) - 1; n < *seeds**repeat && failures.Load() < *report; n = next.Add(1) - 1 {
					scenario := sim.NewScenario(*start + n / *repeat)
					result := sim.Run(t, scenario)
					if result.Err != nil {
						failures.Add(1)
						t.Error(describe(t, scenario, result))
					}
					mu.Lock()
					for name, count := range result.Counts {
						counts[name] += count
					}
					mu.Unlock()
				}
			})
		})
	}
	workers.Wait()
	if t.Failed() {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%7d %s", counts[name], name)
	}
	for _, name := range expected() {
		if counts[name] == 0 {
			t.Errorf("never occurred: %s", name)
		}
	}
}

// expected returns what the seeds that were asked for are enough to bring about.
func expected() []string {
	switch {
	case *seeds >= enoughForAll:
		return sim.Expected()
	case *seeds >= quickSet && *start == 0:
		return inQuickSet
	}
	return nil
}

func TestSeedDecidesTheScenario(t *testing.T) {
	if diff := cmp.Diff(sim.NewScenario(7), sim.NewScenario(7)); diff != "" {
		t.Errorf("one seed gives two scenarios:\n%s", diff)
	}
	if cmp.Equal(sim.NewScenario(7).Steps, sim.NewScenario(8).Steps) {
		t.Error("two seeds give one scenario")
	}
}

func describe(t *testing.T, scenario sim.Scenario, result sim.Result) string {
	text := fmt.Sprintf("seed %d breaks %v\nrepeat it with: make soak START=%[1]d SEEDS=1 REPEAT=20", scenario.Seed, result.Err)
	small := scenario
	if *shrink {
		small, result = sim.Shrink(t, scenario, result)
	}
	return fmt.Sprintf("%s\n%d of its %d steps, with clusters=%d replicas=%d finalizers=%t hand-made=%t policy=%t:\n%s\n%v", text,
		len(small.Steps), len(scenario.Steps), small.Clusters, small.Replicas, small.Finalizers, small.HandMade, small.Policy,
		strings.Join(result.History, "\n"), result.Err)
}
