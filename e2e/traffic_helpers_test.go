package e2e

import (
	"context"
	"fmt"
	"math"
	"net/netip"
	"strings"

	"github.com/edgesync/edgesync/internal/sandbox/world"
)

// trafficPool is the pool of every test of traffic policy.
const trafficPool = "web"

// policy takes the names of our annotations and their values by turns.
func policy(pairs ...string) map[string]string {
	annotations := map[string]string{}
	for i := 0; i < len(pairs); i += 2 {
		annotations["edgesync.dcos.io/"+pairs[i]] = pairs[i+1]
	}
	return annotations
}

// waitRunning waits until the pool's document has all these parts, and HAProxy
// runs it.
func (e *env) waitRunning(parts ...string) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("the pool to have %q", parts), func(ctx context.Context) error {
		if doc, _ := e.EdgeLB.Pool(trafficPool); !containsAll(string(doc), parts...) {
			return fmt.Errorf("it is %.2000s", doc)
		}
		return e.EdgeLB.Settle(ctx)
	})
}

// turnedAway is the answer of a connection that is closed without one.
const turnedAway = "closed"

// askFrom sends one request from a loopback address, or from any if that is "".
func (e *env) askFrom(client, url string, headers ...string) world.Answer {
	from, _ := netip.ParseAddr(client)
	answer, err := e.RequestFrom(e.t.Context(), from, trafficPool, url, headers...)
	if err != nil {
		return world.Answer{ServedBy: turnedAway, Body: err.Error()}
	}
	return answer
}

func (e *env) checkFrom(client, url, want string) {
	e.t.Helper()
	if got := e.askFrom(client, url); got.String() != want {
		e.t.Errorf("%s from %s: %s (%s), want %s", url, client, got, strings.TrimSpace(got.Body), want)
	}
}

// tally sends n requests one after another, and counts them by a key.
func (e *env) tally(n int, url string, key func(world.Answer) string, headers ...string) map[string]int {
	counts := map[string]int{}
	for range n {
		counts[key(e.askFrom("", url, headers...))]++
	}
	return counts
}

func byNode(a world.Answer) string { return a.Header.Get("X-Served-On") }

// checkShares requires counts within some points of these percentages, and none
// for anything else.
func (e *env) checkShares(what string, counts map[string]int, points float64, want map[string]int) {
	e.t.Helper()
	e.t.Logf("%s: %v", what, counts)
	total, expected := 0, 0
	for key, n := range counts {
		total += n
		if want[key] > 0 {
			expected += n
		}
	}
	for key, percent := range want {
		if math.Abs(100*float64(counts[key])/float64(total)-float64(percent)) > points || expected != total {
			e.t.Errorf("%s: counted %v, want the percentages %v", what, counts, want)
			return
		}
	}
}
