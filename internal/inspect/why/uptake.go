package why

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/status"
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
		return fmt.Sprintf("the instances refuse it and still run revision %s, by which the request %s", u.Running.Revision, u.Running.To.inBrief())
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
	if u.State != events.Published {
		u.Reason = history.Shortfall(&sync.Rollout)
	}
	switch stuck := sync.Rollout.StuckAt; {
	case u.State != events.Tainted:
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

// guards is what holds a pool's entries apart from what its objects ask for.
type guards struct {
	pin   *status.Pin
	snags []status.Kept
}

func (in *inquiry) guardsOf(pool string) guards {
	g, known := in.guards[pool]
	if !known {
		st := status.Safeguards(in.Moment, pool)
		g = guards{st.Pin, st.Kept()}
		in.guards[pool] = g
	}
	return g
}

// snag returns nil for an owner that has none.
func (g guards) snag(owner events.Ref) *status.Kept {
	if i := slices.IndexFunc(g.snags, func(s status.Kept) bool { return s.Owner == owner }); i >= 0 {
		return &g.snags[i]
	}
	return nil
}

// lostToLeftover is for a claim in conflict with the route's owner. It returns
// "" unless that owner is gone.
func (t *tracer) lostToLeftover(a *Answer) (Loss, string) {
	if a.Kept == nil {
		return "", ""
	}
	loss := map[status.KeptKind]Loss{status.KeptHeld: Held, status.KeptRetained: Retained}[a.Kept.Kind]
	return loss, fmt.Sprintf("%s is gone, but has the route until %q", a.Owner, a.Kept.Command)
}

func (a *Answer) safetyFacts() (facts []Fact) {
	if a.Pin != nil {
		facts = append(facts, Fact{Label: "pinned", Text: a.Pin.Explain(a.Pool), Warning: true})
	}
	if a.Kept != nil {
		facts = append(facts, Fact{Label: "kept", Text: a.Kept.String(), Warning: true})
	}
	return facts
}
