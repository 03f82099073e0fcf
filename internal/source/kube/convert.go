package kube

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/json"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
)

// ClassAnnotation is the older way to give an Ingress its class.
const ClassAnnotation = annotation.ClassKey

// Item is all that edgesync keeps of a Kubernetes object.
type Item struct {
	Object *events.Object
	Status
}

// Decode converts the JSON of an Ingress, IngressClass, Service or Secret in
// any API version. It skips unknown fields and validates nothing.
func Decode(data []byte) (events.Object, error) {
	var kind metav1.TypeMeta
	if err := json.UnmarshalCaseSensitivePreserveInts(data, &kind); err != nil {
		return events.Object{}, fmt.Errorf("decode object: %w", err)
	}
	r := Resource{events.Kind(kind.Kind), kind.APIVersion}
	object := r.New()
	if object == nil {
		return events.Object{}, fmt.Errorf("decode object: %w", r.unknown())
	}
	if err := json.UnmarshalCaseSensitivePreserveInts(data, object); err != nil {
		return events.Object{}, fmt.Errorf("decode %s: %w", r.Kind, err)
	}
	item, err := Convert(object)
	if err != nil {
		return events.Object{}, err
	}
	return *item.Object, nil
}

// Convert keeps what bears on routing of an object from [Resource.New], with
// the API server's defaults filled in. The Object is deeply equal to its own
// JSON round trip, so it can be compared with one from the log.
func Convert(object runtime.Object) (Item, error) { return convert(object, describeSecret) }

func convert(object runtime.Object, describe func(*corev1.Secret) *events.Secret) (Item, error) {
	var item Item
	switch o := object.(type) {
	case *networkingv1.Ingress:
		item = newItem(events.KindIngress, &o.ObjectMeta)
		item.Object.Annotations = loggedAnnotations(o.Annotations, annotation.AsIngress)
		item.Object.Ingress = ingressV1(&o.Spec)
		for _, a := range o.Status.LoadBalancer.Ingress {
			item.addAddress(a.Hostname, a.IP)
		}
	case *networkingv1beta1.Ingress:
		item = newItem(events.KindIngress, &o.ObjectMeta)
		item.Object.Annotations = loggedAnnotations(o.Annotations, annotation.AsIngress)
		item.Object.Ingress = ingressV1beta1(&o.Spec)
		for _, a := range o.Status.LoadBalancer.Ingress {
			item.addAddress(a.Hostname, a.IP)
		}
	case *networkingv1.IngressClass:
		item = classItem(&o.ObjectMeta, o.Spec.Controller)
	case *networkingv1beta1.IngressClass:
		item = classItem(&o.ObjectMeta, o.Spec.Controller)
	case *corev1.Service:
		item = newItem(events.KindService, &o.ObjectMeta)
		item.Object.Service = service(&o.Spec)
		use := annotation.AsBackend
		if item.Object.Service.Ours() || annotation.AskForPodPorts(o.Annotations) {
			use = annotation.AsBalancer
		}
		item.Object.Annotations = loggedAnnotations(o.Annotations, use)
		item.addServiceStatus(&o.Status)
		addPods(item.Object, o)
	case *appsv1.StatefulSet:
		item = statefulSetItem(o)
	case *corev1.Secret:
		item = newItem(events.KindSecret, &o.ObjectMeta)
		item.Object.Secret = describe(o)
	default:
		return Item{}, fmt.Errorf("convert a %T: it is not a kind that edgesync reads", object)
	}
	return item, nil
}

func newItem(kind events.Kind, meta *metav1.ObjectMeta) Item {
	uid := text(string(meta.UID))
	item := Item{
		Object: &events.Object{
			Ref:     events.Ref{Kind: kind, Namespace: text(meta.Namespace), Name: text(meta.Name)},
			UID:     uid,
			Created: meta.CreationTimestamp.UTC(),
			Manager: manager(meta.ManagedFields),
		},
		Status: Status{UID: uid, Version: meta.ResourceVersion},
	}
	if kind == events.KindIngress || kind == events.KindService {
		item.Finalizers = meta.Finalizers
		item.Terminating = meta.DeletionTimestamp != nil
		item.Object.Terminating = item.Terminating
	}
	return item
}

func classItem(meta *metav1.ObjectMeta, controller string) Item {
	item := newItem(events.KindIngressClass, meta)
	item.Object.Namespace = ""
	item.Object.Annotations = ourAnnotations(meta.Annotations)
	item.Object.Class = &events.IngressClass{
		Controller: text(controller),
		Default:    meta.Annotations[networkingv1.AnnotationIsDefaultIngressClass] == "true",
	}
	return item
}

func service(spec *corev1.ServiceSpec) *events.Service {
	s := &events.Service{
		Type:              text(string(cmp.Or(spec.Type, corev1.ServiceTypeClusterIP))),
		LoadBalancerClass: optional(spec.LoadBalancerClass),
	}
	readTraffic(s, spec)
	for _, p := range spec.Ports {
		s.Ports = append(s.Ports, events.ServicePort{
			Name:        text(p.Name),
			Protocol:    text(string(cmp.Or(p.Protocol, corev1.ProtocolTCP))),
			AppProtocol: optional(p.AppProtocol),
			Port:        int(p.Port),
			NodePort:    int(p.NodePort),
		})
	}
	return s
}

func ourAnnotations(all map[string]string) map[string]string {
	return loggedAnnotations(all, annotation.AsOther)
}

func loggedAnnotations(all map[string]string, use annotation.Use) map[string]string {
	var logged map[string]string
	for key, value := range all {
		value, keep := annotation.Logged(key, value, use)
		if !keep {
			continue
		}
		if logged == nil {
			logged = map[string]string{}
		}
		logged[text(key)] = text(value)
	}
	return logged
}

// manager returns the field manager that last wrote the spec, the data or the
// annotations. Old servers do not mark a write to the status as such, so it
// goes by the fields too.
func manager(entries []metav1.ManagedFieldsEntry) string {
	var name string
	var latest time.Time
	for _, entry := range entries {
		if entry.Subresource != "" || entry.FieldsV1 == nil {
			continue
		}
		var at time.Time
		if entry.Time != nil {
			at = entry.Time.Time
		}
		has := func(path string) bool { return gjson.GetBytes(entry.FieldsV1.GetRawBytes(), path).Exists() }
		if !at.Before(latest) && (has("f:spec") || has("f:data") || has("f:metadata.f:annotations")) {
			name, latest = entry.Manager, at
		}
	}
	return text(name)
}

// text makes a string survive JSON, which protobuf's invalid UTF-8 does not.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

func texts(all []string) []string {
	var clean []string
	for _, s := range all {
		clean = append(clean, text(s))
	}
	return clean
}

func optional[S ~string](s *S) string {
	if s == nil {
		return ""
	}
	return text(string(*s))
}
