package manifest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	strictjson "sigs.k8s.io/json"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// parser collects the objects of one file.
type parser struct {
	*tree
	name  string
	visit func(events.Ref, runtime.Object)
	found []Definition
}

// parse returns a file's objects. It also hands each, whole, to visit, unless
// that is nil.
func parse(name string, text []byte, visit func(events.Ref, runtime.Object)) ([]Definition, *Error) {
	p := parser{tree: newTree(len(text)), name: name, visit: visit}
	fault := eachDocument(name, text, func(root *yaml.Node) *Error { return p.document(root, kube.Resource{}, 0) })
	if fault == nil {
		fault = Claims{}.addAll(p.found)
	}
	if fault != nil {
		return nil, inFile(name, fault)
	}
	return p.found, nil
}

// document reads an object or a list. The items of a typed list may leave out
// their kind and version, and r then supplies them.
func (p *parser) document(node *yaml.Node, r kube.Resource, depth int) *Error {
	node = resolve(node)
	if fault := p.spend(node, depth); fault != nil || isNull(node) {
		return fault
	}
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			if fault := p.document(item, r, depth+1); fault != nil {
				return fault
			}
		}
		return nil
	}
	if node.Kind != yaml.MappingNode {
		return errorAt(node.Line, "this is not a Kubernetes object; remove it, or turn it into a comment")
	}
	members, fault := p.members(node, depth)
	if fault != nil {
		return fault
	}
	var items *yaml.Node
	for _, m := range members {
		switch m.key.Value {
		case "apiVersion":
			r.APIVersion = m.value.Value
		case "kind":
			r.Kind = events.Kind(m.value.Value)
		case "items":
			items = m.value
		}
	}
	itemKind, isList := strings.CutSuffix(string(r.Kind), "List")
	item := kube.Resource{Kind: events.Kind(itemKind), APIVersion: r.APIVersion}
	isOurList := isList && (itemKind == "" || item.New() != nil || mistaken(item))
	switch {
	case r.Kind == "":
		return errorAt(node.Line, "this document has no kind; add one or, if the file is no manifest, move it away")
	case r.APIVersion == "":
		return errorAt(node.Line, "this %.64q has no apiVersion; add one", r.Kind)
	case isOurList:
		hasItems := items != nil && (items.Kind == yaml.SequenceNode || isNull(items))
		if !hasItems {
			return errorAt(node.Line, "this %s has no list of items; add one", r.Kind)
		}
		return p.document(items, item, depth+1)
	case r.New() != nil && r.Kind == events.KindStatefulSet:
		return p.statefulSet(node, r)
	case r.New() != nil:
		return p.object(node, r)
	case mistaken(r):
		return errorAt(node.Line, "there is no kind %.64q in apiVersion %.64q; check the spelling of both", r.Kind, r.APIVersion)
	}
	return nil
}

// mistaken reports whether r is one of our kinds with a typo in its kind or
// version, and not another project's kind of the same name. Skipping an object
// with such a typo would delete it.
func mistaken(r kube.Resource) bool {
	group, _, _ := strings.Cut(strings.ToLower(r.APIVersion), "/")
	likeNetworking := strings.HasPrefix(group, "networking.k") && !strings.Contains(group, "knative")
	builtIn := likeNetworking || !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")
	ours := slices.Contains([]string{"ingress", "ingressclass", "service", "secret"}, strings.ToLower(strings.TrimSpace(string(r.Kind))))
	if builtIn && ours {
		return true
	}
	return r.Misspelt()
}

// statefulSet reads a StatefulSet. An invalid one is skipped unless it has an
// annotation of ours, so that an unrelated workload cannot get its file refused.
func (p *parser) statefulSet(node *yaml.Node, r kube.Resource) *Error {
	fault := p.object(node, r)
	var e encoded
	if fault == nil || p.encode(&e, node, "", node.Line, 0) != nil ||
		strings.Contains(gjson.GetBytes(e.json, "metadata.annotations.@keys").Raw, annotation.Prefix) {
		return fault
	}
	return nil
}

func (p *parser) object(node *yaml.Node, r kube.Resource) *Error {
	var e encoded
	if fault := p.encode(&e, node, "", node.Line, 0); fault != nil {
		return fault
	}
	object := r.New()
	unknown, err := strictjson.UnmarshalStrict(e.json, object, strictjson.DisallowUnknownFields)
	if err != nil {
		return decodeError(&e, r, err)
	}
	for _, err := range unknown {
		if field, ok := errors.AsType[strictjson.FieldError](err); ok && !harmless(field.FieldPath()) {
			return errorAt(e.line(field.FieldPath()), "%s in %s has no field %.200q; check its spelling and indentation, and the apiVersion",
				r.Kind, r.APIVersion, field.FieldPath())
		}
	}
	setDefaults(object)
	item, err := kube.Convert(object)
	if err != nil {
		return errorAt(node.Line, "%v", err)
	}
	item.Object.File = p.name
	if flaw := validate(r, object, item.Object); flaw != nil {
		subject := string(r.Kind)
		if flaw.path != "metadata.name" {
			subject += " " + item.Object.Name
		}
		return errorAt(e.line(flaw.path), "%s: %s %s", subject, flaw.path, flaw.message)
	}
	if p.visit != nil {
		p.visit(item.Object.Ref, object)
	}
	p.found = append(p.found, Definition{item.Object, node.Line})
	return nil
}

// harmless picks the unknown fields that servers of other releases write, and
// that "kubectl get" therefore prints.
func harmless(path string) bool {
	return strings.HasPrefix(path, "status.") || strings.HasPrefix(path, "metadata.managedFields[") ||
		slices.Contains([]string{"metadata.clusterName", "metadata.initializers", "spec.ipFamily", "spec.topologyKeys"}, path)
}

// setDefaults does the part of the API server's work that conversion does not.
func setDefaults(object runtime.Object) {
	if meta, ok := object.(metav1.Object); ok {
		meta.SetNamespace(cmp.Or(meta.GetNamespace(), metav1.NamespaceDefault))
	}
	if secret, ok := object.(*corev1.Secret); ok {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		for key, value := range secret.StringData {
			secret.Data[key] = []byte(value)
		}
	}
}

func decodeError(e *encoded, r kube.Resource, err error) *Error {
	if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		path := "data"
		gjson.GetBytes(e.json, path).ForEach(func(key, value gjson.Result) bool {
			_, err := base64.StdEncoding.DecodeString(value.Str)
			if err != nil {
				path += "." + key.Str
			}
			return err == nil
		})
		return errorAt(e.line(path), "%s: %.200q is not base64; encode it, or put it under stringData", r.Kind, path)
	}
	mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return errorAt(e.line("metadata"), "%s: a time in it is not valid; write it as 2006-01-02T15:04:05Z, or leave it out", r.Kind)
	}
	at := e.at(int(mismatch.Offset))
	// A type with a decoder of its own reports an offset within itself.
	if field := mismatch.Field[strings.LastIndex(mismatch.Field, ".")+1:]; !strings.Contains(at.path, field) {
		if i := slices.IndexFunc(e.places, func(p place) bool { return strings.HasSuffix(p.path, "."+field) }); i >= 0 {
			at = e.places[i]
		}
	}
	return errorAt(at.line, "%s: %.200q must be %s", r.Kind, at.path, expectation(mismatch.Type))
}

func expectation(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text; put its value in quotes"
	case reflect.Bool:
		return "true or false, without quotes"
	case reflect.Int32, reflect.Int64:
		return fmt.Sprintf("a whole number of at most %d bits, without quotes", t.Bits())
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return "text in base64"
		}
		return `a list; start each entry with "- "`
	}
	return "a mapping of names to values; check the indentation below it"
}
