package watch

import (
	"maps"
	"reflect"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/kinds"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// cache has every object that is known, and works out the events that bring the
// log in step with the selected ones. It does no I/O, and a change costs only
// what it touches. One goroutine uses it.
type cache struct {
	objects  map[events.Ref]*events.Object
	selector *kinds.Selector
	// logged is what the log has once all events from diff are in it.
	logged map[events.Ref]*events.Object
	// dirty has the objects for which the two may differ.
	dirty map[events.Ref]dirtyMark
	// portDependent has the Services, dirty ones aside, that are selected only if
	// a pool sends to one of their node ports.
	portDependent  map[events.Ref]bool
	pinnedServices func() []events.Ref
}

type dirtyMark struct {
	via events.Via
	// changed is false if the object is as it was, and only its selection may
	// have changed.
	changed bool
	// mutation is set if a single request made the change, and manager if that
	// request's field manager is proven.
	mutation *events.Mutation
	manager  string
}

// event returns one of a type, with what is known of the change behind it.
func (m dirtyMark) event(t events.Type, object *events.Object) events.Event {
	if object.Manager != m.manager {
		copied := *object
		copied.Manager = m.manager
		object = &copied
	}
	return events.Event{Type: t, Object: object, Via: m.via, Mutation: m.mutation}
}

// newCache assumes that the world is as it was logged.
func newCache(config Config) *cache {
	objects := make(map[events.Ref]*events.Object, len(config.Logged))
	for _, object := range config.Logged {
		objects[object.Ref] = &object
	}
	return &cache{
		objects: objects,
		selector: kinds.NewSelector(kinds.Settings{
			Scope:              config.Scope,
			DefaultBackend:     config.DefaultBackend,
			DefaultCertificate: config.DefaultCertificate,
			NodePortInUse:      config.NodePortInUse,
			Secrets:            config.Secrets,
			StatefulSets:       config.StatefulSets,
		}, objects),
		logged:         maps.Clone(objects),
		dirty:          map[events.Ref]dirtyMark{},
		portDependent:  map[events.Ref]bool{},
		pinnedServices: config.PinnedServices,
	}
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
func (c *cache) set(ref events.Ref, object *events.Object, via events.Via) {
	old := c.objects[ref]
	if same(old, object) {
		if old != nil && old.Addressed != object.Addressed {
			// The copy shares its spec with the logged version.
			next := *old
			next.Addressed = object.Addressed
			c.objects[ref] = &next
		}
		return
	}
	if object == nil {
		delete(c.objects, ref)
	} else {
		c.objects[ref] = object
	}
	c.dirty[ref] = dirtyMark{via: via, changed: true}
	for _, affected := range c.selector.Changed(ref, old) {
		c.markDirty(affected, via)
	}
}

// follow is set for a watch's change, which directly follows the cached version.
func (c *cache) follow(change kube.Change, via events.Via) {
	ref := change.Object.Ref
	before := c.objects[ref]
	c.set(ref, versionAfter(change), via)
	if change.Deleted || same(before, change.Object) {
		return
	}
	// A replay brings changes to objects whose earlier versions were never logged.
	continues := before != nil && before.UID == change.Object.UID
	if change.Added || continues {
		mutation := &events.Mutation{ResourceVersion: change.Version, Creation: change.Added}
		c.dirty[ref] = dirtyMark{via: via, changed: true, mutation: mutation, manager: change.Manager(before)}
	}
}

func (c *cache) markDirty(ref events.Ref, via events.Via) {
	if _, ok := c.dirty[ref]; !ok {
		c.dirty[ref] = dirtyMark{via: via}
	}
}

// replace makes objects all that there is of a kind.
func (c *cache) replace(kind events.Kind, objects []*events.Object, via events.Via) {
	present := make(map[events.Ref]bool, len(objects))
	for _, object := range objects {
		present[object.Ref] = true
		c.set(object.Ref, object, via)
	}
	for ref := range c.objects {
		if ref.Kind == kind && !present[ref] {
			c.set(ref, nil, via)
		}
	}
}

// watchStatefulSets says whether StatefulSets are listed from now on. If they
// are not, the next reselectAll and diff release those that are logged.
func (c *cache) watchStatefulSets(watched bool) {
	c.selector.StatefulSets = watched
	for ref := range c.objects {
		c.dropIfUnwatched(ref)
	}
}

// dropIfUnwatched forgets an object that is not logged, and that no list will
// bring up to date.
func (c *cache) dropIfUnwatched(ref events.Ref) {
	if ref.Kind == events.KindStatefulSet && !c.selector.StatefulSets && c.logged[ref] == nil {
		delete(c.objects, ref)
	}
}

// reselectAll looks for objects whose selection has changed for a reason outside
// them: a setting, or the node ports in use.
func (c *cache) reselectAll(via events.Via) {
	c.followPins(via)
	for ref := range c.objects {
		c.notePortDependent(ref)
		c.reselect(ref, via)
	}
}

// reselectByPorts is reselectAll for node ports and pins alone. It follows most
// writes to a pool, and so must not cost more as the cluster grows.
func (c *cache) reselectByPorts() {
	c.followPins(events.ViaWatch)
	for ref := range c.portDependent {
		c.reselect(ref, events.ViaWatch)
	}
}

func (c *cache) followPins(via events.Via) {
	if c.pinnedServices == nil {
		return
	}
	for _, ref := range c.selector.Pin(c.pinnedServices()) {
		c.markDirty(ref, via)
	}
}

func (c *cache) reselect(ref events.Ref, via events.Via) {
	isLogged := c.logged[ref] != nil
	if c.selector.Selects(c.objects[ref]) != isLogged {
		c.markDirty(ref, via)
	}
}

func (c *cache) notePortDependent(ref events.Ref) {
	if c.selector.DependsOnNodePorts(c.objects[ref]) {
		c.portDependent[ref] = true
	} else {
		delete(c.portDependent, ref)
	}
}

// overwrites reports whether set would hide a version that diff has not seen.
func (c *cache) overwrites(ref events.Ref, object *events.Object) bool {
	return c.dirty[ref].changed && !same(c.objects[ref], object)
}

// diff returns the events for all that has changed since the last call, and
// takes them as logged. What an Ingress needs arrives before it, and is
// released after it.
func (c *cache) diff() []events.Event {
	var refs []events.Ref
	for ref := range c.dirty {
		c.notePortDependent(ref)
		if c.logged[ref] != nil || c.selector.Selects(c.objects[ref]) {
			refs = append(refs, ref)
		}
	}
	slices.SortFunc(refs, kinds.Compare)

	var batch, lastReleases []events.Event
	for _, ref := range refs {
		logged := c.logged[ref]
		object := c.objects[ref]
		mark := c.dirty[ref]
		isGone := logged != nil && (object == nil || object.UID != logged.UID)
		if isGone {
			batch = append(batch, events.Event{Type: events.ObjectDeleted, Object: identity(logged), Via: mark.via})
			delete(c.logged, ref)
			logged = nil
		}
		switch selected := c.selector.Selects(object); {
		case selected && logged == nil:
			batch = append(batch, mark.event(events.ObjectAdded, object))
			c.logged[ref] = object
		case selected && !same(logged, object):
			batch = append(batch, mark.event(events.ObjectChanged, object))
			c.logged[ref] = object
		case selected || logged == nil:
			// The log is right as it is.
		case ref.Kind == events.KindIngress:
			batch = append(batch, c.release(logged, object, mark))
		default:
			lastReleases = append(lastReleases, c.release(logged, object, mark))
		}
	}
	// A cleared map would keep the size of the first list, and cost that much
	// to range over.
	c.dirty = map[events.Ref]dirtyMark{}
	return append(batch, lastReleases...)
}

// release takes an object that still exists out of the log, and returns the
// event for that.
func (c *cache) release(logged, object *events.Object, mark dirtyMark) events.Event {
	event := mark.event(events.ObjectReleased, identity(object))
	event.Reason = c.selector.WhyReleased(logged, object)
	delete(c.logged, object.Ref)
	c.dropIfUnwatched(object.Ref)
	return event
}

func identity(object *events.Object) *events.Object {
	return &events.Object{Ref: object.Ref, UID: object.UID, File: object.File}
}

// unconfirmed returns the objects to read from the server before the next diff.
// See [kinds.Selector.Unconfirmed].
func (c *cache) unconfirmed() map[events.Ref]events.Via {
	all := map[events.Ref]events.Via{}
	for ref, mark := range c.dirty {
		if c.objects[ref] == nil {
			continue
		}
		for _, other := range c.selector.Unconfirmed(c.logged[ref], c.objects[ref], mark.changed) {
			all[other] = mark.via
		}
	}
	return all
}

// differences returns the objects whose cached version is not that in current.
// If current is complete, an object that it lacks does not exist.
func (c *cache) differences(current map[events.Ref]*events.Object, complete bool) (refs []events.Ref) {
	for ref, object := range current {
		if !same(c.objects[ref], object) {
			refs = append(refs, ref)
		}
	}
	if complete {
		for ref := range c.objects {
			if current[ref] == nil {
				refs = append(refs, ref)
			}
		}
	}
	return refs
}
