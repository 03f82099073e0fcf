package kube

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/companion"
)

// AppsV1 is the API version of StatefulSets.
const AppsV1 = "apps/v1"

func init() { utilruntime.Must(appsv1.AddToScheme(scheme)) }

func statefulSetItem(o *appsv1.StatefulSet) Item {
	item := newItem(events.KindStatefulSet, &o.ObjectMeta)
	item.Object.Annotations = ourAnnotations(o.Annotations)
	item.Object.Terminating = o.DeletionTimestamp != nil
	labels := o.Spec.Template.Labels
	set := &events.StatefulSet{Replicas: 1, ServiceName: text(o.Spec.ServiceName), Labels: textMap(labels)}
	if o.Spec.Replicas != nil {
		set.Replicas = int(*o.Spec.Replicas)
	}
	if o.Spec.Ordinals != nil {
		set.Start = int(o.Spec.Ordinals.Start)
	}
	if selector := o.Spec.Selector; selector != nil {
		// A Service cannot take an expression, so it gets the value that meets it.
		picked := map[string]string{}
		for _, e := range selector.MatchExpressions {
			if value, has := labels[e.Key]; has {
				picked[e.Key] = value
			}
		}
		for key, value := range selector.MatchLabels {
			picked[key] = value
		}
		set.Selector = textMap(picked)
	}
	for _, c := range o.Spec.Template.Spec.Containers {
		set.Ports = appendContainerPorts(set.Ports, c.Ports)
	}
	for _, c := range o.Spec.Template.Spec.InitContainers {
		if c.RestartPolicy != nil { // a sidecar
			set.Ports = appendContainerPorts(set.Ports, c.Ports)
		}
	}
	item.Object.StatefulSet = set
	return item
}

func appendContainerPorts(to []events.ServicePort, ports []corev1.ContainerPort) []events.ServicePort {
	for _, p := range ports {
		to = append(to, events.ServicePort{Name: text(p.Name), Protocol: text(string(cmp.Or(p.Protocol, corev1.ProtocolTCP))), Port: int(p.ContainerPort)})
	}
	return to
}

// addPods records how a Service finds its pods, if it is a companion or may come
// to have one. The log holds a ClusterIP Service only while something sends to it.
func addPods(obj *events.Object, o *corev1.Service) {
	s := obj.Service
	s.Companion = companionOf(&o.ObjectMeta)
	perPod := annotation.AskForPodPorts(o.Annotations)
	if !perPod && s.Companion == nil && (s.Type != string(corev1.ServiceTypeClusterIP) || len(o.Spec.Selector) == 0) {
		return
	}
	s.Pods = &events.Pods{
		Selector:        textMap(o.Spec.Selector),
		Headless:        o.Spec.ClusterIP == corev1.ClusterIPNone,
		PublishNotReady: o.Spec.PublishNotReadyAddresses,
	}
	for i, p := range o.Spec.Ports {
		if p.TargetPort.Type == intstr.String && p.TargetPort.StrVal != "" {
			s.Ports[i].Target.Name = text(p.TargetPort.StrVal)
		} else {
			s.Ports[i].Target.Number = int(cmp.Or(p.TargetPort.IntVal, p.Port))
		}
	}
}

// companionOf returns nil for an object that edgesync did not make, and for a
// headless Service that somebody has since made their own.
func companionOf(meta *metav1.ObjectMeta) *events.Companion {
	c := companion.Recognise(meta.Name, meta.Labels)
	if c != nil && c.Role == events.CompanionHeadless && claimed(meta) {
		return nil
	}
	if owner := metav1.GetControllerOfNoCopy(meta); c != nil && owner != nil {
		c.OwnerUID = text(string(owner.UID))
	}
	return c
}

// companionManager is the field manager of what edgesync writes in a companion.
const companionManager = "edgesync"

// claimed reports whether somebody else has applied an object or written its
// spec. Applying merges, so our labels are still there.
func claimed(meta *metav1.ObjectMeta) bool {
	// The server puts what was written before it tracked managers down to this one.
	const untracked = "before-first-apply"
	return metav1.HasAnnotation(*meta, corev1.LastAppliedConfigAnnotation) ||
		slices.ContainsFunc(meta.ManagedFields, func(e metav1.ManagedFieldsEntry) bool {
			return e.Manager != companionManager && e.Manager != untracked && e.FieldsV1 != nil &&
				gjson.GetBytes(e.FieldsV1.GetRawBytes(), "f:spec").Exists()
		})
}

func textMap(all map[string]string) map[string]string {
	if len(all) == 0 {
		return nil
	}
	clean := make(map[string]string, len(all))
	for key, value := range all {
		clean[text(key)] = text(value)
	}
	return clean
}
