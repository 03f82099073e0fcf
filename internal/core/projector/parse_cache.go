package projector

import (
	"maps"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/annotation"
)

// parseCache holds the parsed annotations of recent Ingresses, by the text of
// dklb's annotation. Most Ingresses of a pool have the same ones, and parsing
// their YAML would be four fifths of the time of a [Restore]. The cache changes
// no answer.
type parseCache map[string]parsedAnnotations

// The cache outlives the objects, so it is bounded.
const (
	// maxCacheEntries is above the number of pools that Edge-LB has room for.
	maxCacheEntries = 512
	// maxCachedBytes bounds the annotations of one entry.
	maxCachedBytes = 4 << 10
)

// parsedAnnotations is a result of [annotation.Parse], with all of the Ingress
// that it depends on.
type parsedAnnotations struct {
	annotations map[string]string
	shape       annotation.Shape
	config      *annotation.Config
	err         error
}

// parse is [annotation.Parse]. The config may be shared, and must not be
// modified.
func (c parseCache) parse(obj *events.Object) (*annotation.Config, error) {
	key := obj.Annotations[annotation.ConfigKey]
	if cached, ok := c[key]; ok && parsesTheSame(obj, cached.annotations, cached.shape) {
		return cached.config, cached.err
	}
	config, err := annotation.Parse(obj)
	if obj.Ingress != nil && sizeOf(obj.Annotations) <= maxCachedBytes {
		if len(c) >= maxCacheEntries {
			clear(c)
		}
		c[key] = parsedAnnotations{obj.Annotations, annotation.ShapeOf(obj), &config, err}
	}
	return &config, err
}

// parsesTheSame reports whether obj is an Ingress with these annotations and
// this shape.
func parsesTheSame(obj *events.Object, annotations map[string]string, shape annotation.Shape) bool {
	return obj.Ingress != nil && maps.Equal(obj.Annotations, annotations) && annotation.ShapeOf(obj) == shape
}

func sizeOf(annotations map[string]string) (size int) {
	for key, value := range annotations {
		size += len(key) + len(value)
	}
	return size
}

// setOwnerObject gives an owner the next version of its object. Most versions
// leave the annotations as they were, and then keep the parsed config.
func (s *State) setOwnerObject(o *owner, obj *events.Object) {
	wasIngress := o.present() && o.object.Ingress != nil
	if !wasIngress || !parsesTheSame(obj, o.object.Annotations, annotation.ShapeOf(o.object)) {
		o.config, o.configErr = s.parsed.parse(obj)
	}
	o.object = obj
}
