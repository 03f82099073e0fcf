package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// waitNotReady waits until /readyz answers 503 with all these parts.
func (e *env) waitNotReady(parts ...string) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("/readyz to answer 503 with %q", parts), func(ctx context.Context) error {
		status, body, err := e.daemon.Get(ctx, "/readyz")
		if err == nil && (status != http.StatusServiceUnavailable || !containsAll(body, parts...)) {
			return fmt.Errorf("it answers %d %q", status, body)
		}
		return err
	})
}

// newWitness returns a healthy daemon's world. A daemon with a stale view shows
// no sign of time passing, so its chances to write are counted by the resyncs
// of this one.
func newWitness(t *testing.T) *env {
	t.Helper()
	witness := newEnv(t, setup{})
	witness.run(quickResync)
	return witness
}

func TestGuarantee3NoWriteWhileTheAPIServerIsDown(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes, ownCluster: true})
	witness := newWitness(t)
	web, db := service{name: "web"}, service{name: "db", port: 5432, pool: "data"}
	e.apply(web, db, site("store", "edge", web))
	e.run(quickResync)
	e.waitAnswer("edge", "http://store.test/", web.label())
	e.waitAnswer("data", "tcp://:5432", db.label())
	e.waitIdle()

	check := e.noWrites()
	e.Cluster.StopAPIServer()
	e.waitNotReady()
	// A fresh view would have this pool made again; an empty one would have the
	// other deleted.
	e.EdgeLB.Delete("data")
	witness.waitResyncs()
	e.kill()
	e.launch(quickResync)
	e.waitNotReady()
	witness.waitResyncs()
	check("with the API server down")
	e.checkAnswer("edge", "http://store.test/", web.label())

	e.must(e.Cluster.StartAPIServer)
	e.must(e.daemon.WaitReady)
	e.waitAnswer("data", "tcp://:5432", db.label())
	e.checkAnswer("edge", "http://store.test/", web.label())
}

func TestGuarantee3NoWriteWhileOneKindIsForbidden(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *env) {
		witness := newWitness(t)
		web, db := service{name: "web"}, service{name: "db", port: 5432, pool: "data"}
		e.apply(web, db, site("store", "edge", web))
		e.run()
		e.waitAnswer("edge", "http://store.test/", web.label())
		e.waitAnswer("data", "tcp://:5432", db.label())
		e.stop()

		const user = "half-blind"
		e.setup.allowForbidden = true
		kubeconfig, err := e.Cluster.UserKubeconfig(user)
		if err != nil {
			t.Fatal(err)
		}
		e.apply(accessFor(user, "ingressclasses"))
		// The log still wants this pool, and the cluster does not.
		e.remove(db)
		e.EdgeLB.Delete("data")
		check := e.noWrites()
		e.launch(quickResync, "--kubeconfig", kubeconfig)
		e.waitNotReady("ingresses", "forbidden")
		e.waitOutput(1, "list ingresses", "is forbidden")
		if len(e.forbidden(e.daemon)) == 0 {
			t.Error("the check with which every test ends does not see this refusal")
		}
		witness.waitResyncs()

		e.apply(accessFor(user, "*"))
		e.must(e.daemon.WaitReady)
		e.waitResyncs()
		check("unable to list Ingresses, or once it could")
		e.checkAnswer("edge", "http://store.test/", web.label())
	})
}

// accessFor lets a user at all core resources and at one of networking.k8s.io.
func accessFor(user, networking string) rawManifest {
	return rawManifest(fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]s}
rules:
  - {apiGroups: ["", coordination.k8s.io], resources: ["*"], verbs: ["*"]}
  - {apiGroups: [networking.k8s.io], resources: [%[2]q], verbs: ["*"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]s}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]s}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: %[1]s}]
`, user, networking))
}

func TestNothingIsWrittenUntilDklbsLockCanBeRead(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes, allowForbidden: true})
	const user = "lock-blind"
	kubeconfig, err := e.Cluster.UserKubeconfig(user)
	if err != nil {
		t.Fatal(err)
	}
	all := accessFor(user, "*")
	db := service{name: "db", port: 5432, pool: "data"}
	e.apply(db, rawManifest(strings.Replace(all.manifest(), `resources: ["*"]`, `resources: [services, namespaces, configmaps]`, 1)))
	check := e.noWrites()
	e.run("--kubeconfig", kubeconfig)
	e.waitOutput(1, "writes are held", "Endpoints kube-system/dklb")
	e.waitOutput(1, "write withheld")
	check("unable to read the lock")

	e.apply(all)
	e.waitAnswer("data", "tcp://:5432", db.label())
}
