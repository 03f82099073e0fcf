package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
)

// waitSeries waits until the daemon has a series whose value passes, and returns
// that value.
func (e *env) waitSeries(name string, ok func(float64) bool) (value float64) {
	e.t.Helper()
	e.eventually("the series "+name, func(ctx context.Context) error {
		_, text, err := e.daemon.Get(ctx, "/metrics")
		if err != nil {
			return err
		}
		_, rest, _ := strings.Cut(text, "\n"+name+" ")
		rest, _, _ = strings.Cut(rest, "\n")
		if value, err = strconv.ParseFloat(rest, 64); err != nil || !ok(value) {
			return fmt.Errorf("it is %q", rest)
		}
		return nil
	})
	return value
}

func isZero(value float64) bool     { return value == 0 }
func isPositive(value float64) bool { return value > 0 }

func TestMetricsFollowAChangeAnOutageAndDrift(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	app := service{name: "app"}
	e.run(quickResync)
	e.apply(app, site("web", "edge", app))
	e.waitSeries(`edgesync_change_latency_seconds_count{stage="published"}`, isPositive)
	e.waitSeries(`edgesync_change_latency_seconds_count{stage="in-sync"}`, isPositive)
	e.waitSeries("edgesync_store_size_bytes", isPositive)
	e.checkSeries("edgesync_leader 1", `edgesync_pool_drift_repairs_total{pool="edge"} 0`, `edgesync_writes_held{reason="dry-run"} 0`)

	lift := e.EdgeLB.Inject(standin.Fault{Method: http.MethodPut, Times: 1000, Status: http.StatusServiceUnavailable})
	e.apply(site("blog", "edge", app))
	for _, name := range []string{`edgesync_pool_lag_seconds{pool="edge"}`, `edgesync_pool_backoff_seconds{pool="edge"}`} {
		e.waitSeries(name, isPositive)
	}
	lift()
	for _, name := range []string{`edgesync_pool_lag_seconds{pool="edge"}`, `edgesync_pool_backoff_seconds{pool="edge"}`} {
		e.waitSeries(name, isZero)
	}

	e.putPool(strings.ReplaceAll(e.pool("edge"), "leastconn", "roundrobin"))
	e.waitSeries(`edgesync_pool_drift_repairs_total{pool="edge"}`, isPositive)

	_, text, err := e.daemon.Get(t.Context(), "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	lint := exec.Command(toolstest.Require(t, tools.Promtool), "check", "metrics")
	lint.Stdin = strings.NewReader(text)
	// That name is dklb's, and dashboards rely on it.
	if out, _ := lint.CombinedOutput(); string(out) != "dklb_total_syncs counter metrics should have \"_total\" suffix\n" {
		t.Errorf("promtool check metrics says:\n%s", out)
	}
}

func TestPoolsNearZooKeepersLimitAreAWarningAndNoRefusal(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	e.run(quickResync, "--pools-size-limit=10000")
	e.waitSeries("edgesync_edgelb_pools_size_bytes", isZero)
	if out := e.command("status"); strings.Contains(out.Stderr+e.daemon.Logs(), "ZooKeeper") {
		t.Errorf("there is a warning without any pool: %s", out.Stderr)
	}

	e.putPool(fmt.Sprintf(`{"apiVersion":"V2","name":"theirs","count":0,"environmentVariables":{"PAD":%q},"haproxy":{}}`, strings.Repeat("x", 10000)))
	size := e.waitSeries("edgesync_edgelb_pools_size_bytes", func(v float64) bool { return v > 10000 })
	e.checkSeries("edgesync_edgelb_pools_size_limit_bytes 10000")
	e.waitOutput(1, `"warn"`, "near ZooKeeper's limit")
	if out := e.command("status"); out.Code != 0 || !containsAll(out.Stderr, "warning:", fmt.Sprintf("%d%% of ZooKeeper's limit", int(size)/100)) {
		t.Errorf("status ends with %d and says %q", out.Code, out.Stderr)
	}
	var report struct {
		PoolsSize struct{ Bytes, Limit float64 }
	}
	if err := json.Unmarshal([]byte(e.output("status", "-o", "json")), &report); err != nil || report.PoolsSize.Bytes != size {
		t.Errorf("status has %+v (%v), want %v bytes", report, err, size)
	}

	app := service{name: "app"}
	e.apply(app, site("web", "edge", app))
	e.waitAnswer("edge", "http://web.test/", app.label())
}

func TestProfilesAreOnlyOnTheirOwnListener(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	others := []string{"--metrics-listen=127.0.0.1:0", "--default-backend-listen=127.0.0.1:0"}
	e.run(others...)
	if e.listenerAddress("pprof") != "" {
		t.Error("profiles are served unasked")
	}
	e.stop()
	e.run(append(others, "--pprof-listen=127.0.0.1:0")...)
	for _, name := range []string{"status", "metrics", "default-backend"} {
		if got := e.askListener("http", name, "/debug/pprof/", nil); strings.HasPrefix(got, "200") {
			t.Errorf("the listener %q serves profiles", name)
		}
	}
	for path, want := range map[string]string{"block?debug=1": "\n#\t0x", "mutex?debug=1": "sampling period=10", "cmdline": "404 "} {
		if got := e.askListener("http", "pprof", "/debug/pprof/"+path, nil); !strings.Contains(got, want) {
			t.Errorf("%s lacks %q: %.200s", path, want, got)
		}
	}
}
