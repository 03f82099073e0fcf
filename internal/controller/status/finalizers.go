package status

import (
	"context"
	"time"
)

// syncFinalizer keeps the finalizer on just the objects whose deletion leaves
// work in a pool.
func (r *Reporter) syncFinalizer(ctx context.Context, t task, m *lastWrite) (time.Duration, error) {
	if !t.want.PoolsListed {
		return 0, nil // a pool that has not been read yet may have its entries
	}
	has := t.seen.HasFinalizer()
	served := t.want.Owned && !t.seen.Terminating
	add := !has && t.want.HasEntries && served && r.config.Finalizers
	// Without the option one that is in use stays, so that a replica which is
	// started without it does not undo the others' work.
	remove := has && !t.want.HasEntries && (r.config.Finalizers || !served)
	switch {
	case !add && !remove:
		return 0, nil
	case m.awaitsWatch(t):
		return 0, errWaiting
	}
	return 0, m.sent(t, r.client.SetFinalizer(ctx, t.ref, t.seen, add))
}
