package status

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/edgesync/edgesync/events"
)

// yieldPause is how long good news waits while there is more urgent work.
const yieldPause = 100 * time.Millisecond

// milestoneMemory says what has been told of the change that Edge-LB took at
// that time.
type milestoneMemory struct {
	change            time.Time
	published, inSync bool
}

// syncMilestones records a Normal Event when a change is published, and one
// when it is in sync.
func (r *Reporter) syncMilestones(ctx context.Context, t task, m *milestoneMemory) (time.Duration, error) {
	p := t.want.Progress
	if p.State == "" || p.Published.IsZero() {
		return 0, nil
	}
	if !m.change.Equal(p.Published) {
		// What was reached before the start has been told by whoever ran then. The
		// start is taken as today's clock has it, which may have been set since.
		old := p.Published.Before(time.Now().Add(-time.Since(r.started)))
		*m = milestoneMemory{change: p.Published, published: old, inSync: old && p.State == events.InSync}
	}
	if p.Behind != "" {
		// The write may have taken its change back.
		m.published, m.inSync = true, true
	}

	tell := func(reason, message string) error {
		event := r.newEvent(t, corev1.EventTypeNormal, events.Problem{Reason: reason, Message: message})
		event.Name = eventName(event, p.Published.UTC().Format(time.RFC3339Nano))
		return r.record(ctx, event)
	}
	if !m.published {
		if err := tell(published, publishedMessage(&t.want)); err != nil {
			return 0, err
		}
		m.published = true
	}
	if !m.inSync && p.State == events.InSync {
		if err := tell(inSync, inSyncMessage(&t.want)); err != nil {
			return 0, err
		}
		m.inSync = true
	}
	return 0, nil
}

// yield waits until no status and no warning waits for a worker.
func (r *Reporter) yield(ctx context.Context) {
	for r.addresses.items.Len()+r.problems.items.Len() > 0 && ctx.Err() == nil {
		time.Sleep(yieldPause)
	}
}
