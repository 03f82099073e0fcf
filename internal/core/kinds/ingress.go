package kinds

import (
	"fmt"
	"iter"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
)

// An ingress is logged if it is of our class.
type ingress struct{ defaults }

func (ingress) published(*events.Object) bool { return true }

func (ingress) references(obj *events.Object) (refs []Reference) {
	splits := annotation.SplitsOf(obj)
	for to := range Backends(obj.Ingress) {
		refs = appendReference(refs, obj, events.KindService, to.Service, to.Port)
		refs = appendCanaries(refs, obj, splits[to.Service], to.Port)
	}
	for _, tls := range obj.Ingress.TLS {
		refs = appendReference(refs, obj, events.KindSecret, tls.Secret, events.PortRef{})
	}
	return refs
}

// Backends yields an Ingress's default backend, and then that of each path.
func Backends(ing *events.Ingress) iter.Seq[events.Backend] {
	return func(yield func(events.Backend) bool) {
		if ing.Default != nil && !yield(*ing.Default) {
			return
		}
		for _, rule := range ing.Rules {
			for _, path := range rule.Paths {
				if !yield(path.Backend) {
					return
				}
			}
		}
	}
}

// ClassOf returns the IngressClass that an object names. It returns false unless
// that is an Ingress whose ingressClassName is set, and is not overridden by the
// class annotation.
func ClassOf(obj *events.Object) (events.Ref, bool) {
	_, annotated := obj.Annotations[annotation.ClassKey]
	if obj.Ingress == nil || annotated || obj.Ingress.ClassName == "" {
		return events.Ref{}, false
	}
	return classRef(obj.Ingress.ClassName), true
}

// Ours reports whether an object, which may be nil, is to be served by a daemon
// with that scope. Only an Ingress has a class.
func (c Classes) Ours(scope events.Scope, obj *events.Object) bool {
	if !IsOwner(scope, obj) {
		return false
	}
	if obj.Ingress == nil {
		return true
	}
	if name, annotated := obj.Annotations[annotation.ClassKey]; annotated {
		return name == ourClassName(scope)
	}
	return c.isOurName(scope, obj.Ingress.ClassName)
}

func (ingress) selects(s *Selector, obj *events.Object) bool { return s.ours(obj) }

func (ingress) whyReleased(s *Selector, _, obj *events.Object) string {
	if name, annotated := obj.Annotations[annotation.ClassKey]; annotated {
		return fmt.Sprintf("its class annotation is %.253q", name)
	}
	name := obj.Ingress.ClassName
	if name == "" {
		return "it has no class, and the default class is not ours"
	}
	if class, exists := s.classes[name]; exists {
		return fmt.Sprintf("its IngressClass %q belongs to %q", name, class.Controller)
	}
	return fmt.Sprintf("its IngressClass %q does not exist", name)
}

func (ingress) unconfirmed(s *Selector, logged, obj *events.Object, changed bool) []events.Ref {
	class := classRef(obj.Ingress.ClassName)
	classIsMissing := class.Name != "" && s.objects[class] == nil
	_, goesByClass := ClassOf(obj)
	switch ours := s.ours(obj); {
	case logged == nil && ours && goesByClass && classIsMissing:
		// It is ours for want of that class, which may be another controller's.
		return []events.Ref{class}
	case logged == nil:
		return nil // it has no route to lose
	case ours:
		return s.newlyLacked(logged, obj)
	case !changed:
		// A change to a class releases it, and it may have changed with that.
		return []events.Ref{obj.Ref}
	case classIsMissing:
		return append(s.newlyLacked(logged, obj), class)
	}
	return nil
}

// newlyLacked returns what obj refers to and cannot use, unless logged referred
// to it too.
func (s *Selector) newlyLacked(logged, obj *events.Object) (lacked []events.Ref) {
	before := map[Reference]bool{}
	for _, to := range References(logged) {
		before[to] = true
	}
	for _, to := range References(obj) {
		if !before[to] && !rulesOf(to.Kind).usable(s, s.objects[to.Ref], to.Port) {
			lacked = append(lacked, to.Ref)
		}
	}
	return lacked
}
