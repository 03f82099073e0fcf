// Package clustertest gives a test a cluster of its own.
package clustertest

import (
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/cluster"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
)

// Start returns a cluster that stops when the test ends. Without the programs
// for it, the test is skipped, or fails under CI=true.
func Start(t testing.TB, opts cluster.Options) *cluster.Cluster {
	t.Helper()
	toolstest.RequireCluster(t, opts.Version)
	c, err := cluster.Start(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Stop)
	return c
}
