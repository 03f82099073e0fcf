package cluster_test

import (
	"fmt"
	"strconv"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/internal/sandbox/cluster"
)

func testRestore(t *testing.T, c *cluster.Cluster) {
	ctx := t.Context()
	revision := func() int {
		list, err := c.Client().CoreV1().ConfigMaps("restore").List(ctx, metav1.ListOptions{})
		check(t, err)
		n, err := strconv.Atoi(list.ResourceVersion)
		check(t, err)
		return n
	}
	if err := c.Restore(ctx, cluster.Snapshot{}); err == nil {
		t.Error("restored a snapshot that was never taken")
	}
	check(t, c.Apply(ctx, configMap("restore", "before")))
	snapshot, err := c.Snapshot(ctx)
	check(t, err)
	check(t, c.Delete(ctx, configMap("restore", "before")))
	// Enough writes that those of a starting server cannot catch up.
	for i := range 50 {
		check(t, c.Apply(ctx, configMap("restore", fmt.Sprint("after-", i))))
	}
	lost := revision()

	check(t, c.Restore(ctx, snapshot))
	if !hasConfigMap(t, c, "restore", "before") {
		t.Error("the last write before the snapshot is missing")
	}
	if hasConfigMap(t, c, "restore", "after-0") {
		t.Error("a write after the snapshot survived")
	}
	if got := revision(); got >= lost {
		t.Errorf("resource version is %d, want it below %d", got, lost)
	}
}
