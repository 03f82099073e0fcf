package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/model"
)

// ErrOutdated says that a status was not written because the object has been
// changed, replaced or deleted since it was seen.
var ErrOutdated = errors.New("the object has changed since it was seen")

// SetAddresses replaces the addresses in an object's status, provided that the
// object is still as seen.
func (c *Client) SetAddresses(ctx context.Context, ref events.Ref, seen Status, addrs []model.Address) error {
	var patch struct {
		Metadata struct {
			UID     string `json:"uid"`
			Version string `json:"resourceVersion"`
		} `json:"metadata"`
		Status struct {
			LoadBalancer struct {
				Ingress []model.Address `json:"ingress"`
			} `json:"loadBalancer"`
		} `json:"status"`
	}
	patch.Metadata.UID, patch.Metadata.Version = seen.UID, seen.Version
	if len(addrs) > 0 {
		patch.Status.LoadBalancer.Ingress = addrs
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return fmt.Errorf("encode the status of %s: %w", ref, err)
	}
	return c.patchStatus(ctx, ref, types.MergePatchType, body)
}

// RemoveAddresses takes addrs out of an object's status, provided that the
// object is still as seen. Other entries keep all their fields.
func (c *Client) RemoveAddresses(ctx context.Context, ref events.Ref, seen Status, addrs []model.Address) error {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value string `json:"value,omitempty"`
	}
	var removals []operation
	for i, addr := range slices.Backward(seen.Addresses) {
		if slices.Contains(addrs, addr) {
			removals = append(removals, operation{Op: "remove", Path: fmt.Sprintf("/status/loadBalancer/ingress/%d", i)})
		}
	}
	if len(removals) == len(seen.Addresses) {
		return c.SetAddresses(ctx, ref, seen, nil)
	}
	// A merge patch can only replace the whole list.
	body, err := json.Marshal(append(removals,
		operation{"replace", "/metadata/uid", seen.UID},
		operation{"replace", "/metadata/resourceVersion", seen.Version}))
	if err != nil {
		return fmt.Errorf("encode the status of %s: %w", ref, err)
	}
	return c.patchStatus(ctx, ref, types.JSONPatchType, body)
}

func (c *Client) patchStatus(ctx context.Context, ref events.Ref, format types.PatchType, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	r, err := c.Resource(ctx, ref.Kind)
	if err != nil {
		return err
	}
	err = c.rest.Patch(format).AbsPath(r.path(ref.Namespace), ref.Name, "status").Body(body).Do(ctx).Error()
	if err == nil {
		return nil
	}
	cause, _ := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) || cause.Field == "metadata.uid" {
		err = ErrOutdated
	}
	return explain("write the status of "+ref.String(), err)
}

// RecordEvent creates an Event or, if one has its name, counts that one up. It
// drops an Event whose namespace is going or gone.
func (c *Client) RecordEvent(ctx context.Context, event *corev1.Event) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := c.rest.Post().Namespace(event.Namespace).Resource("events").Body(event).Do(ctx).Error()
	switch {
	case apierrors.IsNotFound(err), apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return nil
	case apierrors.IsAlreadyExists(err):
		err = c.countEvent(ctx, event)
	}
	if err != nil {
		about := event.InvolvedObject
		return explain(fmt.Sprintf("record an Event on %s/%s/%s", about.Kind, about.Namespace, about.Name), err)
	}
	return nil
}

// countEvent reads the count with an empty patch, so that the usual rights to
// create and patch Events are enough.
func (c *Client) countEvent(ctx context.Context, event *corev1.Event) error {
	var stored corev1.Event
	patch := func(body []byte) error {
		return c.rest.Patch(types.MergePatchType).Namespace(event.Namespace).Resource("events").Name(event.Name).
			Body(body).Do(ctx).Into(&stored)
	}
	if err := patch([]byte("{}")); err != nil {
		return err
	}
	body, err := json.Marshal(struct {
		Count  int32              `json:"count"`
		Last   metav1.Time        `json:"lastTimestamp"`
		Source corev1.EventSource `json:"source"`
	}{stored.Count + 1, event.LastTimestamp, event.Source})
	if err != nil {
		return err
	}
	return patch(body)
}
