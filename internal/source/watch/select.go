package watch

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/companion"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/source/kube"
)

// Select returns the objects that the daemon would log, with classes, Secrets
// and Services before Ingresses. Of two objects with one Ref the later counts,
// so manifests can be laid over a list. nodePortInUse may be nil.
func Select(all []events.Object, scope events.Scope, defaultBackend events.Ref, nodePortInUse func(int) bool) []events.Object {
	objects := make(map[events.Ref]*events.Object, len(all))
	for i := range all {
		objects[all[i].Ref] = &all[i]
	}
	r := rules{classes: classes{}, named: map[events.Ref]int{}, defaultBackend: defaultBackend, nodePortInUse: nodePortInUse, secrets: true}
	r.scope = scope
	r.perPod = perPod{}
	r.statefulSets = true
	for _, object := range objects {
		r.perPod.note(object.Ref, object)
		if object.Class != nil {
			r.classes[object.Name] = classOf(object)
		}
	}
	for _, object := range objects {
		if r.classes.owns(r.scope, object) {
			for ref := range dependencies(object) {
				r.named[ref]++
			}
		}
	}
	var selected []events.Object
	for _, object := range objects {
		if r.relevant(object) {
			selected = append(selected, *object)
		}
	}
	slices.SortFunc(selected, func(a, b events.Object) int { return compareRefs(a.Ref, b.Ref) })
	return selected
}

// kinds is in the order of a batch: whatever an Ingress needs comes before it.
var kinds = []events.Kind{events.KindIngressClass, events.KindSecret, events.KindStatefulSet, events.KindService, events.KindIngress}

func compareRefs(a, b events.Ref) int {
	if a.Kind != b.Kind {
		return cmp.Compare(slices.Index(kinds, a.Kind), slices.Index(kinds, b.Kind))
	}
	return a.Compare(b)
}

// rules decides what bears on routing.
type rules struct {
	scope   events.Scope
	classes classes
	// named counts how often our objects name each Service and Secret.
	named          map[events.Ref]int
	defaultBackend events.Ref
	nodePortInUse  func(int) bool
	secrets        bool
	statefulSets   bool
	perPod         perPod
}

func (r *rules) relevant(object *events.Object) bool {
	switch {
	case object.Ingress != nil:
		return r.classes.admit(r.scope, object)
	case object.Class != nil:
		// Another controller's class of our name says why Ingresses are not ours.
		return object.Class.Controller == model.Controller(r.scope) || object.Name == ourClassName(r.scope)
	case object.Secret != nil:
		return r.secrets && r.named[object.Ref] > 0
	case object.StatefulSet != nil:
		return r.statefulSets && model.MayOwn(r.scope, object.Ref) && r.perPod.needs(object)
	case object.Service != nil:
		return r.needsService(object) || slices.ContainsFunc(object.Service.Ports, r.holdsUsedPort)
	}
	return false
}

// needsService reports whether a Service is relevant whatever the pools send to.
func (r *rules) needsService(object *events.Object) bool {
	served := model.MayOwn(r.scope, object.Ref) && companion.Served(object)
	return served || companion.ManagedBy(r.scope, object) || r.named[object.Ref] > 0 || object.Ref == r.defaultBackend
}

func (r *rules) holdsUsedPort(port events.ServicePort) bool {
	return port.Protocol == "TCP" && port.NodePort != 0 && r.nodePortInUse != nil && r.nodePortInUse(port.NodePort)
}

// whyReleased says why an object that was logged is not relevant now.
func (r *rules) whyReleased(logged, object *events.Object) string {
	switch {
	case object.Class == nil && !model.InScope(r.scope, object.Namespace):
		return "its namespace is outside the filter; whatever it has in a pool stays"
	case object.Ingress != nil:
		return r.classes.whyNot(object)
	case object.Class != nil:
		return fmt.Sprintf("its controller is %q", object.Class.Controller)
	case object.Secret != nil && !r.secrets:
		return "Secrets are not watched"
	case object.Secret != nil:
		return "no Ingress of ours names it"
	case object.StatefulSet != nil:
		return r.whySetReleased()
	case annotation.HasPodPorts(logged) && !logged.Service.Ours():
		return "it no longer asks for per-pod ports"
	case logged.Service == nil || !logged.Service.Ours():
		return "no Ingress of ours names it, and no pool uses its node ports"
	case object.Service.Type != logged.Service.Type:
		return "its type is " + object.Service.Type
	}
	return fmt.Sprintf("its loadBalancerClass is %q", object.Service.LoadBalancerClass)
}

// classes holds every IngressClass, ours or not, by name.
type classes map[string]datedClass

type datedClass struct {
	events.IngressClass
	created time.Time
}

func classOf(object *events.Object) datedClass { return datedClass{*object.Class, object.Created} }

// owns reports whether object is an Ingress or a LoadBalancer Service of ours.
func (c classes) owns(scope events.Scope, object *events.Object) bool {
	return c.admit(scope, object) || object != nil && object.Service != nil && object.Service.Ours() && model.MayOwn(scope, object.Ref)
}

func ourClassName(scope events.Scope) string { return cmp.Or(scope.IngressClass, model.DklbClass) }

// implies reports whether an Ingress goes by our class's name, and no IngressClass
// has that name.
func (c classes) implies(scope events.Scope, ingress *events.Object) bool {
	name := ingress.Ingress.ClassName
	_, annotated := ingress.Annotations[kube.ClassAnnotation]
	_, exists := c[name]
	return name == ourClassName(scope) && !annotated && !exists
}

// admit reports whether object is an Ingress of ours.
func (c classes) admit(scope events.Scope, object *events.Object) bool {
	if object == nil || object.Ingress == nil || !model.InScope(scope, object.Namespace) {
		return false
	}
	controller := model.Controller(scope)
	if class, ok := object.Annotations[kube.ClassAnnotation]; ok {
		return class == ourClassName(scope)
	}
	if c.implies(scope, object) {
		return true
	}
	if name := object.Ingress.ClassName; name != "" {
		return c[name].Controller == controller
	}
	// Of several defaults the oldest counts, so that installing a controller takes
	// nothing from the one that was there. At equal age, we stand back.
	var oldest datedClass
	for _, next := range c {
		age := next.created.Compare(oldest.created)
		if next.Default && (!oldest.Default || age < 0 || age == 0 && next.Controller != controller) {
			oldest = next
		}
	}
	return oldest.Controller == controller
}

func (c classes) whyNot(ingress *events.Object) string {
	if class, ok := ingress.Annotations[kube.ClassAnnotation]; ok {
		return fmt.Sprintf("its class annotation is %.253q", class)
	}
	name := ingress.Ingress.ClassName
	if name == "" {
		return "it has no class, and the default class is not ours"
	}
	if class, ok := c[name]; ok {
		return fmt.Sprintf("its IngressClass %q belongs to %q", name, class.Controller)
	}
	return fmt.Sprintf("its IngressClass %q does not exist", name)
}

// dependencies yields each Service and Secret as often as an object names it,
// a Service with the port that is named. Canaries count.
func dependencies(object *events.Object) iter.Seq2[events.Ref, events.PortRef] {
	return func(yield func(events.Ref, events.PortRef) bool) {
		more := func(kind events.Kind, name string, port events.PortRef) bool {
			return name == "" || yield(events.Ref{Kind: kind, Namespace: object.Namespace, Name: name}, port)
		}
		splits := annotation.SplitsOf(object)
		canaries := func(main string, port events.PortRef) bool {
			return !slices.ContainsFunc(splits[main], func(s annotation.Share) bool {
				return s.Service != main && !more(events.KindService, s.Service, port)
			})
		}
		if object.Ingress == nil {
			canaries(object.Name, events.PortRef{})
			return
		}
		backend := func(b events.Backend) bool {
			return more(events.KindService, b.Service, b.Port) && canaries(b.Service, b.Port)
		}
		if b := object.Ingress.Default; b != nil && !backend(*b) {
			return
		}
		for _, rule := range object.Ingress.Rules {
			for _, path := range rule.Paths {
				if !backend(path.Backend) {
					return
				}
			}
		}
		for _, tls := range object.Ingress.TLS {
			if !more(events.KindSecret, tls.Secret, events.PortRef{}) {
				return
			}
		}
	}
}
