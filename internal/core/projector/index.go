package projector

import (
	"maps"
	"slices"
	"strings"

	"github.com/edgesync/edgesync/events"
)

type set[V comparable] map[V]struct{}

func (s set[V]) add(values ...V) {
	for _, v := range values {
		s[v] = struct{}{}
	}
}

// index maps a key to a set, and has no empty sets.
type index[K, V comparable] map[K]set[V]

func (x index[K, V]) add(key K, v V) {
	if x[key] == nil {
		x[key] = set[V]{}
	}
	x[key].add(v)
}

func (x index[K, V]) remove(key K, v V) {
	delete(x[key], v)
	if len(x[key]) == 0 {
		delete(x, key)
	}
}

// refIndex and nameIndex are indexes whose keys mostly have one value each, for
// which a set would take ten times the memory. Their lists are in order, and none
// is empty.
type (
	refIndex[K comparable]  map[K][]events.Ref
	nameIndex[K comparable] map[K][]string
)

func (x refIndex[K]) add(key K, ref events.Ref)    { addSorted(x, key, ref, events.Ref.Compare) }
func (x refIndex[K]) remove(key K, ref events.Ref) { removeSorted(x, key, ref, events.Ref.Compare) }
func (x nameIndex[K]) add(key K, name string)      { addSorted(x, key, name, strings.Compare) }
func (x nameIndex[K]) remove(key K, name string)   { removeSorted(x, key, name, strings.Compare) }

func addSorted[K comparable, V any](x map[K][]V, key K, v V, compare func(V, V) int) {
	if at, found := slices.BinarySearchFunc(x[key], v, compare); !found {
		x[key] = slices.Insert(x[key], at, v)
	}
}

func removeSorted[K comparable, V any](x map[K][]V, key K, v V, compare func(V, V) int) {
	switch at, found := slices.BinarySearchFunc(x[key], v, compare); {
	case found && len(x[key]) == 1:
		delete(x, key)
	case found:
		x[key] = slices.Delete(x[key], at, at+1)
	}
}

func sortedRefs[V any](m map[events.Ref]V) []events.Ref {
	return slices.SortedFunc(maps.Keys(m), events.Ref.Compare)
}
