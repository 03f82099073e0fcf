package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
)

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

// ListEvents returns the Events of all namespaces that the selector matches.
func (c *Client) ListEvents(ctx context.Context, selector fields.Selector) ([]corev1.Event, error) {
	var all []corev1.Event
	for next := ""; ; {
		request := c.rest.Get().Resource("events").Timeout(requestTimeout).
			Param("fieldSelector", selector.String()).Param("limit", strconv.Itoa(pageSize))
		if next != "" {
			request.Param("continue", next)
		}
		var page corev1.EventList
		if err := request.Do(ctx).Into(&page); err != nil {
			return nil, explain("list Events", err)
		}
		all = append(all, page.Items...)
		next = page.Continue
		if next == "" {
			return all, nil
		}
	}
}

// DeleteEvent deletes an Event, unless it is gone already.
func (c *Client) DeleteEvent(ctx context.Context, namespace, name string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := c.rest.Delete().Namespace(namespace).Resource("events").Name(name).Do(ctx).Error()
	if err != nil && !apierrors.IsNotFound(err) {
		return explain(fmt.Sprintf("delete Event %s/%s", namespace, name), err)
	}
	return nil
}
