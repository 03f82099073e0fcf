package kube

import (
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/events"
)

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
