package rollout

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
)

// relaunchFactor is how many graces the instances get for a relaunch. Each waits
// its turn, and until then refuses a config that needs a new secret.
const relaunchFactor = 12

// RelaunchTime returns how long an instance may take to return from a relaunch.
func RelaunchTime(grace time.Duration) time.Duration { return relaunchFactor * grace }

// relaunch follows the instances through a relaunch, to find one that stays away.
type relaunch struct {
	// began is when the instances were last told to start afresh.
	began time.Time
	// from is the good version that it started from, or nil if none is followed.
	// It outlasts a verdict of in-sync, which may come before the first instance
	// is ended if the config is no different.
	from *version
	// degraded says that the pool was in trouble before, so that a missing
	// instance says nothing about the relaunch.
	degraded bool
	// answering are the instances that have answered, unchanged, since then. While
	// they take turns, that keeps changing.
	answering []netip.AddrPort
	since     time.Time
	// failed is the last version with which an instance stayed away. failedAt is
	// when that was first said, and zero once all have returned.
	failed   events.Seq
	failedAt time.Time
}

func (j *judge) noteRelaunches(now time.Time, sync projector.Sync, vs versions) {
	w := &j.relaunch
	note := func(logged time.Time) {
		if at := j.past.Of(logged, now); at.After(w.began) {
			w.began = at
		}
	}
	w.began = j.past.Of(w.began, now)
	note(sync.Relaunched)
	for _, v := range vs { // those that were made by hand
		if v.relaunches {
			note(v.at)
		}
	}

	good := vs.find(sync.Good)
	if !j.started {
		// What came before this judge shows only in the log.
		j.started = true
		inTrouble := sync.Rollout.State == events.Partial || sync.Rollout.State == events.Unreachable
		unprovenForLong := good != nil && len(vs) > 1 && w.began.Sub(vs[1].at) > RelaunchTime(j.grace)
		w.degraded = inTrouble || unprovenForLong
	}
	if good != nil && good.seq > w.failed && good.launch.Relaunches(vs.live().launch) {
		w.from = good
	}
	if w.degraded {
		w.from = nil
	}
}

// relaunchOver reports whether the instances have had their time since the last
// relaunch, or have been seen in sync.
func (j *judge) relaunchOver(now time.Time, sync projector.Sync, vs versions) bool {
	if now.Sub(j.relaunch.began) >= RelaunchTime(j.grace) {
		return true
	}
	good := vs.find(sync.Good)
	if good == nil || sync.Relaunched.After(good.at) {
		return false
	}
	return !slices.ContainsFunc(vs, func(v *version) bool { return v.relaunches && v.seq > good.seq })
}

// judgeRelaunch returns the verdict, and true, while an instance is away after a
// relaunch that may be to blame. r describes the live version.
func (j *judge) judgeRelaunch(now time.Time, live *version, s sample, r events.Rollout) (verdict, bool) {
	w := &j.relaunch
	edgeLBIsDown := s.failure != "" && !s.unlisted
	if w.from == nil || edgeLBIsDown {
		w.since = time.Time{}
		return verdict{}, false
	}
	var answering []netip.AddrPort
	for _, a := range s.instances {
		if a.failure == "" || a.failure == crowdedOut {
			answering = append(answering, a.addr)
		}
		if a.failure == "" && a.config.digest == s.rendered.digest {
			r.Running++
		}
	}
	if w.since.IsZero() || !slices.Equal(answering, w.answering) {
		w.answering = answering
		w.since = now
	}
	limit := RelaunchTime(j.grace)
	overdue := min(now.Sub(w.since), now.Sub(w.began)) >= limit
	// An instance that a larger count adds may never have had an agent.
	r.Away = min(w.from.count(), live.count()) - len(answering)
	if r.Away <= 0 {
		w.failedAt = time.Time{}
		if overdue {
			w.from = nil
		}
		return verdict{}, false
	}

	// If a back-out has not brought it back, the relaunch was not the cause.
	triedBackOut := !w.failedAt.IsZero() && now.Sub(w.failedAt) >= limit
	switch {
	case triedBackOut, !w.from.launch.Relaunches(live.launch):
		return verdict{}, false
	case overdue:
		w.failed = live.seq
		if w.failedAt.IsZero() {
			w.failedAt = now
		}
		r.State = events.Tainted
		r.StuckAt = w.from.seq
		r.Reason = "an instance has not returned from the relaunch; its agent may lack a port, CPUs or memory, or it cannot start"
		return verdict{r, true}, true
	case now.Sub(w.since) >= limit/3:
		r.State = events.Published
		r.Reason = fmt.Sprintf("an instance has not yet returned from the relaunch, which is backed out if that lasts %s", limit)
		return verdict{Rollout: r}, true
	}
	return verdict{}, true
}
