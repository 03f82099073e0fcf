package cluster

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// StopAPIServer ends the API server as a crash would. etcd keeps running and
// the port stays reserved.
func (c *Cluster) StopAPIServer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopAPIServer()
}

// StartAPIServer brings a stopped API server back, with the same port, data
// and credentials, and waits until it is ready.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	return c.control("start API server", func() error { return c.startAPIServer(ctx) })
}

// RestartAPIServer is StopAPIServer followed by StartAPIServer. It breaks
// every watch and empties the server's history of events.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	return c.control("restart API server", func() error {
		c.stopAPIServer()
		return c.startAPIServer(ctx)
	})
}

// control runs an action that starts processes, one at a time and never after
// Stop.
func (c *Cluster) control(name string, action func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return fmt.Errorf("%s: the cluster is stopped", name)
	}
	if err := action(); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (c *Cluster) startAPIServer(ctx context.Context) (err error) {
	if c.apiServer != nil {
		return nil
	}
	cmd := exec.Command(c.server.Path, c.apiServerFlags()...)
	// Inherited proxy settings and feature switches would change the server.
	cmd.Env = []string{}
	c.apiServer, err = launch(ctx, cmd, c.path("kube-apiserver.log"), c.apiServerReady)
	return err
}

func (c *Cluster) stopAPIServer() {
	if c.apiServer != nil {
		c.apiServer.kill()
		c.apiServer = nil
	}
}

func (c *Cluster) apiServerURL() string { return "https://" + c.apiPort.address() }

func (c *Cluster) apiServerFlags() []string {
	flags := []string{
		"--etcd-servers=" + c.etcdURL(),
		"--bind-address=" + loopback,
		"--secure-port=" + strconv.Itoa(c.apiPort.number),
		"--advertise-address=" + loopback,
		// The reconciler refuses to publish a loopback address.
		"--endpoint-reconciler-type=none",
		"--tls-cert-file=" + c.path(serverCertFile),
		"--tls-private-key-file=" + c.path(serverKeyFile),
		"--client-ca-file=" + c.path(caFile),
		"--authorization-mode=RBAC",
		"--service-account-key-file=" + c.path(serverKeyFile),
		"--service-account-signing-key-file=" + c.path(serverKeyFile),
		"--service-account-issuer=" + c.apiServerURL(),
		// Cluster IPs are only ever stored. A /16 has room for load tests.
		"--service-cluster-ip-range=10.96.0.0/16",
		// With no controller to make default accounts, it would refuse all Pods.
		"--disable-admission-plugins=ServiceAccount",
	}
	if c.nodePortRange != "" {
		flags = append(flags, "--service-node-port-range="+c.nodePortRange)
	}
	if c.server.Minor < 20 {
		// These releases also listen on port 8080, without authentication.
		flags = append(flags, "--insecure-port=0")
	}
	return append(flags, c.extraFlags...)
}

// apiServerReady also waits for the built-in namespaces, which the server
// creates in the background.
func (c *Cluster) apiServerReady(ctx context.Context) error {
	health := "/readyz"
	if c.server.Minor < 16 {
		health = "/healthz"
	}
	// A server that is starting asks for retries a second apart.
	probe := c.client.CoreV1().RESTClient().Get().AbsPath(health).MaxRetries(0)
	if err := probe.Do(ctx).Error(); err != nil {
		return err
	}
	for _, name := range []string{metav1.NamespaceSystem, metav1.NamespaceDefault} {
		if _, err := c.client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
	}
	return nil
}
