package kube

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/edgesync/edgesync/events"
)

// The API versions in which our kinds come.
const (
	CoreV1            = "v1"
	NetworkingV1      = "networking.k8s.io/v1"
	NetworkingV1beta1 = "networking.k8s.io/v1beta1"
	ExtensionsV1beta1 = "extensions/v1beta1"
	AppsV1            = "apps/v1"
)

// APIs has the API versions that differ between releases.
type APIs struct {
	Ingress string
	// IngressClass is empty before Kubernetes 1.18.
	IngressClass string
}

// Resource is a kind in one API version.
type Resource struct {
	Kind events.Kind
	// APIVersion is empty if the server does not have the kind.
	APIVersion string
}

// Discover asks the server which versions it has now. It looks for resources,
// because 1.17 has networking.k8s.io/v1 with no Ingress in it.
func (c *Client) Discover(ctx context.Context) (APIs, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var apis APIs
	for _, version := range []string{NetworkingV1, NetworkingV1beta1} {
		if apis.Ingress != "" && apis.IngressClass != "" {
			break
		}
		var list metav1.APIResourceList
		err := c.rest.Get().AbsPath("/apis", version).Do(ctx).Into(&list)
		if apierrors.IsNotFound(err) {
			continue
		}
		if err == nil && list.GroupVersion != version {
			err = errNotKubernetes
		}
		if err != nil {
			return APIs{}, explain("discover "+version, err)
		}
		for _, resource := range list.APIResources {
			switch {
			case resource.Name == "ingresses" && apis.Ingress == "":
				apis.Ingress = version
			case resource.Name == "ingressclasses" && apis.IngressClass == "":
				apis.IngressClass = version
			}
		}
	}
	if apis.Ingress == "" {
		return APIs{}, errors.New("discover the Ingress API: the server has none in networking.k8s.io; check its address, and that it is Kubernetes 1.15 or later")
	}
	c.apis.Store(&apis)
	return apis, nil
}

// Resource returns a kind as the last [Client.Discover] found it, and
// discovers if there has been none.
func (c *Client) Resource(ctx context.Context, kind events.Kind) (Resource, error) {
	if apis := c.apis.Load(); apis != nil {
		return apis.Resource(kind), nil
	}
	apis, err := c.Discover(ctx)
	return apis.Resource(kind), err
}

// String returns the resource's name, as in a URL or a ClusterRole.
func (r Resource) String() string {
	name := strings.ToLower(string(r.Kind))
	if strings.HasSuffix(name, "s") {
		return name + "es"
	}
	return name + "s"
}

// path returns the URL path of the collection, in all namespaces if namespace
// is empty.
func (r Resource) path(namespace string) string {
	root := "/apis/" + r.APIVersion
	if r.APIVersion == CoreV1 {
		root = "/api/v1"
	}
	if namespace != "" {
		root += "/namespaces/" + namespace
	}
	return root + "/" + r.String()
}

// list is a Kubernetes list of any kind.
type list interface {
	runtime.Object
	metav1.ListInterface
}

// New returns an empty object to decode into, or nil if the kind is not one of
// ours or has no such version.
func (r Resource) New() runtime.Object {
	object, _ := r.types()
	return object
}

// Misspelt reports whether r is in an API version whose kinds are all known,
// and is none of them.
func (r Resource) Misspelt() bool {
	switch r.APIVersion {
	case CoreV1, NetworkingV1, NetworkingV1beta1:
		kind := metav1.TypeMeta{APIVersion: r.APIVersion, Kind: string(r.Kind)}
		return !scheme.Recognizes(kind.GroupVersionKind())
	}
	return false
}

func (r Resource) unknown() error {
	return fmt.Errorf("%q in %q is not a kind that edgesync reads", r.Kind, r.APIVersion)
}
