// Package watch turns a Kubernetes cluster, or a folder of manifests, into
// events.
//
// A source keeps a compact copy of every object, decides which of them bear on
// routing, and appends the difference between those and what is in the log. It
// also says when its view is fresh, that is, when the log can be trusted to
// mirror the world.
package watch

import (
	"context"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/source/kube"
	"github.com/edgesync/edgesync/internal/system/wait"
)

const defaultResync = 2 * time.Minute

// Config connects a source to the log. Its functions, but for Review, are called
// one at a time, from the goroutine that calls Run, and may call any method of
// the source but Run.
type Config struct {
	// Logged has the objects that the log has now, and Cursors the cursors
	// that were stored with them.
	Logged  []events.Object
	Cursors events.Cursors
	// Append stores events and the cursors of all kinds, durably and in one
	// transaction. It is never called without events. After an error it is
	// called again with the same ones.
	Append func(events.Cursors, []events.Event) error
	// OnView, if set, is told whenever the view turns fresh or stale. The view
	// starts stale.
	OnView func(fresh bool, reason string)
	// Scope says which objects are ours.
	Scope events.Scope
	// DefaultBackend is the Service that serves unmatched requests, if any.
	DefaultBackend events.Ref
	// DefaultCertificate is the Secret of that setting, if any.
	DefaultCertificate events.Ref
	// Secrets says whether to look at Secrets at all.
	Secrets bool
	// StatefulSets says the same of StatefulSets.
	StatefulSets bool
	// Review, if set, is called before each list of a cluster, periodic ones too,
	// and overrides StatefulSets. Its calls and those of Record never overlap.
	Review func(context.Context) Access
	// NodePortInUse, if set, reports whether a pool sends to a node port. Call
	// Recheck when its answers change.
	NodePortInUse func(port int) bool
	// PinnedServices, if set, returns the Services that pins send to. The same goes
	// for it.
	PinnedServices func() []events.Ref
	// Resync is the time between two full reads. It defaults to two minutes.
	Resync time.Duration
	Log    zerolog.Logger
}

// Access is what Config.Review has found of the daemon's rights.
type Access struct {
	StatefulSets bool
	// Record logs the settings that follow from it. If they rely on StatefulSets
	// it is called once the log has those, and otherwise before the log loses them.
	Record func() error
}

// source is what a cluster and a folder have in common: the cache, the batch
// that is on its way into the log, and the state of the view.
type source struct {
	config  Config
	cache   *cache
	recheck chan struct{}
	// queries brings other goroutines' reads of the cache. They are kept in
	// waiting until the next flush.
	queries chan query
	waiting []query
	// stale says why the view is stale, and is nil while the view is fresh.
	stale atomic.Pointer[string]

	// staged is the batch that is not yet durable.
	staged        []events.Event
	stagedCursors events.Cursors
}

func (s *source) init(config Config) {
	s.cache = newCache(config)
	config.Logged = nil
	if config.Resync <= 0 {
		config.Resync = defaultResync
	}
	s.config = config
	s.recheck = make(chan struct{}, 1)
	s.queries = make(chan query)
	s.stale.Store(new("the first list is not yet in the log"))
}

// Recheck says that the answers of NodePortInUse have changed. It never blocks.
func (s *source) Recheck() { wait.Signal(s.recheck) }

// View reports whether the view is fresh, and if not, the latest reason. Unlike
// OnView, it tells why a view has never been fresh.
func (s *source) View() (fresh bool, reason string) {
	if reason := s.stale.Load(); reason != nil {
		return false, *reason
	}
	return true, ""
}

// stage adds the cache's differences to the next batch. The cursors must
// cover exactly the changes that the cache has been given.
func (s *source) stage(cursors events.Cursors) {
	s.staged = append(s.staged, s.cache.diff()...)
	if len(s.staged) > 0 {
		s.stagedCursors = maps.Clone(cursors)
	}
}

// flush appends the staged batch, and keeps it if that fails.
func (s *source) flush() error {
	if len(s.staged) == 0 {
		return nil
	}
	if err := s.config.Append(s.stagedCursors, s.staged); err != nil {
		return fmt.Errorf("append to the log: %w", err)
	}
	s.staged, s.stagedCursors = nil, nil
	return nil
}

func (s *source) turnFresh() {
	if s.stale.Swap(nil) != nil && s.config.OnView != nil {
		s.config.OnView(true, "")
	}
}

func (s *source) turnStale(cause error) {
	reason := cause.Error()
	before := s.stale.Swap(&reason)
	if before == nil && s.config.OnView != nil {
		s.config.OnView(false, reason)
	}
	if before == nil || *before != reason {
		s.config.Log.Warn().Err(cause).Msg("view is stale; pools are left alone until a fresh list")
	}
}

// run calls follow, which lists and then follows changes until it fails, again
// and again until ctx ends.
func (s *source) run(ctx context.Context, follow func(context.Context) error) {
	// After an attempt that lasted this long, the back-off starts over.
	const steady = 10 * time.Second
	pauses := backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(50*time.Millisecond),
		backoff.WithMultiplier(2),
		backoff.WithMaxInterval(3*time.Second),
		backoff.WithMaxElapsedTime(0),
	)
	for {
		began := time.Now()
		err := s.flush()
		if err == nil {
			err = follow(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		s.turnStale(err)
		if time.Since(began) > steady {
			pauses.Reset()
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(max(pauses.NextBackOff(), kube.RetryAfter(err))):
		}
	}
}
