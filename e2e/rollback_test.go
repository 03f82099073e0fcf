package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// addRuleByHand has an operator send a host to a node port.
func (e *env) addRuleByHand(pool, host string, nodePort int) {
	e.t.Helper()
	var doc edgelbclient.Pool
	var backend edgelbclient.Backend
	err := errors.Join(json.Unmarshal([]byte(e.pool(pool)), &doc), json.Unmarshal([]byte(e.handMadeBackend("by-hand", nodePort)), &backend))
	doc.HAProxy.Backends = append(doc.HAProxy.Backends, backend)
	link := &doc.HAProxy.Frontends[0].LinkBackend
	link.Map = append(link.Map, edgelbclient.Rule{HostEq: host, Backend: backend.Name})
	text, failed := json.Marshal(&doc)
	if err := errors.Join(err, failed); err != nil {
		e.t.Fatal(err)
	}
	e.putPool(string(text))
}

func TestRollbackPinsAPoolUntilResume(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes})
	v1, v2 := service{name: "v1", nodePort: 30011}, service{name: "v2", nodePort: 30012}
	old, stranger := service{name: "old", nodePort: 30013}, service{namespace: "bank", name: "vault", nodePort: 30013}
	e.apply(v1, v2, old, site("store", "edge", v1), site("legacy", "edge", old))
	e.run(quickResync)
	e.says(0, "status edge --wait", "pool edge is in-sync")
	good := e.revision("edge").Revision
	stopStore := e.underTraffic("edge", "http://store.test/", v1.label(), v2.label())

	store := site("store", "edge", v2)
	e.apply(store)
	e.remove(site("legacy", "edge", old), old)
	e.says(0, "status --wait")
	e.apply(stranger)
	e.addRuleByHand("edge", "ops.test", v2.nodePort)
	e.waitAnswer("edge", "http://ops.test/", v2.label())
	e.waitResyncs()
	e.underTraffic("edge", "http://ops.test/", v2.label())
	e.underTraffic("edge", "http://legacy.test/", "503")

	writes, check := len(e.EdgeLB.Writes()), e.noWrites()
	rollback := "rollback edge --reason checkout-is-down --to " + good[:8]
	e.says(0, rollback+" --dry-run", "Pin pool edge to revision "+good, "+ rule", "legacy.test", "NodePortReused")
	e.says(1, rollback, "legacy.test", "add --yes")
	e.says(0, "resume edge", "is not pinned")
	check("before anyone agreed")

	e.says(0, rollback+" --yes", "Recorded")
	e.says(0, "status", ",pinned", "PINNED to revision "+good, "@", "checkout-is-down", "edgesync resume edge")
	e.checkSeries(`edgesync_pool_pinned{pool="edge"} 1`)
	e.waitAnswer("edge", "http://store.test/", v1.label())
	e.waitEvent(store.ref(), "RolledBack", "checkout-is-down")
	late := site("late", "edge", v2)
	e.apply(late)
	e.says(1, waitFor(late.ref()), "is pinned to revision "+good)
	e.waitIdle()
	if plan := e.previewed(0).Stdout; !containsAll(plan, "RolledBack", "checkout-is-down") {
		t.Errorf("the plan of a pinned pool reads:\n%s", plan)
	}
	stopStore()

	stopStore, check = e.underTraffic("edge", "http://store.test/", v1.label()), e.noWrites()
	configMaps := e.Cluster.Client().CoreV1().ConfigMaps("kube-system")
	e.must(func(ctx context.Context) error { return configMaps.Delete(ctx, "edgesync", metav1.DeleteOptions{}) })
	var pinning *corev1.ConfigMap
	e.eventually("the pin to be put back", func(ctx context.Context) (err error) {
		// The leader's notes for its successor may bring the ConfigMap back first.
		if pinning, err = configMaps.Get(ctx, "edgesync", metav1.GetOptions{}); err == nil && !strings.Contains(fmt.Sprint(pinning.Data), "checkout-is-down") {
			return fmt.Errorf("the ConfigMap has %q", pinning.Data)
		}
		return err
	})
	e.dieWithStore()
	e.run(quickResync)
	e.waitResyncs()
	e.says(0, "status", "PINNED to revision "+good, "checkout-is-down")
	check("pinned, without the ConfigMap and then without its store")
	stopStore()

	e.underTraffic("edge", "http://store.test/", v1.label(), v2.label())
	e.says(0, "resume edge", "late.test", "Recorded")
	e.says(0, waitFor(late.ref()), "in-sync")
	e.checkAnswer("edge", "http://late.test/", v2.label())
	e.checkAnswer("edge", "http://store.test/", v2.label())

	pinning.ResourceVersion, pinning.Data["pool.other"] = "", `{"verb":`
	e.must(func(ctx context.Context) error {
		_, err := configMaps.Update(ctx, pinning, metav1.UpdateOptions{})
		return err
	})
	e.waitOutput(1, "a decision is damaged", "pool.other")
	e.says(0, waitFor(late.ref()), "in-sync") // the older ConfigMap has not pinned it again
	checkDisabled(t, e.EdgeLB.Writes()[writes:], stranger.nodePort)
}

// checkDisabled requires that the writes name a node port, but never send to it.
func checkDisabled(t *testing.T, writes []standin.Write, nodePort int) {
	t.Helper()
	named := false
	for _, w := range writes {
		var doc edgelbclient.Pool
		if err := json.Unmarshal(w.Body, &doc); err != nil {
			t.Fatal(err)
		}
		for _, backend := range doc.HAProxy.Backends {
			for _, s := range backend.Services {
				named = named || s.Endpoint.Port == nodePort
				if s.Endpoint.Port == nodePort && !strings.Contains(s.Endpoint.MiscStr, "disabled") {
					t.Errorf("a write sends to node port %d: %s", nodePort, w.Body)
				}
			}
		}
	}
	if !named {
		t.Errorf("no write names node port %d", nodePort)
	}
}

func TestRefusedChangeIsNoRevisionAndCanBeRetried(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{allowRefusedWrites: true, allowConfigErrors: true})
	web := service{name: "web"}
	odd, stuck := site("odd", "edge", web), site("stuck", "edge", web)
	var refusing atomic.Bool
	refusing.Store(true)
	e.EdgeLB.RefuseWrites(func(doc []byte) error {
		if refusing.Load() && bytes.Contains(doc, []byte("shop:odd")) {
			return errors.New("odd is not welcome")
		}
		return nil
	})
	e.apply(web, site("store", "edge", web))
	e.run("--reload-grace=3s")
	e.says(0, "status --wait", "in-sync")
	e.underTraffic("edge", "http://store.test/", web.label())

	e.apply(odd)
	e.says(1, waitFor(odd.ref()), "Tainted", "odd is not welcome")
	e.says(0, "status", "Ingress/shop/odd: Tainted", "edgesync retry edge --object ingress/shop/odd")
	e.checkSeries(`edgesync_pool_tainted_objects{pool="edge"} 1`)
	log := e.log()
	refusal := log[slices.IndexFunc(log, func(e events.Event) bool { return e.Outcome != nil && e.Outcome.Result == events.Refused })]
	e.says(1, fmt.Sprint("rollback edge --yes --to ", refusal.Seq), "never was live")
	e.says(1, "rollback edge --yes --to "+log[refusal.Outcome.Intent-1].Intent.Revision, "never was live")
	e.says(1, "rollback edge --yes --to 1", "did not exist at sequence 1")
	e.says(1, "rollback edge --yes --to yesterday", "neither a sequence", "edgesync history edge")
	e.says(1, "rollback egde --yes --to 1", "no such pool")
	e.says(1, "retry edge --object ingress/shop/store", "is not tainted")

	refusing.Store(false)
	e.says(0, "retry edge --object ingress/shop/odd", "Recorded")
	e.says(0, waitFor(odd.ref()), "in-sync")
	e.checkAnswer("edge", "http://odd.test/", web.label())

	if err := e.EdgeLB.SetQuirk("edge", 0, standin.Quirk{Refuse: true}); err != nil {
		t.Fatal(err)
	}
	e.apply(stuck)
	// An instance that refuses every config is no object's fault.
	e.waitSays("UnmanagedFault")
	e.checkSeries(`edgesync_pool_tainted_objects{pool="edge"} 0`)
	log = e.log()
	verdict := log[slices.IndexFunc(log, func(e events.Event) bool { return e.Rollout != nil && e.Rollout.State == events.Tainted })]
	e.says(1, "rollback edge --yes --to "+verdict.Rollout.Revision, "was tainted")
	e.checkAnswer("edge", "http://stuck.test/", "503")
	e.says(0, fmt.Sprint("why http://stuck.test/ --at ", verdict.Seq), "http://stuck.test/ gets 503", "not served", "goes to Service/shop/web")
}

func TestRollbackNeedsItsCertificatesAndAWritingDaemon(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{dcos: true})
	web := service{name: "web"}
	first, second := newSecret(t, "tls", "store.test"), newSecret(t, "tls", "store.test")
	e.apply(web, first, secured(site("store", "edge", web), first))
	e.run()
	e.says(0, "status --wait")
	rollback := fmt.Sprint("rollback edge --yes --to ", e.revision("edge").Version)
	e.apply(second)
	e.waitCertificate("edge", "store.test", second, web)
	e.says(0, rollback, "RELAUNCH", "Recorded")
	e.waitCertificate("edge", "store.test", first, web)
	e.says(0, "resume edge")
	e.waitCertificate("edge", "store.test", second, web)
	e.stop()

	e.says(1, rollback, "no daemon is running")
	e.says(0, rollback+" --dry-run", "by the log alone", "Pin pool edge")
	e.run("--dry-run")
	e.says(1, rollback, "--dry-run and takes no decisions")
	e.stop()

	e.run("--secret-grace=0s")
	e.waitCopies(first, 0)
	e.says(1, rollback, "its certificates are gone")
	if text := e.output("status"); strings.Contains(text, "pinned") {
		t.Errorf("a refused rollback has pinned the pool:\n%s", text)
	}
}

func TestRollbackSendsToTodaysNodePorts(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	v1, v2 := service{name: "v1", nodePort: 30011}, service{name: "v2", nodePort: 30012}
	e.apply(v1, v2, site("store", trafficPool, v1))
	e.run(quickResync)
	e.waitAnswer(trafficPool, "http://store.test/", v1.label())
	e.says(0, "status web --wait", "pool web is in-sync")
	good := e.revision(trafficPool).Revision

	// The Service leaves the log, and gets another node port unseen.
	head := e.head()
	e.apply(site("store", trafficPool, v2))
	e.waitAnswer(trafficPool, "http://store.test/", v2.label())
	e.says(0, "status web --wait", "pool web is in-sync")
	e.apply(site("blog", trafficPool, v2))
	e.waitLogged(head, events.ObjectReleased, v1.ref())
	v1.nodePort = 30013
	e.apply(v1)
	e.waitResyncs()

	e.says(0, "rollback web --yes --to "+good, "30013", "Recorded")
	e.waitAnswer(trafficPool, "http://store.test/", v1.label())

	v1.nodePort = 30014
	e.apply(v1)
	e.waitRunning("30014")
	e.waitAnswer(trafficPool, "http://store.test/", v1.label())
}
