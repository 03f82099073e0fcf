package sync

import (
	"context"
	"time"
)

// LateWrite is how long after it was sent a write can still take effect: Edge-LB
// lets one wait 10 seconds for its lock.
const LateWrite = 10 * time.Second

const (
	shortestReread = time.Second
	longestReread  = 3 * time.Second
)

// rereads has a pool read again for a while after a write. Ours may land late,
// or be overwritten by another cluster's that was planned before it. Edge-LB has
// no watch, and the next resync may be minutes away.
type rereads struct {
	// settled is when the write was settled. It is zero if none is followed.
	settled time.Time
	// planned is the sum of the pool that was last planned from.
	planned uint64
}

// pause returns how soon to read the pool again, or 0 once that is over.
func (r rereads) pause() time.Duration {
	since := time.Since(r.settled)
	if since >= LateWrite+longestReread {
		return 0
	}
	return min(max(since, shortestReread), longestReread)
}

// isUnchanged rereads the pool, and returns false if a cycle is due instead. It
// records nothing, so a failure is left to that cycle, as is the last reread.
func (l *loop) isUnchanged(ctx context.Context) bool {
	if l.rereads.pause() == 0 || l.config.Permit() == Nothing {
		return false
	}
	release, err := l.syncer.takeSlot(ctx)
	if err != nil {
		return false
	}
	defer release()
	live, err := l.read(ctx)
	return err == nil && sumOf(live) == l.rereads.planned
}
