package e2e

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

func TestKillsDuringChurnEndInThePoolsOfAnUninterruptedRun(t *testing.T) {
	t.Parallel()
	for _, version := range append(tools.KubernetesVersions(), "") {
		t.Run(cmp.Or(version, "manifests"), func(t *testing.T) {
			t.Parallel()
			killDuringChurn(t, newEnv(t, setup{kubernetes: version}))
		})
	}
}

func killDuringChurn(t *testing.T, e *env) {
	const kills, shortDrain = 12, "--move-drain=100ms"
	c := newChurn(t, e)
	c.calm.run(shortDrain)
	victim := armKills(e)
	for round := range kills {
		e.run(shortDrain)
		c.steps(2)
		switch round % 4 {
		case 0, 1:
			victim.afterStoring.Store(e.daemon)
		case 2:
			victim.beforeStoring.Store(e.daemon)
		}
		c.steps(2)
		c.rewrite(c.rand.IntN(churnSlots)) // so that a write is sure to come
		if round%4 == 3 {
			e.kill()
		}
		e.must(func(ctx context.Context) error {
			code, err := e.daemon.Wait(ctx)
			if err == nil && code != -1 {
				return fmt.Errorf("the daemon ended by itself, with code %d", code)
			}
			return err
		})
		c.steps(3)
	}

	e.run(shortDrain, quickResync)
	c.waitSettled(c.calm)
	c.waitSettled(e)
	if diff := gocmp.Diff(comparablePools(c.calm), comparablePools(e)); diff != "" {
		t.Errorf("the pools differ (-uninterrupted +killed):\n%s", diff)
	}
	c.checkNothingWentMissing()
	checkEveryIntentSettled(t, e.log())

	check := e.noWrites()
	e.kill()
	e.run(shortDrain, quickResync)
	e.waitResyncs()
	check("after a quiet restart")
}

// victims holds the daemon to kill at the next write, if any.
type victims struct{ beforeStoring, afterStoring atomic.Pointer[world.Daemon] }

func armKills(e *env) *victims {
	v := new(victims)
	kill := func(victim *atomic.Pointer[world.Daemon]) {
		if d := victim.Swap(nil); d != nil {
			d.Kill()
		}
	}
	e.EdgeLB.OnStored(func(standin.Write) { kill(&v.afterStoring) })
	e.EdgeLB.OnRequest(func(r standin.Request) {
		if r.Method != http.MethodGet {
			kill(&v.beforeStoring)
		}
	})
	return v
}

// comparablePools returns the pools without the orders that are not promised:
// that of frontends and of backends, and that of rules for different hosts.
// Frontends and backends follow the order of arrival.
func comparablePools(e *env) map[string]any {
	pools := map[string]any{}
	for _, name := range e.EdgeLB.PoolNames() {
		pools[name] = decodeTree(e.t, e.pool(name))
		sortLists(pools[name], map[string]string{"frontends": "name", "backends": "name", "map": "hostReg"})
	}
	return pools
}

// sortLists sorts each list that by names, at any depth, by that field.
func sortLists(tree any, by map[string]string) {
	node, _ := tree.(map[string]any)
	for key, value := range node {
		sortLists(value, by)
		list, _ := value.([]any)
		for _, item := range list {
			sortLists(item, by)
		}
		if field, named := by[key]; named {
			text := func(item any) []byte { text, _ := json.Marshal(item.(map[string]any)[field]); return text }
			slices.SortStableFunc(list, func(a, b any) int { return bytes.Compare(text(a), text(b)) })
		}
	}
}

func checkEveryIntentSettled(t *testing.T, log []events.Event) {
	t.Helper()
	open := map[events.Seq]string{}
	unanswered := 0
	for i, event := range log {
		if event.Seq != events.Seq(i+1) {
			t.Fatalf("event %d of the log has sequence %d", i+1, event.Seq)
		}
		switch event.Type {
		case events.WriteIntended:
			open[event.Seq] = event.Pool
		case events.WriteSettled:
			delete(open, event.Outcome.Intent)
			if event.Outcome.Result == events.Applied && event.Outcome.Acknowledged.IsZero() {
				unanswered++
			}
		}
	}
	if len(open) > 0 {
		t.Errorf("these intents were never settled: %v", open)
	}
	if unanswered == 0 {
		t.Error("the log has no write that took effect without an answer")
	}
}
