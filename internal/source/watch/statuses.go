package watch

import (
	"slices"
	"sync"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// statuses has the status of every object that has one, ours or not. One
// goroutine writes it, and any may read.
type statuses struct {
	mu        sync.RWMutex
	byRef     map[events.Ref]kube.Status
	listeners []*func(events.Ref)
	// unannounced has the changes that listeners have not been told of. Only the
	// writer uses it.
	unannounced []events.Ref
}

// Status returns an Ingress's or a Service's status as last seen. The caller
// must not modify its addresses.
func (s *statuses) Status(ref events.Ref) (kube.Status, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	status, ok := s.byRef[ref]
	return status, ok
}

// Addresses returns the UID and a copy of the addresses from Status.
func (s *statuses) Addresses(ref events.Ref) (uid string, addrs []model.Address, ok bool) {
	status, ok := s.Status(ref)
	return status.UID, slices.Clone(status.Addresses), ok
}

// Marked returns the objects that have a finalizer or a condition of ours.
func (s *statuses) Marked() (refs []events.Ref) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for ref, status := range s.byRef {
		if status.Marked() {
			refs = append(refs, ref)
		}
	}
	return refs
}

// OnStatus has listener called, until stop is, whenever an Ingress or Service
// appears, goes or gets another Status. The call comes from Run's goroutine,
// after the Append of whatever else changed with it, and must not block.
func (s *statuses) OnStatus(listener func(events.Ref)) (stop func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(slices.Clip(s.listeners), &listener)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.listeners = slices.DeleteFunc(slices.Clone(s.listeners), func(l *func(events.Ref)) bool { return l == &listener })
	}
}

func (s *statuses) setStatus(ref events.Ref, status kube.Status) {
	if !kube.HasStatus(ref.Kind) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if old, ok := s.byRef[ref]; !ok || !old.Equal(status) {
		s.unannounced = append(s.unannounced, ref)
	}
	if s.byRef == nil {
		s.byRef = map[events.Ref]kube.Status{}
	}
	s.byRef[ref] = status
}

func (s *statuses) dropStatus(ref events.Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, ok := s.byRef[ref]; ok {
		delete(s.byRef, ref)
		s.unannounced = append(s.unannounced, ref)
	}
}

// pruneStatuses drops those of objects that are gone.
func (s *statuses) pruneStatuses(objects map[events.Ref]*events.Object) {
	for ref := range s.byRef {
		if objects[ref] == nil {
			s.dropStatus(ref)
		}
	}
}

func (s *statuses) announce() {
	s.mu.RLock()
	listeners := s.listeners
	s.mu.RUnlock()
	for _, ref := range s.unannounced {
		for _, listener := range listeners {
			(*listener)(ref)
		}
	}
	s.unannounced = nil
}
