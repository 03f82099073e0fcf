package cluster

import (
	"errors"
	"fmt"
	"io"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
)

var (
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	serviceKind   = schema.GroupKind{Kind: "Service"}
)

// parseManifest returns the objects in YAML or JSON documents, in order, with
// lists flattened and without the fields that a server sets.
func parseManifest(manifest string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(manifest), 4096)
	for n := 1; ; n++ {
		var document runtime.RawExtension
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err == nil && len(document.Raw) > 0 {
			objects, err = appendObjects(objects, document.Raw)
		}
		if err != nil {
			return nil, fmt.Errorf("parse document %d: %w", n, err)
		}
	}
}

func appendObjects(objects []*unstructured.Unstructured, document []byte) ([]*unstructured.Unstructured, error) {
	decoded, err := runtime.Decode(unstructured.UnstructuredJSONScheme, document)
	if err != nil {
		return nil, err
	}
	var items []unstructured.Unstructured
	switch decoded := decoded.(type) {
	case *unstructured.UnstructuredList:
		items = decoded.Items
	case *unstructured.Unstructured:
		items = append(items, *decoded)
	}
	for _, obj := range items {
		if obj.GetAPIVersion() == "" || obj.GetName() == "" {
			return nil, fmt.Errorf("%s needs an apiVersion and a metadata.name", obj.GetKind())
		}
		dropServerFields(&obj)
		objects = append(objects, &obj)
	}
	return objects, nil
}

// dropServerFields makes what one cluster exported acceptable to another.
func dropServerFields(obj *unstructured.Unstructured) {
	delete(obj.Object, "status")
	for _, field := range []string{"creationTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"} {
		unstructured.RemoveNestedField(obj.Object, "metadata", field)
	}
	// "None" is the author's wish for a headless Service, not an allocation.
	clusterIP, _, _ := unstructured.NestedString(obj.Object, "spec", "clusterIP")
	if kindOf(obj) == serviceKind && clusterIP != corev1.ClusterIPNone {
		unstructured.RemoveNestedField(obj.Object, "spec", "clusterIP")
		unstructured.RemoveNestedField(obj.Object, "spec", "clusterIPs")
	}
}

func kindOf(obj *unstructured.Unstructured) schema.GroupKind {
	return obj.GroupVersionKind().GroupKind()
}

// decodeAs reads obj as the API type T.
func decodeAs[T any](obj *unstructured.Unstructured) (*T, error) {
	typed := new(T)
	return typed, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, typed)
}

// replaceWith overwrites obj with a typed object.
func replaceWith(obj *unstructured.Unstructured, typed runtime.Object) (err error) {
	obj.Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return err
}
