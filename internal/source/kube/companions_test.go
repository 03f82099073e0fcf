package kube

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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
