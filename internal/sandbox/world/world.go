// Package world puts the sandbox together around a built edgesync: a stand-in
// Edge-LB, a node whose ports follow the Services, a cluster or a folder of
// manifests, and on request a stand-in DC/OS. All of it is on loopback.
package world

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/edgesync/edgesync/internal/sandbox/cluster"
	"github.com/edgesync/edgesync/internal/sandbox/dcos"
	"github.com/edgesync/edgesync/internal/sandbox/nodes"
	"github.com/edgesync/edgesync/internal/sandbox/standin"
)

// DefaultFramework is the cluster's framework name unless Options gives one.
const DefaultFramework = "dev/kubernetes01"

// Options says what a World is made of. Only Binary is required.
type Options struct {
	// Binary is the path of edgesync.
	Binary string
	// DaemonBinary, if set, is the one for "edgesync run".
	DaemonBinary string
	// Cluster stays the caller's to stop. Without one, objects are kept in a
	// folder of manifests.
	Cluster *cluster.Cluster
	// Framework is the Mesos framework name of the Kubernetes cluster.
	Framework string
	// Nodes is how many the cluster has, and at least 1.
	Nodes int
	// EdgeLB configures the stand-in. The World sets Dir, adds its nodes to
	// Tasks and, with DCOS, sets Secrets.
	EdgeLB standin.Options
	// DCOS adds a master, and gives the daemon a service account on it.
	DCOS bool
	// AdminRouter implies DCOS, and has the daemon reach Edge-LB through it.
	AdminRouter bool
}

// World is a running sandbox. Its methods are safe for concurrent use.
type World struct {
	// Env has further variables for the daemons and commands that start from now on.
	Env []string

	EdgeLB *standin.Server
	// Node is the first of Nodes, which all have the same ports open.
	Node  *nodes.Node
	Nodes []*nodes.Node
	// DCOS is nil unless it was asked for.
	DCOS *dcos.Server
	// Cluster is nil in a World of manifests.
	Cluster *cluster.Cluster

	opts      Options
	dir       string
	folder    *folder // nil with a Cluster
	stop      context.CancelFunc
	following sync.WaitGroup

	mu      sync.Mutex
	daemons []*Daemon
	nodeErr error
}

// Start returns a World in which edgesync is not running yet.
func Start(opts Options) (*World, error) {
	opts.Framework = cmp.Or(opts.Framework, DefaultFramework)
	ctx, stop := context.WithCancel(context.Background())
	w := &World{Cluster: opts.Cluster, opts: opts, stop: stop}
	if err := w.start(ctx); err != nil {
		w.Close()
		return nil, fmt.Errorf("start the sandbox: %w", err)
	}
	return w, nil
}

func (w *World) start(ctx context.Context) (err error) {
	// The name is short because a Unix socket's path has to fit 104 bytes.
	if w.dir, err = os.MkdirTemp("", "edgesync-"); err != nil {
		return err
	}
	tasks, err := w.startNodes()
	if err != nil {
		return err
	}
	edge := w.opts.EdgeLB
	edge.Dir = w.dir
	edge.Tasks = slices.Concat(tasks, edge.Tasks)
	if w.opts.DCOS || w.opts.AdminRouter {
		if err := w.startDCOS(); err != nil {
			return err
		}
		edge.Secrets = w.DCOS.DeliverSecret
	}
	if w.EdgeLB, err = standin.Start(edge); err != nil {
		return err
	}
	if w.DCOS != nil {
		if err := w.DCOS.SetEdgeLB(w.EdgeLB.URL()); err != nil {
			return err
		}
	}

	if w.Cluster != nil {
		w.following.Go(func() { w.Cluster.NodePorts(ctx, w.setNodePorts) })
		return nil
	}
	if w.folder, err = newFolder(w.Path("manifests"), w.setNodePorts); err != nil {
		return err
	}
	w.following.Go(func() { w.folder.follow(ctx) })
	return nil
}

const (
	caFile      = "dcos-ca.pem"
	accountFile = "service-account.json"
)

func (w *World) startDCOS() (err error) {
	if w.DCOS, err = dcos.Start(dcos.Options{}); err != nil {
		return err
	}
	account, err := w.DCOS.NewAccount("edgesync")
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(w.Path(caFile), w.DCOS.CAPEM(), 0o600),
		os.WriteFile(w.Path(accountFile), account, 0o600),
	)
}

// Path returns the path of a name in the World's folder, which Close removes.
func (w *World) Path(name string) string { return filepath.Join(w.dir, name) }

// DataDir returns the daemon's data folder.
func (w *World) DataDir() string { return w.Path("data") }

// Manifests returns the folder of manifests, or "" in a World with a Cluster.
// Node ports also follow the files that others put there.
func (w *World) Manifests() string {
	if w.folder == nil {
		return ""
	}
	return w.folder.dir
}

// Apply creates or replaces the objects of a manifest, in order. In a folder,
// each gets a file of its own, and a Service gets the node ports that an API
// server would allocate.
func (w *World) Apply(ctx context.Context, manifest string) error {
	if w.folder != nil {
		return w.folder.apply(manifest)
	}
	return w.Cluster.Apply(ctx, manifest)
}

// Delete deletes the objects of a manifest. One that is absent is no error.
func (w *World) Delete(ctx context.Context, manifest string) error {
	if w.folder != nil {
		return w.folder.delete(manifest)
	}
	return w.Cluster.Delete(ctx, manifest)
}

// Close kills the daemons, stops everything but the Cluster, and removes the
// World's folder. It may be called again.
func (w *World) Close() {
	for _, d := range w.Daemons() {
		d.Kill()
	}
	w.stop()
	w.following.Wait()
	if w.EdgeLB != nil {
		w.EdgeLB.Close()
	}
	if w.DCOS != nil {
		w.DCOS.Close()
	}
	for _, node := range w.Nodes {
		node.Close()
	}
	if w.dir != "" {
		os.RemoveAll(w.dir)
	}
}

// Await calls check until it returns nil. If ctx ends first, the error has the
// last thing that check said.
func Await(ctx context.Context, check func() error) error {
	const shortest, longest = 20 * time.Millisecond, 250 * time.Millisecond
	var last error
	for pause := shortest; ; pause = min(pause*3/2, longest) {
		began := time.Now()
		err := check()
		if err == nil {
			return nil
		}
		// A check that ctx cut short says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), last)
		// A costly check must leave the machine to what it waits for.
		case <-time.After(max(pause, min(time.Since(began), time.Second))):
		}
	}
}
