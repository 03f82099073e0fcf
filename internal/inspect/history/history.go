// Package history tells what happened: the revisions of a pool with their causes,
// and the events of the log, selected and described.
package history

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/store"
)

// Outcome is what became of a revision: an [events.Result], or one of these.
type Outcome string

const (
	// Observed is a version that edgesync read and had not written.
	Observed Outcome = "observed"
	// Open is a write that is not yet settled.
	Open Outcome = "open"
)

// Revision is one step in a pool's history: a write, or an observed change.
type Revision struct {
	// Seq and Time are those of its last event. The pool as it left it is that of
	// the moment Seq.
	Seq  events.Seq `json:"seq"`
	Time time.Time  `json:"time"`
	// ID identifies the content. It is empty for a deletion.
	ID      string  `json:"revision,omitempty"`
	Outcome Outcome `json:"outcome"`
	// Action is empty for a pool that was there when edgesync first looked.
	Action events.Action `json:"action,omitempty"`
	// When is when Edge-LB took it. It is zero if it never did.
	When moment.When `json:"live,omitzero"`
	// State is the last that is known. It is empty for a deletion, and for a write
	// that Edge-LB neither took nor refused.
	State events.RolloutState `json:"state,omitempty"`
	// InSyncAt is when every instance was first seen to run it, and Check is
	// their last verdict.
	InSyncAt time.Time `json:"inSyncAt,omitzero"`
	Check    *Check    `json:"rollout,omitempty"`
	// Taints are the owners that were found guilty of its refusal.
	Taints []Taint `json:"taints,omitempty"`
	// AfterRestore marks an observed change that edgesync may have made itself, in
	// the part of the log that a restore lost.
	AfterRestore bool `json:"afterRestore,omitempty"`

	// The rest is for writes.
	Intent   events.Seq `json:"intent,omitempty"`
	Relaunch bool       `json:"relaunch,omitempty"`
	Error    string     `json:"error,omitempty"`
	Causes   []Cause    `json:"causes,omitempty"`
	// MoreCauses counts those that were not asked for.
	MoreCauses int `json:"moreCauses,omitempty"`
	// Undoes is the observed change that it takes back in full.
	Undoes events.Seq `json:"undoes,omitempty"`
	// Probe says that it held changes back, to find the one that is refused.
	Probe bool `json:"probe,omitempty"`
	// Repeats says that it sent the live revision again, since Edge-LB had stored
	// that but reported a failure, or had failed to delete the pool.
	Repeats bool `json:"repeats,omitempty"`
	// Decisions are those that it carries out.
	Decisions []Decision `json:"decisions,omitempty"`

	intent *events.Intent
	// follows is the record after which an observed change was made.
	follows events.Seq
}

// EitherAuthor says who made a change that is marked AfterRestore.
const EitherAuthor = "by edgesync or someone else (the log of that time was lost in a restore)"

// Sent returns the intent of a write, or nil for an observed change.
func (r *Revision) Sent() *events.Intent { return r.intent }

// Live reports whether Edge-LB had the revision.
func (r *Revision) Live() bool { return r.Outcome == Observed || r.Outcome == Outcome(events.Applied) }

// Remarks returns what there is to say of a revision besides its causes, a
// sentence each. The history and the page print them all.
func (r *Revision) Remarks() []string {
	var remarks []string
	switch {
	case r.Outcome == Observed && r.Action == "":
		remarks = append(remarks, "the pool as edgesync first read it")
	case r.AfterRestore:
		remarks = append(remarks, fmt.Sprintf("%sd %s %s", r.Action, EitherAuthor, r.When))
	case r.Outcome == Observed:
		remarks = append(remarks, fmt.Sprintf("%sd by someone else %s", r.Action, r.When))
	case r.Outcome == Open:
		remarks = append(remarks, "Edge-LB may or may not have it; the next read of the pool settles that")
	case r.When.Blind != "":
		remarks = append(remarks, "Edge-LB took it "+r.When.String())
	}
	for _, d := range r.Decisions {
		remarks = append(remarks, "made for the "+d.String())
	}
	if r.Probe {
		remarks = append(remarks, "a probe: it holds some changes back, to find the one that is refused")
	}
	if r.Repeats {
		remarks = append(remarks, "changes nothing: it repeats a write, since Edge-LB may have left its last one half done")
	}
	if r.Undoes != 0 {
		remarks = append(remarks, fmt.Sprintf("undoes the change observed at sequence %d", r.Undoes))
	}
	if r.Relaunch && r.Live() {
		remarks = append(remarks, "restarted the pool's instances")
	}
	if r.Error != "" {
		remarks = append(remarks, r.Error)
	}
	return append(remarks, r.stateRemarks()...)
}

// Gist says in a few words what the revision was for.
func (r *Revision) Gist() string {
	switch {
	case r.Outcome == Observed && r.Action == "":
		return "first read"
	case r.AfterRestore:
		return "found changed after a restore"
	case r.Outcome == Observed:
		return "changed by someone else"
	case len(r.Decisions) > 0:
		return r.Decisions[0].What()
	case r.Repeats:
		return "sent again after a failure"
	case len(r.Causes) == 0:
		return string(r.Action)
	case len(r.Causes)+r.MoreCauses > 1:
		return r.Causes[0].What() + ", and more"
	}
	return r.Causes[0].What()
}

// Query selects part of a pool's history. A zero field sets no bound.
type Query struct {
	Pool string
	// Until is the last sequence, and Limit the number of revisions before it.
	Until events.Seq
	Limit int
	// Causes is how many of each revision's are looked up.
	Causes int
	// Reach is how many events before and after each revision are searched for
	// its decisions, verdicts and taints. Those may come after Until.
	Reach events.Seq
}

// Revisions returns a pool's kept revisions, oldest first. A pool that has been
// deleted still has them.
func Revisions(ctx context.Context, log *store.Reader, q Query) ([]Revision, error) {
	revisions, err := readRevisions(ctx, log, q)
	if err != nil {
		return nil, err
	}
	if err := joinStates(ctx, log, q, revisions); err != nil {
		return nil, err
	}
	dater := moment.NewDater(log)
	for i := range revisions {
		r := &revisions[i]
		if r.intent == nil {
			continue
		}
		causes := r.intent.Causes
		if q.Causes > 0 && len(causes) > q.Causes {
			causes, r.MoreCauses = causes[:q.Causes], len(causes)-q.Causes
		}
		for _, c := range slices.SortedStableFunc(slices.Values(causes), func(a, b events.Cause) int { return cmp.Compare(a.Seq, b.Seq) }) {
			cause, err := DescribeCause(log, dater, c)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			}
			r.Causes = append(r.Causes, cause)
		}
	}
	return revisions, nil
}

// RevisionAt returns the revision that ends at seq, without its causes.
func RevisionAt(log *store.Reader, pool string, seq events.Seq) (Revision, error) {
	revisions, err := readRevisions(context.Background(), log, Query{Pool: pool, Until: seq, Limit: 1})
	if err != nil || len(revisions) == 0 {
		return Revision{}, err
	}
	return revisions[0], nil
}

func readRevisions(ctx context.Context, log *store.Reader, q Query) ([]Revision, error) {
	// The oldest one needs the two before it to be told in full.
	const lookBack = 2
	var versions []events.Event
	var ended int
	for record, err := range log.VersionsBack(q.Pool, 1, cmp.Or(q.Until, math.MaxUint64)) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if doc := record.Document(); doc != nil {
			doc.Pieces = nil // years of them would not fit in memory
		}
		versions = append(versions, record.Event)
		if record.Live != nil {
			ended++
			if q.Limit > 0 && ended == q.Limit+lookBack {
				break
			}
		}
	}
	slices.Reverse(versions)

	var h historian
	if q.Limit == 0 || ended < q.Limit+lookBack {
		if err := h.resume(log, q.Pool); err != nil {
			return nil, err
		}
	}
	for i := range versions {
		h.add(&versions[i])
	}
	revisions := h.revisions
	if q.Limit > 0 {
		revisions = revisions[max(0, len(revisions)-q.Limit):]
	}
	for i := range revisions {
		if r := &revisions[i]; r.Outcome == Observed && r.Action != "" {
			restored, err := moment.RestoredBetween(log, r.follows, r.Seq)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return nil, err
			}
			r.AfterRestore = restored
		}
	}
	return revisions, nil
}

// historian joins a pool's intents, outcomes and observations into revisions.
type historian struct {
	revisions []Revision
	// read is the last version that was read from Edge-LB, and displaced is the
	// revision before it if that one was observed.
	read      events.Event
	displaced string
	// sent is the time of the last intent, or zero if that is no longer kept.
	sent time.Time
}

// sure returns the last time at which the pool is known to have been as it was
// last recorded. An outcome may be written down long after that: the read which
// settles a write can already show someone else's change.
func (h *historian) sure() time.Time {
	switch o := h.read.Outcome; {
	case o == nil:
		return h.read.Time
	case o.Result != events.Applied:
		return h.sent
	case o.Acknowledged.IsZero():
		return h.read.Time // only the read showed that it was applied
	default:
		return o.Acknowledged
	}
}

// resume starts from the version and the open intent that compaction left, if any.
func (h *historian) resume(log *store.Reader, pool string) error {
	first, err := log.First()
	if err != nil || first.Seq <= 1 {
		return err
	}
	version, err := log.Live(pool, first.Seq-1)
	if err != nil {
		return err
	}
	h.read = version.Event
	version, err = log.Latest(pool, first.Seq-1)
	if version.Event.Intent != nil {
		h.add(&version.Event)
	}
	return err
}

func (h *historian) add(e *events.Event) {
	r := Revision{Seq: e.Seq, Time: e.Time}
	switch {
	case e.Intent != nil:
		r.ID = e.Intent.Revision
		r.Outcome = Open
		r.Action = e.Intent.Action
		r.Intent = e.Seq
		r.Relaunch = e.Intent.Relaunch
		r.intent = e.Intent
		r.Probe = e.Intent.Probe
		r.Repeats = r.Action == events.Update && len(e.Intent.Causes) == 0 && h.read.Live != nil && r.ID == h.read.Live.Revision
		h.revisions = append(h.revisions, r)
		h.sent = e.Time
		return
	case e.Outcome != nil:
		r = h.settle(e)
	default:
		r.ID = e.Live.Revision
		r.Outcome = Observed
		r.follows = h.read.Seq
		if o := h.read.Outcome; o != nil && (o.Result != events.Applied || o.Acknowledged.IsZero()) {
			r.follows = o.Intent // the read that settled it may be the one that shows this
		}
		r.When = moment.When{Earliest: h.sure(), Latest: e.Time, Blind: "Edge-LB does not tell when"}
		switch {
		case h.read.Live == nil:
		case e.Live.Document == nil:
			r.Action = events.Delete
		case h.read.Live.Document == nil:
			r.Action = events.Create
		default:
			r.Action = events.Update
		}
	}
	switch {
	case r.ID == "":
	case r.Live():
		r.State = events.Published
	case r.Outcome == Outcome(events.Refused):
		r.State = events.Tainted
	}
	h.displaced = ""
	if r.Outcome == Observed && h.read.Live != nil {
		h.displaced = h.read.Live.Revision
	}
	h.revisions = append(h.revisions, r)
	h.read = *e
}

// settle takes the open revision off the list, and completes it.
func (h *historian) settle(e *events.Event) Revision {
	var r Revision
	if last := len(h.revisions) - 1; last >= 0 && h.revisions[last].Seq == e.Outcome.Intent {
		r, h.revisions = h.revisions[last], h.revisions[:last]
	}
	sent := r.Time
	r.Seq = e.Seq
	r.Time = e.Time
	r.Intent = e.Outcome.Intent
	r.Outcome = Outcome(e.Outcome.Result)
	r.Error = e.Outcome.Error
	if !r.Live() {
		return r
	}
	r.ID = e.Live.Revision
	r.When = moment.Exactly(e.Outcome.Acknowledged)
	if e.Outcome.Acknowledged.IsZero() {
		r.When = moment.When{Earliest: sent, Latest: e.Time, Blind: "the write was not acknowledged"}
	}
	if r.ID != "" && r.ID == h.displaced {
		r.Undoes = h.read.Seq
	}
	return r
}

// Step returns the two documents that a revision lies between: the pool as
// Edge-LB had it before, and as the revision made it or would have.
func (r *Revision) Step(log *store.Reader, pool string) (before, after *edgelbclient.Pool, err error) {
	first, err := log.First()
	if err != nil {
		return nil, nil, err
	}
	was, err := log.Live(pool, max(r.Seq, first.Seq)-1) // an open intent outlasts compaction
	if err != nil {
		return nil, nil, err
	}
	seq := r.Seq
	if !r.Live() && r.intent != nil {
		seq = r.Intent
	}
	is, err := log.Latest(pool, seq)
	if err != nil {
		return nil, nil, err
	}
	if before, err = redact.Parse(was.Text); err != nil {
		return nil, nil, err
	}
	after, err = redact.Parse(is.Text)
	return before, after, err
}

// Unsure returns the last of the pool's later versions that may already have been
// live at a moment, or nil. asked is as for [moment.Moment.Blind].
func Unsure(m *moment.Moment, pool string, asked time.Time) (found *Revision, err error) {
	head, err := m.Log().Head()
	if err != nil {
		return nil, err
	}
	for record, err := range m.Log().Versions(pool, m.Seq+1, head.Seq) {
		if err != nil {
			return nil, err
		}
		if record.Intent != nil {
			break // it follows a read
		}
		next, err := RevisionAt(m.Log(), pool, record.Seq)
		if asked.IsZero() {
			asked = m.Time
		}
		switch {
		case err != nil:
			return nil, err
		case !next.Live():
		case asked.After(next.When.Earliest):
			found = &next
		default:
			return found, nil
		}
	}
	return found, nil
}
