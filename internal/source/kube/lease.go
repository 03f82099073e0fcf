package kube

import (
	"context"
	"errors"
	"fmt"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
)

func init() { utilruntime.Must(coordinationv1.AddToScheme(scheme)) }

// ErrOvertaken is returned when a [Lease] is no longer as it was read.
var ErrOvertaken = errors.New("somebody else has changed it")

// Lease is one Lease, which need not exist. It is safe for concurrent use, and
// its requests have no deadline but their context's.
type Lease struct {
	client          *Client
	namespace, name string
}

// Lease returns the Lease of that name. It sends no request.
func (c *Client) Lease(namespace, name string) *Lease { return &Lease{c, namespace, name} }

// String returns NAMESPACE/NAME.
func (l *Lease) String() string { return l.namespace + "/" + l.name }

func (l *Lease) in(request *rest.Request) *rest.Request {
	return request.AbsPath("/apis/coordination.k8s.io/v1").Namespace(l.namespace).Resource("leases").MaxRetries(0)
}

func (l *Lease) explain(verb string, err error) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%s Lease %s: %w; grant get, create and update on leases in that namespace, or run one daemon with --leader-elect=false",
			verb, l, err)
	}
	return explain(verb+" Lease "+l.String(), err)
}

// Read returns the Lease, without a version if there is none.
func (l *Lease) Read(ctx context.Context) (*coordinationv1.Lease, error) {
	var lease coordinationv1.Lease
	err := l.in(l.client.rest.Get()).Name(l.name).Do(ctx).Into(&lease)
	switch {
	case apierrors.IsNotFound(err):
		return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: l.namespace, Name: l.name}}, nil
	case err != nil:
		return nil, l.explain("get", err)
	case lease.ResourceVersion == "":
		return nil, l.explain("get", errNotKubernetes)
	}
	return &lease, nil
}

// Write stores a changed copy of what Read or Write returned, and returns it as
// it is stored.
func (l *Lease) Write(ctx context.Context, next *coordinationv1.Lease) (*coordinationv1.Lease, error) {
	verb := "create"
	request := l.in(l.client.rest.Post())
	if next.ResourceVersion != "" {
		verb = "update"
		request = l.in(l.client.rest.Put()).Name(l.name)
	}
	var stored coordinationv1.Lease
	err := request.Body(next).Do(ctx).Into(&stored)
	switch {
	case lostRace(verb, err):
		return nil, l.explain(verb, ErrOvertaken)
	case err != nil:
		return nil, l.explain(verb, err)
	case stored.ResourceVersion == "":
		return nil, l.explain(verb, errNotKubernetes)
	}
	return &stored, nil
}
