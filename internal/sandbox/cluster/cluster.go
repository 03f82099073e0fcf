// Package cluster runs a real etcd and kube-apiserver on loopback, for tests
// and the demo. There are no nodes and no controllers: objects are validated,
// stored and watched, and node ports are allocated, but nothing acts on them.
package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/edgesync/edgesync/internal/sandbox/tools"
)

// Options says which cluster to start. The zero value is valid.
type Options struct {
	// Version is a Kubernetes version such as "1.17". Empty takes the newest
	// that is installed.
	Version string
	// Dir holds the data, credentials and logs, and outlives the cluster: a
	// later one in the same folder has the same objects. Empty takes a
	// temporary folder that Stop removes.
	Dir string
	// NodePortRange has the form "30000-32767", which is also the default.
	NodePortRange string
	// APIServerFlags are added to the API server's.
	APIServerFlags []string
}

// Cluster is a running control plane. Its methods may be called concurrently.
type Cluster struct {
	dir           string
	temporary     bool
	etcdPath      string
	server        tools.APIServer
	nodePortRange string
	extraFlags    []string

	etcdPort, peerPort, apiPort *port

	ca      *authority
	config  *rest.Config
	client  *Client
	dynamic dynamic.Interface

	mu        sync.Mutex
	etcd      *process // nil while it is down
	apiServer *process // nil while it is down
	stopped   bool
}

// Start returns a cluster that is ready for requests. ctx bounds the start
// alone: the cluster runs until Stop or, on Linux, until this process ends,
// however it ends. If a program is not installed, the error wraps
// tools.ErrMissing.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	c := &Cluster{nodePortRange: opts.NodePortRange, extraFlags: opts.APIServerFlags}
	if err := c.start(ctx, opts); err != nil {
		c.Stop()
		return nil, fmt.Errorf("start cluster: %w", err)
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, opts Options) (err error) {
	if c.server, err = tools.FindAPIServer(opts.Version); err != nil {
		return err
	}
	if c.etcdPath, err = tools.Find(tools.Etcd); err != nil {
		return err
	}
	if err := c.makeDir(opts.Dir); err != nil {
		return err
	}
	for _, p := range []**port{&c.etcdPort, &c.peerPort, &c.apiPort} {
		if *p, err = reservePort(); err != nil {
			return err
		}
	}
	if err := c.writeServerCredentials(); err != nil {
		return err
	}
	if err := c.connect(); err != nil {
		return err
	}
	if err := c.startEtcd(ctx); err != nil {
		return err
	}
	return c.startAPIServer(ctx)
}

func (c *Cluster) makeDir(dir string) (err error) {
	if dir == "" {
		if dir, err = os.MkdirTemp("", "edgesync-cluster-"); err != nil {
			return err
		}
		c.temporary = true
	}
	if c.dir, err = filepath.Abs(dir); err != nil {
		return err
	}
	return os.MkdirAll(c.dir, 0o700)
}

// Stop ends the cluster's processes and waits for them. Further calls do
// nothing.
func (c *Cluster) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return
	}
	c.stopped = true
	c.stopAPIServer()
	c.stopEtcd()
	for _, p := range []*port{c.etcdPort, c.peerPort, c.apiPort} {
		if p != nil {
			p.release()
		}
	}
	if c.temporary {
		os.RemoveAll(c.dir)
	}
}

// Version returns the API server's version in the form "1.34".
func (c *Cluster) Version() string { return c.server.Version() }

// Kubeconfig returns the path of an administrator's kubeconfig.
func (c *Cluster) Kubeconfig() string { return c.path("kubeconfig") }

// RESTConfig returns a copy of the administrator's client configuration, which
// has no rate limit.
func (c *Cluster) RESTConfig() *rest.Config { return rest.CopyConfig(c.config) }

// Client returns an administrator's client without a rate limit. It stays
// valid across restarts of the API server.
func (c *Cluster) Client() *Client { return c.client }

func (c *Cluster) path(name string) string { return filepath.Join(c.dir, name) }
