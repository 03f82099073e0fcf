// Package ingest brings the objects of a cluster, or of a folder of manifests,
// into the log, and tells the gate whether the log mirrors them.
package ingest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/source/watch"
	"github.com/edgesync/edgesync/store"
)

// Config holds an Ingester's parts.
type Config struct {
	Journal *journal.Journal
	Gate    *gate.Gate
	// RecordOnly says that there is no source. Otherwise that is Cluster or, if
	// Cluster is nil, the folder Manifests.
	RecordOnly bool
	Cluster    *kube.Client
	Manifests  string
	// Settings are those that are asked for. The log has CompanionServices on
	// only while the rights allow it.
	Settings     events.Settings
	RemovalLimit projector.RemovalLimit
	Resync       time.Duration
	DryRun       bool
	// Version is that of this program.
	Version string
	// Fail stops the daemon, for a fault that trying again cannot mend.
	Fail func(error)
	Log  zerolog.Logger
}

// Source is a cluster or a folder of manifests.
type Source interface {
	Run(ctx context.Context) error
	Recheck()
	Flush(ctx context.Context) error
	CatchUp(ctx context.Context, object events.Ref) (exists bool, err error)
	ServicesWithNodePorts(ctx context.Context, ports []int, named ...events.Ref) ([]events.Object, error)
	View() (fresh bool, reason string)
	KeyPair(ctx context.Context, secret events.Ref, digest string) ([]byte, error)
}

// Ingester is a Source that is connected to the log. It is safe for concurrent use.
type Ingester struct {
	Source
	// Watch is the Source if that is a cluster, and nil otherwise.
	Watch *watch.Cluster

	config Config
	// bindError is why the cluster has not been identified yet.
	bindError atomic.Pointer[error]
	// expected are the sorted node ports of a pin that is on its way into the log.
	expected atomic.Pointer[[]int]
}

// New returns an Ingester that sends no request until Begin. Its appends end
// with ctx.
func New(ctx context.Context, config Config) (*Ingester, error) {
	in := &Ingester{config: config}
	in.ExpectNodePorts(nil)
	if err := in.reviewScope(); err != nil {
		return nil, err
	}
	cursors, err := config.Journal.Cursors()
	if err != nil {
		return nil, err
	}
	source := watch.Config{
		Logged:             journal.Ask(config.Journal, (*projector.State).Objects),
		Cursors:            cursors,
		Append:             func(cursors events.Cursors, batch []events.Event) error { return in.append(ctx, cursors, batch) },
		OnView:             config.Gate.SetView,
		NodePortInUse:      in.nodePortInUse,
		PinnedServices:     func() []events.Ref { return journal.Ask(config.Journal, (*projector.State).PinnedServices) },
		Scope:              config.Settings.Scope,
		DefaultBackend:     config.Settings.DefaultBackend.Service,
		DefaultCertificate: config.Settings.DefaultCertificate,
		Secrets:            config.Settings.SecretStore,
		Resync:             config.Resync,
		Log:                config.Log,
	}
	switch {
	case config.RecordOnly:
		in.Source = noSource{config.Gate}
	case config.Cluster == nil:
		if _, err := os.ReadDir(config.Manifests); err != nil {
			return nil, fmt.Errorf("--manifests must name a folder: %w", err)
		}
		in.Source = watch.NewFolder(config.Manifests, source)
	default:
		if config.Settings.CompanionServices {
			source.Review = newRightsReview(config).review
		}
		in.Watch = watch.NewCluster(config.Cluster, source)
		in.Source = in.Watch
	}
	config.Journal.Subscribe(in.recheckNodePorts)
	return in, nil
}

// recheckNodePorts has the source look again at which Services the pools send to.
func (in *Ingester) recheckNodePorts(batch []events.Event, _ projector.Changes) {
	for i := range batch {
		live := batch[i].Live
		entriesChanged := live != nil && len(live.Holdings.Set)+len(live.Holdings.Dropped) > 0
		if entriesChanged || batch[i].Decision != nil {
			in.Recheck()
		}
	}
}

// ExpectNodePorts counts these as in use until the next call, so that a Flush
// logs the Services that have them.
func (in *Ingester) ExpectNodePorts(ports []int) {
	in.expected.Store(new(slices.Sorted(slices.Values(ports))))
}

func (in *Ingester) nodePortInUse(port int) bool {
	if _, expected := slices.BinarySearch(*in.expected.Load(), port); expected {
		return true
	}
	return journal.Ask(in.config.Journal, func(s *projector.State) bool { return s.NodePortInUse(port) })
}

func (in *Ingester) append(ctx context.Context, cursors events.Cursors, batch []events.Event) (err error) {
	defer func() {
		if isFatal(err) {
			in.config.Fail(err)
		}
	}()
	// An API server that comes back may be another cluster's, and a list of it
	// would read as the deletion of everything.
	isList := slices.ContainsFunc(batch, func(e events.Event) bool { return e.Via == events.ViaList })
	if isList && in.config.Cluster != nil {
		if err := in.checkCluster(ctx); err != nil {
			return err
		}
	}
	held := journal.Ask(in.config.Journal, func(s *projector.State) []events.Ref { return in.config.RemovalLimit.Exceeded(s, batch) })
	if len(held) > 0 {
		batch = append(slices.Clip(batch), events.Event{Type: events.RemovalsHeld, Owners: held})
	}
	if _, err := in.config.Journal.Append(cursors, batch...); err != nil {
		return err
	}
	if len(held) > 0 {
		in.config.Log.Error().Int("objects", len(held)).Msg(`a list lacks most objects, so their removal is held; if that is meant, run "edgesync approve"`)
	}
	return nil
}

func isFatal(err error) bool {
	return errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrOtherCluster)
}

// Ours reports whether an object is this daemon's to serve.
func (in *Ingester) Ours(obj events.Object) bool {
	if in.Watch != nil {
		return in.Watch.Ours(obj)
	}
	return obj.Class == nil && len(kinds.Select([]events.Object{obj}, events.Settings{Scope: in.config.Settings.Scope}, nil)) > 0
}

// NotReady says why the store fails or the view is not fresh, or returns "".
func (in *Ingester) NotReady() string {
	if err := in.config.Gate.StoreFault(); err != nil {
		return err.Error()
	}
	if in.config.Gate.State().Fresh {
		return ""
	}
	if err := in.bindError.Load(); err != nil {
		return (*err).Error()
	}
	_, reason := in.View()
	return cmp.Or(reason, "the objects have not been listed yet")
}
