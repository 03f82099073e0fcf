package kinds_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/kinds"
)

func refTo(kind events.Kind, name string) events.Ref {
	if kind == events.KindIngressClass {
		return events.Ref{Kind: kind, Name: name}
	}
	return events.Ref{Kind: kind, Namespace: "shop", Name: name}
}

// ingress takes "-" for no class annotation.
func ingress(name, annotated, class, service, secret string) events.Object {
	object := events.Object{Ref: refTo(events.KindIngress, name), Ingress: &events.Ingress{
		ClassName: class,
		Rules:     []events.Rule{{Paths: []events.Path{{Backend: events.Backend{Service: service, Port: events.PortRef{Number: 80}}}}}},
		TLS:       []events.TLS{{Secret: secret}},
	}}
	if annotated != "-" {
		object.Annotations = map[string]string{annotation.ClassKey: annotated}
	}
	return object
}

func class(name, controller string, isDefault bool) events.Object {
	return events.Object{Ref: refTo(events.KindIngressClass, name), Class: &events.IngressClass{Controller: controller, Default: isDefault}}
}

func service(name, kind, protocol string, nodePort int) events.Object {
	return events.Object{Ref: refTo(events.KindService, name), Service: &events.Service{
		Type: kind, Ports: []events.ServicePort{{Protocol: protocol, Port: 80, NodePort: nodePort}},
	}}
}

func secret(name, digest string) events.Object {
	return events.Object{Ref: refTo(events.KindSecret, name), Secret: &events.Secret{Digest: digest}}
}

func withSplit(object events.Object, split string) events.Object {
	annotations := map[string]string{annotation.SplitKey: split}
	maps.Copy(annotations, object.Annotations)
	object.Annotations = annotations
	return object
}

func TestSelect(t *testing.T) {
	const ours, theirs = events.Controller, "example.com/other"
	foreignBalancer := service("foreign", "LoadBalancer", "TCP", 3)
	foreignBalancer.Service.LoadBalancerClass = theirs
	elsewhere := service("a", "NodePort", "TCP", 4)
	elsewhere.Namespace = "elsewhere"
	for _, c := range []struct {
		name string
		all  []events.Object
		want []string
	}{
		{"the annotation must be exact",
			[]events.Object{ingress("yes", "edgelb", "", "", ""), ingress("no", "EdgeLB", "", "", ""), ingress("none", "-", "", "", "")},
			[]string{"yes"}},
		{"the annotation wins over the class name, even when empty",
			[]events.Object{class("c", ours, true), class("d", theirs, false),
				ingress("yes", "edgelb", "d", "", ""), ingress("no", "nginx", "c", "", ""), ingress("empty", "", "c", "", "")},
			[]string{"c", "yes"}},
		{"a class name counts by its controller",
			[]events.Object{class("c", ours, false), class("edgelb", theirs, false),
				ingress("yes", "-", "c", "", ""), ingress("no", "-", "edgelb", "", ""), ingress("none", "-", "", "", "")},
			[]string{"c", "edgelb", "yes"}},
		{"our class's name needs no IngressClass, but is no default",
			[]events.Object{ingress("yes", "-", "edgelb", "", ""), ingress("no", "nginx", "edgelb", "", ""),
				ingress("other", "-", "nginx", "", ""), ingress("none", "-", "", "", "")},
			[]string{"yes"}},
		{"our default class takes those with no class, not with a missing one",
			[]events.Object{class("c", ours, true), ingress("yes", "-", "", "", ""), ingress("no", "-", "gone", "", "")},
			[]string{"c", "yes"}},
		{"a contested default takes none",
			[]events.Object{class("c", ours, true), class("d", theirs, true), ingress("no", "-", "", "", "")},
			[]string{"c"}},
		{"what our Ingresses name comes first, from their namespace",
			[]events.Object{ingress("i", "edgelb", "", "a", "s"), ingress("j", "nginx", "", "b", "t"), elsewhere,
				service("a", "ClusterIP", "TCP", 0), service("b", "NodePort", "TCP", 2), secret("s", ""), secret("t", "")},
			[]string{"s", "a", "i"}},
		{"balancers, the default backend and holders of used TCP ports",
			[]events.Object{service("balancer", "LoadBalancer", "TCP", 2), foreignBalancer, service("fallback", "NodePort", "TCP", 4),
				service("tcp", "NodePort", "TCP", 1), service("udp", "NodePort", "UDP", 1)},
			[]string{"balancer", "fallback", "tcp"}},
		{"a later version replaces an earlier",
			[]events.Object{ingress("i", "edgelb", "", "a", ""), service("a", "NodePort", "TCP", 2), ingress("i", "nginx", "", "a", "")},
			nil},
	} {
		var got []string
		for _, object := range kinds.Select(c.all, events.Settings{DefaultBackend: events.DefaultBackend{Service: refTo(events.KindService, "fallback")}}, func(port int) bool { return port <= 1 }) {
			got = append(got, object.Name)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", c.name, got, c.want)
		}
	}
}

func TestCanariesOfOurObjectsAreSelected(t *testing.T) {
	all := []events.Object{
		withSplit(ingress("ours", "edgelb", "", "web", ""), "{web: {web-next: 1}, unnamed: {idle: 1}}"),
		withSplit(ingress("theirs", "nginx", "", "web", ""), "web: {idle: 1}"),
		withSplit(service("db", "LoadBalancer", "TCP", 1), "db: {db: 1, db-next: 0}"),
	}
	for i, name := range []string{"web", "web-next", "db-next", "idle"} {
		all = append(all, service(name, "NodePort", "TCP", 2+i))
	}
	var got []string
	for _, object := range kinds.Select(all, events.Settings{}, nil) {
		got = append(got, object.Name)
	}
	if diff := cmp.Diff([]string{"db", "db-next", "web", "web-next", "ours"}, got); diff != "" {
		t.Errorf("selection (-want +got):\n%s", diff)
	}
}

func TestReferences(t *testing.T) {
	to := func(kind events.Kind, name string, port int) kinds.Reference {
		return kinds.Reference{Ref: refTo(kind, name), Port: events.PortRef{Number: port}}
	}
	for _, c := range []struct {
		name   string
		object events.Object
		want   []kinds.Reference
	}{
		{"an Ingress needs its Services, their canaries on the same port, and its Secrets",
			withSplit(ingress("i", "-", "", "web", "tls"), "web: {web: 1, next: 1}"),
			[]kinds.Reference{to(events.KindService, "web", 80), to(events.KindService, "next", 80), to(events.KindSecret, "tls", 0)}},
		{"neither an empty name nor a split that no rule uses counts",
			withSplit(ingress("i", "-", "", "", ""), "web: {next: 1}"), nil},
		{"a LoadBalancer needs its canaries",
			withSplit(service("db", "LoadBalancer", "TCP", 1), "db: {next: 1}"),
			[]kinds.Reference{to(events.KindService, "next", 0)}},
		{"no other Service is split",
			withSplit(service("db", "NodePort", "TCP", 1), "db: {next: 1}"), nil},
	} {
		if diff := cmp.Diff(c.want, kinds.References(&c.object)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.name, diff)
		}
	}
}
