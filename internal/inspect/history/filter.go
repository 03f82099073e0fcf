package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
	// state is nil until the pool's objects have to be told from others.
	state *projector.State
}

// Follow returns a Follower, which is not safe for concurrent use.
func (f Filter) Follow(log *store.Reader) *Follower { return &Follower{filter: f, log: log} }

// Records yields the records from one sequence to another that the filter
// selects, most cheaply from where the last call ended. A pool's are its own
// events, and those of the objects that bear on it. An object's are its own
// events, its problems, and the writes that it caused with their outcomes.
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
		if matches, err := f.ofObject(&record.Event); err != nil || matches && !visit(record) {
			return err
		}
	}
	return nil
}

// inPool asks the fold, since an intent names only the last event of each
// owner, and comes too late for someone who follows the log.
func (f *Follower) inPool(e *events.Event) bool {
	if f.filter.Pool == "" {
		return true
	}
	f.state.Apply(e)
	changed := f.state.TakeChanges().Pools
	return e.Pool == f.filter.Pool || (e.Object != nil || e.Decision != nil || e.Owners != nil) && slices.Contains(changed, f.filter.Pool)
}

func (f *Follower) ofObject(e *events.Event) (bool, error) {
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
		if cause, kept, err := keptRecord(f.log, c.Seq); err != nil || kept && concerns(cause, f.filter.Object) {
			return err == nil, err
		}
	}
	return false, nil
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

func concerns(e *events.Event, ref events.Ref) bool {
	switch {
	case e.Object != nil:
		return e.Object.Ref == ref
	case e.Intent != nil:
		return slices.ContainsFunc(e.Intent.Causes, func(c events.Cause) bool { return c.Owner == ref })
	case e.Decision != nil:
		return slices.Contains(e.Decision.Owners, ref)
	case e.Findings != nil:
		return slices.ContainsFunc(slices.Concat(e.Findings.Raised, e.Findings.Cleared), func(p events.Problem) bool { return p.Owner == ref })
	}
	return slices.Contains(e.Owners, ref)
}

var kinds = map[string]events.Kind{
	"ingress": events.KindIngress, "ingresses": events.KindIngress, "ing": events.KindIngress,
	"service": events.KindService, "services": events.KindService, "svc": events.KindService,
	"secret": events.KindSecret, "secrets": events.KindSecret,
	"statefulset": events.KindStatefulSet, "statefulsets": events.KindStatefulSet, "sts": events.KindStatefulSet,
	"ingressclass": events.KindIngressClass, "ingressclasses": events.KindIngressClass,
}

// ParseRef reads KIND/NAMESPACE/NAME, or IngressClass/NAME, with the kind spelt
// in any of kubectl's ways.
func ParseRef(text string) (events.Ref, error) {
	parts := strings.Split(text, "/")
	switch kind := kinds[strings.ToLower(parts[0])]; {
	case slices.Contains(parts, ""):
	case kind == events.KindIngressClass && len(parts) == 2:
		return events.Ref{Kind: kind, Name: parts[1]}, nil
	case kind != "" && kind != events.KindIngressClass && len(parts) == 3:
		return events.Ref{Kind: kind, Namespace: parts[1], Name: parts[2]}, nil
	}
	return events.Ref{}, fmt.Errorf("%q does not name an object; write KIND/NAMESPACE/NAME, such as ingress/shop/storefront", text)
}
