package diary

import (
	"fmt"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/plan"
)

// Check records a verdict of two instances on a pool's live revision. If they
// refuse it, they are stuck at the last version that they ran.
func (d *Diary) Check(name string, state events.RolloutState, reason string) events.Seq {
	d.t.Helper()
	sync := d.state.Sync(name)
	r := events.Rollout{Revision: sync.Rollout.Revision, Version: sync.Rollout.Version, State: state, Instances: 2, Reason: reason}
	switch state {
	case events.InSync:
		r.Running = 2
	case events.Partial:
		r.Running = 1
	case events.Tainted:
		r.Refusing, r.StuckAt = 2, sync.Good
	}
	return d.Add(events.Event{Type: events.RolloutChecked, Pool: name, Rollout: &r})
}

// Taint blames an owner's current version for the refusal of a revision.
func (d *Diary) Taint(name string, owner events.Ref, revision, reason string) events.Seq {
	d.t.Helper()
	taint := &events.Taint{Version: d.state.OwnerVersion(owner), Revision: revision, Reason: reason}
	return d.Add(events.Event{Type: events.OwnerTainted, Pool: name, Object: &events.Object{Ref: owner}, Taint: taint})
}

// Decide records a decision that is made now.
func (d *Diary) Decide(decision events.Decision) events.Seq {
	d.t.Helper()
	decision.ID = fmt.Sprint(d.state.Seq())
	decision.Made = time.Now().UTC()
	return d.Add(events.Event{Type: events.OperatorDecided, Pool: decision.Pool, Decision: &decision})
}

// Pin returns what a later rollback to the pool's live revision carries.
func (d *Diary) Pin(name string) *events.Pin {
	d.t.Helper()
	pin, err := plan.PinOf(d.state.Desired(name), d.live[name], d.state.Sync(name).Rollout.Revision)
	d.must(err)
	return pin
}
