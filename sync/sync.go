package sync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	gosync "sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/backstage/synchooks"
	"github.com/edgesync/edgesync/internal/system/wait"
	"github.com/edgesync/edgesync/store"
)

// A Planner knows what the pools should be. It must follow the store, so that
// its answers reflect every event whose Append has returned. Its methods are
// called concurrently, but not for one pool.
type Planner interface {
	// Permit says what may be done now.
	Permit() Permit
	// Pools lists the pools that need a loop, and Knows is true of just those.
	Pools() []string
	Knows(pool string) bool
	// Claims reports whether a pool that is not known holds something of ours.
	Claims(live *edgelbclient.Pool) bool
	// Holdings describes a version of a pool, nil if it is absent, for the log.
	Holdings(pool string, version *edgelbclient.Pool) events.Holdings
	// Recorded returns what the log last said of a pool.
	Recorded(pool string) (failing string, addresses []events.FrontendAddresses)
	// Plan says what to do with a pool, which is absent if live is nil.
	Plan(pool string, live *edgelbclient.Pool) Step
}

// Permit is how far a Syncer may go.
type Permit int

const (
	// Nothing is for a view of the cluster that may be stale.
	Nothing Permit = iota
	// Observe reads, records and plans, but does not write.
	Observe
	// Write does everything.
	Write
)

// Step is what to do with a pool next.
type Step struct {
	// Prepare, if set, is work that has to come first. The rest of the Step is
	// then ignored, and the pool is read and planned again.
	Prepare func(context.Context) error

	// Intent has no Action if the pool is in step, and never a Document.
	Intent events.Intent
	Next   *edgelbclient.Pool
	// Withhold keeps the write from being sent, whatever the Permit.
	Withhold bool
	// Settled, if set, is told how the write ended, if that is known at once. If
	// it returns true the pool is planned again, and has not failed.
	Settled func(result events.Result, revision string, cause error) bool
	// Findings, if set, is recorded.
	Findings *events.Findings
	// Again, if positive, is when to plan again even if nothing changes.
	Again time.Duration
	// Reread, if set, says how soon to see whether someone has changed the pool, or
	// returns 0. It is asked again after each read that shows no change. Such a read
	// is not planned from, unless it is the last.
	Reread func() time.Duration
}

// Config holds a Syncer's parts and timing. Store, Client and Planner are required.
type Config struct {
	Store   *store.Store
	Client  *edgelbclient.Client
	Planner Planner
	// Resync is the time between two listings of all pools, which repair drift.
	// The default is two minutes.
	Resync time.Duration
	// MinWriteInterval is the least time between two writes to one pool. What
	// changes meanwhile goes into one write.
	MinWriteInterval time.Duration
	// OnAttempt, if set, is told how each attempt on a pool went.
	OnAttempt func(pool string, took time.Duration, err error)
	Log       zerolog.Logger
}

// Syncer runs the pools' loops. Its methods are safe for concurrent use.
type Syncer struct {
	config   Config
	hooks    synchooks.Hooks
	refresh  chan struct{}
	slots    chan struct{}
	surveyed atomic.Bool

	mu             gosync.Mutex
	loops          map[string]*loop
	lastRetirement time.Time
	// era lasts until the next Resurvey.
	era    context.Context
	endEra context.CancelFunc
	// spawn is nil unless Run is running.
	spawn func(*loop)
}

const defaultResync = 2 * time.Minute

// New returns a Syncer that does nothing until Run.
func New(config Config) *Syncer {
	if config.Resync <= 0 {
		config.Resync = defaultResync
	}
	s := &Syncer{
		hooks:   synchooks.Of(config.Planner),
		config:  config,
		refresh: make(chan struct{}, 1),
		slots:   make(chan struct{}, concurrentWrites),
		loops:   map[string]*loop{},
	}
	s.era, s.endEra = context.WithCancel(context.Background())
	return s
}

// Wake says that what some pools should be may have changed. It never blocks.
func (s *Syncer) Wake(pools ...string) {
	if !s.surveyed.Load() {
		return // the survey visits every pool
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

// Resurvey says that someone else may have been writing the pools. As after a
// start, none is planned until all have been listed afresh, and an attempt that
// is under way sends nothing more. It never blocks.
func (s *Syncer) Resurvey() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endEra()
	s.era, s.endEra = context.WithCancel(context.Background())
	s.surveyed.Store(false)
	s.Refresh()
}

func (s *Syncer) currentEra() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.era
}

func (s *Syncer) loopLocked(name string) *loop {
	if s.loops[name] == nil && s.spawn != nil {
		s.loops[name] = newLoop(s, name)
		s.spawn(s.loops[name])
	}
	return s.loops[name]
}

// stopGrace is how long a write in flight may take to end and be recorded.
const stopGrace = 5 * time.Second

// Run works until ctx ends, and then returns nil. It outlasts every failure but
// a damaged store. Call it once.
func (s *Syncer) Run(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	var running gosync.WaitGroup
	s.mu.Lock()
	s.spawn = func(l *loop) { running.Go(func() { l.run(ctx, stop) }) }
	s.mu.Unlock()

	stop(s.surveyUntilDone(ctx))

	s.mu.Lock()
	s.spawn = nil
	s.mu.Unlock()
	running.Wait()
	if err := context.Cause(ctx); errors.Is(err, store.ErrDamaged) {
		return err
	}
	return nil
}

func (s *Syncer) surveyUntilDone(ctx context.Context) error {
	retry := newBackOff()
	failures := 0
	var visited time.Time
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.refresh:
			visited = time.Time{}
		case <-timer.C:
		}
		if s.config.Planner.Permit() == Nothing {
			continue // until Refresh
		}
		err := s.survey(ctx)
		// Where only the listing fails, the loops can still read their pools.
		if s.surveyed.Load() && (err == nil || time.Since(visited) >= s.config.Resync) {
			visited = time.Now()
			s.visitAll()
		}
		switch {
		case err == nil:
			retry.Reset()
			failures = 0
			timer.Reset(s.config.Resync)
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, store.ErrDamaged):
			return err
		default:
			pause := retry.NextBackOff()
			timer.Reset(pause)
			s.config.Log.Warn().Err(err).Dur("retry", pause).Msg("cannot survey the pools")
			failures++
			if failures >= failuresBeforeAlarm && !s.surveyed.Load() {
				s.markAllFailing(err)
			}
		}
	}
}

// markAllFailing tells why nothing happens while no loop may start.
func (s *Syncer) markAllFailing(cause error) {
	var batch []events.Event
	for _, name := range s.config.Planner.Pools() {
		if failing, _ := s.config.Planner.Recorded(name); failing == "" {
			batch = append(batch, events.Event{Type: events.PoolFailing, Pool: name, Reason: cause.Error()})
		}
	}
	if _, err := s.config.Store.Append(nil, batch...); err != nil {
		s.config.Log.Error().Err(err).Msg("cannot record a failure")
	}
}

// survey lists the pools and records those of interest. No loop plans before
// the first survey is complete: an owner that names no pool belongs wherever
// its backends turn out to be.
func (s *Syncer) survey(ctx context.Context) error {
	s.mu.Lock()
	era := s.era
	opening := !s.surveyed.Load()
	loops := slices.Collect(maps.Values(s.loops))
	s.mu.Unlock()
	if opening {
		// No attempt begins now, so after this the listing is newer than every read.
		for _, l := range loops {
			l.awaitAttempt()
		}
	}
	began := time.Now()
	pools, err := s.config.Client.Pools(ctx)
	if err != nil {
		return fmt.Errorf("list pools: %w", err)
	}
	if s.hooks.OnList != nil {
		s.hooks.OnList(pools)
	}
	listed := make(map[string]*edgelbclient.Pool, len(pools))
	offer := func(name string) error {
		s.mu.Lock()
		l := s.loopLocked(name)
		s.mu.Unlock()
		if opening {
			return l.take(listed[name])
		}
		return l.offer(listed[name], began)
	}
	for _, pool := range pools {
		if s.config.Planner.Knows(pool.Name) || s.config.Planner.Claims(pool) {
			listed[pool.Name] = pool
			if err := offer(pool.Name); err != nil {
				return err
			}
		}
	}
	for _, name := range s.config.Planner.Pools() {
		if listed[name] == nil {
			if err := offer(name); err != nil {
				return err
			}
		}
	}

	s.mu.Lock()
	first := era.Err() == nil && !s.surveyed.Swap(true)
	s.mu.Unlock()
	if first && s.hooks.OnSurvey != nil {
		s.hooks.OnSurvey()
	}
	return nil
}

func (s *Syncer) visitAll() {
	known := s.config.Planner.Pools()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range known {
		s.loopLocked(name)
	}
	for _, l := range s.loops {
		wait.Signal(l.resync)
	}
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
