package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/status"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/source/watch"
	"github.com/edgesync/edgesync/store"
)

// source is a cluster or a folder of manifests.
type source interface {
	Run(ctx context.Context) error
	Recheck()
	Flush(ctx context.Context) error
	CatchUp(ctx context.Context, object events.Ref) (exists bool, err error)
	ServicesWithNodePorts(ctx context.Context, ports []int) ([]events.Object, error)
	View() (fresh bool, reason string)
	KeyPair(ctx context.Context, secret events.Ref, digest string) ([]byte, error)
}

func (d *daemon) wireSource(ctx context.Context) error {
	if err := d.reviewScope(); err != nil {
		return err
	}
	o := &d.options
	cursors, err := d.journal.Cursors()
	if err != nil {
		return err
	}
	config := watch.Config{
		Logged:  journal.Ask(d.journal, (*projector.State).Objects),
		Cursors: cursors,
		Append:  func(cursors events.Cursors, batch []events.Event) error { return d.appendObjects(ctx, cursors, batch) },
		OnView:  d.viewChanged,
		NodePortInUse: func(port int) bool {
			return d.board.Expects(port) || journal.Ask(d.journal, func(s *projector.State) bool { return s.NodePortInUse(port) })
		},
		Scope:          o.Settings.Scope,
		DefaultBackend: o.Settings.DefaultBackend.Service,
		Secrets:        o.Settings.SecretStore,
		Resync:         o.Resync,
		Log:            d.log,
	}
	if o.Manifests != "" {
		if _, err := os.ReadDir(o.Manifests); err != nil {
			return fmt.Errorf("--manifests must name a folder: %w", err)
		}
		d.source = watch.NewFolder(o.Manifests, config)
		return nil
	}

	if d.cluster, err = d.connect(); err != nil {
		return err
	}
	if o.Settings.CompanionServices {
		config.Review = newRightsReview(d).review
	}
	cluster := watch.NewCluster(d.cluster, config)
	d.source = cluster
	d.reporter = status.New(d.cluster, cluster, status.Config{
		Status: d.status, Finalizers: o.Finalizers, Component: "edgesync", Host: o.Identity, Class: o.Settings.Scope.IngressClass, Log: d.log,
	})
	return nil
}

func (d *daemon) appendObjects(ctx context.Context, cursors events.Cursors, batch []events.Event) (err error) {
	// An API server that comes back may be another cluster's, and a list of it
	// would read as the deletion of everything.
	if d.cluster != nil && slices.ContainsFunc(batch, func(e events.Event) bool { return e.Via == events.ViaList }) {
		err = d.checkCluster(ctx)
	}
	if err == nil {
		held := journal.Ask(d.journal, func(s *projector.State) []events.Ref { return d.options.RemovalLimit.exceeded(s, batch) })
		if len(held) > 0 {
			batch = append(slices.Clip(batch), events.Event{Type: events.RemovalsHeld, Owners: held})
		}
		if _, err = d.journal.Append(cursors, batch...); err == nil && len(held) > 0 {
			d.log.Error().Int("objects", len(held)).Msg(`a list lacks most objects, so their removal is held; if that is meant, run "edgesync approve"`)
		}
	}
	if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrOtherCluster) {
		d.fail(err)
	}
	return err
}

func (d *daemon) checkCluster(ctx context.Context) (err error) {
	cluster := store.Cluster{Name: d.options.Settings.Cluster}
	if d.cluster != nil {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		if cluster.UID, err = d.cluster.ClusterUID(ctx); err != nil {
			return err
		}
	}
	return d.journal.Bind(cluster)
}

// bind waits for the API server, and checks that it is the store's.
func (d *daemon) bind(ctx context.Context) error {
	retry := backoff.NewExponentialBackOff(backoff.WithMaxInterval(3*time.Second), backoff.WithMaxElapsedTime(0))
	defer d.bindError.Store(nil)
	return backoff.RetryNotify(func() error {
		err := d.checkCluster(ctx)
		if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrOtherCluster) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(retry, ctx), func(err error, pause time.Duration) {
		d.bindError.Store(&err)
		d.disownView()
		d.log.Warn().Err(err).Dur("retry", pause).Msg("cannot identify the cluster")
	})
}

// disownView records the start early if the last run was killed with a fresh
// view. Readers would take that view for this run's.
func (d *daemon) disownView() {
	if !journal.Ask(d.journal, func(s *projector.State) bool { return s.Seq() > 0 && s.Daemon().Stale == "" }) {
		return
	}
	if _, err := d.journal.Append(nil, events.Event{Type: events.DaemonStarted, Version: d.options.Version}); err != nil {
		d.log.Error().Err(err).Msg("cannot record the start")
	}
}

func (d *daemon) viewChanged(fresh bool, reason string) {
	e := events.Event{Type: events.ViewSynced}
	if !fresh {
		d.gate.setFresh(false)
		e = events.Event{Type: events.ViewLost, Reason: reason}
	}
	d.recordView(&e)
	if fresh {
		d.gate.setFresh(true)
		d.log.Info().Msg("view is fresh")
	}
}

// notReady says why the store fails or the view is not fresh, or returns "".
func (d *daemon) notReady() string {
	if err := d.storeFailing(); err != nil {
		return err.Error()
	}
	if d.gate.fresh() {
		return ""
	}
	if err := d.bindError.Load(); err != nil {
		return (*err).Error()
	}
	_, reason := d.source.View()
	return cmp.Or(reason, "the objects have not been listed yet")
}
