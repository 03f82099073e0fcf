package cluster

import (
	"cmp"
	"regexp"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/api/networking/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// The minor versions of Kubernetes that changed the Ingress API.
const (
	minorWithClasses = 18 // IngressClass, ingressClassName and pathType
	minorWithV1      = 19
)

const classAnnotation = "kubernetes.io/ingress.class"

// adapt rewrites an Ingress or IngressClass for Kubernetes 1.minor, and leaves
// other objects alone. It reports false if that release has no such object.
func adapt(obj *unstructured.Unstructured, minor int) (served bool, err error) {
	target := networkingv1.SchemeGroupVersion
	if minor < minorWithV1 {
		target = v1beta1.SchemeGroupVersion
	}
	switch kindOf(obj) {
	case schema.GroupKind{Group: networkingv1.GroupName, Kind: "IngressClass"}:
		served = minor >= minorWithClasses
	case schema.GroupKind{Group: networkingv1.GroupName, Kind: "Ingress"},
		schema.GroupKind{Group: "extensions", Kind: "Ingress"}:
		served = true
		err = convertIngress(obj, minor)
	default:
		return true, nil
	}
	obj.SetAPIVersion(target.String())
	return served, err
}

// convertIngress treats extensions/v1beta1 as networking.k8s.io/v1beta1, which
// has the same fields.
func convertIngress(obj *unstructured.Unstructured, minor int) error {
	var beta *v1beta1.Ingress
	var err error
	if obj.GroupVersionKind().Version == "v1" {
		if minor >= minorWithV1 {
			return nil
		}
		in, err := decodeAs[networkingv1.Ingress](obj)
		if err != nil {
			return err
		}
		beta = ingressToBeta(in)
	} else if beta, err = decodeAs[v1beta1.Ingress](obj); err != nil {
		return err
	}
	if minor >= minorWithV1 {
		return replaceWith(obj, ingressToV1(beta))
	}
	if minor < minorWithClasses {
		restateWithoutClasses(beta)
	}
	return replaceWith(obj, beta)
}

func ingressToV1(in *v1beta1.Ingress) *networkingv1.Ingress {
	out := &networkingv1.Ingress{TypeMeta: in.TypeMeta, ObjectMeta: in.ObjectMeta}
	out.Spec.IngressClassName = in.Spec.IngressClassName
	if in.Spec.Backend != nil {
		out.Spec.DefaultBackend = new(backendToV1(*in.Spec.Backend))
	}
	for _, tls := range in.Spec.TLS {
		out.Spec.TLS = append(out.Spec.TLS, networkingv1.IngressTLS(tls))
	}
	for _, from := range in.Spec.Rules {
		rule := networkingv1.IngressRule{Host: from.Host}
		if from.HTTP != nil {
			rule.HTTP = &networkingv1.HTTPIngressRuleValue{}
			for _, p := range from.HTTP.Paths {
				rule.HTTP.Paths = append(rule.HTTP.Paths, networkingv1.HTTPIngressPath{
					Path:     p.Path,
					PathType: cmp.Or((*networkingv1.PathType)(p.PathType), new(networkingv1.PathTypeImplementationSpecific)),
					Backend:  backendToV1(p.Backend),
				})
			}
		}
		out.Spec.Rules = append(out.Spec.Rules, rule)
	}
	return out
}

func backendToV1(in v1beta1.IngressBackend) networkingv1.IngressBackend {
	out := networkingv1.IngressBackend{Resource: in.Resource}
	if in.ServiceName != "" {
		out.Service = &networkingv1.IngressServiceBackend{
			Name: in.ServiceName,
			Port: networkingv1.ServiceBackendPort{Name: in.ServicePort.StrVal, Number: in.ServicePort.IntVal},
		}
	}
	return out
}

func ingressToBeta(in *networkingv1.Ingress) *v1beta1.Ingress {
	out := &v1beta1.Ingress{TypeMeta: in.TypeMeta, ObjectMeta: in.ObjectMeta}
	out.Spec.IngressClassName = in.Spec.IngressClassName
	if in.Spec.DefaultBackend != nil {
		out.Spec.Backend = new(backendToBeta(*in.Spec.DefaultBackend))
	}
	for _, tls := range in.Spec.TLS {
		out.Spec.TLS = append(out.Spec.TLS, v1beta1.IngressTLS(tls))
	}
	for _, from := range in.Spec.Rules {
		rule := v1beta1.IngressRule{Host: from.Host}
		if from.HTTP != nil {
			rule.HTTP = &v1beta1.HTTPIngressRuleValue{}
			for _, p := range from.HTTP.Paths {
				rule.HTTP.Paths = append(rule.HTTP.Paths, v1beta1.HTTPIngressPath{
					Path:     p.Path,
					PathType: (*v1beta1.PathType)(p.PathType),
					Backend:  backendToBeta(p.Backend),
				})
			}
		}
		out.Spec.Rules = append(out.Spec.Rules, rule)
	}
	return out
}

func backendToBeta(in networkingv1.IngressBackend) v1beta1.IngressBackend {
	out := v1beta1.IngressBackend{Resource: in.Resource}
	if service := in.Service; service != nil {
		out.ServiceName = service.Name
		out.ServicePort = intstr.FromInt32(service.Port.Number)
		if service.Port.Name != "" {
			out.ServicePort = intstr.FromString(service.Port.Name)
		}
	}
	return out
}

// restateWithoutClasses says in older terms what ingressClassName and pathType
// say, since a server without them drops them silently.
func restateWithoutClasses(ing *v1beta1.Ingress) {
	if class := ing.Spec.IngressClassName; class != nil && !metav1.HasAnnotation(ing.ObjectMeta, classAnnotation) {
		metav1.SetMetaDataAnnotation(&ing.ObjectMeta, classAnnotation, *class)
	}
	ing.Spec.IngressClassName = nil
	for _, rule := range ing.Spec.Rules {
		if rule.HTTP == nil {
			continue
		}
		for i := range rule.HTTP.Paths {
			p := &rule.HTTP.Paths[i]
			if p.PathType != nil {
				p.Path, p.PathType = pathAsRegexp(p.Path, *p.PathType), nil
			}
		}
	}
}

// pathAsRegexp returns a regular expression over the whole request path.
func pathAsRegexp(path string, kind v1beta1.PathType) string {
	switch prefix := strings.TrimRight(path, "/"); {
	case kind == v1beta1.PathTypeExact:
		return regexp.QuoteMeta(path)
	case kind != v1beta1.PathTypePrefix:
		return path
	case prefix == "":
		return "/.*"
	default:
		return regexp.QuoteMeta(prefix) + "(/.*)?"
	}
}
