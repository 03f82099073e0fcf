package install

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

func (in *Installation) services() []runtime.Object {
	service := func(name string, port corev1.ServicePort, target string) *corev1.Service {
		port.TargetPort = intstr.FromString(target)
		return &corev1.Service{
			TypeMeta: kind("v1", "Service"), ObjectMeta: in.meta(name),
			Spec: corev1.ServiceSpec{Selector: in.labels(), Ports: []corev1.ServicePort{port}},
		}
	}
	// A replica that is not ready is the one whose metrics are wanted most.
	headless := service(in.Name, corev1.ServicePort{Name: metricsPort, Port: in.MetricsPort}, metricsPort)
	headless.Spec.ClusterIP, headless.Spec.PublishNotReadyAddresses = corev1.ClusterIPNone, true
	services := []runtime.Object{headless}

	if b := in.defaultBackend; b != nil {
		backend := service(b.Service, b.Port, backendPort)
		backend.Spec.Type = corev1.ServiceTypeNodePort // pools reach nothing else
		services = append(services, backend)
	}
	if in.Webhook != nil {
		services = append(services, service(in.webhookName(), corev1.ServicePort{Name: "https", Port: 443}, webhookPort))
	}
	return services
}

// registration spares the daemon the right to write webhooks, with which it
// could change any object in the cluster.
func (in *Installation) registration() runtime.Object {
	// A webhook that fails closed must not stand in the way of its own Service.
	var selector *metav1.LabelSelector
	if in.Webhook.Registration.FailClosed {
		selector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: nameLabel, Operator: metav1.LabelSelectorOpNotIn, Values: []string{"edgesync"}},
		}}
	}
	version := "v1"
	if in.Minor < sinceWebhookV1 {
		version = "v1beta1"
	}
	config := in.Webhook.Registration.Configuration(version, in.Namespace, in.webhookName(), selector)
	config.SetLabels(in.labels())
	return config
}

func (in *Installation) podMonitor() runtime.Object {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "monitoring.coreos.com/v1", "kind": "PodMonitor", "metadata": in.meta(in.Name),
		"spec": map[string]any{
			// The alerts assume that a job is one installation, with one leader.
			"selector": in.selector(), "jobLabel": instanceLabel,
			// Some series have a namespace label of their own.
			"podMetricsEndpoints": []any{map[string]any{"port": metricsPort, "honorLabels": true}},
		},
	}}
}
