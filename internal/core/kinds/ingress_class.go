package kinds

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/model"
)

// An ingressClass is logged if it has our controller or our class's name.
// Another controller's class of that name explains why Ingresses are not ours.
type ingressClass struct{ defaults }

func (ingressClass) selects(s *Selector, obj *events.Object) bool {
	return obj.Class.Controller == model.Controller(s.Scope) || obj.Name == ourClassName(s.Scope)
}

func (ingressClass) whyReleased(_ *Selector, _, obj *events.Object) string {
	return fmt.Sprintf("its controller is %q", obj.Class.Controller)
}

func (ingressClass) changed(s *Selector, ref events.Ref) (affected []events.Ref) {
	before := s.classes
	s.classes = maps.Clone(before) // other goroutines may be reading the old map
	delete(s.classes, ref.Name)
	s.classes.add(s.objects[ref])
	for _, obj := range s.objects {
		isOurs := s.ours(obj)
		if isOurs == before.Ours(s.Scope, obj) {
			continue
		}
		delta := -1
		if isOurs {
			delta = +1
		}
		affected = append(affected, obj.Ref)
		affected = append(affected, s.countReferences(obj, delta)...)
	}
	return affected
}

// Classes has every IngressClass, ours or not, by name.
type Classes map[string]datedClass

type datedClass struct {
	events.IngressClass
	created time.Time
}

// add does nothing unless obj, which may be nil, is an IngressClass.
func (c Classes) add(obj *events.Object) {
	if obj != nil && obj.Class != nil {
		c[obj.Name] = datedClass{*obj.Class, obj.Created}
	}
}

// BeforeList returns a copy for use until the classes have been listed. If the
// class with our name is not known, the copy takes it for another controller's.
func (c Classes) BeforeList(scope events.Scope) Classes {
	cautious := Classes{ourClassName(scope): {}}
	maps.Copy(cautious, c)
	return cautious
}

func ourClassName(scope events.Scope) string { return cmp.Or(scope.IngressClass, model.DklbClass) }

func classRef(name string) events.Ref { return events.Ref{Kind: events.KindIngressClass, Name: name} }

// isOurName reports whether an ingressClassName, which may be empty, leads to us.
// Our class's own name needs no IngressClass.
func (c Classes) isOurName(scope events.Scope, name string) bool {
	if name == "" {
		return c.defaultIs(model.Controller(scope))
	}
	if class, exists := c[name]; exists {
		return class.Controller == model.Controller(scope)
	}
	return name == ourClassName(scope)
}

// defaultIs reports whether the default class is that controller's. Of several
// defaults the oldest counts, so that installing a controller takes nothing from
// the one that was there. At equal age another controller's wins.
func (c Classes) defaultIs(controller string) bool {
	var oldest datedClass
	for _, next := range c {
		if !next.Default {
			continue
		}
		winsTie := next.created.Equal(oldest.created) && next.Controller != controller
		if !oldest.Default || next.created.Before(oldest.created) || winsTie {
			oldest = next
		}
	}
	return oldest.Controller == controller
}
