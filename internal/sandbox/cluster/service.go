package cluster

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// keepAllocations copies into a Service what the server allocated to its live
// version and the new one leaves open. New servers do so themselves; old ones
// refuse the update for its empty cluster IP, and deal out new node ports.
func keepAllocations(obj, liveObj *unstructured.Unstructured) error {
	service, err := decodeAs[corev1.Service](obj)
	if err != nil {
		return err
	}
	live, err := decodeAs[corev1.Service](liveObj)
	if err != nil {
		return err
	}
	spec := &service.Spec
	if spec.Type != corev1.ServiceTypeExternalName {
		spec.ClusterIP = cmp.Or(spec.ClusterIP, live.Spec.ClusterIP)
	}
	if spec.Type == corev1.ServiceTypeLoadBalancer && spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal {
		spec.HealthCheckNodePort = cmp.Or(spec.HealthCheckNodePort, live.Spec.HealthCheckNodePort)
	}
	if spec.Type == corev1.ServiceTypeLoadBalancer || spec.Type == corev1.ServiceTypeNodePort {
		keepNodePorts(spec.Ports, live.Spec.Ports)
	}
	return replaceWith(obj, service)
}

// keepNodePorts pairs ports by name, as new servers do. A node port that the
// manifest gives to another port is not kept.
func keepNodePorts(ports, live []corev1.ServicePort) {
	stated := slices.Clone(ports)
	for _, old := range live {
		if slices.ContainsFunc(stated, func(p corev1.ServicePort) bool { return p.NodePort == old.NodePort }) {
			continue
		}
		for i := range ports {
			if ports[i].Name == old.Name && ports[i].NodePort == 0 {
				ports[i].NodePort = old.NodePort
			}
		}
	}
}
