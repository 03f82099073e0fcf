package moment

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"slices"
	"time"
	"unique"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
)

// timeline is what has to be known of one log to join it with others.
type timeline struct {
	Replica
	// times has that of each record from first to last. Where the clock stepped
	// back, the earlier ones are lowered, so that they never decrease.
	times       []time.Time
	first, last events.Seq
	watches     []watch
	changes     []change
}

// watch is a run of records during which a replica watched the cluster in one role.
type watch struct {
	timeline *timeline
	from, to events.Seq
	// elected is the record with which it took the lead, or 0 for a standby.
	elected events.Seq
	// alive is a time at which it still ran, if that is known from the next start.
	alive time.Time
	// listed says that it began with a fresh view, not with a change of role.
	listed bool
	// promoted says that it ended by taking the lead, and open that the log ends in it.
	promoted, open bool
	// restored says that it came from a backup, which may be another replica's.
	restored bool
}

func (w *watch) begin() time.Time { return w.timeline.timeOf(w.from) }

// end is the first instant at which it is no longer known to have watched.
func (w *watch) end() time.Time { return justAfter(later(w.timeline.timeOf(w.to), w.alive)) }

func justAfter(t time.Time) time.Time { return t.Add(time.Nanosecond) }

// subject is what a change is of. One field is set.
type subject struct {
	object         events.Ref
	pool, decision string
}

// change is a record of something that every watching replica logs: a version
// of an object or of a pool, or a decision.
type change struct {
	seq     events.Seq
	subject unique.Handle[subject]
	// version is the same in each log for the same content.
	version uint64
	// written says that it is the outcome of the replica's own write.
	written bool
	// told says that the joined history has it from this log.
	told bool
}

func changeOf(e *events.Event) (c change, isChange bool) {
	c = change{seq: e.Seq, written: e.Outcome != nil}
	switch {
	case e.Live != nil:
		c.subject, c.version = unique.Make(subject{pool: e.Pool}), digest(e.Live.Revision)
	case e.Decision != nil:
		c.subject = unique.Make(subject{decision: e.Decision.ID})
	case e.Type == events.ObjectAdded, e.Type == events.ObjectChanged:
		c.subject, c.version = unique.Make(subject{object: e.Object.Ref}), objectVersion(e.Object)
	case e.Type == events.ObjectDeleted, e.Type == events.ObjectReleased:
		c.subject = unique.Make(subject{object: e.Object.Ref})
	default:
		return c, false
	}
	return c, true
}

// objectVersion leaves out what depends on when and how a replica saw the object.
func objectVersion(o *events.Object) uint64 {
	return digest([]any{o.UID, o.Terminating, o.Annotations, o.Ingress, o.Service, o.Class, o.Secret, o.StatefulSet})
}

func digest(value any) uint64 {
	text, _ := json.Marshal(value) // plain data
	sum := sha256.Sum256(text)
	return binary.BigEndian.Uint64(sum[:])
}

func readTimeline(ctx context.Context, replica Replica) (*timeline, error) {
	origin, err := journal.Origin(replica.Log)
	if err != nil {
		return nil, err
	}
	head, err := replica.Log.Head()
	if err != nil {
		return nil, err
	}
	t := &timeline{Replica: replica, first: origin.Seq() + 1, last: head.Seq}
	current := watch{timeline: t}
	if daemon := origin.Daemon(); t.first > 1 {
		if daemon.Role == projector.Leader {
			current.elected = t.first
		}
		if daemon.Stale == "" {
			current.from = t.first
		}
	}
	for record, err := range replica.Log.Records(t.first, t.last) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		t.times = append(t.times, record.Time)
		if c, isChange := changeOf(&record.Event); isChange {
			t.changes = append(t.changes, c)
		}
		t.follow(&current, &record.Event)
	}
	current.open = true
	t.keep(current)
	for i := len(t.times) - 2; i >= 0; i-- {
		t.times[i] = earlier(t.times[i], t.times[i+1])
	}
	return t, nil
}

// follow takes the next event into the current watch, whose from is 0 while the
// cluster is not watched.
func (t *timeline) follow(current *watch, e *events.Event) {
	wasDown := e.Type == events.DaemonStarted || e.Type == events.StoreRestored
	if !wasDown && !IsUpkeep(e.Type) {
		current.to = e.Seq
	}
	next := watch{timeline: t, to: e.Seq}
	switch e.Type {
	case events.DaemonStarted:
		current.alive = earlier(e.LastAlive, e.Time)
	case events.DaemonStopped, events.StoreRestored:
	case events.ViewLost:
		next.elected = current.elected
	case events.LeadTaken, events.LeadLeft:
		if e.Type == events.LeadTaken {
			current.promoted, next.elected = true, e.Seq
		}
		if next.elected == current.elected {
			return // a standby has noted who leads
		}
		if current.from != 0 {
			next.from = e.Seq
		}
	case events.ViewSynced:
		if current.from == 0 {
			current.from, current.listed = e.Seq, true
		}
		return
	default:
		return
	}
	t.keep(*current)
	*current = next
	if e.Type == events.StoreRestored {
		for i := range t.watches {
			t.watches[i].restored = true
		}
	}
}

func (t *timeline) keep(w watch) {
	if w.from != 0 && w.from <= w.to {
		t.watches = append(t.watches, w)
	}
}

func (t *timeline) timeOf(seq events.Seq) time.Time { return t.times[seq-t.first] }

// before returns the last record before an instant, or first-1.
func (t *timeline) before(instant time.Time) events.Seq {
	n, _ := slices.BinarySearchFunc(t.times, instant, time.Time.Compare)
	return t.first - 1 + events.Seq(n)
}

// watchAt returns the watch that covers an instant, or nil.
func (t *timeline) watchAt(instant time.Time) *watch {
	begun, _ := slices.BinarySearchFunc(t.watches, justAfter(instant), func(w watch, at time.Time) int { return w.begin().Compare(at) })
	if begun == 0 || !t.watches[begun-1].end().After(instant) {
		return nil
	}
	return &t.watches[begun-1]
}

// changesIn returns the changes after one record, up to another.
func (t *timeline) changesIn(after, to events.Seq) []change {
	low, _ := slices.BinarySearchFunc(t.changes, after+1, bySeq)
	high, _ := slices.BinarySearchFunc(t.changes, to+1, bySeq)
	return t.changes[low:max(low, high)]
}

func bySeq(c change, seq events.Seq) int { return cmp.Compare(c.seq, seq) }

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
