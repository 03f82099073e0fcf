package kube

import (
	"encoding/json"
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/companion"
)

// Without affinity on the twin, a pool would hold a client to a node, and
// kube-proxy would still pick any pod.
func TestATwinFollowsItsParentsAffinity(t *testing.T) {
	parent := &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "u1"},
		Spec:       corev1.ServiceSpec{Selector: map[string]string{"app": "web"}, Ports: []corev1.ServicePort{{Port: 80}}},
	}
	converted := func(s *corev1.Service) Item {
		item, err := Convert(s)
		if err != nil {
			t.Fatal(err)
		}
		return item
	}
	twin := new(corev1.Service)
	for _, affinity := range []corev1.ServiceAffinity{corev1.ServiceAffinityClientIP, corev1.ServiceAffinityNone} {
		parent.Spec.SessionAffinity = affinity
		want, _ := companion.Twin(converted(parent).Object, "", func(int) bool { return true })
		if companion.InStep(converted(twin).Object, &want) {
			t.Errorf("the twin is not written when its parent's affinity becomes %s", affinity)
		}
		shapeService(twin, &want)
		if twin.Spec.SessionAffinity != affinity || !companion.InStep(converted(twin).Object, &want) {
			t.Errorf("with affinity %s, the twin is %s", affinity, twin.Spec.String())
		}
	}
}

// A deletion with --cascade=orphan reaches edgesync on two watches.
func TestALaggingWatchUndoesNoOrphaning(t *testing.T) {
	c := events.Companion{Role: events.CompanionHeadless, Parent: "db", OwnerUID: "set"}
	want := &events.Object{
		Ref: events.Ref{Kind: events.KindService, Namespace: "shop", Name: "db"}, UID: "service",
		Service: &events.Service{Type: "ClusterIP", Companion: &c, Pods: &events.Pods{Selector: map[string]string{"app": "db"}, Headless: true}},
	}
	orphaned := &corev1.Service{ObjectMeta: metav1.ObjectMeta{UID: "service"}}
	shapeService(orphaned, want)
	orphaned.OwnerReferences = nil
	services, err := json.Marshal(corev1.ServiceList{
		TypeMeta: metav1.TypeMeta{Kind: "ServiceList", APIVersion: "v1"}, ListMeta: metav1.ListMeta{ResourceVersion: "7"}, Items: []corev1.Service{*orphaned},
	})
	if err != nil {
		t.Fatal(err)
	}
	client := scripted(t, map[string]answer{
		"/api/v1/namespaces/shop/services":           {200, string(services)},
		"/api/v1/namespaces/shop/services/db":        {500, "it must stay as it is"},
		"/apis/apps/v1/namespaces/shop/statefulsets": {200, `{"kind": "StatefulSetList", "apiVersion": "apps/v1", "metadata": {"resourceVersion": "7"}, "items": []}`},
	})
	client.apis.Store(&APIs{Ingress: NetworkingV1})
	if wrote, err := client.PutService(t.Context(), want); wrote || err != nil {
		t.Errorf("it gets its owner reference back: %v", err)
	}
	if err := client.RemoveService(t.Context(), want); !errors.Is(err, ErrOutdated) {
		t.Errorf("it is deleted: %v", err)
	}
}
