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

// refIndex is an index whose keys mostly have one object each, for which a set
// would take ten times the memory. Its lists are in order, and none is empty.
type refIndex[K comparable] map[K][]events.Ref

func (x refIndex[K]) add(key K, ref events.Ref) {
	if at, found := slices.BinarySearchFunc(x[key], ref, events.Ref.Compare); !found {
		x[key] = slices.Insert(x[key], at, ref)
	}
}

func (x refIndex[K]) remove(key K, ref events.Ref) {
	switch at, found := slices.BinarySearchFunc(x[key], ref, events.Ref.Compare); {
	case found && len(x[key]) == 1:
		delete(x, key)
	case found:
		x[key] = slices.Delete(x[key], at, at+1)
	}
}

func sortedRefs[V any](m map[events.Ref]V) []events.Ref {
	return slices.SortedFunc(maps.Keys(m), events.Ref.Compare)
}
