package scene

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
)

// Object is a Kubernetes object under construction. Its methods return copies.
type Object struct{ events.Object }

// ref reads "NAME" in namespace "ns", or "NAMESPACE/NAME".
func ref(kind events.Kind, name string) events.Ref {
	if namespace, rest, found := strings.Cut(name, "/"); found {
		return events.Ref{Kind: kind, Namespace: namespace, Name: rest}
	}
	return events.Ref{Kind: kind, Namespace: "ns", Name: name}
}

// NodePort returns a Service whose port 80, named "web", has that node port.
func NodePort(name string, nodePort int) Object {
	return Object{events.Object{Ref: ref(events.KindService, name), Service: &events.Service{
		Type: "NodePort", Ports: []events.ServicePort{{Name: "web", Protocol: "TCP", Port: 80, NodePort: nodePort}},
	}}}
}

// Balancer returns a LoadBalancer Service in pool "web", with one port.
func Balancer(name string, port, nodePort int) Object {
	return Object{events.Object{Ref: ref(events.KindService, name), Service: &events.Service{
		Type: "LoadBalancer", Ports: []events.ServicePort{{Protocol: "TCP", Port: port, NodePort: nodePort}},
	}}}.Config("name: web")
}

// Ingress returns an Ingress in pool "web". Each route is "HOST PATH SERVICE",
// where "-" is no host or no path. A path is a Prefix, or Exact after "=", or a
// regular expression after "~". The port is 80 unless it follows a colon.
func Ingress(name string, routes ...string) Object {
	spec := new(events.Ingress)
	for _, route := range routes {
		parts := strings.Fields(route)
		path := events.Path{Path: parts[1], Type: events.Prefix, Backend: backend(parts[2])}
		switch parts[1][0] {
		case '=':
			path.Path, path.Type = path.Path[1:], events.Exact
		case '~', '-':
			path.Path, path.Type = path.Path[1:], events.ImplementationSpecific
		}
		spec.Rules = append(spec.Rules, events.Rule{Host: strings.TrimPrefix(parts[0], "-"), Paths: []events.Path{path}})
	}
	return Object{events.Object{Ref: ref(events.KindIngress, name), Ingress: spec}}.Config("name: web")
}

func backend(to string) events.Backend {
	service, port, stated := strings.Cut(to, ":")
	if !stated {
		port = "80"
	}
	if number, err := strconv.Atoi(port); err == nil {
		return events.Backend{Service: service, Port: events.PortRef{Number: number}}
	}
	return events.Backend{Service: service, Port: events.PortRef{Name: port}}
}

// Annotate sets an annotation.
func (o Object) Annotate(key, value string) Object {
	annotations := map[string]string{}
	maps.Copy(annotations, o.Annotations)
	annotations[key] = value
	o.Annotations = annotations
	return o
}

// Config replaces dklb-config with these lines.
func (o Object) Config(lines ...string) Object {
	return o.Annotate(annotation.ConfigKey, strings.Join(lines, "\n"))
}

// Paused pauses the object.
func (o Object) Paused() Object { return o.Annotate(annotation.PausedKey, "true") }

// Default gives an Ingress a default backend.
func (o Object) Default(to string) Object {
	spec := *o.Ingress
	spec.Default = new(backend(to))
	o.Ingress = &spec
	return o
}

// Canary makes an Ingress a canary that names no pool. It takes what follows
// "canary-" in each further key, and its value, by turns.
func (o Object) Canary(pairs ...string) Object {
	o = o.Annotate(annotation.CanaryKey, "true")
	delete(o.Annotations, annotation.ConfigKey)
	for pair := range slices.Chunk(pairs, 2) {
		o = o.Annotate(annotation.CanaryKey+"-"+pair[0], pair[1])
	}
	return o
}
