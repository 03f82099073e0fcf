package projector

import (
	"github.com/edgesync/edgesync/events"
)

// ownerKind is what differs between the kinds of object that are published. Each
// is implemented in the file of its name. What an object refers to, and whether
// it is ours, is in package kinds.
type ownerKind interface {
	// translate adds the listeners, routes and backends that an owner asks for.
	translate(s *State, t *translation, o *owner)
	// eachBackend calls visit for each Service that the object sends to, before any
	// split. Of the ports, the first that the Service has counts.
	eachBackend(obj *events.Object, visit func(service string, ports ...events.PortRef))
	// usesDefaults reports whether the default pool and the default backend apply.
	usesDefaults() bool
	// ownsStatus reports whether edgesync fills in the object's addresses.
	ownsStatus(obj *events.Object) bool
	// quotaPorts returns how many ports an owner's entries count for in a quota.
	quotaPorts(entries events.Holding) int
}

func kindOf(owner events.Ref) ownerKind {
	if owner.Kind == events.KindIngress {
		return ingressKind{}
	}
	return serviceKind{}
}
