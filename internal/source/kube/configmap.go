package kube

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

// ErrForbidden is returned when RBAC keeps edgesync from a [ConfigMap].
var ErrForbidden = errors.New("edgesync lacks a right")

// ConfigMap is one ConfigMap, which need not exist. It is safe for concurrent
// use.
type ConfigMap struct {
	client          *Client
	namespace, name string
}

// ConfigMap returns the ConfigMap of that name. It sends no request.
func (c *Client) ConfigMap(namespace, name string) *ConfigMap {
	return &ConfigMap{c, namespace, name}
}

// String returns NAMESPACE/NAME.
func (m *ConfigMap) String() string { return m.namespace + "/" + m.name }

func (m *ConfigMap) explain(verb string, err error) error {
	switch {
	case err == nil:
		return nil
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%w: it may not %s ConfigMap %s (%w); grant it list, watch, create and update on configmaps in that namespace",
			ErrForbidden, verb, m, err)
	}
	return explain(verb+" ConfigMap "+m.String(), err)
}

func (m *ConfigMap) in(request *rest.Request) *rest.Request {
	return request.Namespace(m.namespace).Resource("configmaps")
}

// selected asks by name, which a Role that is limited to the name allows.
func (m *ConfigMap) selected() *rest.Request {
	return m.in(m.client.rest.Get()).Param("fieldSelector", "metadata.name="+m.name)
}

// read returns a ConfigMap without a version if there is none.
func (m *ConfigMap) read(ctx context.Context) (current *corev1.ConfigMap, cursor string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var list corev1.ConfigMapList
	if err = m.selected().Do(ctx).Into(&list); err == nil && list.ResourceVersion == "" {
		err = errNotKubernetes
	}
	current = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: m.namespace, Name: m.name}}
	if len(list.Items) > 0 {
		current = &list.Items[0]
	}
	return current, list.ResourceVersion, m.explain("list", err)
}

// Read returns the data, which is empty while the ConfigMap is absent.
func (m *ConfigMap) Read(ctx context.Context) (map[string]string, error) {
	current, _, err := m.read(ctx)
	return current.Data, err
}

// Follow calls see with the data as it is now, and after each change, for at most
// that term. The data is empty while the ConfigMap is absent. It returns nil
// when the watch ends.
func (m *ConfigMap) Follow(ctx context.Context, term time.Duration, see func(data map[string]string) error) error {
	current, cursor, err := m.read(ctx)
	if err != nil {
		return err
	}
	if err := see(current.Data); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, term+term/4)
	defer cancel()
	stream, err := m.selected().Param("watch", "true").Param("resourceVersion", cursor).
		Param("timeoutSeconds", strconv.Itoa(int(term/time.Second))).MaxRetries(0).Watch(ctx)
	if err = accepted(stream, err); err != nil {
		return m.explain("watch", err)
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		next, ok := event.Object.(*corev1.ConfigMap)
		switch {
		case !ok:
			return m.explain("watch", apierrors.FromObject(event.Object))
		case event.Type == watch.Deleted:
			next.Data = nil
		}
		if err := see(next.Data); err != nil {
			return err
		}
	}
	return nil
}

// Edit calls change to modify the data, and stores the result. If somebody else
// writes first, it starts again from theirs.
func (m *ConfigMap) Edit(ctx context.Context, change func(data map[string]string) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for {
		next, _, err := m.read(ctx)
		if err != nil {
			return err
		}
		if next.Data == nil {
			next.Data = map[string]string{}
		}
		if err := change(next.Data); err != nil {
			return err
		}
		verb := "create"
		request := m.in(m.client.rest.Post())
		if next.ResourceVersion != "" {
			verb = "update"
			request = m.in(m.client.rest.Put()).Name(m.name)
		}
		err = request.Body(next).Do(ctx).Error()
		if !lostRace(verb, err) {
			return m.explain(verb, err)
		}
	}
}
