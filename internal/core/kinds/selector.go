package kinds

import (
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// Select returns the objects that the daemon would log, in the order of
// [Compare]. Of two objects with one Ref the later counts, so manifests can be
// laid over a list. nodePortInUse may be nil. pinned are the Services that pins
// send to.
func Select(all []events.Object, settings events.Settings, nodePortInUse func(int) bool, pinned ...events.Ref) []events.Object {
	objects := make(map[events.Ref]*events.Object, len(all))
	for i := range all {
		objects[all[i].Ref] = &all[i]
	}
	s := NewSelector(Settings{
		Scope:              settings.Scope,
		DefaultBackend:     settings.DefaultBackend.Service,
		DefaultCertificate: settings.DefaultCertificate,
		NodePortInUse:      nodePortInUse,
		Secrets:            true,
		StatefulSets:       true,
	}, objects)
	s.Pin(pinned)
	var selected []events.Object
	for _, obj := range objects {
		if s.Selects(obj) {
			selected = append(selected, *obj)
		}
	}
	slices.SortFunc(selected, func(a, b events.Object) int { return Compare(a.Ref, b.Ref) })
	return selected
}

// Settings are what a selection depends on besides the objects.
type Settings struct {
	Scope events.Scope
	// DefaultBackend is the Service that serves unmatched requests, if any.
	DefaultBackend events.Ref
	// DefaultCertificate is the Secret of that setting, if any.
	DefaultCertificate events.Ref
	// NodePortInUse, if set, reports whether a pool sends to a node port.
	NodePortInUse func(port int) bool
	// Secrets and StatefulSets say whether those kinds are watched.
	Secrets, StatefulSets bool
}

// Selector decides which of a cluster's objects bear on routing, and so belong
// in the log. It is not safe for concurrent use.
type Selector struct {
	Settings
	objects map[events.Ref]*events.Object
	classes Classes
	// referenced counts how often our objects refer to each Service and Secret.
	referenced map[events.Ref]int
	// perPod has the Services that ask for per-pod ports.
	perPod map[events.Ref]bool
	// pinned has the Services that pins send to.
	pinned map[events.Ref]bool
}

// NewSelector returns a Selector for objects. It only reads that map, and must
// be told of each change to it through [Selector.Changed].
func NewSelector(settings Settings, objects map[events.Ref]*events.Object) *Selector {
	s := &Selector{
		Settings:   settings,
		objects:    objects,
		classes:    Classes{},
		referenced: map[events.Ref]int{},
		perPod:     map[events.Ref]bool{},
	}
	for ref, obj := range objects {
		s.classes.add(obj)
		s.notePerPod(ref)
	}
	for _, obj := range objects {
		if s.ours(obj) {
			s.countReferences(obj, +1)
		}
	}
	return s
}

// Changed says that an object has been added, replaced or deleted. old is its
// last version, or nil. It returns the other objects for which Selects may now
// answer differently.
func (s *Selector) Changed(ref events.Ref, old *events.Object) (affected []events.Ref) {
	affected = rulesOf(ref.Kind).changed(s, ref)
	if obj := s.objects[ref]; s.ours(obj) {
		affected = append(affected, s.countReferences(obj, +1)...)
	}
	if s.ours(old) {
		affected = append(affected, s.countReferences(old, -1)...)
	}
	return affected
}

// Pin says which Services pins send to from now on. It returns those for which
// Selects may now answer differently.
func (s *Selector) Pin(services []events.Ref) (affected []events.Ref) {
	before := s.pinned
	s.pinned = make(map[events.Ref]bool, len(services))
	for _, ref := range services {
		s.pinned[ref] = true
		if !before[ref] {
			affected = append(affected, ref)
		}
	}
	for ref := range before {
		if !s.pinned[ref] {
			affected = append(affected, ref)
		}
	}
	return affected
}

func (s *Selector) ours(obj *events.Object) bool { return s.classes.Ours(s.Scope, obj) }

// countReferences adds delta to the count of all that an owner refers to, and
// returns those objects.
func (s *Selector) countReferences(owner *events.Object, delta int) (counted []events.Ref) {
	for _, to := range References(owner) {
		s.referenced[to.Ref] += delta
		if s.referenced[to.Ref] == 0 {
			delete(s.referenced, to.Ref)
		}
		counted = append(counted, to.Ref)
	}
	return counted
}

// Selects reports whether an object, which may be nil, belongs in the log.
func (s *Selector) Selects(obj *events.Object) bool {
	return obj != nil && rulesOf(obj.Kind).selects(s, obj)
}

// WhyReleased says why an object that was logged is no longer selected.
func (s *Selector) WhyReleased(logged, obj *events.Object) string {
	namespaced := obj.Namespace != ""
	if namespaced && !model.InScope(s.Scope, obj.Namespace) {
		return "its namespace is outside the filter; whatever it has in a pool stays"
	}
	return rulesOf(obj.Kind).whyReleased(s, logged, obj)
}

// Unconfirmed returns what should be read from the API server before obj is
// logged in place of logged, which may be nil. Each kind has a watch of its own,
// so an object that seems to be missing may only be late, and acting on that
// could cost a live route. changed says that obj itself has changed, and not
// only something that it depends on.
func (s *Selector) Unconfirmed(logged, obj *events.Object, changed bool) []events.Ref {
	return rulesOf(obj.Kind).unconfirmed(s, logged, obj, changed)
}

// Classes returns the IngressClasses. The map is never modified, so other
// goroutines may read it.
func (s *Selector) Classes() Classes { return s.classes }
