package watch

import (
	"maps"
	"reflect"
	"slices"

	"github.com/edgesync/edgesync/events"
)

// ledger holds every object that is known, and works out the events that bring
// the log in step with the relevant ones. It does no I/O, and a change costs
// only what it touches. One goroutine uses it.
type ledger struct {
	rules
	objects map[events.Ref]*events.Object
	// logged is what the log holds once all events from diff are in it.
	logged map[events.Ref]*events.Object
	// dirty holds the objects for which the two may differ.
	dirty map[events.Ref]mark
	// bystanders are the Services, dirty ones aside, whose relevance hangs on the
	// node ports in use.
	bystanders map[events.Ref]bool
}

type mark struct {
	via events.Via
	// changed tells an object that changed from one whose relevance may have.
	changed bool
}

// newLedger starts from the belief that the world is as it was logged.
func newLedger(config Config) *ledger {
	l := &ledger{
		rules: rules{
			scope:          config.Scope,
			classes:        classes{},
			named:          map[events.Ref]int{},
			defaultBackend: config.DefaultBackend,
			nodePortInUse:  config.NodePortInUse,
			secrets:        config.Secrets,
			statefulSets:   config.StatefulSets,
			perPod:         perPod{},
		},
		objects:    make(map[events.Ref]*events.Object, len(config.Logged)),
		dirty:      map[events.Ref]mark{},
		bystanders: map[events.Ref]bool{},
	}
	for _, object := range config.Logged {
		l.objects[object.Ref] = &object
		l.perPod.note(object.Ref, &object)
		if object.Class != nil {
			l.classes[object.Name] = classOf(&object)
		}
	}
	for _, object := range l.objects {
		if l.classes.owns(l.scope, object) {
			for ref := range dependencies(object) {
				l.named[ref]++
			}
		}
	}
	l.logged = maps.Clone(l.objects)
	return l
}

// same reports whether two versions, nil for none, differ in nothing that is
// worth an event.
func same(a, b *events.Object) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	x, y := *a, *b
	x.Manager = y.Manager
	x.Addressed = y.Addressed
	x.Created = y.Created
	return a.Created.Equal(b.Created) && reflect.DeepEqual(&x, &y)
}

// set records an object's next version or, if that is nil, its deletion.
func (l *ledger) set(ref events.Ref, object *events.Object, via events.Via) {
	old := l.objects[ref]
	if same(old, object) {
		if old != nil && (old.Manager != object.Manager || old.Addressed != object.Addressed) {
			// The copy shares its spec with the logged version.
			next := *old
			next.Manager, next.Addressed = object.Manager, object.Addressed
			l.objects[ref] = &next
		}
		return
	}
	if object == nil {
		delete(l.objects, ref)
	} else {
		l.objects[ref] = object
	}
	l.dirty[ref] = mark{via: via, changed: true}
	if l.perPod.note(ref, object) && l.statefulSets {
		l.touchSets(ref.Namespace, via)
	}
	if ref.Kind == events.KindIngressClass {
		l.setClass(ref.Name, object, via)
	}
	if l.classes.owns(l.scope, object) {
		l.count(object, +1, via)
	}
	if l.classes.owns(l.scope, old) {
		l.count(old, -1, via)
	}
}

// setClass replaces the map of classes, so that the old one can be shared.
func (l *ledger) setClass(name string, object *events.Object, via events.Via) {
	before := l.classes
	l.classes = maps.Clone(before)
	if object == nil {
		delete(l.classes, name)
	} else {
		l.classes[name] = classOf(object)
	}
	for ref, ingress := range l.objects {
		switch was, is := before.admit(l.scope, ingress), l.classes.admit(l.scope, ingress); {
		case is && !was:
			l.touch(ref, via)
			l.count(ingress, +1, via)
		case was && !is:
			l.touch(ref, via)
			l.count(ingress, -1, via)
		}
	}
}

func (l *ledger) count(owner *events.Object, delta int, via events.Via) {
	for ref := range dependencies(owner) {
		l.named[ref] += delta
		if l.named[ref] == 0 {
			delete(l.named, ref)
		}
		l.touch(ref, via)
	}
}

func (l *ledger) touch(ref events.Ref, via events.Via) {
	if _, ok := l.dirty[ref]; !ok {
		l.dirty[ref] = mark{via: via}
	}
}

// replace makes objects all that there is of a kind.
func (l *ledger) replace(kind events.Kind, objects []*events.Object, via events.Via) {
	present := make(map[events.Ref]bool, len(objects))
	for _, object := range objects {
		present[object.Ref] = true
		l.set(object.Ref, object, via)
	}
	for ref := range l.objects {
		if ref.Kind == kind && !present[ref] {
			l.set(ref, nil, via)
		}
	}
}

// reconsider scans for objects whose relevance has changed for a reason that
// is outside them: a setting, or the node ports in use.
func (l *ledger) reconsider(via events.Via) {
	for ref := range l.objects {
		l.noteBystander(ref)
		l.review(ref, via)
	}
}

// recheckPorts is reconsider for the node ports alone. It follows most writes to
// a pool, and so must not cost more as the cluster grows.
func (l *ledger) recheckPorts() {
	for ref := range l.bystanders {
		l.review(ref, events.ViaWatch)
	}
}

func (l *ledger) review(ref events.Ref, via events.Via) {
	if object := l.objects[ref]; object != nil && l.relevant(object) != (l.logged[ref] != nil) {
		l.touch(ref, via)
	}
}

func (l *ledger) noteBystander(ref events.Ref) {
	hasNodePort := func(p events.ServicePort) bool { return p.NodePort != 0 }
	if o := l.objects[ref]; o != nil && o.Service != nil && slices.ContainsFunc(o.Service.Ports, hasNodePort) && !l.needsService(o) {
		l.bystanders[ref] = true
	} else {
		delete(l.bystanders, ref)
	}
}

// overwrites reports whether set would hide a version that diff has not seen.
func (l *ledger) overwrites(ref events.Ref, object *events.Object) bool {
	return l.dirty[ref].changed && !same(l.objects[ref], object)
}

// diff returns the events for all that has changed since the last call, and
// takes them as logged. What an Ingress needs arrives before it, and is
// released after it.
func (l *ledger) diff() []events.Event {
	var refs []events.Ref
	for ref := range l.dirty {
		l.noteBystander(ref)
		if object := l.objects[ref]; l.logged[ref] != nil || object != nil && l.relevant(object) {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, compareRefs)

	var batch, releases []events.Event
	for _, ref := range refs {
		logged := l.logged[ref]
		object := l.objects[ref]
		via := l.dirty[ref].via
		if logged != nil && (object == nil || object.UID != logged.UID) {
			batch = append(batch, events.Event{Type: events.ObjectDeleted, Object: identity(logged), Via: via})
			delete(l.logged, ref)
			logged = nil
		}
		switch relevant := object != nil && l.relevant(object); {
		case relevant && logged == nil:
			batch = append(batch, events.Event{Type: events.ObjectAdded, Object: object, Via: via})
			l.logged[ref] = object
		case relevant && !same(logged, object):
			batch = append(batch, events.Event{Type: events.ObjectChanged, Object: object, Via: via})
			l.logged[ref] = object
		case !relevant && logged != nil:
			event := events.Event{Type: events.ObjectReleased, Object: identity(object), Via: via, Reason: l.whyReleased(logged, object)}
			if !same(logged, object) {
				event.Object.Manager = object.Manager
			}
			if ref.Kind == events.KindIngress {
				batch = append(batch, event)
			} else {
				releases = append(releases, event)
			}
			if ref.Kind == events.KindStatefulSet && !l.statefulSets {
				delete(l.objects, ref) // no list will bring it up to date
			}
			delete(l.logged, ref)
		}
	}
	// A cleared map would keep the size of the first list, and cost that much
	// to range over.
	l.dirty = map[events.Ref]mark{}
	return append(batch, releases...)
}

func identity(object *events.Object) *events.Object {
	return &events.Object{Ref: object.Ref, UID: object.UID, File: object.File}
}

// doubts returns the objects whose state in the ledger would cost a logged
// Ingress a route, and may just be late, since each kind has a watch of its
// own: what the Ingress has begun to name and lacks, and the Ingress itself if
// a change of class is about to release it. So is a missing class whose lack is
// about to make an Ingress ours: it may turn out to be another controller's.
func (l *ledger) doubts() map[events.Ref]events.Via {
	type dependency struct {
		ref  events.Ref
		port events.PortRef
	}
	doubts := map[events.Ref]events.Via{}
	for ref, mark := range l.dirty {
		logged, object := l.logged[ref], l.objects[ref]
		if ref.Kind != events.KindIngress || object == nil {
			continue
		}
		if logged == nil {
			if l.classes.implies(l.scope, object) && l.classes.admit(l.scope, object) {
				doubts[events.Ref{Kind: events.KindIngressClass, Name: object.Ingress.ClassName}] = mark.via
			}
			continue
		}
		if !l.classes.admit(l.scope, object) {
			if !mark.changed {
				doubts[ref] = mark.via
				continue
			}
			class := events.Ref{Kind: events.KindIngressClass, Name: object.Ingress.ClassName}
			if class.Name == "" || l.objects[class] != nil {
				continue
			}
			doubts[class] = mark.via
		}
		before := map[dependency]bool{}
		for ref, port := range dependencies(logged) {
			before[dependency{ref, port}] = true
		}
		for ref, port := range dependencies(object) {
			if !before[dependency{ref, port}] && !l.has(ref, port) {
				doubts[ref] = mark.via
			}
		}
	}
	return doubts
}

// has reports whether a Secret, or a Service's node port, is there to be used.
func (l *ledger) has(ref events.Ref, port events.PortRef) bool {
	object := l.objects[ref]
	if ref.Kind == events.KindSecret {
		return !l.secrets || object != nil && object.Secret.Invalid == ""
	}
	return object != nil && slices.ContainsFunc(object.Service.Ports, func(p events.ServicePort) bool {
		return p.NodePort != 0 && (port.Name == "" && p.Port == port.Number || port.Name != "" && p.Name == port.Name)
	})
}
