package doctor

import (
	"context"
	"fmt"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/edgesync/edgesync/internal/controller/gate"
)

func (d *checker) lease(ctx context.Context) []Result {
	c, err := d.cluster()
	name := d.Features.Lease
	switch {
	case err != nil:
		return withoutCluster(err)
	case name.Name == "":
		return skip("no leader is elected")
	}
	var lease coordinationv1.Lease
	err = getJSON(ctx, c.Core().Get().AbsPath("/apis/coordination.k8s.io/v1/namespaces", name.Namespace, "leases", name.Name), &lease)
	if apierrors.IsNotFound(err) {
		return pass("Lease %s does not exist yet; the first daemon creates it", name)
	}
	if err != nil {
		return readFailed("Lease "+name.String(), err)
	}

	const fix = "start a daemon; if one runs, its log says why it does not lead"
	spec := lease.Spec
	hasHolder := spec.HolderIdentity != nil && *spec.HolderIdentity != ""
	if !hasHolder || spec.RenewTime == nil || spec.LeaseDurationSeconds == nil {
		return warn(fmt.Sprintf("nobody holds Lease %s, so nothing is written", name), fix)
	}
	age := time.Since(spec.RenewTime.Time)
	if age > time.Duration(*spec.LeaseDurationSeconds)*time.Second+harmlessSkew {
		return warn(fmt.Sprintf("%q last renewed Lease %s %s ago, so nothing is written", *spec.HolderIdentity, name, age.Round(time.Second)), fix)
	}
	return pass("%q holds Lease %s", *spec.HolderIdentity, name)
}

// dklb watches dklb's lock until it is renewed or expires, or the check times out.
func (d *checker) dklb(ctx context.Context) []Result {
	c, err := d.cluster()
	if err != nil {
		return withoutCluster(err)
	}
	var lock gate.DklbLock
	first, err := gate.ReadDklbLock(ctx, c.Client)
	if err != nil {
		return readFailed("dklb's lock", err)
	}
	for record := first; lock.Observe(record, time.Now()) != ""; {
		if record != first || ctx.Err() != nil {
			detail := fmt.Sprintf("dklb (%q) holds its lock, so edgesync writes nothing", lock.Holder())
			if d.Features.DryRun {
				return pass("%s, as a dry run would not anyway", detail)
			}
			return fail(detail, "kubectl -n kube-system scale deployment dklb --replicas=0")
		}
		select {
		case <-ctx.Done():
		case <-time.After(gate.DklbRenewPeriod / 2):
			// After an error the last record counts, as in the daemon.
			if next, err := gate.ReadDklbLock(ctx, c.Client); err == nil {
				record = next
			}
		}
	}
	return pass("dklb is not running")
}

// webhook looks for a registration that has outlived whatever answered it.
func (d *checker) webhook(ctx context.Context) []Result {
	const what = "MutatingWebhookConfiguration dklb"
	c, err := d.cluster()
	if err != nil {
		return withoutCluster(err)
	}
	api := "/apis/admissionregistration.k8s.io/v1"
	if !c.release.AtLeast(version.MajorMinor(1, 16)) {
		api += "beta1"
	}
	var config registrationv1.MutatingWebhookConfiguration
	err = getJSON(ctx, c.Core().Get().AbsPath(api, "mutatingwebhookconfigurations", "dklb"), &config)
	if err != nil && !apierrors.IsNotFound(err) {
		return readFailed(what, err)
	}

	const remove = "kubectl delete mutatingwebhookconfiguration dklb"
	var results []Result
	for _, hook := range config.Webhooks {
		detail := what + " is registered, and these settings serve no webhook"
		fix := "unless another replica or dklb serves it: " + remove
		answered, known := c.hasEndpoints(ctx, hook.ClientConfig.Service)
		switch service := hook.ClientConfig.Service; {
		case known && !answered:
			detail = fmt.Sprintf("%s calls Service %s/%s, where nothing answers", what, service.Namespace, service.Name)
			fix = "start the pods of that Service, or: " + remove
			if d.ServesWebhook {
				fix = "for a daemon outside the cluster, give the hook's clientConfig its url and restart it; otherwise " + fix
			}
		case d.ServesWebhook:
			continue
		}
		if hook.FailurePolicy != nil && *hook.FailurePolicy == registrationv1.Fail && !answered {
			results = append(results, fail(detail+"; unanswered, it blocks every change to an Ingress or a Service", fix)...)
		} else {
			results = append(results, warn(detail, fix)...)
		}
	}
	switch {
	case len(results) > 0:
		return results
	case len(config.Webhooks) == 0:
		return pass("none is registered")
	}
	return pass("%s is registered, and these settings serve it", what)
}

func (c *cluster) hasEndpoints(ctx context.Context, service *registrationv1.ServiceReference) (has, known bool) {
	if service == nil {
		return false, false
	}
	var endpoints corev1.Endpoints //nolint:staticcheck // old clusters have no EndpointSlices
	err := c.Core().Get().Namespace(service.Namespace).Resource("endpoints").Name(service.Name).Do(ctx).Into(&endpoints)
	for _, subset := range endpoints.Subsets {
		has = has || len(subset.Addresses) > 0
	}
	return has, err == nil || apierrors.IsNotFound(err)
}
