package kube

import (
	"context"
	"maps"
	"reflect"

	corev1 "k8s.io/api/core/v1"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/companion"
)

// LiveBook is an address book as the cluster has it.
type LiveBook struct {
	events.Companion
	UID, Version string
	Data         map[string]string
}

func liveBook(m *corev1.ConfigMap) (LiveBook, bool) {
	if c := companionOf(&m.ObjectMeta); c != nil && c.Role == companion.AddressesRole {
		return LiveBook{*c, string(m.UID), m.ResourceVersion, m.Data}, true
	}
	return LiveBook{}, false
}

// Books returns the address books in all namespaces. It reads no other ConfigMap.
func (c *Client) Books(ctx context.Context) (map[events.Ref]LiveBook, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var list corev1.ConfigMapList
	selector := companion.RoleLabel + "=" + string(companion.AddressesRole)
	if err := c.rest.Get().Resource("configmaps").Param("labelSelector", selector).Do(ctx).Into(&list); err != nil {
		return nil, explain("list configmaps", err)
	}
	books := map[events.Ref]LiveBook{}
	for i := range list.Items {
		m := &list.Items[i]
		if book, ours := liveBook(m); ours {
			books[events.Ref{Kind: companion.KindConfigMap, Namespace: m.Namespace, Name: m.Name}] = book
		}
	}
	return books, nil
}

// PutBook creates an address book, or changes what differs in it.
func (c *Client) PutBook(ctx context.Context, want *companion.Book) (LiveBook, error) {
	live, _, err := c.ConfigMap(want.Namespace, want.Name).read(ctx)
	if err != nil {
		return LiveBook{}, err
	}
	exists := live.ResourceVersion != ""
	if exists && !sameCompanion(&live.ObjectMeta, want.Companion) {
		return LiveBook{}, ErrTaken
	}
	next := live.DeepCopy()
	shapeMeta(&next.ObjectMeta, want.Ref, want.Companion)
	next.Data = want.Data(live.Data)
	switch {
	case !exists:
		err = c.create(ctx, want.Ref, next)
	case !maps.Equal(next.Data, live.Data) || !reflect.DeepEqual(next.OwnerReferences, live.OwnerReferences):
		err = c.replace(ctx, want.Ref, next)
	}
	book, _ := liveBook(next)
	return book, err
}
