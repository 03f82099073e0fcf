package sync

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/system/wait"
	"github.com/edgesync/edgesync/store"
)

// listUntilDone lists the pools at the start, after each Refresh and at each
// resync, and then has every loop look at its pool.
func (s *Syncer) listUntilDone(ctx context.Context) error {
	retry := newBackOff()
	failures := 0
	var resynced time.Time
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.refresh:
			resynced = time.Time{}
		case <-timer.C:
		}
		if s.config.Permit() == Nothing {
			continue // until Refresh
		}
		err := s.list(ctx)
		// Where only the listing fails, the loops can still read their pools.
		due := err == nil || time.Since(resynced) >= s.config.Resync
		if due && s.listed.Load() {
			resynced = time.Now()
			s.resyncAll()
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
			s.config.Log.Warn().Err(err).Dur("retry", pause).Msg("cannot list the pools")
			failures++
			if failures >= failuresBeforeAlarm {
				s.others.offer(poolList{apiVersion: edgelbclient.V2, err: err})
			}
			if failures >= failuresBeforeAlarm && !s.listed.Load() {
				s.markAllFailing(err)
			}
		}
	}
}

// list reads all pools and records those of interest. No loop plans before the
// first listing is complete: an owner that names no pool belongs wherever its
// backends turn out to be.
func (s *Syncer) list(ctx context.Context) error {
	s.mu.Lock()
	epoch := s.epoch
	first := !s.listed.Load()
	loops := slices.Collect(maps.Values(s.loops))
	s.mu.Unlock()
	if first {
		// No cycle begins now, so after this the listing is newer than every read.
		for _, l := range loops {
			l.awaitCycle()
		}
	}
	began := time.Now()
	pools, err := s.readList(ctx, first)
	if err != nil {
		return fmt.Errorf("list pools: %w", err)
	}
	record := func(name string, pool *edgelbclient.Pool) error {
		s.mu.Lock()
		l := s.loopLocked(name)
		s.mu.Unlock()
		if first {
			return l.recordListed(pool)
		}
		return l.recordListedIfNewer(pool, began)
	}

	needed := map[string]bool{}
	for _, name := range s.config.Planner.Pools(pools) {
		needed[name] = true
	}
	byName := map[string]*edgelbclient.Pool{}
	for _, pool := range pools {
		byName[pool.Name] = pool
		if !needed[pool.Name] {
			continue
		}
		if err := record(pool.Name, pool); err != nil {
			return err
		}
	}
	// What has just been recorded decides which other pools are needed.
	for _, name := range s.config.Planner.Pools(nil) {
		if needed[name] && byName[name] != nil {
			continue
		}
		if err := record(name, byName[name]); err != nil {
			return err
		}
	}

	s.others.offer(poolList{apiVersion: edgelbclient.V2, began: began, pools: pools})

	s.listedMu.Lock()
	defer s.listedMu.Unlock()
	if epoch.Err() == nil && !s.listed.Swap(true) {
		s.config.OnListed(true)
	}
	return nil
}

func (s *Syncer) resyncAll() {
	needed := s.config.Planner.Pools(nil)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range needed {
		s.loopLocked(name)
	}
	for _, l := range s.loops {
		wait.Signal(l.resync)
	}
}

// markAllFailing tells why nothing happens while no loop may start.
func (s *Syncer) markAllFailing(cause error) {
	var batch []events.Event
	for _, name := range s.config.Planner.Pools(nil) {
		if s.config.Planner.Recorded(name).Failing == "" {
			batch = append(batch, events.Event{Type: events.PoolFailing, Pool: name, Reason: cause.Error()})
		}
	}
	if _, err := s.config.Store.Append(nil, batch...); err != nil {
		s.config.Log.Error().Err(err).Msg("cannot record a failure")
	}
}

// awaitCycle returns once a cycle that is under way has ended.
func (l *loop) awaitCycle() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.listed = nil
}

// recordListed records the pool from a listing that is newer than every cycle.
func (l *loop) recordListed(pool *edgelbclient.Pool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.recordListedLocked(pool)
}

// recordListedIfNewer records the pool from a listing that began at that time,
// unless a cycle has read it since, or is reading it now.
func (l *loop) recordListedIfNewer(pool *edgelbclient.Pool, began time.Time) error {
	if !l.mu.TryLock() {
		return nil
	}
	defer l.mu.Unlock()
	if began.Before(l.lastCycle) {
		return nil
	}
	return l.recordListedLocked(pool)
}

func (l *loop) recordListedLocked(pool *edgelbclient.Pool) error {
	if l.retired {
		return nil
	}
	if _, err := l.recorder.observe(pool); err != nil {
		return err
	}
	l.listed = &listedPool{pool}
	return nil
}
