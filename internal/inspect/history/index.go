package history

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

// Index has the events of every object in a log: its changes, its problems, and
// the outcomes of the writes that it caused. It is not safe for concurrent use.
type Index struct {
	log *store.Reader
	// first and last are the ends of what has been read.
	first, last events.Seq
	events      map[events.Ref][]events.Seq
	// named has the changes to Services, Secrets and the like, which cause writes
	// by way of the objects that name them.
	named map[events.Seq]events.Ref
	// writing has the objects behind each write that is not settled.
	writing  map[events.Seq][]events.Ref
	observed observations
}

// NewIndex returns an Index that has read nothing yet.
func NewIndex(log *store.Reader) *Index {
	return &Index{
		log: log, events: map[events.Ref][]events.Seq{}, named: map[events.Seq]events.Ref{},
		writing: map[events.Seq][]events.Ref{}, observed: newObservations(),
	}
}

// Update reads the rest of the log. If ctx ends first, the next call goes on from there.
func (x *Index) Update(ctx context.Context) error {
	first, errFirst := x.log.First()
	head, errHead := x.log.Head()
	if err := cmp.Or(errFirst, errHead); err != nil {
		return err
	}
	if first.Seq != x.first {
		*x = *NewIndex(x.log) // the log has been compacted
		x.first = first.Seq
	}
	for record, err := range x.log.Records(max(x.first, x.last+1), head.Seq) {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		for _, ref := range x.objectsOf(&record.Event) {
			seqs := x.events[ref]
			isRepeat := len(seqs) > 0 && seqs[len(seqs)-1] == record.Seq
			if ref.Name != "" && !isRepeat {
				x.events[ref] = append(seqs, record.Seq)
			}
		}
		x.observed.add(&record.Event)
		x.last = record.Seq
	}
	return nil
}

func (x *Index) objectsOf(e *events.Event) []events.Ref {
	refs := concerned(e)
	switch {
	case e.Type == events.ObjectAttributed:
		return nil // it is told with the change that it is about
	case e.Object != nil && e.Object.Kind != events.KindIngress:
		x.named[e.Seq] = e.Object.Ref
	case e.Intent != nil:
		for _, cause := range e.Intent.Causes {
			refs = append(refs, x.named[cause.Seq])
		}
		x.writing[e.Seq] = refs
		return nil
	case e.Outcome != nil:
		refs = x.writing[e.Outcome.Intent]
		delete(x.writing, e.Outcome.Intent)
	}
	return refs
}

// Objects yields every object that has an event, in no order.
func (x *Index) Objects() iter.Seq[events.Ref] { return maps.Keys(x.events) }

// Events returns an object's events up to a sequence, oldest first. The result
// must not be modified.
func (x *Index) Events(ref events.Ref, until events.Seq) []events.Seq {
	end, _ := slices.BinarySearch(x.events[ref], until+1)
	return x.events[ref][:end]
}
