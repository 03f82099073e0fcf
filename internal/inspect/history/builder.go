package history

import (
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/store"
)

// builder joins a pool's intents, outcomes and observations into revisions.
type builder struct {
	revisions []Revision
	// read is the last version that was read from Edge-LB.
	read events.Event
	// displaced is the revision that read replaced, if read is an observed change.
	displaced string
	// sent is the time of the last intent, or zero if that is no longer kept.
	sent time.Time
}

// lastConfirmed returns the last time at which the pool is known to have been as it was
// last recorded. An outcome may be written down long after that: the read which
// settles a write can already show someone else's change.
func (b *builder) lastConfirmed() time.Time {
	switch o := b.read.Outcome; {
	case o == nil:
		return b.read.Time
	case o.Result != events.Applied:
		return b.sent
	case o.Acknowledged.IsZero():
		return b.read.Time // only the read showed that it was applied
	default:
		return o.Acknowledged
	}
}

// resume starts from the version and the open intent that compaction left, if any.
func (b *builder) resume(log *store.Reader, pool string) error {
	first, err := log.First()
	if err != nil || first.Seq <= 1 {
		return err
	}
	version, err := log.Live(pool, first.Seq-1)
	if err != nil {
		return err
	}
	b.read = version.Event
	version, err = log.Latest(pool, first.Seq-1)
	if version.Event.Intent != nil {
		b.add(&version.Event)
	}
	return err
}

func (b *builder) add(e *events.Event) {
	r := Revision{Seq: e.Seq, Time: e.Time}
	switch {
	case e.Intent != nil:
		r.ID = e.Intent.Revision
		r.Outcome = Open
		r.Action = e.Intent.Action
		r.Intent = e.Seq
		r.Relaunch = e.Intent.Relaunch
		r.intent = e.Intent
		r.sent = e.Time
		r.Author = authorOfIntent(e.Intent)
		r.Trial = e.Intent.Probe
		sameAsLive := b.read.Live != nil && r.ID == b.read.Live.Revision
		r.Repeats = r.Action == events.Update && len(e.Intent.Causes) == 0 && sameAsLive
		b.revisions = append(b.revisions, r)
		b.sent = e.Time
		return
	case e.Outcome != nil:
		r = b.settle(e)
	default:
		r.ID = e.Live.Revision
		r.Outcome = Observed
		r.follows = b.read.Seq
		if r.ID != "" && r.ID == b.displaced {
			r.reverts = b.read.Seq
		}
		if o := b.read.Outcome; o != nil && !wasAcknowledged(o) {
			r.follows = o.Intent // the read that settled it may be the one that shows this
		}
		r.When = moment.When{Earliest: b.lastConfirmed(), Latest: e.Time, Blind: "Edge-LB does not tell when"}
		r.When.Earliest = later(r.When.Earliest, e.Live.Unchanged)
		r.Recorded = e.Type == events.PoolRecorded
		r.Joined = !r.Recorded && b.read.Type == events.PoolRecorded && r.ID != "" && r.ID == b.read.Live.Revision
		switch {
		case r.Joined:
		case b.read.Live == nil && !e.Live.Unchanged.IsZero():
			r.Action = events.Create
		case b.read.Live == nil:
		case e.Live.Document == nil:
			r.Action = events.Delete
		case b.read.Live.Document == nil:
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
	b.displaced = ""
	if r.Outcome == Observed && b.read.Live != nil {
		b.displaced = b.read.Live.Revision
	}
	b.revisions = append(b.revisions, r)
	b.read = *e
}

func wasAcknowledged(o *events.Outcome) bool {
	return o.Result == events.Applied && !o.Acknowledged.IsZero()
}

// settle takes the open revision off the list, and completes it.
func (b *builder) settle(e *events.Event) Revision {
	var r Revision
	if last := len(b.revisions) - 1; last >= 0 && b.revisions[last].Seq == e.Outcome.Intent {
		r, b.revisions = b.revisions[last], b.revisions[:last]
	}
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
		r.When = moment.When{Earliest: r.sent, Latest: e.Time, Blind: "the write was not acknowledged"}
	}
	if r.ID != "" && r.ID == b.displaced {
		r.Undoes = b.read.Seq
	}
	return r
}
