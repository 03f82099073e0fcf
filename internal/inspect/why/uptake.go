package why

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
)

// Uptake is what a pool's instances had been seen to do with a change.
type Uptake struct {
	// State is in-sync once they ran any revision with the change in it. Until
	// then it is the live revision's.
	State events.RolloutState `json:"state"`
	// InSyncAt is zero if the verdict is too far off to be found.
	InSyncAt time.Time `json:"inSyncAt,omitzero"`
	Reason   string    `json:"reason,omitempty"`
	// Running is what they run in place of a tainted revision, if the log keeps it.
	Running *Running `json:"running,omitempty"`
}

// Running is an earlier version of a pool, and where it sends the request.
type Running struct {
	Seq      events.Seq  `json:"seq"`
	Revision string      `json:"revision"`
	To       Destination `json:"to"`
}

// String is a clause about the change.
func (u *Uptake) String() string {
	switch {
	case u.State == events.InSync && u.InSyncAt.IsZero():
		return "every instance was seen to run it"
	case u.State == events.InSync:
		return "every instance was seen to run it " + moment.Exactly(u.InSyncAt).String()
	case u.Running != nil:
		return fmt.Sprintf("the instances refuse it and still run revision %s, by which the request %s", u.Running.Revision, u.Running.To.withDetails())
	case u.State == events.Tainted:
		return "the instances refuse it and still run an earlier revision"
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
	switch stuck := sync.Rollout.StuckAt; {
	case u.State != events.Tainted, sync.Rollout.Away > 0:
	case stuck >= since:
		return &Uptake{State: events.InSync}, nil // what they refuse is a later change
	case stuck >= first.Seq:
		v, err := moment.ReadVersion(t.log, t.pool, stuck)
		if err != nil {
			return nil, err
		}
		u.Running = &Running{Seq: stuck, Revision: v.Revision, To: t.destination(t.decide(v.Pool.Redacted()))}
	}
	return u, nil
}
