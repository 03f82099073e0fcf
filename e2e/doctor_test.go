package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/internal/inspect/doctor"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// examination is what a run of doctor has found.
type examination struct {
	t      *testing.T
	report doctor.Report
}

// doctor runs with an administrator's rights, unless the flags name others.
func (e *env) doctor(flags ...string) examination {
	e.t.Helper()
	out := e.command(slices.Concat([]string{"doctor", "-o", "json", "--timeout=60s", "--kubeconfig", e.Cluster.Kubeconfig()}, e.worldFlags(), flags)...)
	x := examination{t: e.t}
	if err := json.Unmarshal([]byte(out.Stdout), &x.report); err != nil {
		e.t.Fatalf("doctor: %v in %s%s", err, out.Stdout, out.Stderr)
	}
	if want := map[bool]int{true: 0, false: 2}[x.report.OK]; out.Code != want {
		e.t.Errorf("doctor ended with code %d, want %d:\n%s", out.Code, want, out.Stdout)
	}
	return x
}

// finds requires a result whose detail and fix have all these parts.
func (x examination) finds(check string, status doctor.Status, parts ...string) {
	x.t.Helper()
	if !slices.ContainsFunc(x.report.Results, func(r doctor.Result) bool {
		return r.Check == check && r.Status == status && containsAll(r.Detail+"\n"+r.Fix, parts...)
	}) || status == doctor.Failed && x.report.OK {
		x.t.Errorf("want %s to be %s with %q, in %+v", check, status, parts, x.report)
	}
}

func TestDoctorBesideAHealthyDaemon(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *env) {
		web := service{name: "web"}
		store := site("store", "edge", web)
		e.apply(web, store)
		e.run("--finalizers")
		e.waitAddresses(store.ref(), e.poolAddresses("edge")...)
		e.waitFinalizers(store.ref(), ourFinalizer)
		e.waitIdle()

		check := e.noWrites()
		x := e.doctor("--finalizers", "--kubeconfig", e.identityFor("--finalizers"))
		check("examined")
		x.finds("source", doctor.OK, "Kubernetes "+e.Cluster.Version())
		x.finds("lease", doctor.OK, "holds Lease kube-system/edgesync")
		x.finds("store", doctor.OK, "a daemon is running on it")
		x.finds("stats-ports", doctor.OK, "1 pool")
		x.finds("clock", doctor.OK, "the API server")
		x.finds("webhook", doctor.Skipped, "may not get")
		for _, name := range []string{"rights", "dklb", "edgelb", "template", "smuggling", "pool-size"} {
			x.finds(name, doctor.OK)
		}

		// Other features, and none of their rights.
		x = e.doctor(companionsFlag, "--decisions-configmap=shop/other", "--kubeconfig", e.identityFor(noCompanions))
		x.finds("rights", doctor.Failed, "may not list, watch statefulsets", "edgesync manifests")
		x.finds("rights", doctor.Failed, "may not create, update, delete services")
		x.finds("rights", doctor.Failed, "may not list, watch, update configmaps shop/other")
		x.finds("rights", doctor.Failed, "may not remove the finalizer", "Ingress/shop/store", "edgesync release")
	})
}

func TestDoctorFindsWhatOthersHaveLeft(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes})
	// The store is that of a folder, under the same name.
	e.run("--manifests", t.TempDir())
	e.stop()

	e.registrations()
	leftovers := func(policy string) rawManifest {
		return rawManifest(fmt.Sprintf(`---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: kube-system, name: examined},
  spec: {holderIdentity: master-2, leaseDurationSeconds: 15, renewTime: %q}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: dklb}, webhooks: [{name: dklb.kubernetes.dcos.io,
  failurePolicy: %s, sideEffects: None, admissionReviewVersions: [v1beta1], clientConfig: {service: {namespace: kube-system, name: dklb}}}]}`,
			time.Now().Add(-time.Hour).UTC().Format(metav1.RFC3339Micro), policy))
	}
	lock := func(renewed time.Time) rawManifest {
		record := fmt.Sprintf(`{"holderIdentity":"dklb-7f9c","leaseDurationSeconds":15,"renewTime":%q}`, renewed.Format(time.RFC3339Nano))
		return typed(&corev1.Endpoints{ //nolint:staticcheck // it is where dklb keeps its lock
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Endpoints"},
			ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system", Name: "dklb", Annotations: map[string]string{"control-plane.alpha.kubernetes.io/leader": record}},
		})
	}
	e.apply(leftovers("Ignore"), lock(time.Now().Add(-time.Hour)))
	defer e.remove(leftovers("Ignore"), lock(time.Now()))
	const lease = "--lease=kube-system/examined"
	x := e.doctor(lease)
	x.finds("dklb", doctor.OK, "not running")
	x.finds("webhook", doctor.Warning, "Service kube-system/dklb, where nothing answers", "kubectl delete mutatingwebhookconfiguration dklb")
	x.finds("lease", doctor.Warning, `"master-2" last renewed Lease kube-system/examined 1h`)
	x.finds("store", doctor.Failed, "a folder of manifests", "kube-system has UID")
	serving, _ := e.webhookFlags()
	e.doctor(append(serving, lease)...).finds("webhook", doctor.Warning, "give the hook's clientConfig its url")

	e.apply(leftovers("Fail"), lock(time.Now()))
	ctx, stop := context.WithCancel(t.Context())
	renewing := make(chan struct{})
	go func() {
		defer close(renewing)
		for tick := time.Tick(500 * time.Millisecond); ctx.Err() == nil; <-tick {
			_ = e.Apply(t.Context(), lock(time.Now()).manifest()) // the finding below shows that it works
		}
	}()
	defer func() { stop(); <-renewing }()
	x = e.doctor(lease)
	x.finds("dklb", doctor.Failed, `"dklb-7f9c"`, "scale deployment dklb --replicas=0")
	x.finds("webhook", doctor.Failed, "blocks every change")
}
