package pools

import (
	"maps"
	"slices"
	gosync "sync"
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
)

// repairs slows down a fight with another writer, each round of which reloads
// or relaunches the pool. A write for a change in Kubernetes is never delayed.
type repairs struct {
	mu    gosync.Mutex
	pools map[string]*repairHistory
}

type repairHistory struct {
	// basis is the desired state that the pool was last brought in step with, and
	// digest the pool as it was then.
	basis  events.Seq
	digest [32]byte
	at     time.Time
	times  []time.Time
	// streak counts the repairs since the last write that was none.
	streak int
}

// freeRaces is how often in a row a write may be lost to another cluster's
// before that counts as a fight.
const freeRaces = 2

func (h *repairHistory) lost(now time.Time) bool {
	return h != nil && h.streak < freeRaces && now.Sub(h.at) < echoTime+3*time.Second
}

// lost reports whether a repair now would be of a write that met another in
// Edge-LB's queue. That is nobody's fault, and is mended at once.
func (r *repairs) lost(pool string, now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pools[pool].lost(now)
}

// isRepair reports whether a write only undoes what someone has done since ours.
func (r *repairs) isRepair(pool string, live *edgelbclient.Pool, causes []events.Cause) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.pools[pool]
	return h != nil && !slices.ContainsFunc(causes, func(c events.Cause) bool { return c.Seq > h.basis }) &&
		(live == nil || live.Digest() != h.digest)
}

// written records a write that took effect.
func (r *repairs) written(pool string, next *edgelbclient.Pool, basis events.Seq, repair bool, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	maps.DeleteFunc(r.pools, func(_ string, h *repairHistory) bool { return now.Sub(h.at) > repairWindow })
	if next == nil {
		delete(r.pools, pool)
		return
	}
	if r.pools == nil {
		r.pools = map[string]*repairHistory{}
	}
	if r.pools[pool] == nil {
		r.pools[pool] = new(repairHistory)
	}
	h := r.pools[pool]
	if repair && !h.lost(now) {
		h.times = append(h.times, now)
	}
	h.basis = basis
	h.digest = next.Digest()
	h.at = now
	h.streak = h.streak + 1
	if !repair {
		h.streak = 0
	}
}

// contention returns the problem of a pool that is being fought over, and how
// long its next repair has to wait.
func (r *repairs) contention(pool string, now time.Time) (problems []events.Problem, wait time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.pools[pool]
	if h == nil {
		return nil, 0
	}
	h.times = slices.DeleteFunc(h.times, func(t time.Time) bool { return now.Sub(t) > repairWindow })
	excess := len(h.times) - freeRepairs
	if excess < 0 {
		return nil, 0
	}
	delay := min(firstDelay<<min(excess, 10), longestDelay)
	return []events.Problem{model.Contended.Problem(events.Ref{},
		"something else keeps changing edgesync's entries in pool %q, so repairs are slowed down; \"edgesync history %[1]s\" shows "+
			"what it writes. Stop it, or pause the object", pool)}, h.times[len(h.times)-1].Add(delay).Sub(now)
}

// pace holds back a repair that comes too soon after the last ones, and returns
// the problem to report if there have been too many.
func (p *Planner) pace(pool string, live *edgelbclient.Pool, step *sync.Step) []events.Problem {
	problems, wait := p.repairs.contention(pool, time.Now())
	if step.Intent.Action == "" {
		return problems
	}
	repair := p.repairs.isRepair(pool, live, step.Intent.Causes)
	if repair && wait > 0 && !p.repairs.lost(pool, time.Now()) {
		step.Withhold, step.Again = true, wait
	}
	settled := step.Settled
	next := step.Next
	basis := step.Intent.Basis
	step.Settled = func(result events.Result, revision string, cause error) bool {
		if result == events.Applied {
			p.repairs.written(pool, next, basis, repair, time.Now())
			p.echoes.note(pool, "", time.Now())
		}
		return settled(result, revision, cause)
	}
	return problems
}
