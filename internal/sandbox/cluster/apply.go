package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
)

// Apply creates or replaces the objects of a YAML or JSON manifest, in order,
// and stops at the first that the server refuses. It creates namespaces as
// needed and ignores the fields that a server sets. A replaced object keeps
// its status and finalizers, and a Service its cluster IP and node ports.
//
// An Ingress of any API version is converted to the one that the server has.
// Before Kubernetes 1.18, an IngressClass is skipped, ingressClassName becomes
// the class annotation, and an Exact or Prefix path becomes the regular
// expression that matches the same requests.
func (c *Cluster) Apply(ctx context.Context, manifest string) error {
	namespaces := map[string]bool{"": true}
	return c.forEachObject(ctx, "apply", manifest, func(client dynamic.ResourceInterface, obj *unstructured.Unstructured) error {
		if name := obj.GetNamespace(); !namespaces[name] {
			if err := c.ensureNamespace(ctx, name); err != nil {
				return err
			}
			namespaces[name] = true
		}
		lostRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
		return retry.OnError(retry.DefaultBackoff, lostRace, func() error {
			return createOrReplace(ctx, client, obj.DeepCopy())
		})
	})
}

// Delete deletes the objects of a manifest, without waiting for finalizers.
// One that does not exist is no error. Namespaces stay: with no controller to
// empty them, they would be terminating, and so unusable, for ever.
func (c *Cluster) Delete(ctx context.Context, manifest string) error {
	// Any other policy adds a finalizer that only the garbage collector lifts.
	opts := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	return c.forEachObject(ctx, "delete", manifest, func(client dynamic.ResourceInterface, obj *unstructured.Unstructured) error {
		if kindOf(obj) == namespaceKind {
			return nil
		}
		if err := client.Delete(ctx, obj.GetName(), opts); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
}

// forEachObject calls do with each object in the form that the server takes,
// and a client for it. A manifest that does not parse has no effect at all.
func (c *Cluster) forEachObject(ctx context.Context, verb, manifest string, do func(dynamic.ResourceInterface, *unstructured.Unstructured) error) error {
	objects, err := parseManifest(manifest)
	if err != nil {
		return fmt.Errorf("%s manifest: %w", verb, err)
	}
	resources := map[schema.GroupVersionKind]metav1.APIResource{}
	visit := func(obj *unstructured.Unstructured) error {
		if served, err := adapt(obj, c.server.Minor); err != nil || !served {
			return err
		}
		kind := obj.GroupVersionKind()
		resource, ok := resources[kind]
		if !ok {
			if resource, err = c.discover(ctx, kind); err != nil {
				return err
			}
			resources[kind] = resource
		}
		if resource.Namespaced {
			obj.SetNamespace(cmp.Or(obj.GetNamespace(), metav1.NamespaceDefault))
		} else {
			obj.SetNamespace("")
		}
		return do(c.dynamic.Resource(kind.GroupVersion().WithResource(resource.Name)).Namespace(obj.GetNamespace()), obj)
	}
	for _, obj := range objects {
		if err := visit(obj); err != nil {
			name := strings.TrimPrefix(obj.GetNamespace()+"/"+obj.GetName(), "/")
			return fmt.Errorf("%s %s %s: %w", verb, obj.GetKind(), name, err)
		}
	}
	return nil
}

func (c *Cluster) discover(ctx context.Context, kind schema.GroupVersionKind) (metav1.APIResource, error) {
	root := "/apis"
	if kind.Group == "" {
		root = "/api"
	}
	version := kind.GroupVersion().String()
	var list metav1.APIResourceList
	err := c.client.Discovery().RESTClient().Get().AbsPath(root, version).Do(ctx).Into(&list)
	if err != nil && !apierrors.IsNotFound(err) {
		return metav1.APIResource{}, fmt.Errorf("discover %s: %w", version, err)
	}
	for _, resource := range list.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			return resource, nil
		}
	}
	return metav1.APIResource{}, fmt.Errorf("version %s of Kubernetes has no %s in %s", c.Version(), kind.Kind, version)
}

func (c *Cluster) ensureNamespace(ctx context.Context, name string) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
	_, err := c.client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("create namespace: %w", err)
	}
	return nil
}

func createOrReplace(ctx context.Context, client dynamic.ResourceInterface, obj *unstructured.Unstructured) error {
	live, err := client.Get(ctx, obj.GetName(), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = client.Create(ctx, obj, metav1.CreateOptions{})
		return err
	}
	if err != nil {
		return err
	}
	obj.SetResourceVersion(live.GetResourceVersion())
	finalizers := live.GetFinalizers()
	for _, f := range obj.GetFinalizers() {
		if !slices.Contains(finalizers, f) {
			finalizers = append(finalizers, f)
		}
	}
	obj.SetFinalizers(finalizers)
	if kindOf(obj) == serviceKind {
		if err := keepAllocations(obj, live); err != nil {
			return err
		}
	}
	_, err = client.Update(ctx, obj, metav1.UpdateOptions{})
	return err
}
