package kinds

import (
	"slices"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
)

func TestScopesShareNoObject(t *testing.T) {
	class := func(name, controller string, isDefault bool) events.Object {
		return events.Object{Ref: events.Ref{Kind: events.KindIngressClass, Name: name}, Class: &events.IngressClass{Controller: controller, Default: isDefault}}
	}
	ingress := func(namespace, name, className, annotated string) events.Object {
		o := events.Object{Ref: events.Ref{Kind: events.KindIngress, Namespace: namespace, Name: name}, Ingress: &events.Ingress{ClassName: className}}
		if annotated != "" {
			o.Annotations = map[string]string{annotation.ClassKey: annotated}
		}
		return o
	}
	balancer := func(namespace, name string, nodePort int) events.Object {
		return events.Object{Ref: events.Ref{Kind: events.KindService, Namespace: namespace, Name: name},
			Service: &events.Service{Type: "LoadBalancer", Ports: []events.ServicePort{{Protocol: "TCP", Port: 80, NodePort: nodePort}}}}
	}
	all := []events.Object{
		class("main", events.Controller, true), class("private", events.Controller+"/inner", false),
		ingress("a", "classless", "", ""), ingress("a", "dklbs", "", "edgelb"), ingress("a", "named", "main", ""),
		ingress("a", "inner-annotated", "", "inner"), ingress("a", "inner-named", "private", ""), ingress("b-1", "outer", "", "edgelb"),
		ingress("a", "implied", "edgelb", ""), ingress("a", "inner-implied", "inner", ""),
		balancer("a", "db", 1), balancer("b-1", "cache", 2), balancer("b-1", "on-our-port", 3),
	}
	for _, tt := range []struct {
		scope events.Scope
		want  []string
	}{
		{events.Scope{Excluded: []string{"b-*"}}, []string{"main", "db", "on-our-port", "classless", "dklbs", "implied", "named"}},
		{events.Scope{Namespaces: []string{"b-*"}}, []string{"main", "cache", "on-our-port", "outer"}},
		{events.Scope{IngressClass: "inner"}, []string{"private", "on-our-port", "inner-annotated", "inner-implied", "inner-named"}},
	} {
		var got []string
		for _, o := range Select(all, events.Settings{Scope: tt.scope}, func(port int) bool { return port == 3 }) {
			got = append(got, o.Name)
		}
		if !slices.Equal(got, tt.want) {
			t.Errorf("%+v selects %q, want %q", tt.scope, got, tt.want)
		}
	}
}
