package sim

import (
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/edgesync/edgesync/internal/sandbox/checker"
	"github.com/edgesync/edgesync/internal/source/keypair/keypairtest"
)

// There are few of everything, so that objects meet.
var (
	pools     = []string{"edge", "back"}
	ingresses = []checker.Ref{ref("Ingress", "shop", "one"), ref("Ingress", "shop", "two"), ref("Ingress", "shop", "three"), ref("Ingress", "blog", "one")}
	balancers = []checker.Ref{ref("Service", "shop", "db"), ref("Service", "blog", "db")}
	backends  = []checker.Ref{ref("Service", "shop", "web"), ref("Service", "shop", "api"), ref("Service", "blog", "web")}
	stranger  = ref("Service", "blog", "stranger")
	secrets   = []checker.Ref{ref("Secret", "shop", "tls"), ref("Secret", "blog", "tls")}

	hosts = []string{"a.test", "a.test", "b.test", "*.w.test", "x.w.test", ""}
	paths = []checker.Path{
		{Type: "Prefix", Path: "/"}, {Type: "Prefix", Path: "/api"}, {Type: "Prefix", Path: "/api/"}, {Type: "Prefix", Path: "/api/v1"},
		{Type: "Exact", Path: "/api"}, {Type: "Exact", Path: "/"},
		{Type: "ImplementationSpecific"}, {Type: "ImplementationSpecific", Path: "/api/.*"}, {Type: "ImplementationSpecific", Path: `/img/[0-9]+\.png`},
	}
	// Of these, a request can have some, and the others make their Ingress invalid.
	hostilePaths = []string{
		`/a"b'c`, `/${HOME}\x0a`, `/}{||.*`, `/<script>`, "/a b", "/a#b", "/a\n  http-request deny", "/\x1b[2J", "/\u202egnp.exe", "/\u009b2J",
	}
	hostileNames = []string{"a.test }\n  bind :1", "web\x1b]0;title\a", "web if TRUE #"}
	badConfigs   = []string{`{"name": "Edge Pool"}`, `{"naame": "edge"}`, `{"name": [`, `{"name": "\u001b[31m\n"}`}
)

const classKey = "kubernetes.io/ingress.class"

func ref(kind, namespace, name string) checker.Ref {
	return checker.Ref{Kind: kind, Namespace: namespace, Name: name}
}

type keyPair struct{ crt, key string }

// keyPairs are made once, as that takes longer than a run.
var keyPairs struct {
	sync.Once
	all []keyPair
}

// keyTexts returns a line of each private key.
func keyTexts(t *testing.T) (lines []string) {
	keyPairs.Do(func() {
		add := func(crt, key string) { keyPairs.all = append(keyPairs.all, keyPair{crt, key}) }
		for _, host := range []string{"a.test", "a.test", "a.test", "*.test"} {
			add(keypairtest.New(t, host))
		}
		signer, err := rsa.GenerateKey(rand.Reader, 2048)
		if err != nil {
			t.Fatal(err)
		}
		add(keypairtest.For(t, "a.test", signer))
		add(keypairtest.For(t, "*.test", signer))
	})
	for _, pair := range keyPairs.all {
		lines = append(lines, strings.Split(pair.key, "\n")[2])
	}
	return lines
}

// describe returns an object, which may be nil, as the checker takes it.
func describe(ref checker.Ref, o object) *checker.Object {
	if o == nil {
		return nil
	}
	d := &checker.Object{
		Ref: ref, UID: string(o.GetUID()), Created: o.GetCreationTimestamp().Time,
		Terminating: o.GetDeletionTimestamp() != nil, Annotations: o.GetAnnotations(),
	}
	switch o := o.(type) {
	case *corev1.Secret:
		if pair := (keyPair{string(o.Data["tls.crt"]), string(o.Data["tls.key"])}); slices.Contains(keyPairs.all, pair) {
			d.Certificate = pair.crt
		}
	case *corev1.Service:
		d.Service = &checker.Service{Type: string(o.Spec.Type)}
		for _, p := range o.Spec.Ports {
			d.Service.Ports = append(d.Service.Ports, checker.ServicePort{Port: int(p.Port), NodePort: int(p.NodePort)})
		}
	case *networkingv1.Ingress:
		d.Ingress = describeIngress(&o.Spec)
		d.Foreign = o.Annotations[classKey] != "edgelb"
	}
	return d
}

func describeIngress(spec *networkingv1.IngressSpec) *checker.Ingress {
	backend := func(b *networkingv1.IngressBackend) (to checker.Backend) {
		to.Service = b.Service.Name
		to.Port.Number = int(b.Service.Port.Number)
		return to
	}
	d := new(checker.Ingress)
	if spec.DefaultBackend != nil {
		d.Default = new(backend(spec.DefaultBackend))
	}
	for _, r := range spec.Rules {
		rule := checker.HostRule{Host: r.Host}
		for _, p := range r.HTTP.Paths {
			rule.Paths = append(rule.Paths, checker.Path{Path: p.Path, Type: string(*p.PathType), Backend: backend(&p.Backend)})
		}
		d.Rules = append(d.Rules, rule)
	}
	for _, tls := range spec.TLS {
		d.TLS = append(d.TLS, checker.TLS{Secret: tls.SecretName})
	}
	return d
}

// summary puts an object into words.
func (c *cluster) summary(ref checker.Ref) string {
	defer c.api.lock()()
	d := describe(ref, c.api.objects[ref])
	text := ref.String()
	for _, key := range slices.Sorted(maps.Keys(d.Annotations)) {
		if key != classKey || d.Foreign {
			text += fmt.Sprintf(" %s=%#q", key[strings.Index(key, "/")+1:], d.Annotations[key])
		}
	}
	if d.Service != nil {
		return fmt.Sprint(text, " ", *d.Service)
	}
	for _, rule := range d.Ingress.Rules {
		for _, p := range rule.Paths {
			text += fmt.Sprintf(", %.5s %q to %q", p.Type, rule.Host+p.Path, p.Backend.Service)
		}
	}
	if d.Ingress.Default != nil {
		text += ", default " + d.Ingress.Default.Service
	}
	if d.Ingress.TLS != nil {
		text += ", TLS"
	}
	return text
}

// apply is kubectl's: it creates an object, or replaces its spec and annotations.
func (c *cluster) apply(ref checker.Ref, next object) {
	defer c.api.lock()()
	if old := c.api.objects[ref]; old != nil {
		next.SetUID(old.GetUID())
		next.SetCreationTimestamp(old.GetCreationTimestamp())
		next.SetDeletionTimestamp(old.GetDeletionTimestamp())
		next.SetFinalizers(old.GetFinalizers())
		switch next := next.(type) {
		case *networkingv1.Ingress:
			next.Status = old.(*networkingv1.Ingress).Status
		case *corev1.Service:
			next.Status = old.(*corev1.Service).Status
		}
	}
	c.api.put(ref, next)
}

func (c *cluster) populate() {
	for i, ref := range backends {
		c.apply(ref, newService(corev1.ServiceTypeNodePort, 80, firstNodePort+i))
	}
	for i, ref := range secrets {
		c.apply(ref, newSecret(keyPairs.all[i]))
	}
	c.api.takeBackup()
}

const firstNodePort = 30001

// freeNodePort returns one of a few, so that it has often been another Service's.
func (c *cluster) freeNodePort(d dice) int {
	defer c.api.lock()()
	free := []int{0, 1, 2, 3, 4, 5, 6}
	for _, o := range c.api.objects {
		if service, ok := o.(*corev1.Service); ok {
			free = slices.DeleteFunc(free, func(n int) bool { return firstNodePort+n == int(service.Spec.Ports[0].NodePort) })
		}
	}
	return firstNodePort + pick(d, free)
}

func newService(typ corev1.ServiceType, port, nodePort int) *corev1.Service {
	return &corev1.Service{Spec: corev1.ServiceSpec{
		Type: typ, Ports: []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: int32(port), NodePort: int32(nodePort)}},
	}}
}

func newSecret(pair keyPair) *corev1.Secret {
	return &corev1.Secret{Type: corev1.SecretTypeTLS, Data: map[string][]byte{"tls.crt": []byte(pair.crt), "tls.key": []byte(pair.key)}}
}

func toService(name string) networkingv1.IngressBackend {
	return networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{Name: name, Port: networkingv1.ServiceBackendPort{Number: 80}}}
}

func newRule(host string, path checker.Path, service string) networkingv1.IngressRule {
	return networkingv1.IngressRule{Host: host, IngressRuleValue: networkingv1.IngressRuleValue{HTTP: &networkingv1.HTTPIngressRuleValue{
		Paths: []networkingv1.HTTPIngressPath{{Path: path.Path, PathType: new(networkingv1.PathType(path.Type)), Backend: toService(service)}},
	}}}
}

// newIngress returns a valid Ingress.
func newIngress(d dice) *networkingv1.Ingress {
	services := []string{"web", "web", "api"}
	ing := new(networkingv1.Ingress)
	for range 1 + d.IntN(3) {
		ing.Spec.Rules = append(ing.Spec.Rules, newRule(pick(d, hosts), pick(d, paths), pick(d, services)))
	}
	if d.oneIn(4) {
		ing.Spec.DefaultBackend = new(toService(pick(d, services)))
	}
	if d.oneIn(4) {
		ing.Spec.TLS = []networkingv1.IngressTLS{{SecretName: "tls"}}
	}
	frontends := pick(d, []string{``, ``, ``, ``, `,"frontends":{"http":{"port":8080}}`, `,"frontends":{"http":{"mode":"redirect"}}`})
	ing.Annotations = map[string]string{classKey: "edgelb", checker.ConfigKey: fmt.Sprintf(`{"name":%q%s}`, d.pool(), frontends)}
	return ing
}
