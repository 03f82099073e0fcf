package daemon

import (
	"context"
	"net/http"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/admin"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/store"
)

// Harness takes the place of a daemon's sockets, so that it can run under a fake
// clock. The zero value is the real machine.
type Harness struct {
	// Cluster stands for the kubeconfig.
	Cluster *rest.Config
	// Instances carries the requests to pools' stats ports.
	Instances http.RoundTripper
	// Serve stands for the Unix sockets. It is handed what commands reach through
	// those, which is theirs to use until it returns.
	Serve func(context.Context, *store.Store, admin.Daemon) error
	// Appended is told of each batch once that is durable, and before any other
	// can be. It must neither block nor append.
	Appended func([]events.Event)
}

func (d *daemon) connect() (*kube.Client, error) {
	if config := d.harness.Cluster; config != nil {
		return kube.NewClient(config)
	}
	return kube.ConnectReloading(d.options.Kubeconfig, "edgesync/"+d.options.Version, d.log)
}

// serveCommands answers commands until ctx ends.
func (d *daemon) serveCommands(ctx context.Context) error {
	if serve := d.harness.Serve; serve != nil {
		return serve(ctx, d.journal.Store, d.admin)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return d.journal.Serve(ctx) })
	group.Go(func() error { return admin.Serve(ctx, d.options.DataDir, d.admin) })
	return group.Wait()
}
