// Package install makes the manifests that run edgesync in a cluster, or give a
// daemon outside it its rights. It is pure, and is never handed a credential.
package install

import (
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/edgesync/edgesync/internal/serve/admission"
	"github.com/edgesync/edgesync/internal/source/rights"
)

// The first minor releases of Kubernetes that have these with no feature gate.
const (
	sinceWebhookV1      = 16
	sinceStartupProbe   = 18
	sinceIngressClass   = 18
	sinceNetworkingV1   = 19
	sinceSeccompField   = 19
	sincePolicyV1       = 21
	sinceEvictionPolicy = 27
)

// Identity says who gets which rights, and serves which class. Its names are valid.
type Identity struct {
	// Name is the objects' name, or its prefix.
	Name, Namespace string
	// User, if set, gets the rights in place of a ServiceAccount.
	User   string
	Rights []rights.Right
	// Class is nil if none is wanted.
	Class *Class
	// Minor is the 34 of Kubernetes 1.34. Only an Installation has to know it.
	Minor int
}

// Installation describes edgesync in a cluster. Its fields are valid.
type Installation struct {
	Identity
	Image        string
	Replicas     int32
	Storage      resource.Quantity
	StorageClass string

	// Settings reach the daemon as variables and not as arguments, so that a
	// command under "kubectl exec" has them too.
	Settings    []Setting
	credentials []credential

	MetricsPort int32
	PodMonitor  bool
	// These are nil unless they are wanted.
	defaultBackend *defaultBackend
	Webhook        *Webhook
}

// Setting is a variable of the daemon.
type Setting struct{ Variable, Value string }

// credential is a variable that names a file. The file is a key of a Secret,
// which the operator creates.
type credential struct {
	Variable    string
	Secret, Key string
}

// defaultBackend is the Service for requests that match no route.
type defaultBackend struct {
	Service string
	Port    corev1.ServicePort
	Target  int32
}

// Webhook is the admission webhook.
type Webhook struct {
	Port int32
	// Registration is nil if the webhook is only served.
	Registration *admission.Registration
}

// webhookName returns the name of the webhook's Service and of its Secret.
func (id *Identity) webhookName() string { return id.Name + "-webhook" }

// Write prints what a daemon outside the cluster needs in it.
func (id *Identity) Write(w io.Writer) error {
	notes := []string{"The rights of an edgesync that runs outside the cluster."}
	objects := slices.Concat(id.roles(), id.ingressClass())
	if id.User != "" {
		return write(w, append(notes, id.classNotes()...), objects)
	}
	// From 1.24 on, an account gets a lasting token only on request.
	token := &corev1.Secret{TypeMeta: kind("v1", "Secret"), ObjectMeta: id.meta(id.Name + "-token"), Type: corev1.SecretTypeServiceAccountToken}
	token.Annotations = map[string]string{corev1.ServiceAccountNameKey: id.Name}
	notes = append(notes, fmt.Sprintf("Kubernetes puts the token for its kubeconfig into Secret %s/%s.", id.Namespace, token.Name))
	return write(w, append(notes, id.classNotes()...), append([]runtime.Object{id.account(), token}, objects...))
}

// Write prints the whole installation, each object after those that it needs.
func (in *Installation) Write(w io.Writer) error {
	objects := slices.Concat([]runtime.Object{in.account()}, in.roles(), in.ingressClass(), in.services())
	objects = append(objects, in.statefulSet(), in.disruptionBudget())
	if in.PodMonitor {
		objects = append(objects, in.podMonitor())
	}
	if in.Webhook != nil && in.Webhook.Registration != nil {
		objects = append(objects, in.registration())
	}
	return write(w, in.notes(), objects)
}

// notes say what the operator has to create.
func (in *Installation) notes() []string {
	var steps []string
	if in.Namespace != metav1.NamespaceSystem && in.Namespace != metav1.NamespaceDefault {
		// The namespace is not printed, or "kubectl delete -f" would delete
		// everything else in it too.
		steps = append(steps, "  kubectl create namespace "+in.Namespace)
	}
	for _, secret := range in.secrets() {
		step := fmt.Sprintf("  kubectl -n %s create secret generic %s", in.Namespace, secret)
		for _, c := range in.credentials {
			if c.Secret == secret {
				step += " --from-file=" + c.Key + "=FILE"
			}
		}
		steps = append(steps, step)
	}
	notes := []string{fmt.Sprintf("edgesync for Kubernetes 1.%d.", in.Minor)}
	if len(steps) > 0 {
		notes = append(append(notes, "Create these first, unless they exist:"), steps...)
	}
	if in.Webhook != nil {
		notes = append(notes, fmt.Sprintf("The webhook's certificate must be for %s.%s.svc.", in.webhookName(), in.Namespace))
	}
	return append(notes, in.classNotes()...)
}

func (in *Installation) secrets() (names []string) {
	for _, c := range in.credentials {
		names = append(names, c.Secret)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func kind(apiVersion, name string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: apiVersion, Kind: name}
}

const (
	nameLabel     = "app.kubernetes.io/name"
	instanceLabel = "app.kubernetes.io/instance"
)

func (id *Identity) labels() map[string]string {
	return map[string]string{nameLabel: "edgesync", instanceLabel: id.Name}
}

func (id *Identity) selector() *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: id.labels()}
}

func (id *Identity) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: id.Namespace, Name: name, Labels: id.labels()}
}
