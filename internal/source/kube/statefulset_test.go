package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/companion"
)

func TestAHeadlessServiceThatSomebodyAppliesIsTheirs(t *testing.T) {
	wrote := func(manager, fields string) metav1.ObjectMeta {
		entry := metav1.ManagedFieldsEntry{Manager: manager, FieldsV1: new(metav1.FieldsV1)}
		if err := entry.FieldsV1.UnmarshalJSON([]byte(fields)); err != nil {
			t.Fatal(err)
		}
		return metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{entry}}
	}
	const spec = `{"f:spec":{"f:ports":{}}}`
	for name, tt := range map[string]struct {
		meta metav1.ObjectMeta
		ours bool
	}{
		"written by us":             {wrote("edgesync", spec), true},
		"written before any apply":  {wrote("before-first-apply", spec), true},
		"labelled by somebody":      {wrote("kubectl-label", `{"f:metadata":{"f:labels":{}}}`), true},
		"applied on the server":     {wrote("helm", spec), false},
		"applied on kubectl's side": {metav1.ObjectMeta{Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: "{}"}}, false},
	} {
		for role, want := range map[events.CompanionRole]bool{events.CompanionHeadless: tt.ours, events.CompanionClient: true} {
			tt.meta.Name, tt.meta.Labels = "db", companion.Labels("db", events.Companion{Role: role, Parent: "db"})
			if ours := companionOf(&tt.meta) != nil; ours != want {
				t.Errorf("a %s Service %s: ours is %t, want %t", role, name, ours, want)
			}
		}
	}
}
