package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// With EDGESYNC_TEST_FAILOVER set, the Lease has its default length, so that the
// times which this test logs are those that an operator would see.
func TestReplicasNeverWriteAtOnce(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes})
	var flags []string
	if os.Getenv("EDGESYNC_TEST_FAILOVER") != "" {
		flags = []string{"--lease-duration=15s"}
	}
	web := service{name: "web"}
	e.apply(web, site("store", "edge", web))
	m := e.newTeam("m1", "m2", "m3")
	for _, r := range m.replicas {
		r.start(flags...)
	}
	e.waitAnswer("edge", "http://store.test/", web.label())
	e.underTraffic("edge", "http://store.test/", web.label())
	stop := e.churn("edge", web)

	for i, fault := range []struct {
		name        string
		begin, mend func(*replica)
	}{
		{"SIGTERM", (*replica).stop, func(r *replica) { r.start(flags...) }},
		{"kill -9", (*replica).kill, func(r *replica) { r.start(flags...) }},
		{"SIGSTOP", func(r *replica) { r.daemon.Signal(syscall.SIGSTOP) }, func(r *replica) { r.daemon.Signal(syscall.SIGCONT) }},
		{"a cut from the API server", func(r *replica) { r.cut.Store(true) }, func(r *replica) { r.cut.Store(false) }},
	} {
		doomed, born := site(fmt.Sprint("doomed-", i), "edge", web), site(fmt.Sprint("born-", i), "edge", web)
		e.apply(doomed)
		e.waitAnswer("edge", "http://"+doomed.name+".test/", web.label())

		old, began := m.waitLeader(m.replicas...), time.Now()
		fault.begin(old)
		e.remove(doomed)
		e.apply(born)
		e.waitAnswer("edge", "http://"+born.name+".test/", web.label())
		e.waitAnswer("edge", "http://"+doomed.name+".test/", "503")
		e.waitAddresses(born.ref(), e.poolAddresses("edge")...)
		next := m.waitLeader(m.others(old)...)
		t.Logf("after %s, the first write of a successor came in %s", fault.name, m.firstWrite(old, began).Sub(began).Round(10*time.Millisecond))

		fault.mend(old)
		old.waitRole(fmt.Sprintf("not writing: %q leads", next.name))
	}
	stop()

	// Every replica can answer an audit, with no resync to help it.
	last := site("last", "edge", web)
	e.apply(last)
	for _, r := range m.replicas {
		r.says(0, waitFor(last.ref()), "in-sync")
		r.says(0, "why http://last.test/", "Ingress/shop/last", "Service/shop/web")
		r.says(0, "verify")
	}
	m.others(m.waitLeader(m.replicas...))[0].says(0, "status", "this replica is a standby")
}

func TestLeaderThatCannotReachEdgeLBHandsOver(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	web := service{name: "web"}
	e.apply(web, site("store", "edge", web))
	m := e.newTeam("m1", "m2")
	first, second := m.replicas[0], m.replicas[1]
	first.start()
	e.waitAnswer("edge", "http://store.test/", web.label())
	second.start()

	first.cutFromEdgeLB.Store(true)
	began := time.Now()
	e.apply(site("blog", "edge", web))
	first.waitRole("Edge-LB cannot be reached")
	e.waitAnswer("edge", "http://blog.test/", web.label())
	if took := time.Since(began); took > time.Minute {
		t.Errorf("the change took %s", took)
	}
	first.waitRole(`"m2" leads`)
}

// firstWrite returns when another replica first wrote after some time.
func (m *team) firstWrite(than *replica, after time.Time) (first time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, w := range m.writes {
		if w.by != than && w.from.After(after) && (first.IsZero() || w.from.Before(first)) {
			first = w.from
		}
	}
	return first
}

// The Lease lasts an hour here, so none of this can be its running out.
func TestLeaseGoesWithTheStoreAndWithSIGTERM(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	const longLease = "--lease-duration=1h"
	web := service{name: "web"}
	e.apply(web, site("store", "edge", web))
	m := e.newTeam("m1", "m2")
	first, second := m.replicas[0], m.replicas[1]
	first.start(longLease)
	m.waitLeader(first)

	first.kill()
	first.start(longLease)
	m.waitLeader(first)
	e.waitAnswer("edge", "http://store.test/", web.label())
	first.waitIdle()

	second.start()
	second.waitRole(`"m1" leads`)
	first.stop()
	m.waitLeader(second)

	first.start("--pod-name=m2")
	first.waitRole("another live process")
	first.stop()
	first.start("--dry-run")
	second.stop()
	e.must(func(ctx context.Context) error {
		lease, err := e.Cluster.Client().CoordinationV1().Leases("kube-system").Get(ctx, "edgesync", metav1.GetOptions{})
		if err == nil && *lease.Spec.HolderIdentity != "" {
			return fmt.Errorf("%q holds the Lease, with only a dry run left", *lease.Spec.HolderIdentity)
		}
		return err
	})
}

func TestSafeguardsCarryOverToASuccessor(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes, ownCluster: true, allowRefusedWrites: true})
	flags := []string{"--hold-removals-count=3", "--hold-removals-percent=30"}
	v1, v2 := service{name: "v1"}, service{name: "v2"}
	bad, kept, pinned := site("bad", "edge", v1), site("kept", "edge", v1), site("pinned", "side", v1)
	lost := sites(3, v1)
	e.apply(append([]object{v1, v2, bad, kept, pinned}, lost...)...)
	m := e.newTeam("m1", "m2", "m3")
	first, stale, fresh := m.replicas[0], m.replicas[1], m.replicas[2]
	first.start(flags...)
	first.says(0, "status --wait")

	// A rollback is given to a standby, which knows the revision from its own log.
	stale.start(flags...)
	stale.says(0, "status --wait")
	revision := stale.revision("side").Revision
	pinned.routes[0].to = "v2"
	e.apply(pinned)
	stale.says(0, waitFor(pinned.ref()), "in-sync")
	stale.says(0, "rollback side --yes --to "+revision)
	e.waitAnswer("side", "http://pinned.test/", v1.label())
	stale.stop()

	// The leader alone sees a taint, a retained object and a mass removal.
	e.refuseWord("poison")
	e.apply(poisoned(bad))
	first.says(1, waitFor(bad.ref()), "Tainted")
	kept.annotations = map[string]string{reclaimAnnotation: "retain"}
	e.apply(kept)
	e.remove(kept)
	first.says(0, waitFor(kept.ref()), "retained")
	first.stop()
	e.remove(lost...)
	e.must(e.Cluster.RestartAPIServer) // so that no watch can replay it
	first.start(flags...)
	first.waitSays("edgesync approve")
	e.waitShared(`"taints"`, `"held"`, `"retained"`)

	// One successor's log is out of date, and the other's is empty.
	check := e.noWrites()
	leader := first
	for _, next := range []*replica{stale, fresh} {
		leader.stop()
		next.start("--hold-removals-percent=100", quickResync)
		leader = m.waitLeader(next)
		next.waitRequests(2, http.MethodGet, "/v2/pools")
		next.waitSays("Ingress/shop/bad: Tainted", "Ingress/shop/kept: Retained", "edgesync approve", "pinned")
	}
	check("after a failover")

	// What is decided on a standby is carried out by the leader.
	first.start(flags...)
	first.waitRole(`"m3" leads`)
	e.EdgeLB.RefuseWrites(nil)
	first.says(0, "retry edge")
	first.says(0, "approve --yes")
	first.says(0, "resume side")
	first.says(0, waitFor(bad.ref()), "in-sync")
	e.waitAnswer("edge", "http://site-00.test/", "503")
	e.waitAnswer("side", "http://pinned.test/", v2.label())
	e.checkAnswer("edge", "http://kept.test/", v1.label())
}

// waitShared waits until the decisions' ConfigMap has all these parts.
func (e *env) waitShared(parts ...string) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("the ConfigMap to have %q", parts), func(ctx context.Context) error {
		shared, err := e.Cluster.Client().CoreV1().ConfigMaps("kube-system").Get(ctx, "edgesync", metav1.GetOptions{})
		if err == nil && !containsAll(fmt.Sprint(shared.Data), parts...) {
			return fmt.Errorf("it has %v", shared.Data)
		}
		return err
	})
}

func TestDeletionThatOnlyAStandbySawIsCarriedOut(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes})
	web := service{name: "web"}
	doomed := site("doomed", "edge", web)
	e.apply(web, doomed, site("store", "edge", web))
	m := e.newTeam("m1", "m2")
	first, fresh := m.replicas[0], m.replicas[1]
	first.start()
	first.says(0, "status --wait")
	first.stop()
	e.remove(doomed)

	fresh.start()
	fresh.waitSays("Ingress/shop/doomed: Orphan")
	first.start()
	e.waitAnswer("edge", "http://doomed.test/", "503")
	fresh.waitLogged(0, events.RemovalsSeen, events.Ref{})
}

// The resync period is two minutes, longer than a test waits.
func TestClustersThatShareAPoolRepairLostWrites(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{})
	web := service{name: "web"}
	e.apply(web, site("ours", "edge", web))
	e.run()
	e.waitLive("ours", web)

	other := *e
	other.dataDir = e.Path("other")
	folder := t.TempDir()
	put := func(objects ...object) {
		if err := os.WriteFile(folder+"/all.yaml", []byte(manifestOf(objects...)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	far := service{name: "far", nodePort: 31999}
	put(far, site("theirs", "edge", far))
	other.run("--data-dir", other.dataDir, "--manifests", folder, "--kubernetes-cluster-framework-name", "dev/other")
	other.waitLogged(0, events.WriteSettled, events.Ref{})
	e.waitIdle()
	other.waitIdle()

	// More rounds than a fight with another writer is given.
	for round := range 5 {
		// Each write waits for the other's, so both are planned from one version.
		var arrivals sync.WaitGroup
		arrivals.Add(2)
		turns := make(chan struct{}, 2)
		e.EdgeLB.OnRequest(func(r standin.Request) {
			if r.Method != http.MethodPut {
				return
			}
			select {
			case turns <- struct{}{}:
				arrivals.Done()
				arrivals.Wait()
			default:
			}
		})
		ours, theirs := fmt.Sprint("ours-", round), fmt.Sprint("theirs-", round)
		e.apply(site(ours, "edge", web))
		put(far, site("theirs", "edge", far), site(theirs, "edge", far))
		e.eventually("both changes, and their removal too, to be in the pool", func(context.Context) error {
			doc := e.pool("edge")
			if !containsAll(doc, ":shop:"+ours+":", ":shop:"+theirs+":", ":shop:ours:", ":shop:theirs:") || strings.Contains(doc, fmt.Sprint(":theirs-", round-1, ":")) {
				return fmt.Errorf("it is %s", doc)
			}
			return nil
		})
		e.waitIdle()
		other.waitIdle()
	}
	for _, daemon := range []*env{e, &other} {
		if text := daemon.output("status"); strings.Contains(text, "Contended") || strings.Contains(text, "Orphan") {
			t.Errorf("status says:\n%s", text)
		}
	}
}
