package cluster

import (
	"net/http"

	"k8s.io/client-go/discovery"
	admissionregistrationv1 "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	appsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	authorizationv1 "k8s.io/client-go/kubernetes/typed/authorization/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	networkingv1 "k8s.io/client-go/kubernetes/typed/networking/v1"
	networkingv1beta1 "k8s.io/client-go/kubernetes/typed/networking/v1beta1"
	"k8s.io/client-go/rest"
)

// Client has the API groups that tests use. client-go's set of all groups has
// ninety more packages, which each fresh checkout would compile and check.
type Client struct {
	discovery               *discovery.DiscoveryClient
	admissionregistrationV1 *admissionregistrationv1.AdmissionregistrationV1Client
	appsV1                  *appsv1.AppsV1Client
	authorizationV1         *authorizationv1.AuthorizationV1Client
	coordinationV1          *coordinationv1.CoordinationV1Client
	coreV1                  *corev1.CoreV1Client
	networkingV1            *networkingv1.NetworkingV1Client
	networkingV1beta1       *networkingv1beta1.NetworkingV1beta1Client
}

// NewClient returns a Client whose groups share their connections.
func NewClient(config *rest.Config) (*Client, error) {
	config = rest.CopyConfig(config)
	if config.UserAgent == "" {
		config.UserAgent = rest.DefaultKubernetesUserAgent()
	}
	transport, err := rest.HTTPClientFor(config)
	c := &Client{
		discovery:               group(discovery.NewDiscoveryClientForConfigAndClient, config, transport, &err),
		admissionregistrationV1: group(admissionregistrationv1.NewForConfigAndClient, config, transport, &err),
		appsV1:                  group(appsv1.NewForConfigAndClient, config, transport, &err),
		authorizationV1:         group(authorizationv1.NewForConfigAndClient, config, transport, &err),
		coordinationV1:          group(coordinationv1.NewForConfigAndClient, config, transport, &err),
		coreV1:                  group(corev1.NewForConfigAndClient, config, transport, &err),
		networkingV1:            group(networkingv1.NewForConfigAndClient, config, transport, &err),
		networkingV1beta1:       group(networkingv1beta1.NewForConfigAndClient, config, transport, &err),
	}
	return c, err
}

// group makes one group's client, unless an earlier one has failed.
func group[T any](create func(*rest.Config, *http.Client) (*T, error), config *rest.Config, transport *http.Client, err *error) (client *T) {
	if *err == nil {
		client, *err = create(config, transport)
	}
	return client
}

// Discovery is as in client-go's Clientset, and so are the methods below.
func (c *Client) Discovery() discovery.DiscoveryInterface { return c.discovery }

// AdmissionregistrationV1 returns that group.
func (c *Client) AdmissionregistrationV1() admissionregistrationv1.AdmissionregistrationV1Interface {
	return c.admissionregistrationV1
}

// AppsV1 returns that group.
func (c *Client) AppsV1() appsv1.AppsV1Interface { return c.appsV1 }

// AuthorizationV1 returns that group.
func (c *Client) AuthorizationV1() authorizationv1.AuthorizationV1Interface { return c.authorizationV1 }

// CoordinationV1 returns that group.
func (c *Client) CoordinationV1() coordinationv1.CoordinationV1Interface { return c.coordinationV1 }

// CoreV1 returns that group.
func (c *Client) CoreV1() corev1.CoreV1Interface { return c.coreV1 }

// NetworkingV1 returns that group.
func (c *Client) NetworkingV1() networkingv1.NetworkingV1Interface { return c.networkingV1 }

// NetworkingV1beta1 returns that group.
func (c *Client) NetworkingV1beta1() networkingv1beta1.NetworkingV1beta1Interface {
	return c.networkingV1beta1
}
