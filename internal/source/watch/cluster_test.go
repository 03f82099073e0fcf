package watch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/sandbox/cluster"
	"github.com/edgesync/edgesync/internal/sandbox/cluster/clustertest"
	"github.com/edgesync/edgesync/internal/source/keypair/keypairtest"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// TestCluster runs every scenario on one real server of each version.
func TestCluster(t *testing.T) {
	scenarios := []struct {
		name string
		run  func(*testing.T, *rig)
	}{
		{"only what bears on routing is logged", testSelection},
		{"a class brings and takes its Ingresses", testClasses},
		{"a class of our name is implied until another controller has it", testImpliedClass},
		{"StatefulSets follow the rights, with no stale view", testReview},
		{"status writes and a quiet restart append nothing", testQuiet},
		{"a Service that takes a used node port is logged", testNodePorts},
		{"key pairs are fetched afresh", testKeyPairs},
		{"a manager is named only for a change that it made", testManagers},
		{"changes while down are replayed", testReplay},
		{"leaving the class while down is a release", testListAfterLostHistory},
		{"an Ingress waits for its late Service", testLateService},
		{"an expired cursor leads to a list", testExpiredCursor},
		{"a stalled watch is noticed", testStall},
		{"a periodic list finds what a watch missed", testResync},
		{"a failed append loses nothing", testFailedAppend},
		{"a refused list is not an empty one", testForbidden},
		{"a throttled watch of Secrets holds up nothing else", testThrottledWatch},
		{"a throttled list of Secrets holds up nothing else", testThrottledList},
		{"a start follows no history that etcd has lost", testLostHistory},
		{"a restart and a restore of etcd are followed", testRestartAndRestore},
	}
	for _, version := range []string{"1.17", "1.34"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			server := clustertest.Start(t, cluster.Options{Version: version})
			for i, scenario := range scenarios {
				if version == "1.17" && strings.HasPrefix(scenario.name, "a class") {
					continue // IngressClass came with 1.18
				}
				t.Run(scenario.name, func(t *testing.T) {
					r := &rig{memoryLog: newLog(t), server: server, access: server.RESTConfig()}
					r.namespace = fmt.Sprintf("test%d", i)
					scenario.run(t, r)
				})
			}
		})
	}
}

func testSelection(t *testing.T, r *rig) {
	theirs := ingressYAML(r.namespace, "theirs", "annotations: {kubernetes.io/ingress.class: nginx}", "b", "")
	r.apply(r.service("b") + theirs)
	r.startWithWeb()
	all, err := r.source.List(t.Context())
	must(t, err)
	if selected := kinds.Select(all, events.Settings{}, nil); len(all) < 4 || len(selected) != 2 || !same(&selected[1], new(r.object(events.KindIngress, "web"))) {
		t.Errorf("of %d listed objects, Select gives %+v", len(all), selected)
	}

	r.apply(r.web("b"))
	r.expect("added Service/b watch", "changed Ingress/web watch", "released Service/a watch")
	r.apply(serviceYAML(r.namespace, "a", "LoadBalancer", 0))
	r.expect("added Service/a watch")
	r.apply(r.service("a"))
	r.expect("released Service/a watch")

	services := r.server.Client().CoreV1().Services(r.namespace)
	finalize := func(list string) {
		_, err := services.Patch(t.Context(), "b", types.MergePatchType, []byte(`{"metadata":{"finalizers":`+list+`}}`), metav1.PatchOptions{})
		must(t, err)
	}
	finalize(`["example.com/hold"]`)
	r.apply(serviceYAML(r.namespace, "marker", "LoadBalancer", 0))
	r.expect("added Service/marker watch")
	r.delete(r.service("b"))
	r.expect("changed Service/b watch")
	if !r.object(events.KindService, "b").Terminating {
		t.Error("a Service that waits for its finalizer is not logged as terminating")
	}
	finalize("null")
	r.expect("deleted Service/b watch")
	r.delete(theirs + r.web("b"))
	r.expect("deleted Ingress/web watch")
}

func testClasses(t *testing.T, r *rig) {
	web := func(class string) string { return ingressYAML(r.namespace, "web", "", "a", "ingressClassName: "+class) }
	r.apply(r.service("a") + web("first"))
	r.start()
	r.expect("fresh")
	r.apply(classYAML("first", events.Controller))
	r.expect("added IngressClass/first watch", "added Service/a watch", "added Ingress/web watch")
	if logged := r.object(events.KindIngress, "web"); !r.source.Ours(logged) || logged.Manager != "" {
		t.Errorf("Ours is %t and Manager %q", r.source.Ours(logged), logged.Manager)
	}

	resume := r.wire.stall("ingressclasses")
	r.apply(classYAML("second", events.Controller) + web("second"))
	r.expect("added IngressClass/second watch", "changed Ingress/web watch")
	resume()

	resume = r.wire.stall("ingresses")
	r.apply(web("first"))
	r.delete(classYAML("second", events.Controller))
	r.expect("deleted IngressClass/second watch", "changed Ingress/web watch")
	resume()

	logged := r.object(events.KindIngress, "web")
	r.delete(classYAML("first", events.Controller))
	r.expect("deleted IngressClass/first watch", "released Ingress/web watch", "released Service/a watch")
	if r.source.Ours(logged) {
		t.Error("the Ingress is still ours")
	}
}

func testImpliedClass(t *testing.T, r *rig) {
	web := ingressYAML(r.namespace, "web", "", "a", "ingressClassName: edgelb")
	theirs := classYAML("edgelb", "example.com/other")
	r.apply(r.service("a") + web)
	r.start()
	r.expect("added Service/a list", "added Ingress/web list", "fresh")
	logged := r.object(events.KindIngress, "web")
	if !r.source.Ours(logged) {
		t.Error("with no IngressClass, the Ingress is not ours")
	}

	r.apply(theirs)
	r.expect("added IngressClass/edgelb watch", "released Ingress/web watch", "released Service/a watch")
	if r.source.Ours(logged) {
		t.Error("another controller's Ingress is ours")
	}
	r.delete(theirs)
	r.expect("deleted IngressClass/edgelb watch", "added Service/a watch", "added Ingress/web watch")
	r.delete(web)
	r.expect("deleted Ingress/web watch", "released Service/a watch")

	// The Ingress is not taken even for a moment if its class is late.
	resume := r.wire.stall("ingressclasses")
	r.apply(theirs + web)
	r.expect("added IngressClass/edgelb watch")
	resume()
}

func testReview(_ *testing.T, r *rig) {
	r.apply(fmt.Sprintf(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: %s, name: db, annotations: {edgesync.dcos.io/expose: "true"}},
  spec: {serviceName: db, selector: {matchLabels: {app: db}},
    template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: none}]}}}}`, r.namespace))
	var granted atomic.Bool
	recorded := false
	r.tune = func(c *Cluster) {
		c.config.Resync = 50 * time.Millisecond
		c.config.Review = func(context.Context) Access {
			allowed := granted.Load()
			return Access{StatefulSets: allowed, Record: func() error {
				if allowed != recorded {
					r.change(func() { r.lines = append(r.lines, fmt.Sprint("recorded ", allowed)) })
				}
				recorded = allowed
				return nil
			}}
		}
	}
	r.start()
	r.expect("fresh")
	// The settings never rely on StatefulSets that the log lacks.
	for range 2 {
		granted.Store(true)
		r.expect("added StatefulSet/db list", "recorded true")
		granted.Store(false)
		r.expect("recorded false", "released StatefulSet/db list")
	}
}

func testQuiet(t *testing.T, r *rig) {
	r.tune = func(c *Cluster) { c.config.Resync, c.timing.watchTerm = 50*time.Millisecond, time.Second }
	r.startWithWeb()
	web, addrs := r.ref(events.KindIngress, "web"), []model.Address{{IP: "127.0.0.2"}}
	told := make(chan struct{}, 1)
	stop := r.source.OnStatus(func(ref events.Ref) {
		if _, got, _ := r.source.Addresses(ref); ref == web && slices.Equal(got, addrs) {
			told <- struct{}{}
		}
	})
	seen, _ := r.source.Status(web)
	must(t, r.client.SetAddresses(t.Context(), web, seen, addrs))
	eventually(t, "the status is announced", func() bool { return len(told) == 1 })
	stop()

	churn := 0
	eventually(t, "watches have been renewed and lists repeated", func() bool {
		churn++
		if churn%20 == 0 {
			r.apply(ingressYAML(r.namespace, "theirs", "", fmt.Sprint("b", churn), ""))
		}
		return r.wire.watches.Load() >= 3 && r.wire.lists.Load() >= 4
	})
	r.stop()
	r.start()
	r.expect("fresh")
	if n := r.appendCount(); n != 1 {
		t.Errorf("%d appends, want only the first", n)
	}
}

func testNodePorts(_ *testing.T, r *rig) {
	r.startWithWeb()
	port := r.object(events.KindService, "a").Service.Ports[0].NodePort
	r.usedPort.Store(int64(port))
	r.delete(r.service("a"))
	r.apply(serviceYAML(r.namespace, "taker", "NodePort", port))
	r.expect("deleted Service/a watch", "added Service/taker watch")
	r.usedPort.Store(0)
	r.source.Recheck()
	r.expect("released Service/taker watch")
}

func testKeyPairs(t *testing.T, r *rig) {
	crt, key := keypairtest.New(t, "shop.example")
	r.apply(secretYAML(r.namespace, "tls", crt, key) + secretYAML(r.namespace, "other", crt, key) +
		ingressYAML(r.namespace, "web", ourClass, "a", "tls: [{secretName: tls}]"))
	r.start()
	r.expect("added Secret/tls list", "added Ingress/web list", "fresh")
	logged := r.object(events.KindSecret, "tls")
	if bundle, err := r.source.KeyPair(t.Context(), logged.Ref, logged.Secret.Digest); err != nil || string(bundle) != crt+key {
		t.Errorf("got %d bytes, %v", len(bundle), err)
	}

	r.apply(secretYAML(r.namespace, "tls", crt, "not a key"))
	r.expect("changed Secret/tls watch")
	if invalid := r.object(events.KindSecret, "tls").Secret.Invalid; !strings.Contains(invalid, "no PEM private key") {
		t.Errorf("Invalid is %q", invalid)
	}
	for _, name := range []string{"tls", "missing", "../x"} {
		if _, err := r.source.KeyPair(t.Context(), r.ref(events.KindSecret, name), logged.Secret.Digest); !errors.Is(err, kube.ErrPairChanged) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func testReplay(_ *testing.T, r *rig) {
	r.apply(r.service("b"))
	r.startWithWeb()
	r.stop()
	r.apply(r.web("b"))
	r.delete(r.web("b"))
	r.apply(r.web("a"))
	r.tune = func(c *Cluster) { c.timing.replayQuiet = time.Second }
	r.start()
	r.expect("added Service/b list", "changed Ingress/web replay", "released Service/a replay",
		"deleted Ingress/web replay", "released Service/b replay",
		"added Service/a replay", "added Ingress/web replay", "fresh")
}

func testListAfterLostHistory(_ *testing.T, r *rig) {
	r.startWithWeb()
	r.stop()
	r.apply(ingressYAML(r.namespace, "web", "annotations: {kubernetes.io/ingress.class: nginx}", "a", ""))
	r.wire.rewind.Store(true)
	r.start()
	r.expect("released Ingress/web list", "released Service/a list", "fresh")
}

func testLateService(_ *testing.T, r *rig) {
	r.startWithWeb()
	resume := r.wire.stall("services")
	r.apply(serviceYAML(r.namespace, "b", "ClusterIP", 0) + r.service("b") + r.web("b"))
	r.expect("added Service/b watch", "changed Ingress/web watch", "released Service/a watch")
	// The watch now brings the older version too, which must not be logged.
	resume()
	r.delete(r.service("b"))
	r.expect("deleted Service/b watch")
}

func testExpiredCursor(_ *testing.T, r *rig) {
	r.tune = func(c *Cluster) { c.timing.watchTerm = time.Second }
	r.startWithWeb()
	r.wire.rewind.Store(true)
	r.expect("stale", "fresh")
	r.expectReason("too old resource version")
}

func testStall(_ *testing.T, r *rig) {
	r.tune = func(c *Cluster) { c.timing.watchTerm = 3 * time.Second }
	r.startWithWeb()
	r.wire.stall("ingresses")
	r.delete(r.web("a"))
	r.expect("stale", "deleted Ingress/web list", "released Service/a list", "fresh")
	r.expectReason("stalled")
}

func testResync(_ *testing.T, r *rig) {
	r.tune = func(c *Cluster) { c.config.Resync, c.timing.lag = 100*time.Millisecond, 500*time.Millisecond }
	r.startWithWeb()
	r.wire.stall("services")
	r.delete(r.service("a"))
	r.apply(r.service("a"))
	r.expect("stale", "deleted Service/a list", "added Service/a list", "fresh")
	r.expectReason("its watch did not bring")
}

func testFailedAppend(_ *testing.T, r *rig) {
	r.tune = func(c *Cluster) { c.timing.replayQuiet = time.Second }
	r.startWithWeb()
	r.change(func() { r.broken = errors.New("disk full") })
	r.delete(r.service("a"))
	r.expect("stale")
	r.expectReason("disk full")
	r.delete(r.web("a"))
	r.change(func() { r.broken = nil })
	r.expect("deleted Service/a watch", "deleted Ingress/web replay", "fresh")
}

func testForbidden(t *testing.T, r *rig) {
	r.startWithWeb()
	r.stop()
	kubeconfig, err := r.server.UserKubeconfig("edgesync")
	must(t, err)
	client, err := kube.Connect(kubeconfig, "test")
	must(t, err)
	r.access = client.Config()
	grant := func(serviceVerbs string) {
		r.apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: edgesync}
rules:
  - {apiGroups: [networking.k8s.io], resources: [ingresses, ingressclasses], verbs: [list, watch]}
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services], verbs: [` + serviceVerbs + `]}
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: edgesync}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edgesync}
subjects: [{kind: User, name: edgesync}]`)
	}
	refused := func(what string) {
		eventually(t, what+" is refused", func() bool {
			fresh, reason := r.source.View()
			return !fresh && strings.HasPrefix(reason, what) && strings.Contains(reason, "ClusterRole")
		})
		r.expect()
	}
	grant("watch")
	eventually(t, "the role is in force", func() bool {
		uid, err := client.ClusterUID(t.Context())
		return err == nil && uid != ""
	})
	r.start()
	refused("list services")
	grant("list")
	refused("watch services")
	grant("list, watch")
	r.expect("fresh")
	r.apply(r.service("b") + r.web("b"))
	r.expect("added Service/b watch", "changed Ingress/web watch", "released Service/a watch")
}

func testLostHistory(t *testing.T, r *rig) {
	r.startWithWeb()
	backup, err := r.server.Client().CoreV1().Services(r.namespace).List(t.Context(), metav1.ListOptions{})
	must(t, err)
	r.apply(serviceYAML(r.namespace, "lost", "LoadBalancer", 0))
	r.expect("added Service/lost watch")
	r.stop()
	r.delete(r.web("a"))
	r.wire.restoredTo.Store(&backup.ResourceVersion)

	keepsWeb := func(want ...string) {
		t.Helper()
		lists := r.wire.lists.Load()
		r.start()
		r.expect(want...)
		eventually(t, "the deletion is checked or believed", func() bool {
			return r.wire.lists.Load() >= lists+2 || r.object(events.KindIngress, "web").UID == ""
		})
		must(t, r.source.Flush(t.Context()))
		r.expect()
		r.stop()
	}
	// Only the Services' cursor shows the restore, and it ends before the deletion.
	r.wire.rewind.Store(true)
	keepsWeb("deleted Service/lost list", "fresh")
	// The stored cursors are now those of the restored etcd, so only the replay shows it.
	r.tune = func(c *Cluster) { c.timing.replayQuiet = time.Second }
	keepsWeb("fresh")
}

func testRestartAndRestore(t *testing.T, r *rig) {
	r.startWithWeb()
	snapshot, err := r.server.Snapshot(t.Context())
	must(t, err)
	r.server.StopAPIServer()
	r.expect("stale")
	must(t, r.server.StartAPIServer(t.Context()))
	r.expect("fresh")
	r.apply(r.service("b") + r.web("b"))
	r.expect("added Service/b watch", "changed Ingress/web watch", "released Service/a watch")

	must(t, r.server.Restore(t.Context(), snapshot))
	r.expect("stale", "added Service/a list", "deleted Service/b list", "changed Ingress/web list", "fresh")
	r.delete(r.web("a"))
	r.expect("deleted Ingress/web watch", "released Service/a watch")
}
