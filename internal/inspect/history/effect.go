package history

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

// effectReach is how many of a pool's later versions are searched for a change's effect.
const effectReach = 200

// Effect is a pool's revision that an event is part of, or has led to.
type Effect struct {
	Pool string
	// Seq is the revision's.
	Seq events.Seq
	// Later, if set, is a later change to the same object, which came before any
	// write. The revision followed from that.
	Later events.Seq
}

// Effects returns the revision that an event records or judges or, for a change to
// an object and for a decision, the first in each pool that it led to.
func Effects(ctx context.Context, log *store.Reader, e *events.Event) ([]Effect, error) {
	switch {
	case e.Live != nil:
		return []Effect{{Pool: e.Pool, Seq: e.Seq}}, nil
	case e.Intent != nil:
		seq, err := endOfWrite(log, e)
		return []Effect{{Pool: e.Pool, Seq: seq}}, err
	case e.Rollout != nil:
		return []Effect{{Pool: e.Pool, Seq: e.Rollout.Version}}, nil
	case !IsChange(e) && e.Decision == nil:
		return nil, nil
	}
	first, err := log.First()
	if err != nil {
		return nil, err
	}
	// The state before the first kept event of a compacted log cannot be asked for.
	// The state after it counts every pool as changed, which is only more work.
	state, _, err := journal.State(log, max(e.Seq-1, first.Seq))
	if err != nil {
		return nil, err
	}
	if state.Seq() < e.Seq {
		state.TakeChanges()
		state.Apply(e)
	}
	changed := state.TakeChanges()
	search := effectSearch{authors: authors{log: log}, change: e.Seq, owners: map[events.Ref]bool{}}
	for _, ref := range changed.Owners {
		search.owners[ref] = state.Cause(ref) == e.Seq
	}
	var effects []Effect
	for _, pool := range changed.Pools {
		effect, err := search.in(ctx, pool)
		if err != nil {
			return nil, err
		}
		if effect.Seq != 0 {
			effects = append(effects, effect)
		}
	}
	return effects, nil
}

// IsChange reports whether an event records a change to an object.
func IsChange(e *events.Event) bool {
	return slices.Contains([]events.Type{events.ObjectAdded, events.ObjectChanged, events.ObjectDeleted, events.ObjectReleased}, e.Type)
}

// endOfWrite returns the sequence of an intent's outcome, or its own if it has none yet.
func endOfWrite(log *store.Reader, intent *events.Event) (events.Seq, error) {
	for record, err := range log.Versions(intent.Pool, intent.Seq+1, math.MaxUint64) {
		if err != nil || record.Outcome == nil {
			return intent.Seq, err
		}
		return record.Seq, nil
	}
	return intent.Seq, nil
}

type effectSearch struct {
	authors authors
	change  events.Seq
	// owners are those whose spec the change bore on.
	owners map[events.Ref]bool
}

// in returns the zero Effect if it finds none in the pool.
func (s *effectSearch) in(ctx context.Context, pool string) (Effect, error) {
	searched := 0
	for record, err := range s.authors.log.Versions(pool, s.change+1, math.MaxUint64) {
		searched++
		if err = cmp.Or(err, ctx.Err()); err != nil || searched > effectReach {
			return Effect{}, err
		}
		causes, err := s.causesOf(ctx, &record.Event)
		if err != nil {
			return Effect{}, err
		}
		effect := Effect{Pool: pool, Seq: record.Seq}
		if !slices.ContainsFunc(causes, func(c events.Cause) bool { return c.Seq == s.change }) {
			later := slices.IndexFunc(causes, func(c events.Cause) bool { return s.owners[c.Owner] && c.Seq > s.change })
			if later < 0 {
				continue
			}
			effect.Later = causes[later].Seq
		}
		if record.Intent != nil {
			effect.Seq, err = endOfWrite(s.authors.log, &record.Event)
		}
		return effect, err
	}
	return Effect{}, nil
}

func (s *effectSearch) causesOf(ctx context.Context, e *events.Event) ([]events.Cause, error) {
	switch {
	case e.Intent != nil:
		return e.Intent.Causes, nil
	case e.Type == events.PoolObserved:
		author, err := s.authors.of(ctx, e.Pool, e.Seq)
		return author.Causes, err
	}
	return nil, nil
}
