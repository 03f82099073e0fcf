package cluster_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/internal/sandbox/cluster"
)

// testNodePorts needs a cluster in which no node port is taken yet.
func testNodePorts(t *testing.T, c *cluster.Cluster) {
	const a, b = 31001, 31002
	check(t, c.Apply(t.Context(), nodePortService("first", a, "TCP")))

	ctx, cancel := context.WithCancel(t.Context())
	reports := make(chan map[int]string, 100)
	var follower sync.WaitGroup
	follower.Go(func() { c.NodePorts(ctx, func(ports map[int]string) { reports <- ports }) })
	defer follower.Wait()
	defer cancel()
	expect := func(when string, want map[int]string) {
		t.Helper()
		select {
		case got := <-reports:
			if diff := cmp.Diff(want, got); diff != "" {
				t.Fatalf("%s (-want +got):\n%s", when, diff)
			}
		case <-time.After(patience):
			t.Fatalf("%s: no report", when)
		}
	}
	expect("at first", map[int]string{a: "ports/first:80"})

	check(t, c.Apply(ctx, nodePortService("first", b, "TCP")))
	expect("after a move", map[int]string{b: "ports/first:80"})

	c.StopAPIServer()
	if listening(strings.TrimPrefix(c.RESTConfig().Host, "https://")) {
		t.Error("the stopped API server still listens")
	}
	check(t, c.StartAPIServer(ctx))

	// Neither the restart nor a UDP port is a change.
	check(t, c.Apply(ctx, nodePortService("udp", a, "UDP")))
	check(t, c.Delete(ctx, nodePortService("first", b, "TCP")))
	expect("after a restart and a deletion", map[int]string{})

	check(t, c.RestartAPIServer(ctx))
	check(t, c.Apply(ctx, nodePortService("second", b, "TCP")))
	expect("after another restart", map[int]string{b: "ports/second:80"})
}

func nodePortService(name string, nodePort int, protocol string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Service
metadata: {namespace: ports, name: %s}
spec: {type: NodePort, ports: [{port: 80, nodePort: %d, protocol: %s}]}
`, name, nodePort, protocol)
}
