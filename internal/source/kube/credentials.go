package kube

import (
	"fmt"
	"net/http"

	"github.com/rs/zerolog"
	"k8s.io/client-go/rest"

	"github.com/edgesync/edgesync/internal/system/reload"
)

// ConnectReloading is [Connect] for a process that outlives its credentials. It
// reads the kubeconfig once, and follows the token, certificate and key files
// that it names.
func ConnectReloading(kubeconfig, userAgent string, log zerolog.Logger) (*Client, error) {
	config, err := loadConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	address, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, fmt.Errorf("read kubeconfig %s: %w", kubeconfig, err)
	}
	transport, err := reload.New("kubeconfig", log, func(uses func(string)) (http.RoundTripper, error) {
		return transportFor(rest.CopyConfig(config), uses)
	})
	if err != nil {
		return nil, fmt.Errorf("set up the client for %s: %w", address.Redacted(), err)
	}
	return NewClient(&rest.Config{Host: address.String(), UserAgent: userAgent, Transport: reload.Transport(transport.Current)})
}

// transportFor reads the files that config names, and modifies config.
func transportFor(config *rest.Config, uses func(path string)) (http.RoundTripper, error) {
	if err := readFiles(config, uses); err != nil {
		return nil, err
	}
	tuneTransport(config)
	return rest.TransportFor(config)
}
