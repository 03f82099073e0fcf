package e2e

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/world"
)

const (
	// testNamespace holds the objects that name no other.
	testNamespace = "shop"

	classAnnotation  = "kubernetes.io/ingress.class"
	configAnnotation = "kubernetes.dcos.io/dklb-config"
	pausedAnnotation = "kubernetes.dcos.io/dklb-paused"
)

// object is something to apply or remove.
type object interface{ manifest() string }

// rawManifest is YAML or JSON, as it is.
type rawManifest string

func (m rawManifest) manifest() string { return string(m) }

// typed makes an object of any API type whose TypeMeta is set.
func typed(obj runtime.Object) rawManifest {
	text, err := yaml.Marshal(obj)
	if err != nil {
		panic(err)
	}
	return rawManifest(text)
}

func manifestOf(objects ...object) string {
	var documents []string
	for _, o := range objects {
		documents = append(documents, o.manifest())
	}
	return strings.Join(documents, "\n---\n")
}

// objectMeta puts the pool's name and further YAML into dklb-config.
func objectMeta(ref events.Ref, pool, config string, annotations map[string]string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name, Annotations: maps.Clone(annotations)}
	if pool != "" {
		config = "name: " + pool + "\n" + config
	}
	if config != "" {
		metav1.SetMetaDataAnnotation(&meta, configAnnotation, config)
	}
	return meta
}

// service is a Service with one port. It is a LoadBalancer if it says so or
// names a pool, and otherwise a NodePort.
type service struct {
	namespace, name string
	loadBalancer    bool
	pool, config    string
	annotations     map[string]string
	// port is 80 unless set, and is named "main". nodePort is allocated unless
	// set.
	port, nodePort int
	// edit has the last word.
	edit func(*corev1.Service)
}

func (s service) ref() events.Ref {
	return events.Ref{Kind: events.KindService, Namespace: cmp.Or(s.namespace, testNamespace), Name: s.name}
}

// label is what the Service's echo server calls itself.
func (s service) label() string { return world.Label(s.ref().Namespace, s.name, cmp.Or(s.port, 80)) }

func (s service) manifest() string {
	port := int32(cmp.Or(s.port, 80))
	obj := &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: objectMeta(s.ref(), s.pool, s.config, s.annotations),
		Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{
			Name: "main", Protocol: corev1.ProtocolTCP, Port: port, TargetPort: intstr.FromInt32(port), NodePort: int32(s.nodePort),
		}}},
	}
	if s.loadBalancer || s.pool != "" {
		obj.Spec.Type = corev1.ServiceTypeLoadBalancer
	}
	if s.edit != nil {
		s.edit(obj)
	}
	return typed(obj).manifest()
}

// route is one path of an Ingress.
type route struct {
	host, path string
	// pathType is Prefix unless set. With Prefix, no path stands for "/".
	pathType networkingv1.PathType
	// to is "SERVICE" for its port 80, or "SERVICE:PORT" by number or name.
	to string
}

// ingress has the class annotation "edgelb" unless it sets className or
// classless, or its annotations give another.
type ingress struct {
	namespace, name string
	className       string
	classless       bool
	pool, config    string
	annotations     map[string]string
	routes          []route
	// defaultBackend has the form of a route's to.
	defaultBackend string
	tls            []networkingv1.IngressTLS
	// edit has the last word.
	edit func(*networkingv1.Ingress)
}

func (i ingress) ref() events.Ref {
	return events.Ref{Kind: events.KindIngress, Namespace: cmp.Or(i.namespace, testNamespace), Name: i.name}
}

func (i ingress) manifest() string {
	obj := &networkingv1.Ingress{
		TypeMeta:   metav1.TypeMeta{APIVersion: "networking.k8s.io/v1", Kind: "Ingress"},
		ObjectMeta: objectMeta(i.ref(), i.pool, i.config, i.annotations),
		Spec:       networkingv1.IngressSpec{TLS: i.tls},
	}
	if i.className != "" {
		obj.Spec.IngressClassName = &i.className
	} else if !i.classless && !metav1.HasAnnotation(obj.ObjectMeta, classAnnotation) {
		metav1.SetMetaDataAnnotation(&obj.ObjectMeta, classAnnotation, "edgelb")
	}
	if i.defaultBackend != "" {
		obj.Spec.DefaultBackend = new(ingressBackend(i.defaultBackend))
	}
	for _, r := range i.routes {
		path := networkingv1.HTTPIngressPath{
			Path: r.path, PathType: new(cmp.Or(r.pathType, networkingv1.PathTypePrefix)), Backend: ingressBackend(r.to),
		}
		if r.pathType == "" {
			path.Path = cmp.Or(r.path, "/")
		}
		rule := networkingv1.IngressRule{Host: r.host}
		rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{path}}
		obj.Spec.Rules = append(obj.Spec.Rules, rule)
	}
	if i.edit != nil {
		i.edit(obj)
	}
	return typed(obj).manifest()
}

func ingressBackend(to string) networkingv1.IngressBackend {
	name, port, _ := strings.Cut(to, ":")
	backend := &networkingv1.IngressServiceBackend{Name: name}
	if number, err := strconv.Atoi(cmp.Or(port, "80")); err == nil {
		backend.Port.Number = int32(number)
	} else {
		backend.Port.Name = port
	}
	return networkingv1.IngressBackend{Service: backend}
}

// site returns an Ingress that sends all of NAME.test to a Service.
func site(name, pool string, to service) ingress {
	target := to.name + ":" + strconv.Itoa(cmp.Or(to.port, 80))
	return ingress{namespace: to.namespace, name: name, pool: pool, routes: []route{{host: name + ".test", to: target}}}
}
