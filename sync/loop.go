package sync

import (
	"context"
	"errors"
	gosync "sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

// loop is the state of one pool, and decides when its cycle runs.
type loop struct {
	syncer *Syncer
	config *Config
	name   string
	log    zerolog.Logger
	// wake asks for a fresh read; resync is content with a listing.
	wake, resync chan struct{}
	addresses    *addresses

	// These belong to the goroutine of run.

	planner PoolPlanner
	reader  *edgelbclient.PoolReader
	// epoch is the Syncer's when the last cycle began.
	epoch     context.Context
	attempted bool
	// began is when the cycle began, not counting the wait for its turn.
	began     time.Time
	lastWrite time.Time
	// hadNoEffect says that the last write was accepted but did not show.
	hadNoEffect bool
	// withheld is the last write that was not permitted, to log it only once.
	withheld string
	rereads  rereads

	// mu is held for a cycle, and while a listing is recorded. It guards the rest.
	mu       gosync.Mutex
	recorder recorder
	// listed is the pool as the last listing had it, until a cycle uses it.
	listed *listedPool
	// lastCycle is when the last cycle ended. A listing that began before that
	// may be older than what the log has.
	lastCycle time.Time
	retired   bool
}

// listedPool is a pool in a listing, which is nil if the listing lacks it.
type listedPool struct{ pool *edgelbclient.Pool }

// newLoop is called with s.mu held.
func newLoop(s *Syncer, name string) *loop {
	log := s.config.Log.With().Str("pool", name).Logger()
	return &loop{
		syncer:    s,
		config:    &s.config,
		name:      name,
		log:       log,
		reader:    s.config.Client.PoolReader(name),
		wake:      make(chan struct{}, 1),
		resync:    make(chan struct{}, 1),
		addresses: newAddresses(&s.config, name, log),
		recorder:  recorder{config: &s.config, name: name, log: log, loading: &s.others.appending},
		// A loop of this name may just have deleted its pool and retired.
		lastCycle: s.lastRetirement,
	}
}

// run starts a cycle whenever one is due, until ctx ends or the pool is no longer
// needed.
func (l *loop) run(ctx context.Context, fail func(error)) {
	l.planner = l.config.Planner.ForPool(l.name)
	l.epoch = l.syncer.currentEpoch()
	ctx, cancel := context.WithCancel(ctx)
	var running gosync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { l.addresses.run(ctx) })

	retry := newBackOff()
	failures := 0
	var backOff time.Duration
	var due, reread <-chan time.Time
	for {
		wake, resync := l.wake, l.resync
		if backOff > 0 {
			wake, resync = nil, nil // churn must not cut the pause short
		}
		mayUseListing := false
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-due:
		case <-resync:
			mayUseListing = len(l.wake) == 0
			l.addresses.refresh()
		case <-reread:
			if l.isUnchanged(ctx) {
				reread = time.After(l.rereads.pause())
				continue
			}
		}

		again, err := l.attempt(ctx, mayUseListing)
		due, reread = nil, nil
		lastBackOff := backOff
		backOff = 0
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, store.ErrDamaged):
			fail(err)
			return
		case errors.Is(err, errNotPermitted):
		case errors.Is(err, errRefused):
			// The same document would fare no better, so wait for another.
			l.log.Error().Err(err).Msg("pool is out of step")
			l.setFailing(err, true)
		case err != nil:
			backOff = retry.NextBackOff()
			due = time.After(backOff)
			l.log.Warn().Err(err).Dur("retry", backOff).Msg("pool is out of step")
			failures++
			if failures >= failuresBeforeAlarm {
				l.setFailing(err, false)
			}
		default:
			retry.Reset()
			failures = 0
			l.setFailing(nil, true)
			if again > 0 {
				due = time.After(again)
			}
			if pause := l.rereads.pause(); pause > 0 {
				reread = time.After(pause)
			}
			if due == nil && reread == nil && l.retire() {
				return
			}
		}
		if backOff != lastBackOff && l.config.OnBackOff != nil {
			l.config.OnBackOff(l.name, backOff)
		}
	}
}

// attempt runs one cycle if that is permitted, and reports how it went.
func (l *loop) attempt(ctx context.Context, mayUseListing bool) (again time.Duration, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	listed := l.listed
	l.listed = nil
	l.rereads = rereads{}
	if epoch := l.syncer.currentEpoch(); epoch != l.epoch {
		l.epoch = epoch
		l.planner.Reset()
	}
	if !l.syncer.listed.Load() || l.config.Permit() == Nothing {
		return 0, errNotPermitted
	}
	// A pool that is absent at first sight is about to be created, and planning
	// that twice would hold up a cold start.
	isNew := !l.attempted && listed != nil && listed.pool == nil
	l.attempted = true
	if isNew || !mayUseListing {
		listed = nil
	}

	l.began = time.Now()
	again, err = l.cycle(ctx, listed)
	l.lastCycle = time.Now()
	if l.config.OnAttempt != nil && ctx.Err() == nil && !errors.Is(err, errNotPermitted) {
		l.config.OnAttempt(l.name, time.Since(l.began), err)
	}
	return again, err
}

// setFailing records that the pool fails, or no longer does. The wording of a
// passing fault changes all the time, so only some errors replace an earlier one.
func (l *loop) setFailing(cause error, replace bool) {
	e := events.Event{Type: events.PoolRecovered, Pool: l.name}
	if cause != nil {
		e.Type = events.PoolFailing
		e.Reason = cause.Error()
	}
	recorded := l.config.Planner.Recorded(l.name).Failing
	if recorded == e.Reason || (recorded != "" && !replace) {
		return
	}
	if _, err := l.config.Store.Append(nil, e); err != nil {
		l.log.Error().Err(err).Msg("cannot record the pool's health")
	}
}

// retire ends the loop of a pool that is no longer needed.
func (l *loop) retire() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.config.Planner.Recorded(l.name).Needed {
		return false
	}
	s := l.syncer
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(l.wake) > 0 {
		return false
	}
	delete(s.loops, l.name)
	l.retired = true
	s.lastRetirement = time.Now()
	if s.config.Others != nil {
		s.others.retired[l.name] = s.lastRetirement
	}
	return true
}
