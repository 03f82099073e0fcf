package why

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

// change describes the revision at seq, which first sent the request where the
// fingerprint says.
func (t *tracer) change(ctx context.Context, seq events.Seq, now string) (*Change, error) {
	r, err := history.RevisionAt(ctx, t.log, t.pool, seq)
	if err != nil || r.Seq == 0 {
		return nil, err
	}
	after, err := t.log.Live(t.pool, seq)
	if err != nil {
		return nil, err
	}
	excerpt, err := redact.Parse(t.excerpt(after.Text))
	if err != nil {
		return nil, err
	}
	s := causeSearch{tracer: t, want: now, author: r.Author, owners: []events.Ref{t.destination(t.decide(excerpt)).Owner}}
	c := &Change{Seq: seq, Revision: r.ID, When: r.When}
	firstRead := r.Outcome == history.Observed && r.Action == ""
	if firstRead && !s.changedOwner() {
		c.Observed = true
		c.When = moment.Exactly(r.Time)
		c.AtLeast = "edgesync first read the pool then"
		return c, nil
	}
	if s.before, err = t.poolAt(seq - 1); err != nil {
		return nil, err
	}
	if !firstRead {
		c.Before = new(t.destination(t.decide(s.before.Redacted())))
		s.owners = append(s.owners, c.Before.Owner)
	}

	written, err := s.isEdgesyncs()
	if err != nil || !written {
		c.Observed = true
		c.AfterRestore = r.AfterRestore
		c.AuthorUnsure = r.Author.Unsure || s.changedOwner()
		return c, err
	}
	c.Leaders = r.Author.Leaders
	c.Late = r.Author.Late
	if c.Repairs, err = t.repaired(ctx, seq, now); err != nil {
		return nil, err
	}
	cause, err := s.find(ctx)
	if err != nil || cause.Seq == 0 {
		return c, err
	}
	described, err := history.DescribeCause(t.log, moment.NewDater(t.log), cause)
	c.Cause = &described
	return c, err
}

// carriedCause returns the last event, before the checkpoint, of the owner whose
// route takes the request in a version. It returns nil if that event came too
// late to have made the version.
func (t *tracer) carriedCause(version store.PoolVersion) (*history.Cause, error) {
	excerpt, err := redact.Parse(t.excerpt(version.Text))
	if err != nil {
		return nil, err
	}
	origin, err := journal.Origin(t.log)
	if err != nil {
		return nil, err
	}
	owner := t.destination(t.decide(excerpt)).Owner
	seq := origin.Cause(owner)
	if seq == 0 || seq > version.Event.Seq {
		return nil, nil
	}
	cause, err := history.DescribeCause(t.log, moment.NewDater(t.log), events.Cause{Owner: owner, Seq: seq})
	return &cause, err
}

// repaired returns someone else's change just before a version, if the request
// went to the same place until then as it does after the write.
func (t *tracer) repaired(ctx context.Context, version events.Seq, now string) (events.Seq, error) {
	for record, err := range t.log.VersionsBackward(t.pool, 1, version-1) {
		written := record.Outcome != nil && record.Outcome.Result == events.Applied
		if err != nil || written {
			return 0, err
		}
		if record.Type != events.PoolObserved {
			continue
		}
		earlier, err := t.log.Live(t.pool, record.Seq-1)
		if err != nil || earlier.Text == "" {
			return 0, err
		}
		if then, err := t.fingerprintOf(earlier.Text); err != nil || then != now {
			return 0, err
		}
		author, err := history.AuthorOf(ctx, t.log, t.pool, record.Seq)
		if !author.SomeoneElse {
			return 0, err
		}
		return record.Seq, nil
	}
	return 0, nil
}

// causeSearch finds which event made a write send a request elsewhere. An intent only
// names the last event of each owner that it touches, and one write carries out
// a whole burst. So the suspects are tried: the cause is the event before which
// the plan would not have sent the request there.
type causeSearch struct {
	*tracer
	// before is the pool before the write, and want the fingerprint after it.
	before redact.Logged
	want   string
	author history.Author
	// owners are those of the new and of the old route. Either may be zero.
	owners []events.Ref
}

// maxSuspects bounds the events that are tried one by one.
const maxSuspects = 8

// changedOwner reports whether edgesync changed the entries of the new route's owner,
// or backed out those of the old one's.
func (s *causeSearch) changedOwner() bool {
	return slices.ContainsFunc(s.author.Causes, func(c events.Cause) bool {
		return c.Owner == s.owners[0] || c.BackedOut && slices.Contains(s.owners, c.Owner)
	})
}

// isEdgesyncs reports whether it was edgesync's part of a version that sent the
// request elsewhere.
func (s *causeSearch) isEdgesyncs() (bool, error) {
	if !s.author.Edgesync || s.author.OnlyEdgesync() {
		return s.author.Edgesync, nil
	}
	state, _, err := journal.State(s.log, s.author.Basis)
	if errors.Is(err, store.ErrCompacted) {
		return false, nil
	}
	return err == nil && s.wanted(state), err
}

func (s *causeSearch) find(ctx context.Context) (events.Cause, error) {
	var suspect events.Cause
	for _, c := range s.author.Causes {
		if slices.Contains(s.owners, c.Owner) && c.BackedOut {
			return c, nil // no plan asked for that, so there is none to try
		}
		if slices.Contains(s.owners, c.Owner) && c.Seq > suspect.Seq {
			suspect = c
		}
	}
	if s.author.Late && suspect.Seq == 0 {
		return suspect, nil // it has undone a later write
	}
	first, err := s.log.First()
	if err != nil {
		return suspect, err
	}
	found, err := s.try(ctx, suspect, first.Seq-1, s.author.Basis)
	if errors.Is(err, store.ErrCompacted) {
		return suspect, nil
	}
	return found, err
}

// try tests suspects one by one, starting with the given one. At basis the plan
// is known to send the request where the write did. floor is the earliest
// sequence that can be folded.
func (s *causeSearch) try(ctx context.Context, suspect events.Cause, floor, basis events.Seq) (events.Cause, error) {
	known := basis
	for range maxSuspects {
		if suspect.Seq <= floor {
			break
		}
		state, _, err := journal.State(s.log, suspect.Seq-1)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return suspect, err
		}
		if s.wanted(state) {
			known = suspect.Seq - 1
			suspect = s.lastCause(state)
			continue
		}
		record, err := s.log.Record(suspect.Seq)
		if err != nil {
			return suspect, err
		}
		state.Apply(&record.Event)
		if s.wanted(state) {
			return suspect, nil
		}
		floor = suspect.Seq
	}
	return s.bisect(ctx, suspect, floor, known)
}

// bisect is for an event that is no owner's cause, such as a change to the
// default backend's Service, and for a burst with too many suspects.
func (s *causeSearch) bisect(ctx context.Context, fallback events.Cause, low, high events.Seq) (events.Cause, error) {
	wanted := func(seq events.Seq) (bool, error) {
		state, _, err := journal.State(s.log, seq)
		return err == nil && s.wanted(state), cmp.Or(err, ctx.Err())
	}
	// Today's projector may not come to what an older one wrote.
	for seq, expected := range map[events.Seq]bool{low: false, high: true} {
		if is, err := wanted(seq); err != nil || is != expected || low >= high {
			return fallback, err
		}
	}
	for high-low > 1 {
		middle := low + (high-low)/2
		is, err := wanted(middle)
		switch {
		case err != nil:
			return fallback, err
		case is:
			high = middle
		default:
			low = middle
		}
	}
	// The fold may have needed a version of the pool to know whose entries it has.
	if record, err := s.log.Record(high); err != nil || record.Live != nil && fallback.Seq != 0 {
		return fallback, err
	}
	return events.Cause{Owner: cmp.Or(s.owners...), Seq: high}, nil
}

// wanted reports whether a state's plan sends the request where the write did.
func (s *causeSearch) wanted(state *projector.State) bool {
	desired := state.Desired(s.pool)
	_, d := s.decide(plan.Make(desired, plan.AsLive(desired, s.before), nil).Next)
	return fingerprint(d) == s.want
}

func (s *causeSearch) lastCause(state *projector.State) (last events.Cause) {
	for _, owner := range s.owners {
		if seq := state.Cause(owner); seq > last.Seq {
			last = events.Cause{Owner: owner, Seq: seq}
		}
	}
	return last
}
