package pools

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/replica"
)

// echoTime is how long after a write another can land that was planned before it.
const echoTime = replica.LateWrite + 3*time.Second

// echoes has pools read again for a while after something has happened to them.
// Edge-LB has no watch, and a resync may be minutes away: this is how a write
// that was lost to another cluster's is noticed, and how a standby sees the
// leader's.
type echoes struct {
	mu    sync.Mutex
	pools map[string]echo
}

type echo struct {
	at time.Time
	// of tells one occasion from the next.
	of string
}

// note records an occasion, unless it is the pool's last one again.
func (e *echoes) note(pool, of string, now time.Time) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if last, known := e.pools[pool]; known && of != "" && last.of == of {
		return
	}
	if e.pools == nil {
		e.pools = map[string]echo{}
	}
	if _, known := e.pools[pool]; !known {
		maps.DeleteFunc(e.pools, func(_ string, old echo) bool { return now.Sub(old.at) > 24*time.Hour })
	}
	e.pools[pool] = echo{now, of}
}

// next returns when to read a pool again, or 0. The pauses grow from soonest,
// and go on past echoTime only while something is still awaited.
func (e *echoes) next(pool string, soonest time.Duration, awaited bool, now time.Time) time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch since := now.Sub(e.pools[pool].at); {
	case since < echoTime:
		return min(max(since, soonest), 3*time.Second)
	case awaited:
		return echoTime
	}
	return 0
}

// sooner returns the shorter of two pauses, of which 0 is none.
func sooner(a, b time.Duration) time.Duration {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}

// followLeader returns when a standby should read a pool again, to record the
// leader's write soon after it is made.
func (p *Planner) followLeader(pool string, in *Input, causes map[events.Ref]events.Seq, due bool) time.Duration {
	var newest events.Seq
	for _, seq := range causes {
		newest = max(newest, seq)
	}
	p.echoes.note(pool, fmt.Sprint(newest, in.Sync.Rollout.Version, in.Sync.Rollout.State), in.Now)
	if due {
		return p.echoes.next(pool, 100*time.Millisecond, true, in.Now)
	}
	return p.echoes.next(pool, time.Second, false, in.Now)
}
