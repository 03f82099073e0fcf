package kube

import (
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
)

func TestOnlyTheValuesThatAreHonouredAreKept(t *testing.T) {
	const annotations = `"metadata": {"annotations": {
		"nginx.ingress.kubernetes.io/auth-url": "https://user:hunter2@sso.test",
		"nginx.ingress.kubernetes.io/auth-signin": "https://sso.test/?key=hunter2",
		"nginx.ingress.kubernetes.io/mirror-target": "https://b.test/?token=hunter2",
		"haproxy.org/backend-config-snippet": "http-request set-header Authorization hunter2",
		"haproxy.org/allow-list": "10.0.0.0/8",
		"example.com/token": "hunter2"}}`
	onService := map[string]string{"haproxy.org/backend-config-snippet": "(not logged)", "haproxy.org/allow-list": "10.0.0.0/8"}
	for _, tt := range []struct {
		object string
		more   []string
	}{
		{`"apiVersion": "networking.k8s.io/v1", "kind": "Ingress"`, []string{"auth-url", "mirror-target"}},
		{`"apiVersion": "networking.k8s.io/v1beta1", "kind": "Ingress"`, []string{"auth-url", "mirror-target"}},
		{`"apiVersion": "v1", "kind": "Service", "spec": {"type": "LoadBalancer"}`, []string{"auth-url"}},
		{`"apiVersion": "v1", "kind": "Service", "spec": {"type": "NodePort"}`, nil},
	} {
		obj, err := Decode([]byte("{" + tt.object + "," + annotations + "}"))
		if err != nil {
			t.Fatal(err)
		}
		want := maps.Clone(onService)
		for _, name := range tt.more {
			want["nginx.ingress.kubernetes.io/"+name] = "(not logged)"
		}
		if diff := cmp.Diff(want, obj.Annotations); diff != "" {
			t.Errorf("%s (-want +got):\n%s", tt.object, diff)
		}
	}
}

func TestServiceFieldsThatAreSkippedAreKeptUnlessTheyAreDefaults(t *testing.T) {
	const unusual = `"loadBalancerIP": "192.0.2.7", "ipFamilies": ["IPv6"], "sessionAffinityConfig": {"clientIP": {"timeoutSeconds": 60}}`
	const usual = `"ipFamilyPolicy": "PreferDualStack", "ipFamilies": ["IPv4", "IPv6"], "sessionAffinityConfig": {"clientIP": {"timeoutSeconds": 10800}}`
	for spec, want := range map[string]events.Service{
		`"type": "LoadBalancer", ` + unusual:                           {Type: "LoadBalancer", LoadBalancerIP: "192.0.2.7", NeedsIPv6: true, AffinitySeconds: 60},
		`"type": "LoadBalancer", "ipFamilyPolicy": "RequireDualStack"`: {Type: "LoadBalancer", NeedsIPv6: true},
		`"type": "LoadBalancer", ` + usual:                             {Type: "LoadBalancer"},
		`"type": "NodePort", ` + unusual:                               {Type: "NodePort"},
	} {
		obj, err := Decode([]byte(`{"apiVersion": "v1", "kind": "Service", "spec": {` + spec + `}}`))
		if diff := cmp.Diff(&want, obj.Service); diff != "" || err != nil {
			t.Errorf("%s: error %v (-want +got):\n%s", spec, err, diff)
		}
	}
}
