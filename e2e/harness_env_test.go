package e2e

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/cluster"
	"github.com/edgesync/edgesync/internal/sandbox/cluster/clustertest"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

// patience bounds each wait. Only a failing test uses it up.
const patience = 90 * time.Second

// setup says what a test needs. The zero value is a folder of manifests.
type setup struct {
	// kubernetes is the version of an API server. The test has it to itself and
	// finds it empty, but it is handed on afterwards.
	kubernetes string
	// ownCluster starts an API server for this test alone, which a test needs
	// if it stops the server, restores it or changes its access rules.
	ownCluster bool
	// apiServerFlags are added to those of an own cluster.
	apiServerFlags []string
	// These are passed on to the world.
	dcos, adminRouter bool
	edgeLB            standin.Options
	nodes             int
	// bulk runs the daemon without the race detector, for a test that has it read
	// megabytes.
	bulk bool
	// These switch off the checks with which every test ends.
	allowRefusedWrites, allowConfigErrors, allowForbidden bool
}

// env is one test's world. Its helpers end the test when they fail, so they
// belong to the test's own goroutine.
type env struct {
	*world.World
	t     *testing.T
	setup setup
	// daemon is the one that was started last.
	daemon *world.Daemon
	// dataDir is set for a replica, which has a folder of its own.
	dataDir string
	// program, if set, is another build of edgesync, for commands.
	program string
	// granted is what its daemons have been allowed.
	granted []grant
}

// DataDir returns the folder that commands read.
func (e *env) DataDir() string { return cmp.Or(e.dataDir, e.World.DataDir()) }

// newEnv returns a world in which the daemon is not running yet.
func newEnv(t *testing.T, s setup) *env {
	t.Helper()
	opts := world.Options{Binary: binary, DaemonBinary: daemonBinary, EdgeLB: s.edgeLB, DCOS: s.dcos, AdminRouter: s.adminRouter, Nodes: s.nodes}
	if s.bulk {
		opts.DaemonBinary = binary
	}
	opts.EdgeLB.HAProxy = toolstest.Require(t, tools.HAProxy)
	switch {
	case s.ownCluster:
		opts.Cluster = clustertest.Start(t, cluster.Options{Version: s.kubernetes, APIServerFlags: s.apiServerFlags})
	case s.kubernetes != "":
		opts.Cluster = borrowCluster(t, s.kubernetes)
	}
	w, err := world.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	e := &env{World: w, t: t, setup: s}
	t.Cleanup(e.finish)
	if s.ownCluster {
		e.identityFor() // while the server is up, and before any snapshot
	}
	return e
}

// onEachVersion runs a test, in parallel, on every supported API server.
func onEachVersion(t *testing.T, test func(t *testing.T, e *env)) {
	t.Helper()
	for _, version := range tools.KubernetesVersions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			test(t, newEnv(t, setup{kubernetes: version}))
		})
	}
}

const raceReport = "WARNING: DATA RACE"

// finish makes the checks that hold for every test.
func (e *env) finish() {
	defer e.Close()
	ctx, cancel := e.deadline()
	defer cancel()
	for _, d := range e.Daemons() {
		d.Kill()
		if logs := d.Logs(); strings.Contains(logs, raceReport) || strings.Contains(logs, "\ngoroutine ") {
			e.t.Errorf("the daemon raced or crashed:\n%s", logs)
		}
		e.checkRights(d)
	}
	if !e.setup.allowRefusedWrites {
		for _, w := range e.EdgeLB.Refused() {
			e.t.Errorf("Edge-LB refused %s of pool %q: %s\n%s", w.Method, w.Pool, w.Message, w.Body)
		}
	}
	if !e.setup.allowConfigErrors {
		if err := e.EdgeLB.Settle(ctx); err != nil {
			e.t.Errorf("settle Edge-LB: %v", err)
		}
		for _, err := range e.EdgeLB.ConfigErrors() {
			e.t.Errorf("HAProxy did not run a version of %v", err)
		}
	}
	if e.t.Failed() {
		e.describe()
	}
}

// describe logs what it takes to understand a failure.
func (e *env) describe() {
	const lines, daemons = 40, 2
	all := e.Daemons()
	for _, d := range all[max(0, len(all)-daemons):] {
		logs := slices.Collect(strings.Lines(d.Logs()))
		e.t.Logf("daemon %d ends:\n%s", d.PID(), strings.Join(logs[max(0, len(logs)-lines):], ""))
	}
	for _, name := range e.EdgeLB.PoolNames() {
		doc, _ := e.EdgeLB.Pool(name)
		e.t.Logf("pool %q: %.6000s", name, doc)
	}
	if err := e.NodeError(); err != nil {
		e.t.Logf("node: %v", err)
	}
}

// deadline does not derive from the test's context, which ends before cleanups.
func (e *env) deadline() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), patience)
}

// must ends the test if a step fails or takes too long.
func (e *env) must(step func(context.Context) error) {
	e.t.Helper()
	ctx, cancel := e.deadline()
	defer cancel()
	if err := step(ctx); err != nil {
		e.t.Fatal(err)
	}
}

// eventually polls until check returns nil.
func (e *env) eventually(what string, check func(context.Context) error) {
	e.t.Helper()
	e.must(func(ctx context.Context) error {
		if err := world.Await(ctx, func() error { return check(ctx) }); err != nil {
			return fmt.Errorf("wait for %s: %w", what, err)
		}
		return nil
	})
}

// launch starts a daemon and does not wait for it. Unless the flags say
// otherwise, it has just the RBAC that is printed for them, and writes and
// relaunches more eagerly than by default.
func (e *env) launch(flags ...string) *world.Daemon {
	e.t.Helper()
	d, err := e.StartDaemon(append([]string{"--min-write-interval", "50ms", "--min-relaunch-interval", "50ms"}, e.withRights(flags)...)...)
	if err != nil {
		e.t.Fatal(err)
	}
	e.daemon = d
	return d
}

// run starts a daemon and waits until it is ready.
func (e *env) run(flags ...string) {
	e.t.Helper()
	e.must(e.launch(flags...).WaitReady)
}

// runRefused starts a daemon that has to exit with an error, and returns its
// output. It leaves e.daemon alone.
func (e *env) runRefused(flags ...string) string {
	e.t.Helper()
	defer func(d *world.Daemon) { e.daemon = d }(e.daemon)
	d := e.launch(flags...)
	e.must(func(ctx context.Context) error {
		code, err := d.Wait(ctx)
		if err == nil && code <= 0 {
			return fmt.Errorf("the daemon ended with code %d, want an error", code)
		}
		return err
	})
	return d.Logs()
}

// stop sends SIGTERM and requires a clean exit.
func (e *env) stop() {
	e.t.Helper()
	e.must(e.daemon.Stop)
}

// kill is kill -9.
func (e *env) kill() { e.daemon.Kill() }

// apply creates or replaces objects, in order.
func (e *env) apply(objects ...object) {
	e.t.Helper()
	e.must(func(ctx context.Context) error { return e.Apply(ctx, manifestOf(objects...)) })
}

// remove deletes objects.
func (e *env) remove(objects ...object) {
	e.t.Helper()
	e.must(func(ctx context.Context) error { return e.Delete(ctx, manifestOf(objects...)) })
}

// waitOutput waits until the daemon has logged a line with all these parts,
// that many times.
func (e *env) waitOutput(times int, parts ...string) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("%d lines with %q from the daemon", times, parts), func(context.Context) error {
		n := 0
		for line := range strings.Lines(e.daemon.Logs()) {
			if containsAll(line, parts...) {
				n++
			}
		}
		if n < times {
			return fmt.Errorf("there are %d", n)
		}
		return nil
	})
}

func containsAll(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}
