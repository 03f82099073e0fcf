package history

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

// Filter selects events. A zero field selects all.
type Filter struct {
	Pool   string
	Object events.Ref
}

// Follower applies a Filter to one stretch of the log after another.
type Follower struct {
	filter Filter
	log    *store.Reader
	// state is the fold up to the last record. Only a filter by pool needs it.
	state   *projector.State
	authors authors
}

// Follow returns a Follower, which is not safe for concurrent use.
func (f Filter) Follow(log *store.Reader) *Follower {
	return &Follower{filter: f, log: log, authors: authors{log: log}}
}

// Records yields the records from one sequence to another that the filter
// selects, most cheaply from where the last call ended. A pool's are its own
// events, and those of the objects that bear on it. An object's are its own
// events, its problems, and the writes that it caused with their outcomes,
// or as they were observed.
func (f *Follower) Records(ctx context.Context, from, to events.Seq) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		if err := f.walk(ctx, from, to, func(r store.Record) bool { return yield(r, nil) }); err != nil {
			yield(store.Record{}, err)
		}
	}
}

func (f *Follower) walk(ctx context.Context, from, to events.Seq, visit func(store.Record) bool) (err error) {
	if from > to {
		return nil
	}
	if f.filter.Pool != "" && (f.state == nil || f.state.Seq() != from-1) {
		if f.state, _, err = journal.State(f.log, from-1); err != nil {
			return err
		}
		f.state.TakeChanges()
	}
	for record, err := range f.log.Records(from, to) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if !f.inPool(&record.Event) {
			continue
		}
		matches, err := f.ofObject(ctx, &record.Event)
		if err != nil {
			return err
		}
		if matches && !visit(record) {
			return nil
		}
	}
	return nil
}

// inPool reports whether an event bears on the filter's pool. It asks the fold,
// since an intent names only the last event of each owner,
// and comes too late for someone who follows the log.
func (f *Follower) inPool(e *events.Event) bool {
	if f.filter.Pool == "" {
		return true
	}
	f.state.Apply(e)
	changed := f.state.TakeChanges().Pools
	aboutOwners := e.Object != nil || e.Decision != nil || e.Owners != nil
	changesPool := aboutOwners && slices.Contains(changed, f.filter.Pool)
	return e.Pool == f.filter.Pool || changesPool
}

func (f *Follower) ofObject(ctx context.Context, e *events.Event) (bool, error) {
	if f.filter.Object == (events.Ref{}) {
		return true, nil
	}
	if e.Outcome != nil {
		intent, kept, err := keptRecord(f.log, e.Outcome.Intent)
		if !kept {
			return false, err
		}
		e = intent
	}
	if e.Type == events.PoolObserved {
		causes, err := f.observedCauses(ctx, e)
		if err != nil {
			return false, err
		}
		e = &events.Event{Intent: &events.Intent{Causes: causes}}
	}
	if concerns(e, f.filter.Object) {
		return true, nil
	}
	if e.Intent == nil || f.filter.Object.Kind == events.KindIngress {
		return false, nil
	}
	// A Service or a Secret causes writes by way of the Ingresses that name it.
	asked := map[events.Seq]bool{0: true}
	for _, c := range e.Intent.Causes {
		if asked[c.Seq] || c.Owner.Namespace != f.filter.Object.Namespace {
			continue
		}
		asked[c.Seq] = true
		cause, kept, err := keptRecord(f.log, c.Seq)
		if err != nil {
			return false, err
		}
		if kept && concerns(cause, f.filter.Object) {
			return true, nil
		}
	}
	return false, nil
}

// observedCauses returns the causes of an observed version, unless the pool has
// nothing of the object's namespace. Finding them takes a plan.
func (f *Follower) observedCauses(ctx context.Context, e *events.Event) ([]events.Cause, error) {
	for _, seq := range []events.Seq{e.Seq, e.Seq - 1} {
		version, err := f.log.Live(e.Pool, seq)
		if err != nil {
			return nil, err
		}
		if strings.Contains(version.Text, ":"+f.filter.Object.Namespace+":") {
			author, err := f.authors.of(ctx, e.Pool, e.Seq)
			return author.Causes, err
		}
	}
	return nil, nil
}

// keptRecord returns an event, unless compaction has removed it.
func keptRecord(log *store.Reader, seq events.Seq) (e *events.Event, kept bool, err error) {
	if seq == 0 {
		return nil, false, nil
	}
	record, err := log.Record(seq)
	if errors.Is(err, store.ErrCompacted) {
		return nil, false, nil
	}
	return &record.Event, err == nil, err
}

func concerns(e *events.Event, ref events.Ref) bool { return slices.Contains(concerned(e), ref) }

// concerned returns the objects that an event names, in a new list that may have repeats.
func concerned(e *events.Event) (refs []events.Ref) {
	switch {
	case e.Object != nil:
		refs = append(refs, e.Object.Ref)
	case e.Intent != nil:
		for _, cause := range e.Intent.Causes {
			refs = append(refs, cause.Owner)
		}
	case e.Decision != nil:
		refs = append(refs, e.Decision.Owners...)
	case e.Health != nil:
		for _, health := range e.Health {
			refs = append(refs, health.Owner)
		}
	case e.Findings != nil:
		for _, problem := range slices.Concat(e.Findings.Raised, e.Findings.Cleared) {
			refs = append(refs, problem.Owner)
		}
	default:
		refs = append(refs, e.Owners...)
	}
	return refs
}
