package sim

import (
	"io"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/edgesync/edgesync/internal/sandbox/checker"
)

// applyClusterIP takes the node port from a backend of the plot's Ingress.
func applyClusterIP(c *cluster, d dice) string {
	ref := webOf(d)
	service := newService(corev1.ServiceTypeClusterIP, 80, 0)
	service.Spec.Selector = map[string]string{"app": ref.Name}
	service.Spec.Ports[0].TargetPort = intstr.FromInt32(int32(8080 + d.IntN(2)))
	c.apply(ref, service)
	return "apply " + c.summary(ref)
}

func deleteTwin(c *cluster, d dice) string {
	ref := webOf(d)
	ref.Name += "-twin"
	if !c.api.remove(ref) {
		return ""
	}
	return "delete " + ref.String()
}

func webOf(d dice) checker.Ref { return ref("Service", subject(d, ingresses).Namespace, "web") }

func isAccessReview(r *http.Request) bool {
	return strings.HasSuffix(r.URL.Path, "/selfsubjectaccessreviews")
}

// allow answers an access review. The model has no RBAC.
func allow(w http.ResponseWriter) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	_, _ = io.WriteString(w, `{"status":{"allowed":true}}`)
}

// firstTwinPort is above the node ports that the scenarios choose.
const firstTwinPort = firstNodePort + 100

// allocateNodePorts gives a daemon's Service node ports. It goes round a few, so that
// a twin that is made again gets another, and that was often another twin's.
func (a *apiServer) allocateNodePorts(o object) {
	service, isService := o.(*corev1.Service)
	if !isService || service.Spec.Type != corev1.ServiceTypeNodePort || service.Spec.Ports[0].NodePort != 0 {
		return
	}
	taken := map[int32]bool{}
	for _, ref := range a.refsLocked("Service") {
		taken[a.objects[ref].(*corev1.Service).Spec.Ports[0].NodePort] = true
	}
	port := int32(firstTwinPort + a.uids%3)
	for taken[port] {
		port++
	}
	service.Spec.Ports[0].NodePort = port
}

// delete carries out a daemon's deletion, if its preconditions hold.
func (a *apiServer) delete(r *http.Request, at address) (runtime.Object, *apierrors.StatusError) {
	var options metav1.DeleteOptions
	body, err := io.ReadAll(r.Body)
	if err == nil {
		_, _, err = codec.Decode(body, nil, &options)
	}
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	next := a.objects[at.Ref].DeepCopyObject().(object)
	if p := options.Preconditions; p != nil && (*p.UID != next.GetUID() || *p.ResourceVersion != next.GetResourceVersion()) {
		return nil, apierrors.NewConflict(schema.GroupResource{Resource: at.resource}, at.Name, io.EOF)
	}
	next.SetDeletionTimestamp(new(metav1.Now()))
	a.put(at.Ref, next)
	return next, nil
}
