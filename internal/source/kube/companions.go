package kube

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/companion"
)

// ErrTaken says that an object which is not that companion has its name.
var ErrTaken = errors.New("the name is taken")

// PutService creates a companion, or changes what differs in it. It reports
// whether it wrote.
func (c *Client) PutService(ctx context.Context, want *events.Object) (wrote bool, err error) {
	found, err := c.fetch(ctx, want.Ref)
	if err != nil {
		return false, err
	}
	live, exists := found.(*corev1.Service)
	if !exists {
		next := new(corev1.Service)
		shapeService(next, want)
		return true, c.create(ctx, want.Ref, next)
	}
	if !sameCompanion(&live.ObjectMeta, *want.Service.Companion) {
		return false, ErrTaken
	}
	if item, err := Convert(live); err != nil || item.Terminating || companion.InStep(item.Object, want) {
		return false, err
	}
	if metav1.GetControllerOfNoCopy(live) == nil {
		if gone, err := c.parentIsGone(ctx, want); err != nil || gone {
			return false, err
		}
	}
	next := live.DeepCopy()
	shapeService(next, want)
	return true, c.replace(ctx, want.Ref, next)
}

// parentIsGone reads a companion's parent afresh. A deletion that spares the
// dependents takes their owner references off, which the watch may show first. To
// put one back would have Kubernetes delete the companion.
func (c *Client) parentIsGone(ctx context.Context, want *events.Object) (bool, error) {
	wanted := *want.Service.Companion
	parent, exists, err := c.Fetch(ctx, companion.Parent(want.Namespace, wanted))
	return !exists || parent.Terminating || parent.UID != wanted.OwnerUID, err
}

// companionOf returns nil for an object that edgesync did not make, and for a
// headless Service that somebody has since made their own.
func companionOf(meta *metav1.ObjectMeta) *events.Companion {
	c := companion.Recognise(meta.Name, meta.Labels)
	if c != nil && c.Role == events.CompanionHeadless && claimed(meta) {
		return nil
	}
	if owner := metav1.GetControllerOfNoCopy(meta); c != nil && owner != nil {
		c.OwnerUID = text(string(owner.UID))
	}
	return c
}

// companionManager is the field manager of what edgesync writes in a companion.
const companionManager = "edgesync"

// claimed reports whether somebody else has applied an object or written its
// spec. Applying merges, so our labels are still there.
func claimed(meta *metav1.ObjectMeta) bool {
	// The server names this manager for fields written before it tracked any.
	const untracked = "before-first-apply"
	return metav1.HasAnnotation(*meta, corev1.LastAppliedConfigAnnotation) ||
		slices.ContainsFunc(meta.ManagedFields, func(e metav1.ManagedFieldsEntry) bool {
			byOthers := e.Manager != companionManager && e.Manager != untracked
			return byOthers && e.FieldsV1 != nil && gjson.GetBytes(e.FieldsV1.GetRawBytes(), "f:spec").Exists()
		})
}

func sameCompanion(meta *metav1.ObjectMeta, want events.Companion) bool {
	live := companionOf(meta)
	return live != nil && live.Role == want.Role && live.Parent == want.Parent && live.Class == want.Class
}

// shapeService sets the fields that follow the parent, and leaves the rest.
func shapeService(s *corev1.Service, want *events.Object) {
	w := want.Service
	shapeMeta(&s.ObjectMeta, want.Ref, *w.Companion)
	for _, key := range companion.ManagedAnnotations {
		delete(s.Annotations, key)
		if want.Annotations[key] != "" {
			metav1.SetMetaDataAnnotation(&s.ObjectMeta, key, want.Annotations[key])
		}
	}
	spec := &s.Spec
	spec.Type = corev1.ServiceType(w.Type)
	spec.Selector = w.Pods.Selector
	spec.PublishNotReadyAddresses = w.Pods.PublishNotReady
	spec.LoadBalancerSourceRanges = w.SourceRanges
	switch {
	case w.Pods.Headless:
		spec.ClusterIP = corev1.ClusterIPNone
	case w.Local:
		spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyLocal
	default:
		spec.ExternalTrafficPolicy = corev1.ServiceExternalTrafficPolicyCluster
	}
	if !w.Local || spec.Type != corev1.ServiceTypeLoadBalancer {
		spec.HealthCheckNodePort = 0
	}
	switch {
	case w.Companion.Role != events.CompanionTwin:
	case w.ClientIPAffinity:
		spec.SessionAffinity = corev1.ServiceAffinityClientIP
	default:
		spec.SessionAffinity, spec.SessionAffinityConfig = corev1.ServiceAffinityNone, nil
	}
	shapePorts(spec, w.Ports)
}

func shapePorts(spec *corev1.ServiceSpec, want []events.ServicePort) {
	old := spec.Ports
	spec.Ports = make([]corev1.ServicePort, len(want))
	for i, p := range want {
		target := intstr.FromInt32(int32(p.Target.Number))
		if p.Target.Name != "" {
			target = intstr.FromString(p.Target.Name)
		}
		spec.Ports[i] = corev1.ServicePort{Name: p.Name, Protocol: corev1.Protocol(p.Protocol), Port: int32(p.Port), TargetPort: target}
	}
	// A port keeps its node port under its number or, failing that, its name.
	for _, same := range []func(a, b corev1.ServicePort) bool{
		func(a, b corev1.ServicePort) bool { return a.Port == b.Port },
		func(a, b corev1.ServicePort) bool { return a.Name == b.Name },
	} {
		for i, p := range spec.Ports {
			if at := slices.IndexFunc(old, func(o corev1.ServicePort) bool { return same(o, p) }); at >= 0 && p.NodePort == 0 {
				spec.Ports[i].NodePort = old[at].NodePort
				old = slices.Delete(old, at, at+1)
			}
		}
	}
}

func shapeMeta(meta *metav1.ObjectMeta, ref events.Ref, c events.Companion) {
	meta.Namespace, meta.Name = ref.Namespace, ref.Name
	for key, value := range companion.Labels(ref.Name, c) {
		metav1.SetMetaDataLabel(meta, key, value)
	}
	parent := APIs{}.Resource(companion.Parent(ref.Namespace, c).Kind)
	meta.OwnerReferences = slices.DeleteFunc(meta.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Controller != nil && *o.Controller })
	meta.OwnerReferences = append(meta.OwnerReferences, metav1.OwnerReference{
		APIVersion: parent.APIVersion, Kind: string(parent.Kind), Name: c.Parent, UID: types.UID(c.OwnerUID), Controller: new(true),
	})
}

func collection(ref events.Ref) string { return APIs{}.Resource(ref.Kind).path(ref.Namespace) }

// create and replace leave in object what the server has stored.
func (c *Client) create(ctx context.Context, ref events.Ref, object runtime.Object) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return writeError("create", ref, c.rest.Post().AbsPath(collection(ref)).Param("fieldManager", companionManager).Body(object).Do(ctx).Into(object))
}

func (c *Client) replace(ctx context.Context, ref events.Ref, object runtime.Object) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return writeError("update", ref, c.rest.Put().AbsPath(collection(ref), ref.Name).Param("fieldManager", companionManager).Body(object).Do(ctx).Into(object))
}

// DeleteCompanion deletes an object if it is still the one with that UID and
// version. One that is gone is no error.
func (c *Client) DeleteCompanion(ctx context.Context, ref events.Ref, uid, version string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	options := &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(uid)}
	options.Preconditions.ResourceVersion = &version
	err := c.rest.Delete().AbsPath(collection(ref), ref.Name).Body(options).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return writeError("delete", ref, err)
}

// RemoveService deletes a companion, unless somebody has made it their own since
// it was seen.
func (c *Client) RemoveService(ctx context.Context, seen *events.Object) error {
	item, exists, err := c.Fetch(ctx, seen.Ref)
	if !exists || item.UID != seen.UID || companion.Of(item.Object) == nil {
		return err
	}
	if companion.Of(item.Object).OwnerUID != companion.Of(seen).OwnerUID {
		return ErrOutdated // it may have been spared by its parent's deletion
	}
	return c.DeleteCompanion(ctx, seen.Ref, item.UID, item.Version)
}

func writeError(verb string, ref events.Ref, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return ErrOutdated
	}
	// An exceeded quota is also "forbidden", so explain's advice could mislead.
	return fmt.Errorf("%s %s: %w", verb, ref, err)
}
