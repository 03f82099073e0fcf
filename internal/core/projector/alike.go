package projector

import (
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
	"github.com/edgesync/edgesync/internal/core/model"
	"github.com/edgesync/edgesync/internal/core/recent"
)

// alike lets Ingresses that ask the same of a pool share what follows from that,
// which is a good part of their memory. It changes no answer.
type alike struct {
	// readings are by the text of dklb's annotation.
	readings recent.Map[string, *reading]
	ports    recent.Map[firstUse, map[string][]int]
}

// maxShared bounds the annotations of a reading that is shared, in bytes, since
// that outlives its objects.
const maxShared = 4 << 10

// reading is what an Ingress's annotations say, and all that this depends on.
type reading struct {
	annotations map[string]string
	shape       annotation.Shape
	config      *annotation.Config
	err         error
}

// reading returns nil unless the owner is a present Ingress.
func (o *owner) reading() *reading {
	if o.object == nil || o.object.Ingress == nil {
		return nil
	}
	return &reading{o.object.Annotations, annotation.ShapeOf(o.object), o.config, o.configErr}
}

// fits reports whether the reading, which may be nil, is the object's too.
func (r *reading) fits(obj *events.Object) bool {
	return r != nil && obj.Ingress != nil && maps.Equal(r.annotations, obj.Annotations) && r.shape == annotation.ShapeOf(obj)
}

func sizeOf(annotations map[string]string) (size int) {
	for key, value := range annotations {
		size += len(key) + len(value)
	}
	return size
}

// read gives an owner the next version of its object.
func (a *alike) read(o *owner, obj *events.Object) {
	key := obj.Annotations[annotation.ConfigKey]
	if parsed := o.read(obj, a.readings.Get(key)); parsed && obj.Ingress != nil && sizeOf(obj.Annotations) <= maxShared {
		a.readings.Put(key, o.reading())
	}
}

// read takes the next version of the object. It parses its annotations only if
// neither an earlier version nor one of the others, which may be nil, fits it.
func (o *owner) read(obj *events.Object, others ...*reading) (parsed bool) {
	old := o.reading()
	buried := o.buried
	o.object, o.buried = obj, nil
	for _, r := range append([]*reading{old, buried}, others...) {
		if r.fits(obj) {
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
	use := firstUse{pool: o.Target}
	isFirst := o.UsedPorts == nil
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
