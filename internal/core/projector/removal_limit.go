package projector

import (
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/companion"
)

// RemovalLimit says how many owners a list may remove before an operator has to
// approve. An etcd that was restored, or emptied, looks just like that.
type RemovalLimit struct {
	// More than Percent of all owners, and at least Count, are held.
	Percent, Count int
}

// Exceeded returns the owners that a batch removes unseen, if they are too many.
func (l RemovalLimit) Exceeded(s *State, batch []events.Event) []events.Ref {
	// One edit of a class can release every Ingress, none of which was touched.
	byClass := slices.ContainsFunc(batch, func(e events.Event) bool { return e.Object != nil && e.Object.Kind == events.KindIngressClass })
	removed := map[events.Ref]bool{}
	for i := range batch {
		e := &batch[i]
		if e.Object == nil || !s.Owns(e.Object.Ref) {
			continue
		}
		stays := e.Object.Ingress != nil || companion.Served(e.Object)
		// A deletion timestamp is the cluster's own word that it was meant.
		if stays || e.Object.Terminating {
			delete(removed, e.Object.Ref)
		} else if e.Via == events.ViaList || (byClass && e.Type == events.ObjectReleased) {
			removed[e.Object.Ref] = true
		}
	}
	if len(removed) == 0 || len(removed) < l.Count {
		return nil
	}
	owners := slices.DeleteFunc(s.AllOwners(), func(ref events.Ref) bool { return !s.Owns(ref) })
	if len(removed)*100 <= l.Percent*len(owners) {
		return nil
	}
	return slices.DeleteFunc(owners, func(ref events.Ref) bool { return !removed[ref] })
}
