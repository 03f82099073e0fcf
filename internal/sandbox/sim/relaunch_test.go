package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
)

func TestFailedRelaunchTaintsOnlyItsCause(t *testing.T) {
	for seed := range uint64(4) {
		// The second Service relaunches the pool too, and is innocent.
		result := Run(t, Scenario{Seed: seed, Clusters: 1, Replicas: 1 + int(seed%2), Steps: []Step{
			{After: time.Second, Action: "apply Ingress", Seed: seed + 1},
			{After: 20 * time.Second, Action: "apply what no agent offers", Subject: int(seed / 2)},
			{After: time.Millisecond, Action: "apply LoadBalancer", Subject: 1 - int(seed/2), Seed: seed + 1},
		}})
		if result.Err != nil || result.Counts[logged(events.OwnerTainted)] == 0 {
			t.Errorf("seed %d: %v, after %v\n%s", seed, result.Err, result.Counts, strings.Join(result.History, "\n"))
		}
	}
}
