package pools

import (
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/sync"
)

// confirmAfter gives whatever made a write fail time to pass.
const confirmAfter = 30 * time.Second

// confirm sends a pool again, as it is, some time after a write that was stored
// but failed. Edge-LB stores a pool before it tells Marathon, so the instances
// may never have heard of it; any later write tells them. So it does for a pool
// that is wanted again after a failed deletion, which may have uninstalled it.
func confirm(step *sync.Step, live *edgelbclient.Pool, unconfirmed, now time.Time) {
	if unconfirmed.IsZero() || live == nil || step.Intent.Action != "" {
		return
	}
	if wait := unconfirmed.Add(confirmAfter).Sub(now); wait > 0 {
		step.Again = sooner(step.Again, wait)
		return
	}
	step.Intent.Action, step.Next = events.Update, live
}
