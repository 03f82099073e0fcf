package kube

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/json"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
)

// Item is all that edgesync keeps of a Kubernetes object.
type Item struct {
	Object *events.Object
	Status
}

// Decode converts the JSON of an Ingress, IngressClass, Service or Secret in
// any API version. It skips unknown fields and validates nothing.
func Decode(data []byte) (events.Object, error) {
	var kind metav1.TypeMeta
	if err := json.UnmarshalCaseSensitivePreserveInts(data, &kind); err != nil {
		return events.Object{}, fmt.Errorf("decode object: %w", err)
	}
	r := Resource{events.Kind(kind.Kind), kind.APIVersion}
	object := r.New()
	if object == nil {
		return events.Object{}, fmt.Errorf("decode object: %w", r.unknown())
	}
	if err := json.UnmarshalCaseSensitivePreserveInts(data, object); err != nil {
		return events.Object{}, fmt.Errorf("decode %s: %w", r.Kind, err)
	}
	item, err := Convert(object)
	if err != nil {
		return events.Object{}, err
	}
	return *item.Object, nil
}

func newItem(kind events.Kind, meta *metav1.ObjectMeta) Item {
	uid := text(string(meta.UID))
	item := Item{
		Object: &events.Object{
			Ref:     events.Ref{Kind: kind, Namespace: text(meta.Namespace), Name: text(meta.Name)},
			UID:     uid,
			Created: meta.CreationTimestamp.UTC(),
		},
		Status: Status{UID: uid, Version: meta.ResourceVersion},
	}
	return item
}

func ourAnnotations(all map[string]string) map[string]string {
	return loggedAnnotations(all, annotation.AsOther)
}

func loggedAnnotations(all map[string]string, use annotation.Use) map[string]string {
	var logged map[string]string
	for key, value := range all {
		value, keep := annotation.Logged(key, value, use)
		if !keep {
			continue
		}
		if logged == nil {
			logged = map[string]string{}
		}
		logged[text(key)] = text(value)
	}
	return logged
}

// text replaces invalid UTF-8, which protobuf lets through but JSON would alter.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

func texts(all []string) []string {
	var clean []string
	for _, s := range all {
		clean = append(clean, text(s))
	}
	return clean
}

func optional[S ~string](s *S) string {
	if s == nil {
		return ""
	}
	return text(string(*s))
}

func textMap(all map[string]string) map[string]string {
	if len(all) == 0 {
		return nil
	}
	clean := make(map[string]string, len(all))
	for key, value := range all {
		clean[text(key)] = text(value)
	}
	return clean
}
