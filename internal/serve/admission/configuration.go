package admission

import (
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Configuration returns what [Registration.Apply] would create in a version of
// the API, but calling the given Service. Unless objects is nil, the hook sees
// only those that it selects. The result is fit only to be encoded.
func (r Registration) Configuration(version, namespace, service string, objects *metav1.LabelSelector) *unstructured.Unstructured {
	address := registrationv1.ServiceReference{Namespace: namespace, Name: service, Path: new(reviewPath)}
	hook := map[string]any{"name": hookName, "clientConfig": map[string]any{"service": address}}
	if objects != nil {
		hook["objectSelector"] = objects
	}
	config := &unstructured.Unstructured{Object: map[string]any{"webhooks": []any{hook}}}
	config.SetAPIVersion(registrationGroup + "/" + version)
	config.SetKind("MutatingWebhookConfiguration")
	config.SetName(configurationName)
	r.edit(config.Object)
	return config
}
