package pools

import (
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
)

// These times are in multiples of the least interval between two relaunches.
const (
	// longestRelaunch is how long one counts as under way without a verdict.
	longestRelaunch = 10
	// An owner may cause freeRelaunches in flapWindow at the usual pace. Each
	// further one doubles its wait, up to mostDoublings times.
	flapWindow     = 60
	freeRelaunches = 2
	mostDoublings  = 4
)

// relaunches gathers the changes that relaunch a pool, since each relaunch drops
// everyone's connections. Rollbacks and back-outs never wait.
type relaunches struct {
	// interval is the least time between two, or 0 if none waits.
	interval time.Duration
	// checked says that the instances are asked what they run.
	checked bool

	// last is when the last one was written, and basis what that was planned from.
	last  time.Time
	basis events.Seq
	// caused has the times of those that each owner has caused of late.
	caused map[events.Ref][]time.Time
	// flapper is the owner of which its neighbours are warned, until warnUntil.
	flapper   events.Ref
	warnUntil time.Time
}

// written records a relaunch that took effect.
func (r *relaunches) written(causes []events.Ref, basis events.Seq, now time.Time) {
	r.last = now
	r.basis = basis
	recent := map[events.Ref][]time.Time{}
	for ref, times := range r.caused {
		times = r.recent(times, now)
		if len(times) > 0 {
			recent[ref] = times
		}
	}
	for _, ref := range causes {
		recent[ref] = append(recent[ref], now)
	}
	r.caused = recent
}

func (r *relaunches) recent(times []time.Time, now time.Time) []time.Time {
	for len(times) > 0 && now.Sub(times[0]) > flapWindow*r.interval {
		times = times[1:]
	}
	return times
}

// due returns when the first of some owners may have a relaunch. The others'
// changes go with it.
func (r *relaunches) due(owners []events.Ref, now time.Time) time.Time {
	usual := r.last.Add(r.interval)
	var first time.Time
	for _, ref := range owners {
		times := r.recent(r.caused[ref], now)
		if len(times) <= freeRelaunches {
			return usual
		}
		doublings := min(len(times)-freeRelaunches, mostDoublings)
		if own := times[len(times)-1].Add(r.interval << doublings); first.IsZero() || own.Before(first) {
			first = own
		}
	}
	if first.After(usual) {
		return first
	}
	return usual
}

// isUnderWay reports whether the last relaunch still awaits the instances' verdict.
func (r *relaunches) isUnderWay(sync projector.Sync, now time.Time) bool {
	awaited := r.checked && sync.Good <= r.basis && sync.Rollout.State == events.Published
	return awaited && now.Sub(r.last) < longestRelaunch*r.interval
}

// postpone takes the relaunch out of a plan if it comes too soon after the last.
func (r *relaunches) postpone(in *Input, out *Output) {
	if !out.Relaunch || r.interval == 0 {
		return
	}
	postponed := plan.Postpone(in.Desired, in.Live, out.Next, in.Failed)
	out.relaunchers = postponed.Waiting
	due := r.due(postponed.Waiting, in.Now)
	wait := due.Sub(in.Now)
	until := due.UTC().Format(time.RFC3339)
	rollsBack := slices.ContainsFunc(in.Desired.Owners, func(o model.Owner) bool {
		return o.Pin != nil && slices.Contains(postponed.Waiting, o.Ref)
	})
	switch {
	case postponed.Relaunch, rollsBack:
		return
	case wait > 0:
	case r.isUnderWay(in.Sync, in.Now):
		wait = min(trialRecheck, r.interval)
		until = "the one that is under way has ended"
	default:
		return
	}

	out.holdBack(postponed.Plan, postponed.Holdback)
	out.recheckIn(wait)
	waiting := postponed.Waiting
	if len(waiting) == 0 {
		waiting = []events.Ref{{}} // the pool has a secret left over
	}
	for _, ref := range waiting {
		out.Problems = append(out.Problems, model.RelaunchPending.Problem(ref, "a change needs a relaunch of pool %q, which drops "+
			"everyone's connections, so it waits until %s; see --min-relaunch-interval", in.Desired.Name, until))
	}
	r.noteFlapper(postponed.Waiting, in.Now.Add(wait+r.interval), in.Now)
}

// noteFlapper remembers the waiting owner that has caused the most relaunches.
func (r *relaunches) noteFlapper(waiting []events.Ref, until, now time.Time) {
	count := func(ref events.Ref) int { return len(r.recent(r.caused[ref], now)) }
	if len(waiting) == 0 {
		return
	}
	worst := slices.MaxFunc(waiting, func(a, b events.Ref) int { return count(a) - count(b) })
	if count(worst) > 0 {
		r.flapper = worst
		r.warnUntil = until
	}
}

// warn tells everyone in the pool of an owner that keeps relaunching it.
func (r *relaunches) warn(in *Input, out *Output) {
	left := r.warnUntil.Sub(in.Now)
	if left <= 0 {
		return
	}
	out.recheckIn(left)
	out.Problems = append(out.Problems, model.FrequentRelaunches.Problem(events.Ref{}, "changes to %s keep relaunching pool %q, "+
		"which drops everyone's connections, so they are slowed down; stop them, or give it a pool of its own", r.flapper, in.Desired.Name))
}
