package kube

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
)

func ingressItem(meta *metav1.ObjectMeta, spec *events.Ingress) Item {
	item := newItem(events.KindIngress, meta)
	item.Object.Annotations = loggedAnnotations(meta.Annotations, annotation.AsIngress)
	item.Object.Ingress = spec
	item.addDeletion(meta)
	return item
}

func ingressItemV1(o *networkingv1.Ingress) Item {
	item := ingressItem(&o.ObjectMeta, ingressV1(&o.Spec))
	for _, a := range o.Status.LoadBalancer.Ingress {
		item.addAddress(a.Hostname, a.IP)
	}
	return item
}

func ingressV1(spec *networkingv1.IngressSpec) *events.Ingress {
	ingress := &events.Ingress{ClassName: optional(spec.IngressClassName)}
	if spec.DefaultBackend != nil {
		ingress.Default = new(backendV1(spec.DefaultBackend))
	}
	for _, r := range spec.Rules {
		rule := events.Rule{Host: text(r.Host)}
		if r.HTTP != nil {
			for _, p := range r.HTTP.Paths {
				rule.Paths = append(rule.Paths, path(p.Path, optional(p.PathType), backendV1(&p.Backend)))
			}
		}
		ingress.Rules = append(ingress.Rules, rule)
	}
	for _, t := range spec.TLS {
		ingress.TLS = append(ingress.TLS, events.TLS{Hosts: texts(t.Hosts), Secret: text(t.SecretName)})
	}
	return ingress
}

func backendV1(b *networkingv1.IngressBackend) events.Backend {
	backend := events.Backend{Resource: resourceName(b.Resource)}
	if s := b.Service; s != nil {
		backend.Service = text(s.Name)
		backend.Port = events.PortRef{Name: text(s.Port.Name), Number: int(s.Port.Number)}
	}
	return backend
}

func ingressItemV1beta1(o *networkingv1beta1.Ingress) Item {
	item := ingressItem(&o.ObjectMeta, ingressV1beta1(&o.Spec))
	for _, a := range o.Status.LoadBalancer.Ingress {
		item.addAddress(a.Hostname, a.IP)
	}
	return item
}

func ingressV1beta1(spec *networkingv1beta1.IngressSpec) *events.Ingress {
	ingress := &events.Ingress{ClassName: optional(spec.IngressClassName)}
	if spec.Backend != nil {
		ingress.Default = new(backendV1beta1(spec.Backend))
	}
	for _, r := range spec.Rules {
		rule := events.Rule{Host: text(r.Host)}
		if r.HTTP != nil {
			for _, p := range r.HTTP.Paths {
				rule.Paths = append(rule.Paths, path(p.Path, optional(p.PathType), backendV1beta1(&p.Backend)))
			}
		}
		ingress.Rules = append(ingress.Rules, rule)
	}
	for _, t := range spec.TLS {
		ingress.TLS = append(ingress.TLS, events.TLS{Hosts: texts(t.Hosts), Secret: text(t.SecretName)})
	}
	return ingress
}

func backendV1beta1(b *networkingv1beta1.IngressBackend) events.Backend {
	return events.Backend{
		Service:  text(b.ServiceName),
		Port:     events.PortRef{Name: text(b.ServicePort.StrVal), Number: int(b.ServicePort.IntVal)},
		Resource: resourceName(b.Resource),
	}
}

func path(value, pathType string, backend events.Backend) events.Path {
	return events.Path{
		Path:    text(value),
		Type:    cmp.Or(events.PathType(pathType), events.ImplementationSpecific),
		Backend: backend,
	}
}

func resourceName(r *corev1.TypedLocalObjectReference) string {
	if r == nil {
		return ""
	}
	return text(r.Kind + "/" + r.Name)
}
