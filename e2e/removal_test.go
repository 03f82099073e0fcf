package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/sandbox/cluster"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func TestRetainedEntriesOutliveTheirObject(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	v1, v2 := service{name: "v1"}, service{name: "v2"}
	store := site("store", "edge", v1)
	store.annotations = map[string]string{reclaimAnnotation: "retain"}
	e.apply(v1, v2, store, site("blog", "edge", v1))
	e.run()
	e.says(0, waitFor(store.ref()), "in-sync")
	stop := e.underTraffic("edge", "http://store.test/", v1.label(), v2.label())

	check := e.noWrites()
	e.remove(store)
	e.says(0, waitFor(store.ref()), "is removed", "retained")
	e.kill()
	e.run("--reload-grace=0")
	e.says(0, "status --wait")
	e.says(0, "status", "Ingress/shop/store: Retained", "edgesync prune edge --object ingress/shop/store")
	e.checkSeries(`edgesync_pool_retained_objects{pool="edge"} 1`)
	check("for a retained object")

	store.routes[0].to = "v2"
	e.apply(store)
	e.says(0, waitFor(store.ref()), "is published", "does not check instances")
	e.checkAnswer("edge", "http://store.test/", v2.label())
	e.says(0, "prune --yes", "Nothing to prune")
	e.remove(store)
	e.says(0, waitFor(store.ref()), "retained")
	stop()

	e.underTraffic("edge", "http://blog.test/", v1.label())
	e.says(0, "prune edge --yes", "Ingress/shop/store", "- rule")
	e.waitAnswer("edge", "http://store.test/", "503")
}

func TestOrphansAndEmptyPoolsGoOnlyWithPrune(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	e.putPool(`{"apiVersion":"V2","name":"lent","haproxy":{"frontends":[],"backends":[]}}`)
	web, db := service{name: "web"}, service{name: "db", port: 5432, pool: "lent"}
	first, second := site("first", "edge", web), site("second", "edge", web)
	e.apply(web, db, first, second, site("store", "edge", web))
	e.run()
	e.says(0, "status --wait")
	e.underTraffic("edge", "http://store.test/", web.label())
	stop := e.underTraffic("edge", "http://second.test/", web.label())

	e.dieWithStore()
	e.remove(db, first, second)
	check := e.noWrites()
	e.run()
	e.says(0, "status --wait")
	e.says(0, "status", "Ingress/shop/first: Orphan", "Ingress/shop/second: Orphan", "edgesync prune lent --object service/shop/db")
	e.checkSeries(`edgesync_pool_orphans{pool="edge"} 2`)
	e.says(0, "prune --dry-run", "3 objects", "Pool edge", "Pool lent")
	e.says(1, "prune", "add --yes")
	e.says(1, "prune --yes --object ingress/shop/store", "neither an orphan nor retained")
	check("for orphans")

	e.says(0, "prune --yes --object ingress/shop/first", "1 object")
	e.waitAnswer("edge", "http://first.test/", "503")
	e.says(0, "prune lent --yes", "Service/shop/db")
	e.waitSays("pool lent: EmptyPool")
	e.waitPools("edge", "lent")
	stop()

	e.says(0, "prune --yes", "Ingress/shop/second", "Delete the empty pool lent")
	e.waitPools("edge")
	e.waitAnswer("edge", "http://second.test/", "503")
}

func TestImportTakesOverHandMadeEntriesOnlyWithConsent(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	old, web := service{name: "old", nodePort: 30021}, service{name: "web", nodePort: 30022}
	e.apply(old, web)
	e.putPool(fmt.Sprintf(`{"apiVersion":"V2","name":"edge","haproxy":{"backends":[%s,%s],"frontends":[
		{"name":"public","bindPort":80,"protocol":"HTTP","linkBackend":{"map":[
			{"hostEq":"store.test","backend":"legacy"},{"hostEq":"ops.test","backend":"ops"}]}}]}}`,
		e.handMadeBackend("legacy", old.nodePort), e.handMadeBackend("ops", old.nodePort)))
	e.waitAnswer("edge", "http://store.test/", old.label())
	stop := e.underTraffic("edge", "http://store.test/", old.label(), web.label())
	e.underTraffic("edge", "http://ops.test/", old.label())

	store := site("store", "edge", web)
	store.annotations = map[string]string{importAnnotation: "frontend/public, backend/legacy"}
	e.apply(store)
	check := e.noWrites()
	e.run()
	e.says(1, waitFor(store.ref()), "--allow-import")
	e.checkAnswer("edge", "http://store.test/", old.label())
	e.stop()
	check("without --allow-import")

	e.run("--allow-import")
	e.says(0, waitFor(store.ref()), "in-sync")
	e.checkAnswer("edge", "http://store.test/", web.label())
	if doc := e.pool("edge"); strings.Contains(doc, `"legacy"`) {
		t.Errorf("the imported backend is still there: %s", doc)
	}
	stop()

	e.remove(store)
	e.waitAnswer("edge", "http://store.test/", "503")
}

func TestRestoredEtcdTripsTheHold(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes, ownCluster: true})
	sites := func(prefix string, to service) (all []object) {
		for i := range 12 {
			all = append(all, site(fmt.Sprint(prefix, i), "edge", to))
		}
		return all
	}
	web := service{name: "web"}
	store := site("store", "edge", web)
	e.apply(web, store)
	var snapshot cluster.Snapshot
	e.must(func(ctx context.Context) (err error) {
		snapshot, err = e.Cluster.Snapshot(ctx)
		return err
	})
	e.apply(sites("watched", web)...)
	e.run()
	e.says(0, "status --wait")
	e.underTraffic("edge", "http://store.test/", web.label())

	e.remove(sites("watched", web)...)
	e.says(0, "status --wait")
	e.checkAnswer("edge", "http://watched0.test/", "503")
	e.checkAnswer("edge", "http://watched11.test/", "503")
	e.says(0, "approve --yes", "No removal is held")

	e.apply(sites("lost", web)...)
	e.says(0, "status --wait")
	stop := e.underTraffic("edge", "http://lost7.test/", web.label())
	e.must(func(ctx context.Context) error { return e.Cluster.Restore(ctx, snapshot) })
	e.waitSays("Ingress/shop/lost7: Held", "edgesync approve")
	e.checkSeries(`edgesync_pool_held_removals{pool="edge"} 12`)
	fresh, back := site("fresh", "edge", web), site("lost0", "edge", web)
	e.apply(fresh, back)
	e.says(0, waitFor(fresh.ref()), "in-sync")
	e.checkAnswer("edge", "http://fresh.test/", web.label())
	e.says(1, "status --wait", "is held")

	// dklb's rights are enough for all but decisions.
	kubeconfig, err := e.Cluster.UserKubeconfig("dklb")
	if err != nil {
		t.Fatal(err)
	}
	e.apply(rightsWithoutConfigMaps)
	e.setup.allowForbidden = true
	e.kill()
	e.run("--kubeconfig", kubeconfig)
	e.waitOutput(1, "cannot follow operators' decisions", "kube-system/edgesync")
	e.remove(fresh)
	e.waitAnswer("edge", "http://fresh.test/", "503")
	e.says(1, "approve --yes", "11 objects", "may not list ConfigMap kube-system/edgesync")
	stop()

	e.apply(rightsForDecisions)
	e.eventually("the new rights to count", func(context.Context) error {
		if out := e.command("approve", "--yes"); out.Code != 0 {
			return fmt.Errorf("approve says %s", out.Stderr)
		}
		return nil
	})
	e.says(0, "status --wait")
	e.checkAnswer("edge", "http://lost7.test/", "503")
	e.checkAnswer("edge", "http://lost0.test/", web.label())

	// A cluster without objects, and a store that has seen none go.
	e.dieWithStore()
	e.remove(store, back)
	check := e.noWrites()
	e.run(quickResync)
	e.waitResyncs()
	e.says(0, "status", "Ingress/shop/store: Orphan")
	check("with an empty cluster and a fresh store")
}

const rightsWithoutConfigMaps rawManifest = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: dklb}
rules:
  - {apiGroups: [""], resources: [services, services/status, secrets, events, endpoints, namespaces], verbs: ["*"]}
  - {apiGroups: [networking.k8s.io, coordination.k8s.io], resources: ["*"], verbs: ["*"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: dklb}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: dklb}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: dklb}]
`

const rightsForDecisions rawManifest = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: decisions, namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [edgesync], verbs: [list, watch, update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: decisions, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: decisions}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: dklb}]
`
