package kube

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/edgesync/edgesync/events"
)

// This file lists the kinds that are watched. What is particular to one of them
// is in the file of its name.

// Resource returns the version in which the server has a kind.
func (a APIs) Resource(kind events.Kind) Resource {
	switch kind {
	case events.KindIngress:
		return Resource{kind, a.Ingress}
	case events.KindIngressClass:
		return Resource{kind, a.IngressClass}
	case events.KindStatefulSet:
		return Resource{kind, AppsV1}
	}
	return Resource{kind, CoreV1}
}

// types returns an empty object and an empty list to decode into, or nils.
func (r Resource) types() (runtime.Object, list) {
	switch r {
	case Resource{events.KindIngress, NetworkingV1}:
		return &networkingv1.Ingress{}, &networkingv1.IngressList{}
	// The two beta APIs have the same fields.
	case Resource{events.KindIngress, NetworkingV1beta1}, Resource{events.KindIngress, ExtensionsV1beta1}:
		return &networkingv1beta1.Ingress{}, &networkingv1beta1.IngressList{}
	case Resource{events.KindIngressClass, NetworkingV1}:
		return &networkingv1.IngressClass{}, &networkingv1.IngressClassList{}
	case Resource{events.KindIngressClass, NetworkingV1beta1}:
		return &networkingv1beta1.IngressClass{}, &networkingv1beta1.IngressClassList{}
	case Resource{events.KindService, CoreV1}:
		return &corev1.Service{}, &corev1.ServiceList{}
	case Resource{events.KindSecret, CoreV1}:
		return &corev1.Secret{}, &corev1.SecretList{}
	case Resource{events.KindStatefulSet, AppsV1}:
		return &appsv1.StatefulSet{}, &appsv1.StatefulSetList{}
	}
	return nil, nil
}

// Convert keeps what bears on routing of an object from [Resource.New], with
// the API server's defaults filled in. The Object is deeply equal to its own
// JSON round trip, so it can be compared with one from the log.
func Convert(object runtime.Object) (Item, error) {
	switch o := object.(type) {
	case *networkingv1.Ingress:
		return ingressItemV1(o), nil
	case *networkingv1beta1.Ingress:
		return ingressItemV1beta1(o), nil
	case *networkingv1.IngressClass:
		return classItem(&o.ObjectMeta, o.Spec.Controller), nil
	case *networkingv1beta1.IngressClass:
		return classItem(&o.ObjectMeta, o.Spec.Controller), nil
	case *corev1.Service:
		return serviceItem(o), nil
	case *corev1.Secret:
		return secretItem(o, describeSecret(o)), nil
	case *appsv1.StatefulSet:
		return statefulSetItem(o), nil
	}
	return Item{}, fmt.Errorf("convert a %T: it is not a kind that edgesync reads", object)
}

// HasStatus reports whether the [Status] of a kind's objects is worth keeping:
// edgesync writes to them, or records Events on them.
func HasStatus(kind events.Kind) bool {
	return kind == events.KindIngress || kind == events.KindService || kind == events.KindStatefulSet
}

// finalizedKinds are those whose objects can have [Finalizer].
var finalizedKinds = []events.Kind{events.KindIngress, events.KindService}
