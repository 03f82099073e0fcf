package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

func TestOddHostsRouteAsWritten(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(_ *testing.T, e *env) {
		named, wild, rest := service{name: "named"}, service{name: "wild"}, service{name: "rest"}
		long := strings.Repeat("a", 64) + ".test"
		e.apply(named, wild, rest, ingress{name: "hosts", pool: "edge", routes: []route{
			{host: "", to: "rest"},
			{host: "*.example", to: "wild"},
			{host: "*.a.example", to: "wild"},
			{host: "intranet", to: "named"},
			{host: "xn--bcher-kva.example", to: "named"},
			{host: long, to: "named"},
		}})
		e.run()
		e.waitAnswer("edge", "http://intranet/", named.label())
		for host, want := range map[string]service{
			"xn--bcher-kva.example": named, long: named, "INTRANET": named, "intranet:80": named,
			"b.example": wild, "b.a.example": wild, "B.A.Example:80": wild,
			"example": rest, "c.b.example": rest, "b.axexample": rest, "b.example.test": rest, "intranet.test": rest,
		} {
			e.checkAnswer("edge", "http://"+host+"/", want.label())
		}
	})
}

// oddInput is an Ingress for one host that some API server lets through.
type oddInput struct {
	name string
	// only names the one version that accepts it, if the other does not.
	only string
	// wildcard gives it a wildcard host, under which old servers check nothing.
	wildcard bool
	spoil    func(*networkingv1.Ingress)
	// served says whether its host reaches the Service over HTTP. reason is
	// that of the Event that it has to get, if any.
	served bool
	reason string
}

func firstPath(i *networkingv1.Ingress) *networkingv1.HTTPIngressPath {
	return &i.Spec.Rules[0].HTTP.Paths[0]
}

func withSecret(name string, hosts ...string) func(*networkingv1.Ingress) {
	return func(i *networkingv1.Ingress) {
		i.Spec.TLS = []networkingv1.IngressTLS{{SecretName: name, Hosts: hosts}}
	}
}

var oddInputs = []oddInput{
	{name: "no-paths", only: tools.OldKubernetes, wildcard: true,
		spoil: func(i *networkingv1.Ingress) { i.Spec.Rules[0].HTTP.Paths = nil }},
	{name: "no-slash", only: tools.OldKubernetes, wildcard: true, reason: "TranslationError",
		spoil: func(i *networkingv1.Ingress) { firstPath(i).Path, firstPath(i).PathType = ".*", nil }},
	{name: "service-with-line-feed", only: tools.OldKubernetes, wildcard: true, reason: "TranslationError",
		spoil: func(i *networkingv1.Ingress) { firstPath(i).Backend.Service.Name = "web x\n  http-request deny" }},
	{name: "port-zero", only: tools.OldKubernetes, wildcard: true, reason: "TranslationError",
		spoil: func(i *networkingv1.Ingress) { firstPath(i).Backend.Service.Port.Number = 0 }},
	{name: "no-http", spoil: func(i *networkingv1.Ingress) { i.Spec.Rules[0].HTTP = nil }},
	{name: "rule-twice", served: true,
		spoil: func(i *networkingv1.Ingress) { i.Spec.Rules = append(i.Spec.Rules, i.Spec.Rules[0]) }},
	{name: "long-name", served: true,
		spoil: func(i *networkingv1.Ingress) { i.Name = strings.Repeat("n", 253) }},
	{name: "resource-backend", only: tools.NewKubernetes, reason: "InvalidBackendService",
		spoil: func(i *networkingv1.Ingress) {
			firstPath(i).Backend = networkingv1.IngressBackend{Resource: &corev1.TypedLocalObjectReference{Kind: "Bucket", Name: "assets"}}
		}},

	{name: "secret-elsewhere", only: tools.OldKubernetes, served: true, reason: "SecretReflectionError", spoil: withSecret("other/s")},
	{name: "secret-above", only: tools.OldKubernetes, served: true, reason: "SecretReflectionError", spoil: withSecret("../x")},
	{name: "secret-with-line-feed", only: tools.OldKubernetes, served: true, reason: "SecretReflectionError", spoil: withSecret("s\nx")},
	{name: "secret-unnamed", served: true, spoil: withSecret("")},
	{name: "secret-empty", served: true, reason: "SecretReflectionError", spoil: withSecret("empty", "192.0.2.1")},
	{name: "secret-not-pem", served: true, reason: "SecretReflectionError", spoil: withSecret("not-pem")},
}

const brokenSecrets = rawManifest(`
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: empty}
type: kubernetes.io/tls
stringData: {tls.crt: "", tls.key: ""}
---
apiVersion: v1
kind: Secret
metadata: {namespace: shop, name: not-pem}
type: kubernetes.io/tls
stringData: {tls.crt: "no certificate", tls.key: "no key"}
`)

func TestOddIngressesRouteOrGetAnEvent(t *testing.T) {
	t.Parallel()
	for _, version := range tools.KubernetesVersions() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t, setup{kubernetes: version, dcos: true})
			web := service{name: "web"}
			e.apply(web, brokenSecrets, site("plain", "edge", web))
			var accepted []oddInput
			for _, odd := range oddInputs {
				i := site(odd.name, "edge", web)
				i.routes[0].host, i.edit = "www."+odd.name+".test", odd.spoil
				if odd.wildcard {
					i.routes[0].host = "*." + odd.name + ".test"
				}
				took := e.tryApply(i)
				if want := odd.only == "" || odd.only == version; took != want {
					t.Errorf("%s: the API server accepted it: %t, want %t", odd.name, took, want)
				}
				if took {
					accepted = append(accepted, odd)
				}
			}

			e.run()
			e.waitAnswer("edge", "http://plain.test/", web.label())
			e.waitIdle()
			for _, odd := range accepted {
				want := "503"
				if odd.served {
					want = web.label()
				}
				e.checkAnswer("edge", "http://www."+odd.name+".test/", want)
				if odd.reason != "" {
					e.waitEvent(ingress{name: odd.name}.ref(), odd.reason)
				}
			}
			if paths := e.DCOS.SecretPaths(); len(paths) > 0 {
				t.Errorf("with no usable certificate, these were uploaded: %q", paths)
			}
		})
	}
}

func TestClassAnnotationOutranksAContradictingClassName(t *testing.T) {
	t.Parallel()
	e := newEnv(t, setup{kubernetes: tools.NewKubernetes})
	web := service{name: "web"}
	joins, leaves := site("joins", "edge", web), site("leaves", "edge", web)
	joins.className, leaves.className = "nginx", "public"
	e.apply(ingressClass("public", events.Controller, false), web, joins, leaves)
	e.run()
	e.waitAnswer("edge", "http://leaves.test/", web.label())
	e.checkAnswer("edge", "http://joins.test/", "503")

	// The server allows the contradiction only in an update.
	joins.annotations, leaves.annotations = map[string]string{classAnnotation: "edgelb"}, map[string]string{classAnnotation: "nginx"}
	e.apply(joins, leaves)
	e.waitAnswer("edge", "http://joins.test/", web.label())
	e.waitAnswer("edge", "http://leaves.test/", "503")
}

func TestPortsThatEdgeLBCannotCarryAreRefused(t *testing.T) {
	t.Parallel()
	onEachVersion(t, func(t *testing.T, e *env) {
		dns := service{name: "dns", port: 53, pool: "dns", edit: func(s *corev1.Service) { s.Spec.Ports[0].Protocol = corev1.ProtocolUDP }}
		bare := service{name: "bare", port: 7000, pool: "edge", edit: func(s *corev1.Service) { s.Spec.AllocateLoadBalancerNodePorts = new(false) }}
		db := service{name: "db", port: 5432, pool: "edge"}
		modern := e.Cluster.Version() == tools.NewKubernetes
		if modern { // an old server refuses mixed protocols itself
			db.edit = func(s *corev1.Service) {
				s.Spec.Ports = append(s.Spec.Ports, corev1.ServicePort{Name: "signal", Protocol: corev1.ProtocolSCTP, Port: 3868})
			}
		}
		e.apply(dns, bare, db)
		e.run()
		e.waitAnswer("edge", "tcp://:5432", db.label())
		e.waitEvent(dns.ref(), "UnsupportedProtocol", "53/UDP")
		refusedPorts := []int{3868}
		if modern {
			e.waitEvent(db.ref(), "UnsupportedProtocol", "3868/SCTP")
			e.waitEvent(bare.ref(), "TranslationError", "no node port")
			refusedPorts = append(refusedPorts, bare.port)
		} else { // it drops the field, and allocates one
			e.waitAnswer("edge", "tcp://:7000", bare.label())
		}
		e.waitIdle()
		e.waitPools("edge")
		e.waitAddresses(dns.ref())
		for _, port := range refusedPorts {
			if _, open := e.EdgeLB.Addr("edge", port); open {
				t.Errorf("the pool listens on the refused port %d", port)
			}
		}
	})
}
