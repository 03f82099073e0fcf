package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func TestWarningLastsAsLongAsItsProblem(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *env) {
		const reason = "InvalidBackendService"
		now, later, never := service{name: "now"}, service{name: "later"}, service{name: "never"}
		mended, mendedUnseen := site("mended", "edge", now), site("mended-unseen", "edge", later)
		deleted, lasting := site("deleted", "edge", never), site("lasting", "edge", never)
		all := []ingress{mended, mendedUnseen, deleted, lasting}
		for _, i := range all {
			e.apply(i)
		}
		e.run()
		for _, i := range all {
			e.waitEvent(i.ref(), reason)
		}
		first := e.waitEvent(lasting.ref(), reason)

		e.apply(now)
		e.waitNoWarnings(mended.ref())
		e.remove(deleted)
		e.waitNoWarnings(deleted.ref())

		e.stop()
		e.apply(later)
		e.run()
		e.waitNoWarnings(mendedUnseen.ref())
		if last := e.waitEvent(lasting.ref(), reason); last.UID != first.UID {
			t.Error("the Event of a problem that lasts was deleted and made again")
		}
	})
}

func TestHealthyIngressGetsNoWarning(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *env) {
		// A watch also sees a Warning that is deleted a moment later.
		client := e.Cluster.Client().CoreV1().Events(testNamespace)
		ctx, cancel := e.deadline()
		defer cancel()
		before := orFatal(client.List(ctx, metav1.ListOptions{}))(t)
		watch := orFatal(client.Watch(ctx, metav1.ListOptions{ResourceVersion: before.ResourceVersion}))(t)
		defer watch.Stop()

		e.run()
		web := service{name: "web"}
		e.apply(inside(web, nil), site("store", "edge", web))
		awaited := map[string]bool{"NoDefaultBackendSpecified": true, "InSync": true}
		for len(awaited) > 0 {
			event, ok := (<-watch.ResultChan()).Object.(*corev1.Event)
			if !ok {
				t.Fatalf("the watch ended without the Events %v", awaited)
			}
			if event.Type != corev1.EventTypeNormal {
				t.Errorf("it gets %s %s: %s", event.Type, event.Reason, event.Message)
			}
			delete(awaited, event.Reason)
		}
	})
}

func TestWarningsNeedNoRightToListOrDeleteEvents(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes, allowForbidden: true})
	const user = "edgesync-older-rights"
	const verbs = "[list, create, patch, delete]"
	printed := e.rbacFor()
	if strings.Count(printed, verbs) != 1 {
		t.Fatalf("cannot find the rights on Events in:\n%s", printed)
	}
	e.applyRights(user, strings.NewReplacer(verbs, "[create, patch]", anyName, user).Replace(printed))

	web := service{name: "web"}
	store, next := site("store", "edge", web), site("next", "edge", service{name: "missing"})
	e.apply(store)
	e.run("--kubeconfig", orFatal(e.Cluster.UserKubeconfig(user))(t))
	e.waitEvent(store.ref(), "InvalidBackendService")
	e.apply(web)
	e.waitOutput(1, "stays until it expires", "edgesync manifests")
	e.apply(next)
	e.waitEvent(next.ref(), "InvalidBackendService")
	if lines := e.forbidden(e.daemon); len(lines) != 1 {
		t.Errorf("want one line about the missing rights, got %q", lines)
	}
}
