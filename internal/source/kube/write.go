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
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// ErrOutdated says that a write was not made because the object has been
// changed, replaced or deleted since it was seen.
var ErrOutdated = errors.New("the object has changed since it was seen")

// precondition is the metadata of a merge patch that fits just one version.
type precondition struct {
	UID     string `json:"uid"`
	Version string `json:"resourceVersion"`
}

type loadBalancer struct {
	Ingress []loadBalancerEntry `json:"ingress"` // null removes the list
}

type loadBalancerEntry struct {
	model.Address
	IPMode corev1.LoadBalancerIPMode `json:"ipMode,omitempty"`
}

func loadBalancerOf(kind events.Kind, addrs []model.Address) loadBalancer {
	var lb loadBalancer
	for _, addr := range addrs {
		lb.Ingress = append(lb.Ingress, loadBalancerEntry{Address: addr, IPMode: ipModeOf(kind, addr)})
	}
	return lb
}

// SetAddresses replaces the addresses in an object's status, provided that the
// object is still as seen.
func (c *Client) SetAddresses(ctx context.Context, ref events.Ref, seen Status, addrs []model.Address) error {
	var patch struct {
		Metadata precondition `json:"metadata"`
		Status   struct {
			LoadBalancer loadBalancer `json:"loadBalancer"`
		} `json:"status"`
	}
	patch.Metadata = precondition{seen.UID, seen.Version}
	patch.Status.LoadBalancer = loadBalancerOf(ref.Kind, addrs)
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
	if err := c.patch(ctx, ref, format, body, nil, "status"); err != nil {
		return explain("write the status of "+ref.String(), err)
	}
	return nil
}

// patch decodes the patched object into stored, unless that is nil.
func (c *Client) patch(ctx context.Context, ref events.Ref, format types.PatchType, body []byte, stored runtime.Object, subresource ...string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	r, err := c.Resource(ctx, ref.Kind)
	if err != nil {
		return err
	}
	result := c.rest.Patch(format).AbsPath(append([]string{r.path(ref.Namespace), ref.Name}, subresource...)...).Body(body).Do(ctx)
	if err = result.Error(); err == nil && stored != nil {
		return result.Into(stored)
	}
	cause, _ := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid)
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) || cause.Field == "metadata.uid" {
		return ErrOutdated
	}
	return err
}

// lostRace reports whether a create or an update failed because somebody else
// created, changed or deleted the object first.
func lostRace(verb string, err error) bool {
	deleted := verb == "update" && apierrors.IsNotFound(err)
	return deleted || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
}
