package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/cluster"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
	"github.com/edgesync/edgesync/internal/sandbox/tools/toolstest"
)

// clustersPerVersion keeps tests from queueing for one API server.
const clustersPerVersion = 3

// idleClusters has, by version, the clusters that no test has borrowed. Each is lent
// to one test at a time, since a daemon sees all of it. A nil one is yet to be started.
var idleClusters = func() map[string]chan *cluster.Cluster {
	idle := map[string]chan *cluster.Cluster{}
	for _, version := range tools.KubernetesVersions() {
		idle[version] = make(chan *cluster.Cluster, clustersPerVersion)
		for range clustersPerVersion {
			idle[version] <- nil
		}
	}
	return idle
}()

// borrowCluster waits for its turn on an API server, which it starts if need be
// and empties when the test ends.
func borrowCluster(t *testing.T, version string) *cluster.Cluster {
	t.Helper()
	toolstest.RequireCluster(t, version)
	borrowed := <-idleClusters[version]
	t.Cleanup(func() { idleClusters[version] <- borrowed })
	if borrowed == nil {
		started, err := cluster.Start(t.Context(), cluster.Options{Version: version})
		if err != nil {
			t.Fatal(err)
		}
		borrowed = started
	}
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), patience)
		defer cancel()
		if err := empty(ctx, borrowed); err != nil {
			t.Errorf("empty the shared cluster: %v", err)
			borrowed.Stop()
			borrowed = nil
		}
	})
	return borrowed
}

func stopSharedClusters() {
	for _, idle := range idleClusters {
		for range len(idle) {
			if running := <-idle; running != nil {
				running.Stop()
			}
		}
	}
}

// resource returns a client for a kind, in the version that the server has.
func resource(c *cluster.Cluster, kind events.Kind) dynamic.NamespaceableResourceInterface {
	r := schema.GroupVersionResource{Version: "v1", Resource: strings.ToLower(string(kind)) + "s"}
	if kind == events.KindIngress || kind == events.KindIngressClass {
		r.Group, r.Resource = "networking.k8s.io", strings.ToLower(string(kind))+"es"
		if c.Version() == tools.OldKubernetes {
			r.Version = "v1beta1"
		}
	}
	if kind == events.KindStatefulSet {
		r.Group = "apps"
	}
	config := c.RESTConfig()
	config.WarningHandler = rest.NoWarnings{}
	return dynamic.NewForConfigOrDie(config).Resource(r)
}

func empty(ctx context.Context, c *cluster.Cluster) error {
	if err := c.Client().CoreV1().ConfigMaps("kube-system").Delete(ctx, "edgesync", metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	if err := c.Client().CoordinationV1().Leases("kube-system").Delete(ctx, "edgesync", metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	for _, kind := range []events.Kind{events.KindIngress, events.KindIngressClass, events.KindStatefulSet, events.KindService, events.KindSecret, "Event"} {
		client := resource(c, kind)
		list, err := client.List(ctx, metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			continue // the server has no such kind
		}
		if err != nil {
			return err
		}
		for _, obj := range list.Items {
			if kind == events.KindService && obj.GetNamespace() == metav1.NamespaceDefault && obj.GetName() == "kubernetes" {
				continue
			}
			if err := forceDelete(ctx, client.Namespace(obj.GetNamespace()), &obj); err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		}
	}
	return nil
}

func forceDelete(ctx context.Context, client dynamic.ResourceInterface, obj *unstructured.Unstructured) error {
	if len(obj.GetFinalizers()) > 0 {
		patch := []byte(`{"metadata":{"finalizers":null}}`)
		if _, err := client.Patch(ctx, obj.GetName(), types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
			return err
		}
	}
	return client.Delete(ctx, obj.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
}

// addresses returns those in the status of an Ingress or a Service.
func (e *env) addresses(ctx context.Context, ref events.Ref) ([]string, error) {
	obj, err := resource(e.Cluster, ref.Kind).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	var both struct {
		Status corev1.ServiceStatus `json:"status"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &both); err != nil {
		return nil, err
	}
	var addresses []string
	for _, a := range both.Status.LoadBalancer.Ingress {
		addresses = append(addresses, a.Hostname+a.IP)
	}
	return addresses, nil
}

// waitAddresses waits until an object's status has just these, in this order.
func (e *env) waitAddresses(ref events.Ref, want ...string) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("addresses %q on %s", want, ref), func(ctx context.Context) error {
		got, err := e.addresses(ctx, ref)
		if err == nil && !slices.Equal(got, want) {
			return fmt.Errorf("it has %q", got)
		}
		return err
	})
}

// kubeEvents returns the Kubernetes Events about an object.
func (e *env) kubeEvents(ctx context.Context, ref events.Ref) ([]corev1.Event, error) {
	list, err := e.Cluster.Client().CoreV1().Events(ref.Namespace).List(ctx, metav1.ListOptions{
		FieldSelector: fmt.Sprintf("involvedObject.kind=%s,involvedObject.name=%s", ref.Kind, ref.Name),
	})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// waitEvent waits for a Kubernetes Event whose message has all these parts.
func (e *env) waitEvent(ref events.Ref, reason string, parts ...string) (found corev1.Event) {
	e.t.Helper()
	e.eventually(fmt.Sprintf("Event %s with %q on %s", reason, parts, ref), func(ctx context.Context) error {
		all, err := e.kubeEvents(ctx, ref)
		if err != nil {
			return err
		}
		var others []string
		for _, found = range all {
			if found.Reason == reason && containsAll(found.Message, parts...) {
				return nil
			}
			others = append(others, found.Reason+": "+found.Message)
		}
		return fmt.Errorf("it has %q", others)
	})
	return found
}
