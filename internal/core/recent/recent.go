// Package recent remembers a few values, so that many objects that are alike can
// share one.
package recent

// limit is above the number of pools that Edge-LB has room for.
const limit = 512

// Map forgets all that it holds once it is full. The zero Map is ready. It is not
// safe for concurrent use.
type Map[K comparable, V any] struct{ values map[K]V }

// Get returns the value of a key, or the zero value.
func (m *Map[K, V]) Get(key K) V { return m.values[key] }

// Put sets the value of a key.
func (m *Map[K, V]) Put(key K, value V) {
	if m.values == nil || len(m.values) >= limit {
		m.values = map[K]V{}
	}
	m.values[key] = value
}
