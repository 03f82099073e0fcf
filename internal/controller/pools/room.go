package pools

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/sync"
)

// All pools share one ZooKeeper node. Edge-LB answers a write that does not fit
// with a 500, as it does every other fault of its own, and its limit cannot be
// asked for. So repeated 500s are followed by a control: a write of the removals
// alone, or of the pool as it is. If that fails too, the pool is failing and no
// owner is to blame. Otherwise the changes are sent smallest first, in batches
// that halve, and those that fail alone wait. They are not tainted but tried
// again, since the cure is not theirs.

const (
	// failuresBeforeControl spares a single hiccup the extra write.
	failuresBeforeControl = 2
	// The pause between retries doubles. It grows long because each puts the large
	// change into the log, and it ends early when room is freed.
	firstRoomPause   = 2 * time.Second
	longestRoomPause = 5 * time.Minute
)

// room finds the changes to one pool that do not fit. The zero value is ready.
type room struct {
	// failures counts the 500s in a row, outside a search.
	failures int
	// searching says that a control was taken. batch, unless 0, is then the most
	// changes in one write.
	searching bool
	batch     int
	// unfit has the growth of each waiting change.
	unfit   map[changeKey]int
	pause   time.Duration
	retryAt time.Time
	// retries picks the waiting change to try next. They take turns, since one may
	// fail for a reason of its own.
	retries int
}

// freed has the smallest waiting change tried at once.
func (r *room) freed() {
	r.retryAt = time.Time{}
	r.retries = 0
}

// attempt is what a write is to show.
type attempt struct {
	isControl, isRetry bool
	// sent and unsent are the changes that may fit, smallest first.
	sent, unsent []change
}

// holdBackUnfit takes out of a plan the changes that are not to be sent now.
func (r *room) holdBackUnfit(in *Input, out *Output) {
	if out.Next == nil || out.Action == "" {
		*r = room{}
		return
	}
	if r.failures < failuresBeforeControl && !r.searching && len(r.unfit) == 0 {
		return
	}
	changes := changesOf(in, out)
	waiting, others := r.partition(changes)
	if len(others) == 0 {
		r.searching = false
		r.failures = 0
	}

	try := &attempt{sent: others}
	switch {
	case r.searching && r.batch > 0 && r.batch < len(others):
		try.sent = others[:r.batch]
		try.unsent = others[r.batch:]
	case r.searching:
	case r.failures >= failuresBeforeControl:
		try = &attempt{isControl: true}
		if in.Live == nil {
			try.sent = smallestCreator(in, out, others)
		}
	case len(waiting) > 0 && !in.Now.Before(r.retryAt):
		try = &attempt{isRetry: true, sent: []change{waiting[r.retries%len(waiting)]}}
	}
	out.attempt = try

	isTrying := try.isControl || try.isRetry || r.searching
	if len(try.sent) < len(changes) {
		h := allBut(try.sent, changes, out.holdback)
		out.holdBack(plan.Hold(in.Desired, in.Live, in.Failed, h), h)
	} else if isTrying && in.Desired.Pin == nil {
		// What does not fit may be guard lines that are for none of the changes.
		lean := plan.Hold(in.Desired, in.Live, in.Failed, out.holdback)
		if lean.Action == events.Update && !lean.Next.Equal(out.Next) {
			out.holdBack(lean, out.holdback)
		}
	}
	if out.Action == "" && len(try.sent) > 0 {
		// These changes cannot be made without the others.
		r.setAside(try, in.Now)
		out.recheckIn(time.Millisecond)
	} else if out.Action == "" && try.isControl {
		out.Action = events.Update // the live pool, as it is
		out.isRoomTrial = true
	}
	for _, c := range waiting {
		out.recheckIn(max(r.retryAt.Sub(in.Now), time.Millisecond))
		out.Problems = append(out.Problems, c.problems(in.Desired)...)
	}
}

// partition tells the changes that wait from the others, and forgets those that are
// no longer asked for or have shrunk.
func (r *room) partition(changes []change) (waiting, others []change) {
	before := r.unfit
	r.unfit = map[changeKey]int{}
	for _, c := range changes {
		if growth, failed := before[c.key()]; failed && c.growth >= growth {
			r.unfit[c.key()] = growth
			waiting = append(waiting, c)
		} else {
			others = append(others, c)
		}
	}
	if len(waiting) == 0 {
		r.pause = 0
		r.retries = 0
	}
	return waiting, others
}

// smallestCreator returns the control for a pool that does not exist: the smallest
// change that creates it where the whole plan would. If there is none, it returns all.
func smallestCreator(in *Input, whole *Output, changes []change) []change {
	placement := func(p *edgelbclient.Pool) *edgelbclient.Pool {
		return &edgelbclient.Pool{Role: p.Role, VirtualNetworks: p.VirtualNetworks, Constraints: p.Constraints}
	}
	for i := range changes {
		alone := plan.Hold(in.Desired, nil, in.Failed, allBut(changes[i:i+1], changes, plan.Holdback{}))
		if alone.Action != "" && placement(alone.Next).Equal(placement(whole.Next)) {
			return changes[i : i+1]
		}
	}
	return changes
}

// settled is told how a write ended, whose attempt may be nil. If it returns true,
// the failure is a change's and not the pool's.
func (r *room) settled(try *attempt, outcome sync.Outcome, now time.Time) bool {
	if try == nil {
		try = new(attempt)
	}
	switch {
	case outcome.Result == events.Applied:
		r.failures = 0
		if try.isRetry {
			clear(r.unfit)
		}
		if try.isControl || try.isRetry {
			r.searching = true
			r.batch = 0
		}
	case !mayLackRoom(outcome):
		if try.isControl {
			r.failures = 0
		}
	case try.isControl:
		r.failures = 0
	case try.isRetry, r.searching && len(try.sent) == 1:
		r.setAside(try, now)
		return true
	case r.searching && len(try.sent) > 1:
		r.batch = len(try.sent) / 2
		return true
	default:
		r.searching = false
		r.failures++
	}
	return false
}

// setAside has the changes of a failed attempt wait, and with them the larger
// ones that it left out.
func (r *room) setAside(try *attempt, now time.Time) {
	failed := try.sent
	if failed[0].growth > 0 {
		failed = slices.Concat(failed, try.unsent)
	}
	for _, c := range failed {
		r.unfit[c.key()] = c.growth
	}
	if try.isRetry {
		r.retries++
	}
	r.batch = 0
	r.pause = min(max(2*r.pause, firstRoomPause), longestRoomPause)
	r.retryAt = now.Add(r.pause)
}

// mayLackRoom reports whether Edge-LB answered a write with 500, and stored nothing.
func mayLackRoom(outcome sync.Outcome) bool {
	answer, answered := errors.AsType[*edgelbclient.StatusError](outcome.Err)
	if outcome.Result != events.NotApplied || !answered {
		return false
	}
	return answer.Status == http.StatusInternalServerError && answer.Method != http.MethodGet
}
