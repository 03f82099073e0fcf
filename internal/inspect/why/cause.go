package why

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/inspect/history"
	"github.com/edgesync/edgesync/internal/inspect/moment"
	"github.com/edgesync/edgesync/internal/inspect/routes"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

// change describes the revision at seq, which first sent the request where it goes.
func (t *tracer) change(ctx context.Context, seq events.Seq) (*Change, error) {
	before, err := t.poolAt(seq - 1)
	if err != nil {
		return nil, err
	}
	after, err := t.poolAt(seq)
	if err != nil {
		return nil, err
	}
	step, err := NewStep(ctx, t.log, t.legend, t.pool, seq, before, after)
	if err != nil {
		return nil, err
	}
	return step.change(ctx, t)
}

func (step *Step) change(ctx context.Context, t *tracer) (*Change, error) {
	r := &step.revision
	if r.Seq == 0 {
		return nil, nil
	}
	f, decision := t.decide(step.after.Redacted())
	s := causeSearch{tracer: t, step: step, want: fingerprint(decision), author: r.Author, to: t.legend.Destination(f, decision)}
	s.owners = []events.Ref{s.to.Owner}
	c := &Change{Seq: step.seq, Revision: r.ID, When: r.When}
	firstRead := r.Outcome == history.Observed && r.Action == ""
	if firstRead && !s.changed(s.owners...) {
		c.Observed = true
		c.When = moment.Exactly(r.Time)
		c.AtLeast = "edgesync first read the pool then"
		return c, nil
	}
	if !firstRead {
		c.Before = new(t.legend.Destination(t.decide(step.before.Redacted())))
		s.owners = append(s.owners, c.Before.Owner)
	}

	written, err := s.isEdgesyncs()
	if err != nil || !written {
		c.Observed = true
		c.AfterRestore = r.AfterRestore
		// The log does not tell in which order the parts of a version were made.
		contenders := slices.Concat(s.owners, t.contenders(step.before.Redacted()), t.contenders(step.after.Redacted()))
		c.AuthorUnsure = r.Author.Unsure || r.Author.Late || s.changed(contenders...)
		return c, err
	}
	c.Leaders = r.Author.Leaders
	c.Late = r.Author.Late
	if c.Repairs, err = t.repaired(ctx, step, s.want); err != nil {
		return nil, err
	}
	cause, err := s.find(ctx)
	if err != nil || cause.Seq == 0 {
		return c, err
	}
	described, err := history.DescribeCause(t.log, step.dater, cause)
	c.Cause = &described
	return c, err
}

// contenders returns the owners whose rules or default backend in a version would
// take the request if nothing came before them.
func (t *tracer) contenders(pool *edgelbclient.Pool) (owners []events.Ref) {
	f, _ := t.decide(pool)
	if f == nil {
		return nil
	}
	backends := []string{f.LinkBackend.DefaultBackend}
	for i := range f.LinkBackend.Map {
		if rule := &f.LinkBackend.Map[i]; t.matcher.MayTake(f.Protocol, rule, t.url) {
			backends = append(backends, rule.Backend)
		}
	}
	for _, backend := range backends {
		if owner, ours := t.legend.BackendOwner(backend); ours {
			owners = append(owners, owner)
		}
	}
	return owners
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
	owner := t.legend.Destination(t.decide(excerpt)).Owner
	seq := origin.Cause(owner)
	if seq == 0 || seq > version.Event.Seq {
		return nil, nil
	}
	cause, err := history.DescribeCause(t.log, moment.NewDater(t.log), events.Cause{Owner: owner, Seq: seq})
	return &cause, err
}

// repaired returns someone else's change just before a version, if the request
// went to the same place until then as it does after the write.
func (t *tracer) repaired(ctx context.Context, step *Step, now string) (events.Seq, error) {
	observed, err := step.observedBefore()
	if err != nil || observed == 0 {
		return 0, err
	}
	earlier, err := t.log.Live(t.pool, observed-1)
	if err != nil || earlier.Text == "" {
		return 0, err
	}
	if then, err := t.fingerprintOf(earlier.Text); err != nil || then != now {
		return 0, err
	}
	author, err := history.AuthorOf(ctx, t.log, t.pool, observed)
	if !author.SomeoneElse {
		return 0, err
	}
	return observed, nil
}

// lastObserved returns the last observed version before a sequence, or 0 if a write
// has followed it.
func lastObserved(log *store.Reader, pool string, before events.Seq) (events.Seq, error) {
	for record, err := range log.VersionsBackward(pool, 1, before-1) {
		written := record.Outcome != nil && record.Outcome.Result == events.Applied
		if err != nil || written {
			return 0, err
		}
		if record.Type == events.PoolObserved {
			return record.Seq, nil
		}
	}
	return 0, nil
}

// causeSearch finds which event made a write send a request elsewhere. An intent only
// names the last event of each owner that it touches, and one write carries out
// a whole burst. So the suspects are tried: the cause is the event before which
// the plan would not have sent the request there.
type causeSearch struct {
	*tracer
	step *Step
	// to is where the write sends the request, and want its fingerprint.
	to     routes.Destination
	want   string
	author history.Author
	// owners are those of the new and of the old route. Either may be zero.
	owners []events.Ref
}

// maxSuspects bounds the events that are tried one by one.
const maxSuspects = 8

// changed reports whether edgesync changed the entries of one of some owners.
func (s *causeSearch) changed(owners ...events.Ref) bool {
	return slices.ContainsFunc(s.author.Causes, func(c events.Cause) bool {
		return slices.Contains(owners, c.Owner)
	})
}

// isEdgesyncs reports whether it was edgesync's part of a version that sent the
// request elsewhere. A part whose author is unsure puts the rest in doubt: it may
// be an old write that landed late, and that replaced the whole pool.
func (s *causeSearch) isEdgesyncs() (bool, error) {
	if !s.author.Edgesync || s.author.Unsure {
		return false, nil
	}
	if !s.author.SomeoneElse {
		return true, nil
	}
	wanted, err := s.wanted(s.author.Basis)
	if errors.Is(err, store.ErrCompacted) {
		return false, nil
	}
	return wanted, err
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
	if suspect.Seq >= first.Seq && suspect.Seq > 0 {
		record, err := s.log.Record(suspect.Seq)
		if err != nil || s.isProven(&record.Event) {
			return suspect, err
		}
	}
	found, err := s.search(ctx, suspect, first.Seq-1)
	if errors.Is(err, store.ErrCompacted) {
		return suspect, nil
	}
	return found, err
}

// search finds the cause by planning. floor is the earliest sequence that can be
// folded. If no plan leads to the write, a suspect is not enough: it
// takes the write's intent to name a cause.
func (s *causeSearch) search(ctx context.Context, suspect events.Cause, floor events.Seq) (events.Cause, error) {
	planned, err := s.wanted(s.author.Basis)
	hasIntent := s.step.revision.Outcome != history.Observed || s.author.Late
	switch {
	case err != nil:
		return suspect, err
	case planned:
		found, err := s.try(ctx, suspect, floor, s.author.Basis)
		if !s.changed(found.Owner) && found.Seq > floor {
			found.Owner = s.ownerFor(found.Seq)
		}
		if !s.changed(found.Owner) && !hasIntent {
			return events.Cause{}, err
		}
		return found, err
	case hasIntent:
		return s.bisect(ctx, suspect, floor, s.author.Basis)
	}
	// Only the leader logs the end of a move, so its beginning stands for that.
	if begins, err := s.beginsMove(suspect, floor); err != nil || !begins {
		return events.Cause{}, err
	}
	return suspect, nil
}

// beginsMove reports whether an event made its owner begin to leave the pool.
func (s *causeSearch) beginsMove(c events.Cause, floor events.Seq) (bool, error) {
	if c.Seq <= floor {
		return false, nil
	}
	before, err := s.step.stateAt(c.Seq - 1)
	if err != nil || before.IsLeaving(c.Owner, s.pool) {
		return false, err
	}
	after, err := s.step.stateAt(c.Seq)
	return err == nil && after.IsLeaving(c.Owner, s.pool), err
}

// isProven reports whether the last suspect needs no trial: it adds what a new
// backend cannot do without, or deletes the old route where there is no new one.
func (s *causeSearch) isProven(e *events.Event) bool {
	switch e.Type {
	case events.ObjectAdded:
		isDirect := s.to.Outcome == routing.Forwarded && s.to.InPlaceOf == events.Ref{}
		isNeeded := slices.Contains([]events.Ref{s.to.Owner, s.to.Service, s.to.Companion}, e.Object.Ref)
		return isDirect && isNeeded && !hasBackend(s.step.before.Redacted(), s.to.Backend)
	case events.ObjectDeleted:
		return s.to.Step == "" && slices.Contains(s.owners, e.Object.Ref)
	}
	return false
}

func hasBackend(pool *edgelbclient.Pool, name string) bool {
	return pool != nil && slices.ContainsFunc(pool.HAProxy.Backends, func(b edgelbclient.Backend) bool { return b.Name == name })
}

// try tests suspects one by one, starting with the given one. At basis the plan
// is known to send the request where the write did.
func (s *causeSearch) try(ctx context.Context, suspect events.Cause, floor, basis events.Seq) (events.Cause, error) {
	known := basis
	for range maxSuspects {
		if suspect.Seq <= floor {
			break
		}
		already, err := s.wanted(suspect.Seq - 1)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return suspect, err
		}
		if already {
			known = suspect.Seq - 1
			state, err := s.step.stateAt(known)
			if err != nil {
				return suspect, err
			}
			suspect = s.lastCause(state)
			continue
		}
		if then, err := s.wanted(suspect.Seq); then || err != nil {
			return suspect, err
		}
		floor = suspect.Seq
	}
	return s.bisect(ctx, suspect, floor, known)
}

// bisect is for an event that is no owner's cause, such as a change to the
// default backend's Service, and for a burst with too many suspects.
func (s *causeSearch) bisect(ctx context.Context, fallback events.Cause, low, high events.Seq) (events.Cause, error) {
	wanted := func(seq events.Seq) (bool, error) {
		is, err := s.wanted(seq)
		return is, cmp.Or(err, ctx.Err())
	}
	if err := s.wantByTodaysRules(high); err != nil {
		return fallback, err
	}
	// The change may not lie between the two, or be no plan's.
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
	return events.Cause{Owner: s.ownerFor(high), Seq: high}, nil
}

// ownerFor returns the owner for which the write carried an event out. That is a
// third one if its entries only shifted those of the route.
func (s *causeSearch) ownerFor(seq events.Seq) events.Ref {
	var third, changed events.Ref
	for _, c := range s.author.Causes {
		switch ofRoute := slices.Contains(s.owners, c.Owner); {
		case ofRoute && c.Seq == seq:
			return c.Owner
		case c.Seq == seq:
			third = c.Owner
		case ofRoute:
			changed = c.Owner
		}
	}
	return cmp.Or(third, changed, cmp.Or(s.owners...))
}

// wantByTodaysRules is for the write of an earlier release, to which no plan may
// lead. Its cause is then the event that moves the request in today's plans.
func (s *causeSearch) wantByTodaysRules(basis events.Seq) error {
	state, err := s.step.stateAt(basis)
	if err != nil || !state.Settings().EarlierRules() {
		return err
	}
	planned, err := s.step.planAt(basis)
	_, d := s.decide(planned)
	s.want = fingerprint(d)
	return err
}

// wanted reports whether the plan at a sequence sends the request where the write
// did.
func (s *causeSearch) wanted(seq events.Seq) (bool, error) {
	planned, err := s.step.planAt(seq)
	if err != nil {
		return false, err
	}
	_, d := s.decide(planned)
	return fingerprint(d) == s.want, nil
}

func (s *causeSearch) lastCause(state *projector.State) (last events.Cause) {
	for _, owner := range s.owners {
		if seq := state.Cause(owner); seq > last.Seq {
			last = events.Cause{Owner: owner, Seq: seq}
		}
	}
	return last
}
