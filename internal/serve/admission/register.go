package admission

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
)

// The names are dklb's, so that its registration is replaced and not doubled.
const (
	configurationName = "dklb"
	hookName          = "dklb.kubernetes.dcos.io"
	registrationGroup = "admissionregistration.k8s.io"
)

// Registration is what the API server is told about the webhook.
type Registration struct {
	// CABundle is the PEM that the webhook's certificate is checked against.
	CABundle []byte
	// FailClosed refuses objects while the webhook cannot be reached.
	FailClosed bool
	// Outside says that no Service leads to this process. A hook that calls one
	// then never fails closed, or it would block the whole cluster.
	Outside bool
}

// Apply updates dklb's MutatingWebhookConfiguration, or creates it. The hook's
// address, selectors and timeout stay as they are, and so do other hooks.
func (r Registration) Apply(ctx context.Context, client rest.Interface) error {
	send := func(req *rest.Request, path ...string) ([]byte, error) {
		result := req.AbsPath(append([]string{"/apis"}, path...)...).
			SetHeader("Accept", "application/json").SetHeader("Content-Type", "application/json").Do(ctx)
		body, _ := result.Raw() // Error has the server's message too
		return body, result.Error()
	}
	version := registrationGroup + "/v1"
	if _, err := send(client.Get(), version); apierrors.IsNotFound(err) {
		version += "beta1" // before Kubernetes 1.16
	}

	// A typed copy would lose the fields of other releases.
	const resource = "mutatingwebhookconfigurations"
	var config unstructured.Unstructured
	write := client.Put()
	path := []string{version, resource, configurationName}
	body, err := send(client.Get(), path...)
	if apierrors.IsNotFound(err) {
		config.SetAPIVersion(version)
		config.SetKind("MutatingWebhookConfiguration")
		config.SetName(configurationName)
		write = client.Post()
		path = path[:2]
		err = nil
	} else if err == nil {
		err = config.UnmarshalJSON(body)
	}
	if err == nil {
		r.edit(config.Object)
		body, err = json.Marshal(config.Object)
	}
	if err == nil {
		_, err = send(write.Body(body), path...)
	}
	if err != nil {
		return fmt.Errorf("register MutatingWebhookConfiguration %s: %w", configurationName, err)
	}
	return nil
}

func (r Registration) edit(config map[string]any) {
	hooks, _ := config["webhooks"].([]any)
	var hook map[string]any
	if !slices.ContainsFunc(hooks, func(h any) bool { hook, _ = h.(map[string]any); return hook["name"] == hookName }) {
		hook = map[string]any{"name": hookName}
		config["webhooks"] = append(hooks, hook)
	}
	address, ok := hook["clientConfig"].(map[string]any)
	if !ok {
		address = map[string]any{"service": registrationv1.ServiceReference{Namespace: "kube-system", Name: "dklb", Path: new(reviewPath)}}
	}
	address["caBundle"] = r.CABundle

	rule := func(resource string, groups, versions []string) registrationv1.RuleWithOperations {
		return registrationv1.RuleWithOperations{
			Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
			Rule:       registrationv1.Rule{APIGroups: groups, APIVersions: versions, Resources: []string{resource}},
		}
	}
	hook["clientConfig"] = address
	hook["rules"] = []registrationv1.RuleWithOperations{
		rule("services", []string{""}, []string{"v1"}),
		rule("ingresses", []string{"extensions", "networking.k8s.io"}, []string{"v1", "v1beta1"}),
	}
	hook["admissionReviewVersions"] = []string{"v1", "v1beta1"}
	hook["sideEffects"] = registrationv1.SideEffectClassNone
	hook["failurePolicy"] = registrationv1.Ignore
	if r.FailClosed && (!r.Outside || address["url"] != nil) {
		hook["failurePolicy"] = registrationv1.Fail
	}
}
