package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/internal/sandbox/bench"
	"github.com/edgesync/edgesync/internal/sandbox/bench/poolbench"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
)

func TestColdStartWritesEachPoolOnce(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes})
	pools := []string{"blue", "green"}
	for n := range 12 {
		web := service{name: fmt.Sprint("web-", n)}
		e.apply(site(fmt.Sprint("site-", n), pools[n%2], web), web)
	}
	e.run(quickResync, "--min-write-interval=0")
	e.waitPools(pools...)
	e.waitResyncs()

	var written []string
	for _, w := range e.EdgeLB.Writes() {
		written = append(written, w.Pool)
	}
	slices.Sort(written)
	if !slices.Equal(written, pools) {
		t.Errorf("the writes were to %q, want one to each of %q", written, pools)
	}
}

// The benchmark fails unless the daemon and its floor write the same rules.
func TestBenchmarkStillRuns(t *testing.T) {
	t.Parallel()
	toolstest.RequireCluster(t, tools.OldKubernetes)
	rows, err := poolbench.Smoke().Run(t.Context(), bench.Options{Binary: binary, Runs: 1})
	if err != nil {
		t.Fatal(err)
	}
	got := slices.DeleteFunc(rows, func(r bench.Row) bool { return !strings.HasSuffix(r.Work, "writes in a cold start") })
	want := []bench.Row{{Work: "4 on one pool: writes in a cold start", Measured: "1", Target: "1 or less", Met: true}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
