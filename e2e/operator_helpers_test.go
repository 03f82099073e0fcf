package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/edgesync/edgesync/events"
)

const (
	reclaimAnnotation = "edgesync.dcos.io/reclaim-policy"
	importAnnotation  = "edgesync.dcos.io/import"
)

// underTraffic sends requests to a pool until stop is called or the test ends.
// Each has to get one of these answers.
func (e *env) underTraffic(pool, url string, answers ...string) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var sender sync.WaitGroup
	sender.Go(func() {
		// At least one is sent, and none is cut short.
		for pace := time.NewTicker(25 * time.Millisecond); ; {
			if got, err := e.Request(context.Background(), pool, url); err != nil || !slices.Contains(answers, got.String()) {
				e.t.Errorf("at %s, %s in pool %q got %s, %v; want one of %q", time.Now().Format(time.StampMilli), url, pool, got, err, answers)
				return
			}
			select {
			case <-ctx.Done():
				return
			case <-pace.C:
			}
		}
	})
	stop = func() { cancel(); sender.Wait() }
	e.t.Cleanup(stop)
	return stop
}

// says requires a command to end with that code, and to print all these parts.
func (e *env) says(code int, commandLine string, parts ...string) {
	e.t.Helper()
	out := e.command(strings.Fields(commandLine)...)
	text := out.Stdout + out.Stderr
	if out.Code != code || !containsAll(text, parts...) {
		e.t.Fatalf("edgesync %s ended with code %d, want %d and %q in:\n%s", commandLine, out.Code, code, parts, text)
	}
}

// waitSays waits until status prints all these parts.
func (e *env) waitSays(parts ...string) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("status to say %q", parts), func(context.Context) error {
		if text := e.output("status"); !containsAll(text, parts...) {
			return fmt.Errorf("it says:\n%s", text)
		}
		return nil
	})
}

// waitFor is the command line with which a pipeline waits for an object.
func waitFor(ref events.Ref) string { return "status --wait --timeout 80s --object " + ref.String() }

// revision returns a pool's live revision, and the event that recorded it.
func (e *env) revision(pool string) events.Rollout {
	e.t.Helper()
	var report struct {
		Pools []struct{ Rollout events.Rollout }
	}
	if err := json.Unmarshal([]byte(e.output("status", pool, "-o", "json")), &report); err != nil {
		e.t.Fatal(err)
	}
	return report.Pools[0].Rollout
}

// checkSeries requires these lines among the daemon's metrics.
func (e *env) checkSeries(lines ...string) {
	e.t.Helper()
	e.must(func(ctx context.Context) error {
		_, text, err := e.daemon.Get(ctx, "/metrics")
		for _, line := range lines {
			if !strings.Contains(text, "\n"+line+"\n") {
				e.t.Errorf("the metrics lack %s", line)
			}
		}
		return err
	})
}

// dieWithStore kills the daemon and removes its data, as a dead master would.
func (e *env) dieWithStore() {
	e.t.Helper()
	e.kill()
	if err := os.RemoveAll(e.DataDir()); err != nil {
		e.t.Fatal(err)
	}
}

// handMadeBackend sends HTTP to a node port.
func (e *env) handMadeBackend(name string, nodePort int) string {
	return fmt.Sprintf(`{"name":%q,"protocol":"HTTP","services":[{"endpoint":{"type":"ADDRESS","address":%q,"port":%d}}]}`,
		name, e.NodeTask().IP, nodePort)
}
