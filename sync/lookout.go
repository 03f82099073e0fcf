package sync

import (
	"context"
	"time"
)

// lookout is what an attempt that came to rest leaves for [Step.Reread].
type lookout struct {
	next func() time.Duration
	// planned is the sum of the pool that was planned from.
	planned uint64
}

// pause returns how soon to read the pool again, or 0.
func (o lookout) pause() time.Duration {
	if o.next == nil {
		return 0
	}
	return o.next()
}

// reread returns the pause before the next, or 0 if an attempt is due instead.
// It records nothing, so a failure is left to that attempt too.
func (l *loop) reread(ctx context.Context) time.Duration {
	pause := l.lookout.pause()
	if pause == 0 || l.syncer.config.Planner.Permit() == Nothing {
		return 0
	}
	release, err := l.syncer.takeSlot(ctx)
	if err != nil {
		return 0
	}
	defer release()
	if live, err := l.read(ctx); err != nil || sumOf(live) != l.lookout.planned {
		return 0
	}
	return pause
}
