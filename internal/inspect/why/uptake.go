package why

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/routes"
)

// Uptake is what a pool's instances had been seen to do with a change.
type Uptake struct {
	// State is in-sync once they ran any revision with the change in it. Until
	// then it is the live revision's.
	State events.RolloutState `json:"state"`
	// InSyncAt is zero if the verdict is too far off to be found.
	InSyncAt time.Time `json:"inSyncAt,omitzero"`
	Reason   string    `json:"reason,omitempty"`
	// Running is what they run in place of a refused revision that differs for the request.
	Running *Running `json:"running,omitempty"`
}

// Running is a version of a pool, and where it sends the request.
type Running struct {
	Seq      events.Seq         `json:"seq"`
	Revision string             `json:"revision"`
	To       routes.Destination `json:"to"`
}

// String is a clause about the change.
func (u *Uptake) String() string {
	switch {
	case u.State == events.InSync && u.InSyncAt.IsZero():
		return "every instance was seen to run it"
	case u.State == events.InSync:
		return "every instance was seen to run it " + moment.Exactly(u.InSyncAt).String()
	case u.State == events.Published:
		return "the instances have not been seen to run it"
	}
	return fmt.Sprintf("the pool is %s: %s", u.State, u.Reason)
}

// verdictReach is how many events after a change are searched for its verdict.
const verdictReach = 20_000

// uptake is for the change at since, which every later version has too. It
// returns nil for a pool that does not exist.
func (t *tracer) uptake(ctx context.Context, since events.Seq) (*Uptake, error) {
	sync := t.state.Sync(t.pool)
	if !sync.Exists {
		return nil, nil
	}
	first, err := t.log.First()
	if err != nil {
		return nil, err
	}
	if sync.Good >= since {
		u := &Uptake{State: events.InSync}
		if since < first.Seq {
			return u, nil
		}
		for record, err := range t.log.Records(since, min(t.Seq, since+verdictReach)) {
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			}
			if r := record.Rollout; r != nil && record.Pool == t.pool && r.State == events.InSync && r.Version >= since {
				u.InSyncAt = record.Time
				break
			}
		}
		return u, nil
	}

	u := &Uptake{State: sync.Rollout.State}
	if u.State != events.Published || sync.Rollout.Away > 0 {
		u.Reason = history.Shortfall(&sync.Rollout)
	}
	if u.State == events.Tainted && sync.Rollout.Away == 0 && sync.Rollout.StuckAt >= since {
		return &Uptake{State: events.InSync}, nil // what they refuse is a later change
	}
	return u, nil
}
