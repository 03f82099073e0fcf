package kube

import (
	"cmp"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/edgesync/edgesync/events"
)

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
		// A Service's selector has no expressions, so each becomes the pods' own
		// value of that label.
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
