package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func TestStatusListsTheAddressesByWhichAPoolIsReached(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *env) {
		web := service{name: "web"}
		store := site("store", "edge", web)
		db := service{name: "db", port: 5432, pool: "data", config: `role: "*"`}
		e.apply(web, store, db)
		e.run()
		edgePrivate, edgePublic := e.instanceAddresses("edge")
		dataPrivate, dataPublic := e.instanceAddresses("data")
		e.waitAddresses(store.ref(), edgePublic...)
		e.waitAddresses(db.ref(), dataPrivate...)
		out := e.output("status")
		shown := strings.Fields(strings.ReplaceAll(out, ",", " "))
		for ip, want := range map[string]bool{edgePublic[0]: true, dataPrivate[0]: true, edgePrivate[0]: false, dataPublic[0]: false} {
			if slices.Contains(shown, ip) != want {
				t.Errorf("that status shows %s should be %v:\n%s", ip, want, out)
			}
		}

		e.waitIdle()
		checkWrites := e.noWrites()
		for _, c := range []struct {
			choice     string
			edge, data []string
		}{
			{"private", edgePrivate, dataPrivate},
			{"public", edgePublic, dataPublic},
			{"all", slices.Concat(edgePrivate, edgePublic), slices.Concat(dataPrivate, dataPublic)},
		} {
			e.stop()
			e.run("--status-addresses", c.choice)
			e.waitAddresses(store.ref(), c.edge...)
			e.waitAddresses(db.ref(), c.data...)
		}
		checkWrites("with another choice of addresses")
	})
}

// besideASite returns an Ingress on port 18080 of pool "edge", its backend, and a
// Service whose own port 18080 is served on the pool's 18081. The stand-in would
// move a port below 1024.
func besideASite() (web service, store ingress, app service) {
	web = service{name: "web"}
	app = service{name: "app", port: 18080, pool: "edge", config: "frontends: [{servicePort: 18080, port: 18081}]"}
	store = site("store", "edge", web)
	store.config = "frontends: {http: {port: 18080}}"
	return web, store, app
}

func TestServiceAddressesAreMarkedAsAProxys(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	web, store, app := besideASite()
	e.apply(web, store, app)
	e.run()
	services := e.Cluster.Client().CoreV1().Services(testNamespace)
	waitProxy := func() {
		t.Helper()
		e.eventually("ipMode Proxy", func(ctx context.Context) error {
			entries := orFatal(services.Get(ctx, app.name, metav1.GetOptions{}))(t).Status.LoadBalancer.Ingress
			if len(entries) != 1 || *entries[0].IPMode != corev1.LoadBalancerIPModeProxy {
				return fmt.Errorf("the status has %v", entries)
			}
			return nil
		})
	}
	waitProxy()

	// An earlier release wrote the same address without a mode.
	e.stop()
	patch := fmt.Appendf(nil, `{"status": {"loadBalancer": {"ingress": [{"ip": %q}]}}}`, e.poolAddresses("edge")[0])
	old := orFatal(services.Patch(t.Context(), app.name, types.MergePatchType, patch, metav1.PatchOptions{}, "status"))(t)
	if mode := old.Status.LoadBalancer.Ingress[0].IPMode; mode == nil || *mode != corev1.LoadBalancerIPModeVIP {
		t.Fatalf("the server does not fill in VIP, which is how edgesync knows that it has the field: %v", old.Status)
	}
	e.run(quickResync)
	waitProxy()
	e.waitResyncs()
	for _, event := range orFatal(e.kubeEvents(t.Context(), app.ref()))(t) {
		if event.Type == corev1.EventTypeWarning {
			t.Errorf("it has %s: %s", event.Reason, event.Message)
		}
	}
}

func TestCapturedPortIsReportedWhereThereIsNoIPMode(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.OldKubernetes})
	web, store, app := besideASite()
	e.apply(web, store, app)
	e.run()
	e.waitEvent(app.ref(), "PortCaptured", `pool "edge"`, "port 18080 ")
	e.waitAddresses(app.ref(), e.poolAddresses("edge")...)

	app.port, app.config = 18081, ""
	e.apply(app)
	e.waitNoWarnings(app.ref())
}
