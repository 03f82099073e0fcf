package cluster_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edgesync/edgesync/internal/sandbox/cluster"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func testApplyService(t *testing.T, c *cluster.Cluster) {
	const exported = `
# A document may hold nothing but a comment.
---
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Service
  metadata:
    name: web
    namespace: exported
    resourceVersion: "987654"
    selfLink: /api/v1/namespaces/exported/services/web
    uid: 11111111-2222-3333-4444-555555555555
  spec:
    type: LoadBalancer
    externalTrafficPolicy: Local
    clusterIP: 127.9.9.9
    ports: [{name: http, port: 80, targetPort: %d}]
  status: {loadBalancer: {ingress: [{ip: 127.0.0.9}]}}
- {apiVersion: v1, kind: Service, metadata: {name: headless, namespace: exported}, spec: {clusterIP: None}}
`
	ctx, services := t.Context(), c.Client().CoreV1().Services("exported")
	check(t, c.Apply(ctx, fmt.Sprintf(exported, 8080)))
	want, err := services.Patch(ctx, "web", types.MergePatchType, []byte(`{
		"metadata": {"finalizers": ["example.com/hold"]}}`), metav1.PatchOptions{})
	check(t, err)
	if got := want.Status.LoadBalancer.Ingress; len(got) > 0 {
		t.Errorf("the exported status was kept: %v", got)
	}
	if p := want.Spec.Ports[0].NodePort; p < 31000 || p > 31099 {
		t.Errorf("node port %d is outside the range", p)
	}

	check(t, c.Apply(ctx, fmt.Sprintf(exported, 9090)))
	got, err := services.Get(ctx, "web", metav1.GetOptions{})
	check(t, err)
	want.Spec.Ports[0].TargetPort.IntVal = 9090
	want.ResourceVersion, want.ManagedFields = got.ResourceVersion, got.ManagedFields
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("more than the target port changed (-want +got):\n%s", diff)
	}

	headless, err := services.Get(ctx, "headless", metav1.GetOptions{})
	check(t, err)
	if headless.Spec.ClusterIP != "None" {
		t.Errorf("headless Service got cluster IP %q", headless.Spec.ClusterIP)
	}
}

func testApplyIngress(t *testing.T, c *cluster.Cluster) {
	const manifest = `
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: edgelb}
spec: {controller: example.com/controller}
---
apiVersion: extensions/v1beta1
kind: Ingress
metadata: {name: a, namespace: routes}
spec: {backend: {serviceName: a, servicePort: 80}}
---
apiVersion: networking.k8s.io/v1beta1
kind: Ingress
metadata: {name: b, namespace: routes}
spec: {backend: {serviceName: b, servicePort: http}, rules: [{http: {paths: [{backend: {serviceName: b, servicePort: 80}}]}}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: c, namespace: routes}
spec:
  ingressClassName: edgelb
  defaultBackend: {service: {name: c, port: {number: 80}}}
  rules: [{http: {paths: [{path: /a.b, pathType: Prefix, backend: {service: {name: c, port: {name: http}}}}]}}]
`
	backends := func() (names []string) {
		if c.Version() == tools.OldKubernetes {
			list, err := c.Client().NetworkingV1beta1().Ingresses("routes").List(t.Context(), metav1.ListOptions{})
			check(t, err)
			for _, ing := range list.Items {
				names = append(names, ing.Spec.Backend.ServiceName)
			}
			return names
		}
		list, err := c.Client().NetworkingV1().Ingresses("routes").List(t.Context(), metav1.ListOptions{})
		check(t, err)
		for _, ing := range list.Items {
			names = append(names, ing.Spec.DefaultBackend.Service.Name)
		}
		return names
	}
	for _, step := range []string{"create", "replace"} {
		check(t, c.Apply(t.Context(), manifest))
		if diff := cmp.Diff([]string{"a", "b", "c"}, backends()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", step, diff)
		}
	}
	check(t, c.Delete(t.Context(), manifest))
	if got := backends(); len(got) > 0 {
		t.Errorf("left after Delete: %v", got)
	}
}

func testApplyErrors(t *testing.T, c *cluster.Cluster) {
	for manifest, want := range map[string]string{
		"kind: ConfigMap\napiVersion: v1\nmetadata: {name: early}\n---\nkind: [": "parse document 2",
		"kind: Service\napiVersion: v1":                                          "needs an apiVersion and a metadata.name",
		"kind: Gadget\napiVersion: example.com/v1\nmetadata: {name: g}":          "has no Gadget in example.com/v1",
	} {
		if err := c.Apply(t.Context(), manifest); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("apply %q: got %v, want %q", manifest, err, want)
		}
	}
	if hasConfigMap(t, c, "default", "early") {
		t.Error("part of a manifest that does not parse was applied")
	}
	err := c.Apply(t.Context(), `{"kind": "Service", "apiVersion": "v1", "metadata": {"name": "portless"}}`)
	if !apierrors.IsInvalid(err) || !strings.HasPrefix(err.Error(), "apply Service default/portless: ") {
		t.Errorf("got %v, want Invalid with the object's name", err)
	}
}

func testDelete(t *testing.T, c *cluster.Cluster) {
	manifest := "apiVersion: v1\nkind: Namespace\nmetadata: {name: brief}\n---\n" + configMap("brief", "a")
	for range 2 {
		check(t, c.Apply(t.Context(), manifest))
		if !hasConfigMap(t, c, "brief", "a") {
			t.Fatal("missing after Apply")
		}
		check(t, c.Delete(t.Context(), manifest))
		check(t, c.Delete(t.Context(), manifest))
		if hasConfigMap(t, c, "brief", "a") {
			t.Fatal("present after Delete")
		}
	}
}

func configMap(namespace, name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: %s, name: %s}\n", namespace, name)
}

func hasConfigMap(t *testing.T, c *cluster.Cluster, namespace, name string) bool {
	t.Helper()
	_, err := c.Client().CoreV1().ConfigMaps(namespace).Get(t.Context(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return false
	}
	check(t, err)
	return true
}
