package pools

import (
	"slices"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/sync"
)

const (
	// Up to freeRepairs in repairWindow are made at once. Each further one waits
	// twice as long as the last.
	repairWindow = 30 * time.Minute
	freeRepairs  = 3
	firstDelay   = 2 * time.Second
	longestDelay = 5 * time.Minute

	// Within raceWindow of our write, a change to the pool may be another
	// cluster's write that was planned before ours. It covers the rereads that find
	// that. Up to freeRaces in a row do not count as a fight.
	raceWindow = sync.LateWrite + 6*time.Second
	freeRaces  = 2
)

// repairs slows down a fight with another writer, each round of which reloads
// or relaunches the pool. A write for a change in Kubernetes is never delayed.
type repairs struct {
	// These describe the last write: when it was made, the desired state that it
	// was planned from, and the pool that it left.
	at     time.Time
	basis  events.Seq
	digest [32]byte
	// times are those of the repairs that count.
	times []time.Time
	// streak counts the repairs since the last write that was none.
	streak int
}

// lostRace reports whether a repair now would be of a write that met another in
// Edge-LB's queue. That is nobody's fault, and is mended at once.
func (r *repairs) lostRace(now time.Time) bool {
	return r.streak < freeRaces && now.Sub(r.at) < raceWindow
}

// isRepair reports whether a write only undoes what someone has done since ours.
func (r *repairs) isRepair(live *edgelbclient.Pool, causes []events.Cause) bool {
	if r.at.IsZero() || slices.ContainsFunc(causes, func(c events.Cause) bool { return c.Seq > r.basis }) {
		return false
	}
	return live == nil || model.AllRespaced(live).Digest() != r.digest
}

// written records a write that took effect.
func (r *repairs) written(next *edgelbclient.Pool, basis events.Seq, isRepair bool, now time.Time) {
	if next == nil || now.Sub(r.at) > repairWindow {
		*r = repairs{}
	}
	if next == nil {
		return
	}
	if isRepair && !r.lostRace(now) {
		r.times = append(r.times, now)
	}
	r.at = now
	r.basis = basis
	r.digest = model.AllRespaced(next).Digest()
	r.streak++
	if !isRepair {
		r.streak = 0
	}
}

// delay reports whether the pool is being fought over, and how long its next
// repair has to wait.
func (r *repairs) delay(now time.Time) (wait time.Duration, contended bool) {
	r.times = slices.DeleteFunc(r.times, func(t time.Time) bool { return now.Sub(t) > repairWindow })
	excess := len(r.times) - freeRepairs
	if excess < 0 {
		return 0, false
	}
	delay := min(firstDelay<<min(excess, 10), longestDelay)
	return r.times[len(r.times)-1].Add(delay).Sub(now), true
}

// slowRepair holds back a repair that comes too soon after the last ones. It returns
// the problem to report if there have been too many.
func (p *pool) slowRepair(step *sync.Step, live *edgelbclient.Pool) []events.Problem {
	now := time.Now()
	wait, contended := p.repairs.delay(now)
	if p.pending != nil && p.repairs.isRepair(live, step.Intent.Causes) {
		p.pending.isRepair = true
		if wait > 0 && !p.repairs.lostRace(now) {
			step.Withhold = true
			step.Again = wait
		}
	}
	if !contended {
		return nil
	}
	return []events.Problem{model.Contended.Problem(events.Ref{},
		"something else keeps changing edgesync's entries in pool %q, so repairs are slowed down; \"edgesync history %[1]s\" shows "+
			"what it writes. Stop it, or pause the object", p.name)}
}
