// Package kube talks to a Kubernetes API server of any release from 1.15 on,
// and turns its objects into those of the log.
//
// It builds on client-go's REST client alone. Any typed client would link
// every API group, and informers would keep whole objects in memory.
package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	networkingv1beta1 "k8s.io/api/networking/v1beta1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
)

// requestTimeout bounds every request but a watch.
const requestTimeout = 30 * time.Second

var scheme = runtime.NewScheme()

func init() {
	utilruntime.Must(corev1.AddToScheme(scheme))
	utilruntime.Must(appsv1.AddToScheme(scheme))
	utilruntime.Must(networkingv1.AddToScheme(scheme))
	utilruntime.Must(networkingv1beta1.AddToScheme(scheme))
	// What client-go would print also comes back as an error. Its logger can
	// only be set safely before any goroutine uses it.
	klog.SetLogger(logr.Discard())
}

// Client is a connection to one cluster. It is safe for concurrent use.
type Client struct {
	config *rest.Config
	rest   *rest.RESTClient
	apis   atomic.Pointer[APIs]
	pairs  atomic.Pointer[pairMemo]
	// conditionsDropped is when the server was last seen to drop them.
	conditionsDropped atomic.Pointer[time.Time]
}

// Connect returns a client for the current context of a kubeconfig file or, if
// kubeconfig is empty, for the cluster that the process runs in. It sends no
// request.
func Connect(kubeconfig, userAgent string) (*Client, error) {
	config, err := loadConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	if err := readFiles(config, func(string) {}); err != nil {
		return nil, fmt.Errorf("set up the client for %s: %w", config.Host, err)
	}
	config.UserAgent = userAgent
	return NewClient(config)
}

// NewClient returns a client with the address and credentials of config.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	// Callers bound their own concurrency, and the server has flow control.
	config.QPS, config.RateLimiter = -1, nil
	config.Timeout = 0
	tuneTransport(config)
	config.WarningHandler, config.WarningHandlerWithContext = nil, rest.NoWarnings{}
	config.ContentType = runtime.ContentTypeProtobuf
	config.AcceptContentTypes = runtime.ContentTypeProtobuf + "," + runtime.ContentTypeJSON

	core := rest.CopyConfig(config)
	core.APIPath = "/api"
	core.GroupVersion = &corev1.SchemeGroupVersion
	core.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	client, err := rest.RESTClientFor(core)
	if err != nil {
		return nil, fmt.Errorf("set up the client for %s: %w", config.Host, err)
	}
	return &Client{config: config, rest: client}, nil
}

func tuneTransport(config *rest.Config) {
	config.DisableCompression = true
	// With neither TLS settings nor a dialer, client-go takes net/http's default
	// transport, which never notices that an HTTP/2 connection is dead.
	if config.Dial == nil && len(config.CAData) == 0 {
		config.Dial = (&net.Dialer{Timeout: requestTimeout}).DialContext
	}
}

// Config returns a copy of the client's settings, for making other clients.
func (c *Client) Config() *rest.Config { return rest.CopyConfig(c.config) }

// Core returns a client for the core v1 API. Its requests have no deadline but
// their context's.
func (c *Client) Core() rest.Interface { return c.rest }

// ClusterUID returns the UID of the namespace kube-system, which tells one
// cluster from another.
func (c *Client) ClusterUID(ctx context.Context) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var namespace corev1.Namespace
	if err := c.rest.Get().Resource("namespaces").Name("kube-system").Do(ctx).Into(&namespace); err != nil {
		return "", explain("get namespace kube-system", err)
	}
	if namespace.UID == "" {
		return "", fmt.Errorf("get namespace kube-system: %w", errNotKubernetes)
	}
	return string(namespace.UID), nil
}

var errNotKubernetes = errors.New("the answer is not a Kubernetes API server's; check the server's address and any proxy before it")

// explain wraps the error of a request, with the next step if there is one.
func explain(action string, err error) error {
	switch {
	case apierrors.IsForbidden(err):
		return fmt.Errorf("%s: %w; grant that in edgesync's ClusterRole", action, err)
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("%s: %w; renew edgesync's Kubernetes credentials", action, err)
	}
	return fmt.Errorf("%s: %w", action, err)
}
