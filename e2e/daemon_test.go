package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

func TestStoreOfAnotherClusterIsRefused(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes})
	other := borrowCluster(t, tools.NewKubernetes)
	db := service{name: "db", port: 5432, pool: "data"}
	e.apply(db)
	e.run()
	e.waitAnswer("data", "tcp://:5432", db.label())
	e.stop()

	check, head := e.noWrites(), e.head()
	for _, flags := range [][]string{
		{"--kubernetes-cluster-framework-name", "prod/kubernetes02"},
		{"--kubeconfig", other.Kubeconfig()},
		{"--manifests", t.TempDir()},
	} {
		if output := e.runRefused(flags...); !containsAll(output, "another cluster", world.DefaultFramework) {
			t.Errorf("with %q, the daemon does not say whose store it is:\n%s", flags, output)
		}
	}
	check("on another cluster's store")
	if now := e.head(); now != head {
		t.Errorf("the log grew from sequence %d to %d", head, now)
	}
}

func TestSecondDaemonOnAFolderIsRefused(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	e.run()
	if output := e.runRefused(); !containsAll(output, "in use", e.DataDir()) {
		t.Errorf("the second daemon does not say what is in use:\n%s", output)
	}
	// The first has lost neither its store nor its socket.
	db := service{name: "db", port: 5432, pool: "data"}
	e.apply(db)
	e.waitAnswer("data", "tcp://:5432", db.label())
	e.waitState("data", "in-step")
}

func TestSIGTERMLetsAWriteEndAndBeRecorded(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	e.run()
	d := e.daemon
	e.must(func(ctx context.Context) error {
		status, _, err := d.Get(ctx, "/healthz")
		if err == nil && status != http.StatusOK {
			return fmt.Errorf("/healthz answers %d", status)
		}
		return err
	})
	// The answer is held back until the daemon shows that it is stopping.
	e.EdgeLB.OnStored(func(standin.Write) {
		d.Signal(syscall.SIGTERM)
		_ = world.Await(t.Context(), func() error { // the test's end releases it
			if _, _, err := d.Get(t.Context(), "/healthz"); err == nil {
				return os.ErrExist
			}
			return nil
		})
	})
	db := service{name: "db", port: 5432, pool: "data"}
	e.apply(db)
	e.must(func(ctx context.Context) error {
		code, err := d.Wait(ctx)
		if err == nil && code != 0 {
			return fmt.Errorf("the daemon ended with code %d", code)
		}
		return err
	})

	if outcome := e.waitLogged(0, events.WriteSettled, events.Ref{}).Outcome; outcome.Result != events.Applied || outcome.Acknowledged.IsZero() {
		t.Errorf("the write's outcome is %+v, want it applied and acknowledged", outcome)
	}
	if log := e.log(); log[len(log)-1].Type != events.DaemonStopped {
		t.Errorf("the log ends with %s, want %s", log[len(log)-1].Type, events.DaemonStopped)
	}
	e.waitAnswer("data", "tcp://:5432", db.label())
}

func TestDryRunWritesNothing(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	db := service{name: "db", port: 5432, pool: "data"}
	e.apply(db)
	check := e.noWrites()
	e.run("--dry-run", quickResync)
	e.waitOutput(1, "write withheld", `"data"`)
	e.waitRequests(2, http.MethodGet, "/v2/pools")
	e.waitState("data", "pending")
	check("in a dry run")
	e.stop()
	e.run()
	e.waitAnswer("data", "tcp://:5432", db.label())
}

func TestHalfWrittenManifestKeepsItsObjects(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	web, next := service{name: "web"}, service{name: "next"}
	file := filepath.Join(e.Manifests(), "store.yaml")
	write := func(text string) {
		t.Helper()
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	e.apply(web, next)
	write(site("store", "edge", web).manifest())
	e.run(quickResync)
	e.waitAnswer("edge", "http://store.test/", web.label())

	whole := site("store", "edge", next).manifest()
	half, _, _ := strings.Cut(whole, "name: next")
	check := e.noWrites()
	write(half + `name: "ne`)
	e.waitOutput(1, `"file":"store.yaml"`, fmt.Sprintf(`"line":%d`, strings.Count(half, "\n")+1))
	e.waitResyncs()
	e.kill()
	e.run(quickResync)
	e.waitResyncs()
	check("with a manifest half written")
	e.checkAnswer("edge", "http://store.test/", web.label())

	e.apply(site("other", "edge", web))
	e.waitAnswer("edge", "http://other.test/", web.label())
	e.checkAnswer("edge", "http://store.test/", web.label())
	write(whole)
	e.waitAnswer("edge", "http://store.test/", next.label())
}

func TestEdgeLBIsReachedThroughAdminRouter(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{adminRouter: true})
	web, next := service{name: "web"}, service{name: "next"}
	e.apply(web, next, site("store", "edge", web))
	e.run()
	e.waitAnswer("edge", "http://store.test/", web.label())
	logins := e.DCOS.Logins()
	e.DCOS.ExpireTokens()
	e.apply(site("store", "edge", next))
	e.waitAnswer("edge", "http://store.test/", next.label())
	if e.DCOS.Logins() == logins {
		t.Error("the write got through with no new login")
	}
}
