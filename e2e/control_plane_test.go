package e2e

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/cluster"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// One daemon lives through all of it, since an API server is dear to start. Its
// restarts need EDGESYNC_TEST_SLOW.
func TestRunningDaemonOutlastsItsControlPlane(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes, ownCluster: true})
	const user = "edgesync"
	rights, web := accessFor(user, "*"), service{name: "web"}
	e.apply(rights, web, site("store", "edge", web))
	e.run(quickResync, shortLease, "--kubeconfig", orFatal(e.Cluster.UserKubeconfig(user))(t))
	goesLive := func(name string) {
		t.Helper()
		e.apply(site(name, "edge", web))
		e.waitAnswer("edge", "http://"+name+".test/", web.label())
		e.waitAddresses(site(name, "edge", web).ref(), e.poolAddresses("edge")...)
	}
	goesLive("first")

	restores := map[string]func(context.Context, cluster.Snapshot) error{"without-restart": e.Cluster.RestoreEtcdAlone}
	if os.Getenv("EDGESYNC_TEST_SLOW") != "" {
		restores["with-restart"] = e.Cluster.Restore
		t.Log("the API server restarts")
		e.Cluster.StopAPIServer()
		e.waitNotReady()
		e.must(e.Cluster.StartAPIServer)
		goesLive("restarted")
	}

	t.Log("all rights are withdrawn, and given back")
	e.waitIdle()
	check := e.noWrites()
	e.remove(rights)
	e.waitNotReady("forbidden")
	e.remove(site("first", "edge", web))
	e.waitOutput(1, "standing by", "Lease", "forbidden")
	check("with no rights")
	e.apply(rights)
	e.waitAnswer("edge", "http://first.test/", "503")

	t.Log("the right to the Lease is withdrawn, and given back")
	e.waitIdle()
	e.apply(rawManifest(strings.Replace(rights.manifest(), ", coordination.k8s.io", "", 1)))
	(&replica{env: e, name: user}).waitRole("grant get, create and update on leases")
	check, withheld := e.noWrites(), strings.Count(e.daemon.Logs(), "write withheld")
	e.apply(site("waits", "edge", web))
	e.waitOutput(withheld+1, "write withheld")
	check("with no right to the Lease")
	e.apply(rights)
	goesLive("waits")

	// A stale watch cache stays so, and therefore comes last.
	for _, how := range slices.Sorted(maps.Keys(restores)) {
		t.Logf("etcd is restored, %s of the API server", how)
		back, lost := site("back-"+how, "edge", web), site("lost-"+how, "edge", web)
		goesLive(back.name)
		var snapshot cluster.Snapshot
		e.must(func(ctx context.Context) (err error) { snapshot, err = e.Cluster.Snapshot(ctx); return err })
		for n := range 300 { // versions that the restored etcd will be slow to reach
			e.apply(rawManifest(fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: filler}, data: {count: '%d'}}", n)))
		}
		e.remove(back)
		goesLive(lost.name)
		e.waitAnswer("edge", "http://"+back.name+".test/", "503")
		e.waitIdle()

		since := len(e.EdgeLB.Writes())
		e.must(func(ctx context.Context) error { return restores[how](ctx, snapshot) })
		e.waitAnswer("edge", "http://"+back.name+".test/", web.label())
		e.waitAnswer("edge", "http://"+lost.name+".test/", "503")
		goesLive("after-" + how)
		e.waitResyncs()
		e.checkAnswer("edge", "http://"+back.name+".test/", web.label())
		returned := false
		for _, w := range e.EdgeLB.Writes()[since:] {
			has := bytes.Contains(w.Body, []byte(back.name))
			if returned && !has {
				t.Errorf("%s exists, and lost its route again", back.ref())
			}
			returned = returned || has
		}
	}

	for n, w := range e.EdgeLB.Writes() {
		if !bytes.Contains(w.Body, []byte("store[.]test")) {
			t.Errorf("write %d lacks a route that never changed: %s %s", n, w.Method, w.Body)
		}
	}
	e.verifiedHead()
}
