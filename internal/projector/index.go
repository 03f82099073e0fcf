package projector

import (
	"maps"
	"slices"

	"github.com/edgesync/edgesync/events"
)

type set[V comparable] map[V]struct{}

func (s set[V]) add(v V) { s[v] = struct{}{} }

// index maps a key to a set, and has no empty sets.
type index[K, V comparable] map[K]set[V]

func (x index[K, V]) add(key K, v V) {
	if x[key] == nil {
		x[key] = set[V]{}
	}
	x[key].add(v)
}

func (x index[K, V]) remove(key K, v V) {
	if delete(x[key], v); len(x[key]) == 0 {
		delete(x, key)
	}
}

func sortedRefs[V any](m map[events.Ref]V) []events.Ref {
	return slices.SortedFunc(maps.Keys(m), events.Ref.Compare)
}
