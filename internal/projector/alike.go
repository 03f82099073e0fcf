package projector

import (
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/annotation"
	"github.com/edgesync/edgesync/internal/model"
	"github.com/edgesync/edgesync/internal/recent"
)

// alike lets Ingresses that ask the same of a pool share what follows from that,
// which is a good part of their memory. It changes no answer.
type alike struct {
	// readings are by the text of dklb's annotation.
	readings recent.Map[string, *reading]
	ports    recent.Map[firstUse, map[string][]int]
}

// reading is an object, and what its annotations say.
type reading struct {
	object *events.Object
	config *annotation.Config
	err    error
}

func readsAlike(old, next *events.Object) bool {
	return next.Ingress != nil && maps.Equal(old.Annotations, next.Annotations) && len(old.Ingress.TLS) == len(next.Ingress.TLS)
}

// read gives an owner the next version of its object.
func (a *alike) read(o *owner, obj *events.Object) {
	key := obj.Annotations[annotation.ConfigKey]
	if parsed := o.read(obj, a.readings.Get(key)); parsed && obj.Ingress != nil {
		a.readings.Put(key, &reading{obj, o.config, o.configErr})
	}
}

// read takes the next version of the object. It parses its annotations only if
// neither an earlier version nor one of the others, which may be nil, reads alike.
func (o *owner) read(obj *events.Object, others ...*reading) (parsed bool) {
	old, buried := o.object, o.buried
	if o.object, o.buried = obj, nil; old != nil && readsAlike(old, obj) {
		return false
	}
	for _, r := range append([]*reading{buried}, others...) {
		if r != nil && readsAlike(r.object, obj) {
			o.config, o.configErr = r.config, r.err
			return false
		}
	}
	config, err := annotation.Parse(obj)
	o.config, o.configErr = &config, err
	return true
}

// firstUse is the ports that a new Ingress asks of a pool, plus one each.
type firstUse struct {
	pool  string
	ports [2]int
}

// notePorts remembers what an Ingress asks of its pool. A faulty annotation
// yields default ports, which it never meant to use.
func (a *alike) notePorts(o *owner) {
	if !o.present() || o.object.Ingress == nil || o.configErr != nil {
		return
	}
	use, isFirst := firstUse{pool: o.Target}, o.UsedPorts == nil
	for i, l := range ingressListeners(model.Names{}, o.object, *o.config) {
		use.ports[i] = l.Port + 1
		if at, known := slices.BinarySearch(o.UsedPorts[o.Target], l.Port); !known {
			// Snapshots, desired pools and other owners share the old map and its lists.
			used := map[string][]int{}
			maps.Copy(used, o.UsedPorts)
			used[o.Target] = slices.Insert(slices.Clone(used[o.Target]), at, l.Port)
			o.UsedPorts = used
		}
	}
	if !isFirst {
		return
	}
	if shared := a.ports.Get(use); shared != nil {
		o.UsedPorts = shared
	} else {
		a.ports.Put(use, o.UsedPorts)
	}
}
