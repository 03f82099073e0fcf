package kube

import (
	"fmt"
	"net/http"

	"github.com/rs/zerolog"
	"k8s.io/client-go/rest"

	"github.com/edgesync/edgesync/internal/system/reload"
)

// ConnectReloading is [Connect] for a process that outlives its credentials. It
// follows changes of the kubeconfig and of the files that it names. client-go
// alone never reads the former again, and takes minutes over the latter.
func ConnectReloading(kubeconfig, userAgent string, log zerolog.Logger) (*Client, error) {
	var server string
	transport, err := reload.New("kubeconfig", log, func(uses func(string)) (http.RoundTripper, error) {
		uses(kubeconfig)
		config, err := loadConfig(kubeconfig)
		if err != nil {
			return nil, err
		}
		address, _, err := rest.DefaultServerUrlFor(config)
		switch {
		case err != nil:
			return nil, fmt.Errorf("read kubeconfig %s: %w", kubeconfig, err)
		case server == "":
			server = address.String()
		case server != address.String():
			// One server's credentials must not go to another.
			return nil, fmt.Errorf("kubeconfig %s now names the server %s; restart edgesync to use it", kubeconfig, address.Redacted())
		}
		transport, err := transportFor(config, uses)
		if err != nil {
			return nil, fmt.Errorf("set up the client for %s: %w", address.Redacted(), err)
		}
		return transport, nil
	})
	if err != nil {
		return nil, err
	}
	return NewClient(&rest.Config{Host: server, UserAgent: userAgent, Transport: reload.Transport(transport.Current)})
}

// transportFor reads the files of config, once and for all.
func transportFor(config *rest.Config, uses func(path string)) (http.RoundTripper, error) {
	if err := readFiles(config, uses); err != nil {
		return nil, err
	}
	tuneTransport(config)
	return rest.TransportFor(config)
}
