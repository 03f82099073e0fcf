package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

const ourFinalizer, otherFinalizer = "edgesync.dcos.io/cleanup", "example.com/backup"

// waitFinalizers waits until an object exists and has just these.
func (e *env) waitFinalizers(ref events.Ref, want ...string) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("finalizers %q on %s", want, ref), func(ctx context.Context) error {
		obj, err := resource(e.Cluster, ref.Kind).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err == nil && !slices.Equal(obj.GetFinalizers(), want) {
			return fmt.Errorf("it has %q", obj.GetFinalizers())
		}
		return err
	})
}

func (e *env) waitVanished(ref events.Ref) {
	e.t.Helper()
	e.eventually(ref.String()+" to be gone", func(ctx context.Context) error {
		_, err := resource(e.Cluster, ref.Kind).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return nil
		}
		return fmt.Errorf("a read gives error %w", err)
	})
}

func TestFinalizersHoldADeletionUntilThePoolIsClean(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *env) {
		web, db := service{name: "web"}, service{name: "db", port: 5432, pool: "data"}
		store, shared, invalid := site("store", "edge", web), site("shared", "edge", web), site("invalid", "edge", web)
		unseen, leaves := site("unseen", "edge", web), site("leaves", "edge", web)
		shared.edit = func(i *networkingv1.Ingress) { i.Finalizers = []string{otherFinalizer} }
		invalid.config = "size: many"
		e.apply(web, db, store, shared, invalid, unseen, leaves)
		e.run("--finalizers")
		e.waitAnswer("edge", "http://store.test/", web.label())
		e.underTraffic("edge", "http://store.test/", web.label())
		for _, ref := range []events.Ref{db.ref(), store.ref(), unseen.ref(), leaves.ref()} {
			e.waitFinalizers(ref, ourFinalizer)
		}
		e.waitFinalizers(shared.ref(), otherFinalizer, ourFinalizer)
		e.waitFinalizers(web.ref())

		e.EdgeLB.SetOutage(true)
		e.remove(db, shared, invalid)
		e.waitVanished(invalid.ref())
		e.waitState("edge", "failing")
		e.waitState("data", "failing")
		e.waitFinalizers(db.ref(), ourFinalizer)
		e.waitFinalizers(shared.ref(), otherFinalizer, ourFinalizer)
		e.EdgeLB.SetOutage(false)
		e.waitVanished(db.ref())
		e.waitFinalizers(shared.ref(), otherFinalizer)
		e.checkAnswer("edge", "http://shared.test/", "503")
		if pools := e.EdgeLB.PoolNames(); !slices.Equal(pools, []string{"edge"}) {
			t.Errorf("the Service is gone, and the pools are %q", pools)
		}

		// A successor without the store, and with the flag's rights but not the flag,
		// does the rest.
		e.dieWithStore()
		e.remove(unseen)
		leaves.annotations = map[string]string{classAnnotation: "nginx"}
		e.apply(leaves)
		e.run("--kubeconfig", e.identityFor("--finalizers"))
		e.waitVanished(unseen.ref())
		e.checkAnswer("edge", "http://unseen.test/", "503")
		e.waitFinalizers(leaves.ref())
		e.stop()

		release := func(flags ...string) (code int, text string) {
			e.must(func(ctx context.Context) error {
				out, err := e.Command(ctx, append([]string{"release", "--kubeconfig", e.Cluster.Kubeconfig()}, flags...)...)
				code, text = out.Code, out.Stdout+out.Stderr
				return err
			})
			return code, text
		}
		for flag, want := range map[string]int{"--dry-run": 0, "--yes=false": 1} {
			if code, text := release(flag); code != want || !containsAll(text, "1 object", "Ingress/shop/store") {
				t.Errorf("release %s ended with code %d:\n%s", flag, code, text)
			}
		}
		e.waitFinalizers(store.ref(), ourFinalizer)
		if code, text := release("--yes"); code != 0 {
			t.Fatalf("release ended with code %d:\n%s", code, text)
		}
		e.waitFinalizers(store.ref())
		e.waitFinalizers(shared.ref(), otherFinalizer)
	})
}

func (e *env) waitConditions(s service, want string) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("conditions %s on %s", want, s.ref()), func(ctx context.Context) error {
		obj, err := e.Cluster.Client().CoreV1().Services(s.ref().Namespace).Get(ctx, s.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		var got []string
		for _, c := range obj.Status.Conditions {
			got = append(got, c.Type+"="+string(c.Status))
		}
		if fmt.Sprint(got) != want {
			return fmt.Errorf("it has %v", got)
		}
		return nil
	})
}

func TestAPipelineLearnsWhenItsChangeIsLive(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *env) {
		versions := []service{{name: "v1"}, {name: "v2"}}
		db, store := service{name: "db", port: 5432, pool: "data"}, site("store", "edge", versions[0])
		e.apply(versions[0], versions[1], db, store)
		// A wait that does not wait would end before so slow a write.
		e.run("--min-write-interval=700ms")
		e.says(0, waitFor(store.ref()), "Ingress/shop/store is in-sync")
		e.underTraffic("edge", "http://store.test/", versions[0].label(), versions[1].label())
		for _, to := range []service{versions[1], versions[0]} {
			e.apply(site("store", "edge", to))
			e.says(0, waitFor(store.ref()), "in-sync")
			e.checkAnswer("edge", "http://store.test/", to.label())
		}
		e.checkSeries(`edgesync_pool_revision_state{pool="edge",state="in-sync"} 1`)

		store.config = "size: many"
		e.apply(store)
		e.says(1, waitFor(store.ref()), "is stuck", "size")
		e.says(1, waitFor(versions[0].ref()), "not edgesync's to serve")
		e.says(1, "status --wait --object ingress/shop/typo", "no such object")

		e.waitEvent(db.ref(), "Published", `pool "data"`)
		e.waitEvent(db.ref(), "InSync", `pool "data"`)
		if e.Cluster.Version() == tools.NewKubernetes {
			e.waitConditions(db, "[Published=True InSync=True Tainted=False]")
		}
		e.waitAddresses(db.ref(), e.poolAddresses("data")...)
		state := func() (text string) {
			e.must(func(ctx context.Context) error {
				obj, err := e.Cluster.Client().CoreV1().Services(testNamespace).Get(ctx, db.name, metav1.GetOptions{})
				if err != nil {
					return err
				}
				told, err := e.kubeEvents(ctx, db.ref())
				text = "version " + obj.ResourceVersion
				for _, event := range told {
					text += fmt.Sprintf(", %s %s x%d", event.Type, event.Reason, event.Count)
				}
				return err
			})
			return text
		}
		before := state()
		e.kill()
		e.run(quickResync)
		e.waitResyncs()
		if after := state(); after != before {
			t.Errorf("a restart took the Service from %s to %s", before, after)
		}

		e.EdgeLB.SetOutage(true)
		e.apply(site("store", "edge", versions[1]))
		e.says(1, "status --wait --timeout 3s --object ingress/shop/store", "not live after 3s", "does not have the change yet")
		e.EdgeLB.SetOutage(false)

		db.edit = func(s *corev1.Service) { s.Spec.Type = corev1.ServiceTypeNodePort }
		e.apply(db)
		e.waitConditions(db, "[]")
	})
}
