// Package kinds has the rules of each kind of object that the log stores: what
// an object refers to, whether it is ours to serve, and whether it belongs in
// the log. It is pure.
//
// Each kind has one file here. Package kube has one more, which converts it from
// the Kubernetes API. A kind that can be published also has one in package
// projector, which translates it.
package kinds

import (
	"cmp"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// All returns the kinds in the order of a batch of events: whatever an object
// needs comes before it.
func All() []events.Kind { return slices.Clone(order) }

var order = []events.Kind{
	events.KindIngressClass,
	events.KindSecret,
	events.KindStatefulSet,
	events.KindService,
	events.KindIngress,
}

func rulesOf(kind events.Kind) rules {
	switch kind {
	case events.KindIngressClass:
		return ingressClass{}
	case events.KindSecret:
		return secret{}
	case events.KindStatefulSet:
		return statefulSet{}
	case events.KindService:
		return service{}
	case events.KindIngress:
		return ingress{}
	}
	return defaults{}
}

// rules is what differs between kinds. Most methods are documented at the
// exported function or method of the same name.
type rules interface {
	// published reports whether the object asks for entries in a pool.
	published(obj *events.Object) bool
	references(obj *events.Object) []Reference
	// usable reports whether a reference to a port of obj, which may be nil,
	// would be served.
	usable(s *Selector, obj *events.Object, port events.PortRef) bool

	selects(s *Selector, obj *events.Object) bool
	whyReleased(s *Selector, logged, obj *events.Object) string
	// changed updates what the Selector remembers of this kind.
	changed(s *Selector, ref events.Ref) (affected []events.Ref)
	unconfirmed(s *Selector, logged, obj *events.Object, changed bool) []events.Ref
}

// defaults are the rules of a kind that has no bearing on routing. Each kind
// embeds them, and overrides those that apply to it.
type defaults struct{}

func (defaults) published(*events.Object) bool                         { return false }
func (defaults) references(*events.Object) []Reference                 { return nil }
func (defaults) usable(*Selector, *events.Object, events.PortRef) bool { return false }
func (defaults) selects(*Selector, *events.Object) bool                { return false }
func (defaults) whyReleased(_ *Selector, _, _ *events.Object) string   { return "" }
func (defaults) changed(*Selector, events.Ref) []events.Ref            { return nil }

func (defaults) unconfirmed(_ *Selector, _, _ *events.Object, _ bool) []events.Ref { return nil }

// Compare orders objects by kind, as in [All], and then by namespace and name.
func Compare(a, b events.Ref) int {
	if a.Kind != b.Kind {
		return cmp.Compare(slices.Index(order, a.Kind), slices.Index(order, b.Kind))
	}
	return a.Compare(b)
}

// IsOwner reports whether a logged object, which may be nil, is to be served by
// a daemon with that scope. The log has no Ingress of another class; for an
// object from elsewhere, use [Classes.Ours].
func IsOwner(scope events.Scope, obj *events.Object) bool {
	return obj != nil && rulesOf(obj.Kind).published(obj) && model.MayOwn(scope, obj.Ref)
}

// Reference is one mention of a Service or a Secret in another object.
type Reference struct {
	events.Ref
	// Port is zero unless the mention is of one port of a Service.
	Port events.PortRef
}

// References returns the Services and Secrets that an object needs in order to
// be served, in the order of its spec and with repeats.
func References(obj *events.Object) []Reference { return rulesOf(obj.Kind).references(obj) }

// appendReference adds an object in the namespace of from, unless name is empty.
func appendReference(refs []Reference, from *events.Object, kind events.Kind, name string, port events.PortRef) []Reference {
	if name == "" {
		return refs
	}
	return append(refs, Reference{events.Ref{Kind: kind, Namespace: from.Namespace, Name: name}, port})
}
