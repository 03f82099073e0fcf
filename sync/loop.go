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

// loop decides when one pool is worked on.
type loop struct {
	syncer *Syncer
	name   string
	log    zerolog.Logger
	// wake asks for a fresh read; resync is content with a listing.
	wake, resync chan struct{}
	addresses    *addresses
	// lookout belongs to the goroutine of run.
	lookout lookout

	// mu is held for an attempt, and guards the rest.
	mu       gosync.Mutex
	recorder recorder
	// listed is the pool as a survey saw it, until an attempt uses it.
	listed *reading
	// busyUntil is when the last attempt ended. A listing begun before that may
	// be older than what the log has.
	busyUntil time.Time
	// era is the Syncer's when the attempt began.
	era       context.Context
	attempted bool
	retired   bool
	lastWrite time.Time
	// hadNoEffect says that the last write was accepted but did not show.
	hadNoEffect bool
	// withheld is the last write that was not permitted, to log it only once.
	withheld string
}

// reading is the result of reading a pool, which is nil if it is absent.
type reading struct{ pool *edgelbclient.Pool }

// newLoop is called with s.mu held.
func newLoop(s *Syncer, name string) *loop {
	log := s.config.Log.With().Str("pool", name).Logger()
	return &loop{
		syncer: s, name: name, log: log,
		wake: make(chan struct{}, 1), resync: make(chan struct{}, 1),
		addresses: newAddresses(&s.config, name, log),
		recorder:  recorder{store: s.config.Store, planner: s.config.Planner, name: name, log: log, onLive: s.hooks.OnLive},
		// A loop of this name may just have deleted its pool and retired.
		busyUntil: s.lastRetirement,
	}
}

// offer records the pool as a listing that began at that time shows it, unless
// the loop knows better.
func (l *loop) offer(pool *edgelbclient.Pool, began time.Time) error {
	if !l.mu.TryLock() {
		return nil
	}
	defer l.mu.Unlock()
	if began.Before(l.busyUntil) {
		return nil
	}
	return l.takeLocked(pool)
}

// awaitAttempt returns once an attempt that is under way has ended.
func (l *loop) awaitAttempt() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listed = nil
}

// take records the pool as a listing shows it that is newer than every attempt.
func (l *loop) take(pool *edgelbclient.Pool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.takeLocked(pool)
}

func (l *loop) takeLocked(pool *edgelbclient.Pool) error {
	if l.retired {
		return nil
	}
	if _, err := l.recorder.observe(pool); err != nil {
		return err
	}
	l.listed = &reading{pool}
	return nil
}

func (l *loop) run(ctx context.Context, fail func(error)) {
	ctx, cancel := context.WithCancel(ctx)
	var running gosync.WaitGroup
	defer running.Wait()
	defer cancel()
	running.Go(func() { l.addresses.run(ctx) })

	retry := newBackOff()
	failures := 0
	var lastPause time.Duration
	timer := time.NewTimer(time.Hour)
	echo := time.NewTimer(time.Hour)
	stopTimers := func() { timer.Stop(); echo.Stop() }
	stopTimers()
	defer stopTimers()
	wake, resync := l.wake, l.resync
	for {
		listingWillDo := false
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-timer.C:
		case <-echo.C:
			if pause := l.reread(ctx); pause > 0 {
				echo.Reset(pause)
				continue
			}
		case <-resync:
			listingWillDo = len(l.wake) == 0
			l.addresses.refresh()
		}

		again, err := l.attempt(ctx, listingWillDo)
		stopTimers()
		wake, resync = l.wake, l.resync
		var pause time.Duration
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
			pause = retry.NextBackOff()
			l.log.Warn().Err(err).Dur("retry", pause).Msg("pool is out of step")
			failures++
			if failures >= failuresBeforeAlarm {
				l.setFailing(err, false)
			}
			timer.Reset(pause)
			wake, resync = nil, nil // churn must not cut the pause short
		default:
			retry.Reset()
			failures = 0
			l.setFailing(nil, true)
			reread := l.lookout.pause()
			if reread > 0 {
				echo.Reset(reread)
			}
			if again > 0 {
				timer.Reset(again)
			} else if reread == 0 && l.retire() {
				return
			}
		}
		if tell := l.syncer.hooks.OnBackOff; tell != nil && pause != lastPause {
			tell(l.name, pause)
		}
		lastPause = pause
	}
}

// setFailing records that the pool fails, or no longer does. The wording of a
// passing fault changes all the time, so only some errors replace an earlier.
func (l *loop) setFailing(cause error, replace bool) {
	e := events.Event{Type: events.PoolRecovered, Pool: l.name}
	if cause != nil {
		e.Type = events.PoolFailing
		e.Reason = cause.Error()
	}
	if failing, _ := l.syncer.config.Planner.Recorded(l.name); failing == e.Reason || failing != "" && !replace {
		return
	}
	if _, err := l.syncer.config.Store.Append(nil, e); err != nil {
		l.log.Error().Err(err).Msg("cannot record the pool's health")
	}
}

// retire ends the loop of a pool that nobody has any use for.
func (l *loop) retire() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.syncer.config.Planner.Knows(l.name) {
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
	return true
}
