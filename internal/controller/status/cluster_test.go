package status

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/sandbox/cluster"
	"github.com/edgesync/edgesync/internal/sandbox/cluster/clustertest"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/source/watch"
)

// rights are the least that a watcher and a reporter need.
const rights = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: edgesync}
rules:
  - {apiGroups: [networking.k8s.io], resources: [ingresses, ingressclasses], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses/status], verbs: [patch]}
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: edgesync}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edgesync}
subjects: [{kind: User, name: edgesync}]`

const objects = `
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {namespace: %[1]s, name: web, annotations: {kubernetes.io/ingress.class: edgelb}}
spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}
---
apiVersion: v1
kind: Service
metadata: {namespace: %[1]s, name: web}
spec: {type: LoadBalancer, ports: [{port: 80}]}`

// rig is a watcher and a reporter on a real server, with an Ingress and a
// Service in a namespace of their own.
type rig struct {
	t                *testing.T
	server           *cluster.Cluster
	client           *kube.Client
	cache            *watch.Cluster
	reporter         *Reporter
	ingress, service events.Ref
	appends          atomic.Int64
	wants            sync.Map
}

func TestCluster(t *testing.T) {
	for _, version := range []string{"1.17", "1.34"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			server := clustertest.Start(t, cluster.Options{Version: version})
			must(t, server.Apply(t.Context(), rights))
			kubeconfig, err := server.UserKubeconfig("edgesync")
			must(t, err)
			client, err := kube.Connect(kubeconfig, "edgesync")
			must(t, err)
			for name, test := range map[string]func(*testing.T, *rig){
				"addresses": testAddresses, "withdrawal": testWithdrawal, "outdated": testOutdated, "events": testEvents,
			} {
				t.Run(name, func(t *testing.T) { test(t, newRig(t, server, client, name)) })
			}
		})
	}
}

func newRig(t *testing.T, server *cluster.Cluster, client *kube.Client, namespace string) *rig {
	r := &rig{
		t: t, server: server, client: client,
		ingress: events.Ref{Kind: events.KindIngress, Namespace: namespace, Name: "web"},
		service: events.Ref{Kind: events.KindService, Namespace: namespace, Name: "web"},
	}
	must(t, server.Apply(t.Context(), fmt.Sprintf(objects, namespace)))
	r.cache = watch.NewCluster(client, watch.Config{Append: func(events.Cursors, []events.Event) error {
		r.appends.Add(1)
		return nil
	}})
	start(t, r.cache.Run)
	r.eventually("the view is fresh", func() bool { fresh, _ := r.cache.View(); return fresh })
	return r
}

func (r *rig) startReporter() (stop func()) {
	r.reporter = newReporter(r.client, r.cache, reporterConfig{Component: "edgesync", Host: "master-1", Status: func(ref events.Ref) (model.Status, bool) {
		value, _ := r.wants.Load(ref)
		want, ok := value.(model.Status)
		return want, ok
	}})
	return start(r.t, r.reporter.Run)
}

func (r *rig) want(ref events.Ref, status *model.Status) {
	r.wants.Store(ref, *status)
	r.reporter.Enqueue(ref)
}

func (r *rig) eventually(what string, done func() bool) {
	r.t.Helper()
	deadline := time.After(30 * time.Second)
	for poll := time.Tick(5 * time.Millisecond); !done(); {
		select {
		case <-poll:
		case <-deadline:
			r.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// holds waits until the server and the cache agree on an object's addresses.
func (r *rig) holds(ref events.Ref, addrs []model.Address) (seen kube.Status) {
	r.t.Helper()
	r.eventually(fmt.Sprint(ref, " holds ", addrs), func() bool {
		item, _, err := r.client.Fetch(r.t.Context(), ref)
		must(r.t, err)
		seen, _ = r.cache.Status(ref)
		return slices.Equal(item.Addresses, addrs) && seen.Version == item.Version
	})
	return seen
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testAddresses(t *testing.T, r *rig) {
	r.startReporter()
	for _, ref := range []events.Ref{r.ingress, r.service} {
		r.want(ref, setting(ours))
		seen := r.holds(ref, ours)
		if !r.reporter.Carries(ref, ours) {
			t.Errorf("%s does not carry its addresses", ref)
		}
		must(t, r.client.SetAddresses(t.Context(), ref, seen, theirs))
		r.holds(ref, ours)
		r.want(ref, setting(nil))
		r.holds(ref, nil)
	}
	if n := r.appends.Load(); n != 1 {
		t.Errorf("%d appends, want only that of the first list", n)
	}
}

func testWithdrawal(t *testing.T, r *rig) {
	services := r.server.Client().CoreV1().Services(r.service.Namespace)
	before, err := services.Patch(t.Context(), "web", types.MergePatchType, []byte(`{"status": {"loadBalancer": {"ingress": [
		{"hostname": "lb.example"}, {"ip": "127.0.0.3", "ipMode": "Proxy"}, {"ip": "127.0.0.2"}]}}}`), metav1.PatchOptions{}, "status")
	must(t, err)
	r.holds(r.service, []model.Address{ours[0], theirs[0], ours[1]})
	must(t, r.client.SetAddresses(t.Context(), r.ingress, r.holds(r.ingress, nil), ours))
	r.holds(r.ingress, ours)

	r.startReporter()
	for ref, left := range map[events.Ref][]model.Address{r.ingress: nil, r.service: theirs} {
		r.want(ref, &model.Status{Write: model.WithdrawAddresses, Addresses: ours})
		r.holds(ref, left)
	}
	after, err := services.Get(t.Context(), "web", metav1.GetOptions{})
	must(t, err)
	if got, want := after.Status.LoadBalancer.Ingress[0].String(), before.Status.LoadBalancer.Ingress[1].String(); got != want {
		t.Errorf("the other controller's entry is %s, want %s", got, want)
	}
}

func testOutdated(t *testing.T, r *rig) {
	both := slices.Concat(ours, theirs)
	must(t, r.client.SetAddresses(t.Context(), r.ingress, r.holds(r.ingress, nil), both))
	seen := r.holds(r.ingress, both)
	refused := func(why string) {
		t.Helper()
		if err := r.client.SetAddresses(t.Context(), r.ingress, seen, ours); !errors.Is(err, kube.ErrOutdated) {
			t.Errorf("%s: SetAddresses gave %v", why, err)
		}
	}
	slices.Reverse(both)
	must(t, r.client.SetAddresses(t.Context(), r.ingress, seen, both))
	refused("changed")
	if err := r.client.RemoveAddresses(t.Context(), r.ingress, seen, ours); !errors.Is(err, kube.ErrOutdated) {
		t.Errorf("changed: RemoveAddresses gave %v", err)
	}
	manifest := fmt.Sprintf(objects, r.ingress.Namespace)
	must(t, r.server.Delete(t.Context(), manifest))
	refused("deleted")
	must(t, r.server.Apply(t.Context(), manifest))
	refused("made anew")
	seen.Version = r.holds(r.ingress, nil).Version
	refused("made anew under the same version, as after a restore")
}

func testEvents(t *testing.T, r *rig) {
	// client-go's own recorder would drop all but 25 of these.
	problems := make([]events.Problem, 30)
	for i := range problems {
		problems[i] = events.Problem{Reason: "InvalidBackendService", Message: fmt.Sprintf("Service %d is missing", i)}
	}
	var found []corev1.Event
	for count := int32(1); count <= 2; count++ {
		stop := r.startReporter()
		r.want(r.ingress, &model.Status{Problems: problems})
		r.eventually(fmt.Sprint("each Event has the count ", count), func() bool {
			// This is how "kubectl describe" looks for them.
			list, err := r.server.Client().CoreV1().Events(r.ingress.Namespace).List(t.Context(), metav1.ListOptions{
				FieldSelector: "involvedObject.kind=Ingress,involvedObject.name=web,involvedObject.uid=" + r.holds(r.ingress, nil).UID,
			})
			must(t, err)
			found = list.Items
			return len(found) == len(problems) && !slices.ContainsFunc(found, func(e corev1.Event) bool { return e.Count != count })
		})
		stop()
	}
	version := map[string]string{"1.17": kube.NetworkingV1beta1, "1.34": kube.NetworkingV1}[r.server.Version()]
	if e := found[0]; e.Type != corev1.EventTypeWarning || e.Reason != "InvalidBackendService" || e.InvolvedObject.APIVersion != version ||
		e.Source != (corev1.EventSource{Component: "edgesync", Host: "master-1"}) {
		t.Errorf("got %+v", e)
	}
	lost := found[0]
	lost.ObjectMeta = metav1.ObjectMeta{Namespace: "gone", Name: "lost"}
	lost.InvolvedObject.Namespace = "gone"
	if err := r.client.RecordEvent(t.Context(), &lost); err != nil {
		t.Errorf("an Event in a namespace that is gone: %v", err)
	}
}
