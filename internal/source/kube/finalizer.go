package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/edgesync/edgesync/events"
)

// Finalizer keeps a deleted object until no pool has its entries.
const Finalizer = "edgesync.dcos.io/cleanup"

// HasFinalizer reports whether the object has [Finalizer].
func (s Status) HasFinalizer() bool { return slices.Contains(s.Finalizers, Finalizer) }

// SetFinalizer adds or removes [Finalizer], provided that the object is still
// as seen. Other finalizers keep their order.
func (c *Client) SetFinalizer(ctx context.Context, ref events.Ref, seen Status, present bool) error {
	var patch struct {
		Metadata struct {
			precondition
			Finalizers []string `json:"finalizers"`
		} `json:"metadata"`
	}
	finalizers := slices.DeleteFunc(slices.Clone(seen.Finalizers), func(name string) bool { return name == Finalizer })
	if present {
		finalizers = append(finalizers, Finalizer)
	}
	patch.Metadata.precondition = precondition{seen.UID, seen.Version}
	patch.Metadata.Finalizers = finalizers
	body, err := json.Marshal(patch)
	if err == nil {
		err = c.patch(ctx, ref, types.MergePatchType, body, nil)
	}
	if err != nil {
		return explain("write the finalizers of "+ref.String(), err)
	}
	return nil
}

// Finalized returns the Ingresses and Services that have [Finalizer], in order.
func (c *Client) Finalized(ctx context.Context) ([]Item, error) {
	var found []Item
	for _, kind := range finalizedKinds {
		r, err := c.Resource(ctx, kind)
		if err != nil {
			return nil, err
		}
		snapshot, err := c.List(ctx, r)
		if err != nil {
			return nil, err
		}
		found = append(found, slices.DeleteFunc(snapshot.Items, func(item Item) bool { return !item.HasFinalizer() })...)
	}
	slices.SortFunc(found, func(a, b Item) int { return a.Object.Compare(b.Object.Ref) })
	return found, nil
}

// Release removes [Finalizer] from an object, also if that has changed since it
// was listed.
func (c *Client) Release(ctx context.Context, item Item) error {
	const tries = 10
	ref := item.Object.Ref
	for range tries {
		err := c.SetFinalizer(ctx, ref, item.Status, false)
		if !errors.Is(err, ErrOutdated) {
			return err
		}
		item, _, err = c.Fetch(ctx, ref)
		if err != nil || !item.HasFinalizer() {
			return err
		}
	}
	return fmt.Errorf("write the finalizers of %s: it keeps changing; try again", ref)
}
