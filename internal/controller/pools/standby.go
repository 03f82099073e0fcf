package pools

import (
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/sync"
)

// trigger is what may make the leader write a pool.
type trigger struct {
	lastChange events.Seq
	version    events.Seq
	rollout    events.RolloutState
}

// followLeader returns when a standby should read the pool again, or 0. Edge-LB has
// no watch, so this is how it records the leader's write soon after that is made.
// due says that the pool is out of step.
func (p *pool) followLeader(in *snapshot, due bool) time.Duration {
	latest := trigger{version: in.Sync.Rollout.Version, rollout: in.Sync.Rollout.State}
	for _, seq := range in.causes {
		latest.lastChange = max(latest.lastChange, seq)
	}
	if latest != p.trigger || p.triggeredAt.IsZero() {
		p.trigger = latest
		p.triggeredAt = in.Now
	}

	const longestPause = 3 * time.Second
	since := in.Now.Sub(p.triggeredAt)
	recent := since < sync.LateWrite+longestPause
	switch {
	case recent && due:
		return min(max(since, 100*time.Millisecond), longestPause)
	case recent:
		return min(max(since, time.Second), longestPause)
	case due:
		return sync.LateWrite
	}
	return 0
}
