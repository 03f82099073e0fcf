package sync

import (
	"context"
	"errors"
	gosync "sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/system/wait"
	"github.com/edgesync/edgesync/store"
)

// Config holds a Syncer's parts and timing. Store, Client and Planner are required.
type Config struct {
	Store   *store.Store
	Client  *edgelbclient.Client
	Planner Planner
	// Permit says what may be done now. Without it, everything may.
	Permit func() Permit
	// Resync is the time between two listings of all pools, which repair drift.
	// The default is two minutes.
	Resync time.Duration
	// MinWriteInterval is the least time between two writes to one pool. What
	// changes meanwhile goes into one write.
	MinWriteInterval time.Duration

	// Others, if set, has every other pool of Edge-LB recorded at each listing, and
	// never written. Like the Planner, it must follow the store.
	Others func(apiVersion string) Others

	// OnAttempt is told how each cycle of a pool went.
	OnAttempt func(pool string, took time.Duration, err error)
	// OnBackOff is told the pause before a pool is tried again, and 0 once it
	// no longer fails.
	OnBackOff func(pool string, pause time.Duration)
	// OnLive is given each live version, redacted, once the log has it. That is
	// nil for an absent pool, and must not be modified.
	OnLive func(pool string, seq events.Seq, version *edgelbclient.Pool)
	// OnListed is told true once every pool has been read into the log, and false
	// at each Reset. It must not call Reset.
	OnListed func(listed bool)

	Log zerolog.Logger
}

// Syncer runs the pools' loops. Its methods are safe for concurrent use.
type Syncer struct {
	config  Config
	refresh chan struct{}
	slots   chan struct{}
	others  *othersRecorder
	// listed says that the first listing of this epoch is in the log.
	listed atomic.Bool
	// listedMu orders the changes of listed with the calls of OnListed.
	listedMu gosync.Mutex

	mu             gosync.Mutex
	loops          map[string]*loop
	lastRetirement time.Time
	// epoch lasts until the next Reset.
	epoch    context.Context
	endEpoch context.CancelFunc
	// spawn is nil unless Run is running.
	spawn func(*loop)
}

const defaultResync = 2 * time.Minute

// New returns a Syncer that does nothing until Run.
func New(config Config) *Syncer {
	if config.Resync <= 0 {
		config.Resync = defaultResync
	}
	if config.Permit == nil {
		config.Permit = func() Permit { return Write }
	}
	if config.OnListed == nil {
		config.OnListed = func(bool) {}
	}
	s := &Syncer{
		config:  config,
		refresh: make(chan struct{}, 1),
		slots:   make(chan struct{}, concurrentWrites),
		loops:   map[string]*loop{},
	}
	s.others = newOthersRecorder(s)
	s.epoch, s.endEpoch = context.WithCancel(context.Background())
	return s
}

// Run works until ctx ends, and then returns nil. It outlasts every failure but
// a damaged store. Call it once.
func (s *Syncer) Run(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	var running gosync.WaitGroup
	s.mu.Lock()
	s.spawn = func(l *loop) { running.Go(func() { l.run(ctx, stop) }) }
	s.mu.Unlock()

	running.Go(func() { s.others.run(ctx, stop) })
	stop(s.listUntilDone(ctx))

	s.mu.Lock()
	s.spawn = nil
	s.mu.Unlock()
	running.Wait()
	if err := context.Cause(ctx); errors.Is(err, store.ErrDamaged) {
		return err
	}
	return nil
}

// Wake says that what some pools should be may have changed. It never blocks.
func (s *Syncer) Wake(pools ...string) {
	if !s.listed.Load() {
		return // the first listing wakes every pool
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range pools {
		if l := s.loopLocked(name); l != nil {
			wait.Signal(l.wake)
		}
	}
}

// Refresh says that the Permit has changed, and has all pools listed and
// planned again. It never blocks.
func (s *Syncer) Refresh() { wait.Signal(s.refresh) }

// Reset says that someone else may have been writing the pools. As after a
// start, none is planned until all have been listed afresh, and each
// [PoolPlanner] is reset. A cycle that is under way sends nothing more.
func (s *Syncer) Reset() {
	s.listedMu.Lock()
	defer s.listedMu.Unlock()
	s.config.OnListed(false)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endEpoch()
	s.epoch, s.endEpoch = context.WithCancel(context.Background())
	s.listed.Store(false)
	s.Refresh()
}

func (s *Syncer) currentEpoch() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.epoch
}

// loopLocked starts a pool's loop if it has none. It returns nil after Run.
func (s *Syncer) loopLocked(name string) *loop {
	if s.loops[name] == nil && s.spawn != nil {
		s.loops[name] = newLoop(s, name)
		s.spawn(s.loops[name])
	}
	return s.loops[name]
}

const (
	// maxBackOff bounds a pause, jitter included.
	maxBackOff = 10 * time.Second
	jitter     = 0.25
	// failuresBeforeAlarm keeps a hiccup from raising an Event on every owner.
	failuresBeforeAlarm = 3
)

func newBackOff() *backoff.ExponentialBackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(250*time.Millisecond),
		backoff.WithMultiplier(2),
		backoff.WithRandomizationFactor(jitter),
		backoff.WithMaxInterval(time.Duration(float64(maxBackOff)/(1+jitter))),
		backoff.WithMaxElapsedTime(0),
	)
}

// Edge-LB takes one write at a time, and fails those that wait 10 seconds for
// their turn. Queueing here instead also keeps each read close to its write. A
// slot is given up after slotTerm, so that pools which hang hold nobody up.
const (
	concurrentWrites = 4
	slotTerm         = time.Second
)

func (s *Syncer) takeSlot(ctx context.Context) (release func(), err error) {
	select {
	case s.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	free := gosync.OnceFunc(func() { <-s.slots })
	timer := time.AfterFunc(slotTerm, free)
	return func() { timer.Stop(); free() }, nil
}
