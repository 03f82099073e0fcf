package history

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/text/display"
	"github.com/edgesync/edgesync/store"
)

// Taint is an object whose change a pool refused.
type Taint struct {
	events.Ref
	events.Taint
}

// Check is a verdict of a pool's instances, and when it was recorded.
type Check struct {
	events.Rollout
	Time time.Time `json:"time"`
}

// stateRemarks tells how far a revision got, and who was blamed for it.
func (r *Revision) stateRemarks() (remarks []string) {
	var steps []string
	written := r.ID != "" && r.Outcome == Outcome(events.Applied)
	if written && r.When.Blind == "" {
		steps = append(steps, "published "+r.When.String())
	}
	if !r.InSyncAt.IsZero() {
		steps = append(steps, "in sync "+moment.Exactly(r.InSyncAt).String())
	}
	if len(steps) > 0 {
		remarks = append(remarks, display.Join(steps...))
	}
	if c := r.Check; c != nil && c.State != events.InSync && c.State != events.Published {
		remarks = append(remarks, fmt.Sprintf("%s %s: %s", c.State, moment.Exactly(c.Time), Shortfall(&c.Rollout)))
	}
	for _, t := range r.Taints {
		remarks = append(remarks, fmt.Sprintf("%s was tainted for it: %s", t.Ref, t.Reason))
	}
	return remarks
}

// Shortfall says why a revision is not in sync.
func Shortfall(r *events.Rollout) string {
	return cmp.Or(r.Reason, fmt.Sprintf("running on %d of %s", r.Running, display.Count(r.Instances, "instance")))
}

// annotator gives revisions the verdicts, taints and decisions that bear on them.
type annotator struct {
	pool string
	// bySeq has each revision under its intent and under its last event, and byID
	// the latest one so far with that content.
	bySeq map[events.Seq]*Revision
	byID  map[string]*Revision
	// pending are the decisions that no write has carried out in full.
	pending []events.Event
	intent  *events.Intent
	// last is the last revision that was asked for, and next the first write after
	// it that is no trial. Once that has a verdict, no later event bears on the
	// revisions, and done is set.
	last, next events.Seq
	done       bool
}

func annotate(ctx context.Context, log *store.Reader, q Query, revisions []Revision) error {
	if len(revisions) == 0 {
		return nil
	}
	a := annotator{pool: q.Pool, bySeq: map[events.Seq]*Revision{}, byID: map[string]*Revision{}, last: revisions[len(revisions)-1].Seq}
	for i := range revisions {
		r := &revisions[i]
		a.bySeq[r.Seq], a.bySeq[r.Intent] = r, r
	}
	head, err := log.Head()
	if err != nil {
		return err
	}
	from, err := firstUnwritten(log, q.Pool, revisions[0].start())
	if err != nil {
		return err
	}
	reach := cmp.Or(q.Reach, head.Seq)
	for i := range revisions {
		start := revisions[i].start()
		to := min(head.Seq, revisions[i].Seq+reach)
		from = max(from, start-min(start, reach))
		if from > to {
			continue
		}
		for record, err := range log.Timeline(q.Pool, from, to) {
			if err = cmp.Or(err, ctx.Err()); err != nil || a.done {
				return err
			}
			a.add(&record.Event)
		}
		from = to + 1
	}
	return nil
}

func (r *Revision) start() events.Seq { return cmp.Or(r.Intent, r.Seq) }

// firstUnwritten returns the first kept event that the pool's writes before seq
// had not carried out.
func firstUnwritten(log *store.Reader, pool string, seq events.Seq) (events.Seq, error) {
	first, err := log.First()
	if err != nil {
		return 0, err
	}
	var applied events.Seq
	for record, err := range log.VersionsBackward(pool, 1, seq-1) {
		switch {
		case err != nil:
			return 0, err
		case record.Outcome != nil && record.Outcome.Result == events.Applied:
			applied = record.Outcome.Intent
		case record.Seq == applied && record.Intent != nil && !record.Intent.Probe:
			return max(first.Seq, record.Intent.Basis+1), nil
		}
	}
	return first.Seq, nil
}

func (a *annotator) add(e *events.Event) {
	decisionForAllPools := e.Decision != nil && e.Pool == ""
	if e.Pool != a.pool && !decisionForAllPools {
		return
	}
	r := a.bySeq[e.Seq]
	switch {
	case e.Decision != nil:
		if e.Decision.Verb.Lasts() {
			replaced := func(d events.Event) bool {
				return d.Decision.Verb.Lasts() && d.Decision.Object() == e.Decision.Object()
			}
			a.pending = slices.DeleteFunc(a.pending, replaced)
		}
		a.pending = append(a.pending, *e)
	case e.Intent != nil:
		a.intend(e, r)
	case e.Live != nil:
		if e.Outcome != nil && e.Outcome.Result != events.Applied {
			return
		}
		a.byID[e.Live.Revision] = r
		if e.Outcome != nil && a.intent != nil && !a.intent.Probe {
			a.pending = slices.DeleteFunc(a.pending, func(d events.Event) bool { return d.Seq <= a.intent.Basis })
		}
	case e.Rollout != nil:
		a.done = a.next != 0 && e.Rollout.Version > a.next
		r = a.bySeq[e.Rollout.Version]
		if r == nil || r.Seq != e.Rollout.Version {
			return
		}
		r.State = e.Rollout.State
		r.Check = &Check{*e.Rollout, e.Time}
		if r.State == events.InSync && r.InSyncAt.IsZero() {
			r.InSyncAt = e.Time
		}
	case e.Taint != nil && e.Taint.Revision != "":
		r = a.byID[e.Taint.Revision]
		if r != nil {
			r.Taints = append(r.Taints, Taint{e.Object.Ref, *e.Taint})
		}
	}
}

// intend takes a write's intent. r is nil for one that was not asked about.
func (a *annotator) intend(e *events.Event, r *Revision) {
	a.intent, a.byID[e.Intent.Revision] = e.Intent, r
	if e.Seq > a.last && a.next == 0 && !e.Intent.Probe {
		a.next = e.Seq
	}
	for i := range a.pending {
		if d := &a.pending[i]; r != nil && carriesOut(e.Intent, d) {
			r.Decisions = append(r.Decisions, decisionOf(d))
		}
	}
}

// carriesOut reports whether a write is made for a decision. One that needed no
// write must not be credited with the next that comes along.
func carriesOut(intent *events.Intent, e *events.Event) bool {
	switch d := e.Decision; {
	case e.Seq > intent.Basis:
		return false
	case d.Verb == events.Prune && len(d.Owners) == 0:
		return intent.Action == events.Delete
	default:
		return slices.ContainsFunc(intent.Causes, func(c events.Cause) bool {
			releasedByIt := slices.Contains(d.Owners, c.Owner) && c.Seq < e.Seq
			pinnedByIt := d.Verb == events.Rollback || (d.Verb == events.RollbackObject && d.Object() == c.Owner)
			return c.Seq == e.Seq || pinnedByIt || releasedByIt
		})
	}
}
