package cluster

import (
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/api/networking/v1beta1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const (
	ingressV1 = `
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop}
spec:
  ingressClassName: edgelb
  defaultBackend: {service: {name: rest, port: {name: http}}}
  tls: [{hosts: [shop.example], secretName: cert}]
  rules:
  - host: bare.example
  - host: shop.example
    http:
      paths:
      - {path: /a.b, pathType: Exact, backend: {service: {name: a, port: {number: 80}}}}
      - {path: /c.*, pathType: ImplementationSpecific, backend: {service: {name: c, port: {number: 81}}}}
`
	ingressBeta = `
apiVersion: networking.k8s.io/v1beta1
kind: Ingress
metadata: {name: shop}
spec:
  ingressClassName: edgelb
  backend: {serviceName: rest, servicePort: http}
  tls: [{hosts: [shop.example], secretName: cert}]
  rules:
  - host: bare.example
  - host: shop.example
    http:
      paths:
      - {path: /a.b, pathType: Exact, backend: {serviceName: a, servicePort: 80}}
      - {path: /c.*, pathType: ImplementationSpecific, backend: {serviceName: c, servicePort: 81}}
`
	ingressWithoutClasses = `
apiVersion: networking.k8s.io/v1beta1
kind: Ingress
metadata: {name: shop, annotations: {kubernetes.io/ingress.class: edgelb}}
spec:
  backend: {serviceName: rest, servicePort: http}
  tls: [{hosts: [shop.example], secretName: cert}]
  rules:
  - host: bare.example
  - host: shop.example
    http:
      paths:
      - {path: '/a\.b', backend: {serviceName: a, servicePort: 80}}
      - {path: /c.*, backend: {serviceName: c, servicePort: 81}}
`
)

func parseOne(t *testing.T, manifest string) *unstructured.Unstructured {
	t.Helper()
	objects, err := parseManifest(manifest)
	if err != nil || len(objects) != 1 {
		t.Fatalf("got %d objects, %v", len(objects), err)
	}
	return objects[0]
}

func TestAdaptKeepsAnIngressWhole(t *testing.T) {
	for _, tc := range []struct {
		name, in string
		minor    int
		want     string
	}{
		{"v1 stays on 1.19", ingressV1, 19, ingressV1},
		{"v1beta1 becomes v1 on 1.19", ingressBeta, 19, ingressV1},
		{"v1 becomes v1beta1 on 1.18", ingressV1, 18, ingressBeta},
		{"v1 is restated on 1.17", ingressV1, 17, ingressWithoutClasses},
		{"v1beta1 is restated on 1.17", ingressBeta, 17, ingressWithoutClasses},
		{"an old Ingress stays on 1.17", ingressWithoutClasses, 17, ingressWithoutClasses},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got := parseOne(t, tc.in)
			if served, err := adapt(got, tc.minor); !served || err != nil {
				t.Fatalf("got %t, %v", served, err)
			}
			dropServerFields(got)
			if diff := cmp.Diff(parseOne(t, tc.want), got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestPathAsRegexpMatchesTheSameRequests(t *testing.T) {
	for _, tc := range []struct {
		kind     v1beta1.PathType
		path     string
		requests map[string]bool
	}{
		{v1beta1.PathTypeExact, "/a.b", map[string]bool{"/a.b": true, "/a.b/": false, "/axb": false}},
		{v1beta1.PathTypePrefix, "/", map[string]bool{"/": true, "/a/b": true}},
		{v1beta1.PathTypePrefix, "/c++/", map[string]bool{"/c++": true, "/c++/": true, "/c++/x": true, "/c++x": false, "/cc": false}},
	} {
		re := regexp.MustCompilePOSIX("^(" + pathAsRegexp(tc.path, tc.kind) + ")$")
		for request, want := range tc.requests {
			if got := re.MatchString(request); got != want {
				t.Errorf("%s %s as %s on %s: got %t", tc.kind, tc.path, re, request, got)
			}
		}
	}
}
