package manifest

import (
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// The API server's limits.
const (
	maxAnnotationsSize = 256 << 10
	maxSecretSize      = 1 << 20
)

// What a name must look like, in fewer words than the library has.
const (
	wantLabel     = "at most 63 of a-z, 0-9 and -, with no - at either end"
	wantSubdomain = "at most 253 of a-z, 0-9, - and ., with a letter or digit at each end and around each dot"
)

// flaw is a field that an API server would refuse.
type flaw struct{ path, message string }

// checker keeps the first flaw of an object.
type checker struct {
	first *flaw
	// v1 says that an Ingress has the field names of networking.k8s.io/v1.
	v1 bool
}

func (c *checker) require(ok bool, path, format string, args ...any) {
	if !ok && c.first == nil {
		c.first = &flaw{path, fmt.Sprintf(format, args...)}
	}
}

func (c *checker) name(path, value string, check func(string) []string, want string) {
	c.require(value != "", path, "is missing; add it")
	c.require(len(check(value)) == 0, path, "cannot be %.100q; use %s", value, want)
}

func (c *checker) port(path string, number int) {
	c.require(number >= 1 && number <= 65535, path, "must be given, from 1 to 65535")
}

func (c *checker) oneOf(path, value string, choices ...string) {
	c.require(slices.Contains(choices, value), path, "cannot be %.64q; use one of %s", value, strings.Join(choices, ", "))
}

// validate checks the fields that bear on routing, given an object and its
// conversion.
func validate(r kube.Resource, whole runtime.Object, object *events.Object) *flaw {
	c := checker{v1: r.APIVersion == kube.NetworkingV1}
	if meta, ok := whole.(metav1.Object); ok {
		c.metadata(object.Ref, meta.GetAnnotations())
	}
	switch o := whole.(type) {
	case *corev1.Service:
		c.service(object.Service, o.Spec.ClusterIP == corev1.ClusterIPNone)
	case *corev1.Secret:
		c.secret(o)
	case *networkingv1.Ingress:
		c.pathTypes(o)
	}
	if object.Ingress != nil {
		c.ingress(object.Ingress)
	}
	if object.Class != nil {
		c.require(len(validation.IsDomainPrefixedPath(nil, object.Class.Controller)) == 0,
			"spec.controller", "must be a domain and a path, such as %s", events.Controller)
	}
	return c.first
}

func (c *checker) metadata(ref events.Ref, annotations map[string]string) {
	if ref.Kind == events.KindService {
		c.name("metadata.name", ref.Name, validation.IsDNS1123Label, wantLabel)
	} else {
		c.name("metadata.name", ref.Name, validation.IsDNS1123Subdomain, wantSubdomain)
	}
	if ref.Kind != events.KindIngressClass {
		c.name("metadata.namespace", ref.Namespace, validation.IsDNS1123Label, wantLabel)
	}
	size := 0
	for _, key := range slices.Sorted(maps.Keys(annotations)) {
		size += len(key) + len(annotations[key])
		c.require(len(validation.IsQualifiedName(strings.ToLower(key))) == 0,
			"metadata.annotations", "cannot have the key %.100q; use a name such as example.com/my-key", key)
	}
	c.require(size <= maxAnnotationsSize, "metadata.annotations", "take more than %d bytes; shorten them", maxAnnotationsSize)
}

func (c *checker) service(s *events.Service, headless bool) {
	c.oneOf("spec.type", s.Type, "ClusterIP", "NodePort", "LoadBalancer", "ExternalName")
	c.require(s.LoadBalancerClass == "" || s.Type == "LoadBalancer", "spec.loadBalancerClass", "needs the type LoadBalancer; set that, or remove it")
	exposed := s.Type == "NodePort" || s.Type == "LoadBalancer"
	portsOptional := !exposed && (headless || s.Type == "ExternalName")
	c.require(len(s.Ports) > 0 || portsOptional, "spec.ports", "is missing; add a port")
	seen := map[events.ServicePort]bool{}
	unique := func(path string, key events.ServicePort) {
		c.require(!seen[key], path, "is the same as in an earlier port; change one")
		seen[key] = true
	}
	for i, p := range s.Ports {
		path := fmt.Sprintf("spec.ports[%d]", i)
		if p.Name != "" || len(s.Ports) > 1 {
			c.name(path+".name", p.Name, validation.IsDNS1123Label, wantLabel)
			unique(path+".name", events.ServicePort{Name: p.Name})
		}
		c.oneOf(path+".protocol", p.Protocol, "TCP", "UDP", "SCTP")
		c.port(path+".port", p.Port)
		unique(path+".port", events.ServicePort{Protocol: p.Protocol, Port: p.Port})
		if p.NodePort != 0 {
			c.require(exposed, path+".nodePort", "needs the type NodePort or LoadBalancer; set spec.type")
			c.port(path+".nodePort", p.NodePort)
			unique(path+".nodePort", events.ServicePort{Protocol: p.Protocol, NodePort: p.NodePort})
		}
	}
}

func (c *checker) secret(s *corev1.Secret) {
	size := 0
	for _, value := range s.Data {
		size += len(value)
	}
	c.require(size <= maxSecretSize, "data", "takes more than %d bytes; shorten it", maxSecretSize)
	if s.Type == corev1.SecretTypeTLS {
		for _, key := range []string{corev1.TLSCertKey, corev1.TLSPrivateKeyKey} {
			_, ok := s.Data[key]
			c.require(ok, "data", "has no %s, which the type %s needs; add it", key, s.Type)
		}
	}
}

// pathTypes finds missing path types. It needs the original, since conversion
// fills them in.
func (c *checker) pathTypes(ingress *networkingv1.Ingress) {
	for i, rule := range ingress.Spec.Rules {
		if rule.HTTP == nil {
			continue
		}
		c.require(len(rule.HTTP.Paths) > 0, fmt.Sprintf("spec.rules[%d].http.paths", i), "is missing; add a path")
		for j, p := range rule.HTTP.Paths {
			c.require(p.PathType != nil && *p.PathType != "", fmt.Sprintf("spec.rules[%d].http.paths[%d].pathType", i, j),
				"is missing; add Prefix, Exact or ImplementationSpecific")
		}
	}
}

func (c *checker) ingress(ingress *events.Ingress) {
	defaultPath := "spec.backend"
	if c.v1 {
		defaultPath = "spec.defaultBackend"
	}
	c.require(ingress.Default != nil || len(ingress.Rules) > 0, "spec.rules", "is missing; add a rule or %s", defaultPath)
	if ingress.ClassName != "" {
		c.name("spec.ingressClassName", ingress.ClassName, validation.IsDNS1123Subdomain, wantSubdomain)
	}
	if ingress.Default != nil {
		c.backend(defaultPath, *ingress.Default)
	}
	for i, rule := range ingress.Rules {
		path := fmt.Sprintf("spec.rules[%d]", i)
		if rule.Host != "" {
			_, err := netip.ParseAddr(rule.Host)
			c.require(err != nil, path+".host", "is an IP address; use a name, or leave it out")
			c.host(path+".host", rule.Host)
		}
		for j, p := range rule.Paths {
			c.path(fmt.Sprintf("%s.http.paths[%d]", path, j), p)
		}
	}
	for i, tls := range ingress.TLS {
		for j, host := range tls.Hosts {
			c.host(fmt.Sprintf("spec.tls[%d].hosts[%d]", i, j), host)
		}
		if tls.Secret != "" {
			c.name(fmt.Sprintf("spec.tls[%d].secretName", i), tls.Secret, validation.IsDNS1123Subdomain, wantSubdomain)
		}
	}
}

func (c *checker) host(path, host string) {
	check := validation.IsDNS1123Subdomain
	if strings.Contains(host, "*") {
		check = validation.IsWildcardDNS1123Subdomain
	}
	c.name(path, host, check, "a DNS name in lower case, with no port or final dot, and * only as its whole first label")
}

func (c *checker) path(path string, p events.Path) {
	c.oneOf(path+".pathType", string(p.Type), string(events.Prefix), string(events.Exact), string(events.ImplementationSpecific))
	free := p.Type == events.ImplementationSpecific
	leftOut := free && p.Path == ""
	c.require(strings.HasPrefix(p.Path, "/") || leftOut, path+".path", "must start with /")
	if !free {
		for _, part := range []string{"//", "/./", "/../", "%2f", "%2F"} {
			c.require(!strings.Contains(p.Path, part), path+".path", "cannot hold %q with the type %s; remove it", part, p.Type)
		}
		c.require(!strings.HasSuffix(p.Path, "/.") && !strings.HasSuffix(p.Path, "/.."), path+".path", "cannot end in /. or /..; remove that")
	}
	c.backend(path+".backend", p.Backend)
}

func (c *checker) backend(path string, b events.Backend) {
	if b.Resource != "" {
		c.require(b.Service == "" && b.Port == events.PortRef{}, path, "has both a Service and a resource; remove one")
		return
	}
	name := path + ".serviceName"
	portName := path + ".servicePort"
	portNumber := path + ".servicePort"
	if c.v1 {
		name = path + ".service.name"
		portName = path + ".service.port.name"
		portNumber = path + ".service.port.number"
	}
	c.name(name, b.Service, validation.IsDNS1123Label, wantLabel)
	if b.Port.Name == "" {
		c.port(portNumber, b.Port.Number)
		return
	}
	c.require(b.Port.Number == 0, portNumber, "is given beside a name; remove one")
	c.name(portName, b.Port.Name, validation.IsValidPortName, "a port's name of at most 15 of a-z, 0-9 and -, or a number without quotes")
}
