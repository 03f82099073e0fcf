package edgelbclient

import (
	"reflect"
	"strconv"
	"sync"
)

// shape is what the codec has to know of a type.
type shape struct {
	kind reflect.Kind
	// elem is set for a pointer or a slice, and fields for a struct.
	elem   *shape
	fields []field
}

// field describes a member that a struct has a field for.
type field struct {
	*shape
	key   string
	index int
	// fallback is Edge-LB's default. It is invalid where there is none.
	fallback reflect.Value
}

var shapes sync.Map // reflect.Type to *shape

func shapeOf(t reflect.Type) *shape {
	if cached, ok := shapes.Load(t); ok {
		return cached.(*shape)
	}
	s := &shape{kind: t.Kind()}
	switch s.kind {
	case reflect.Pointer, reflect.Slice:
		s.elem = shapeOf(t.Elem())
	case reflect.Struct:
		for i := 1; i < t.NumField(); i++ { // the first is the origin
			sf := t.Field(i)
			f := field{shape: shapeOf(sf.Type), key: sf.Tag.Get("json"), index: i}
			if text, ok := sf.Tag.Lookup("default"); ok {
				f.fallback = reflect.New(sf.Type).Elem()
				if f.decode(&scanner{text: strconv.Quote(text)}, f.fallback) != nil {
					_ = f.decode(&scanner{text: text}, f.fallback) // not a string, then
				}
			}
			s.fields = append(s.fields, f)
		}
	}
	shapes.Store(t, s)
	return s
}

func (s *shape) find(key string) int {
	for i := range s.fields {
		if s.fields[i].key == key {
			return i
		}
	}
	return -1
}

// equivalent compares two of the pool's structs with Edge-LB's defaults filled in.
func equivalent[T any](a, b *T) bool {
	return a == b || shapeOf(reflect.TypeFor[*T]()).equal(reflect.ValueOf(a), reflect.ValueOf(b))
}

// filled returns the value of a field, or the default for a zero.
func (f *field) filled(v reflect.Value) reflect.Value {
	if v.IsZero() {
		return f.fallback
	}
	return v
}

func (s *shape) equal(a, b reflect.Value) bool {
	switch s.kind {
	case reflect.Pointer:
		if same := a.Pointer() == b.Pointer(); same || a.IsNil() || b.IsNil() {
			return same
		}
		return s.elem.equal(a.Elem(), b.Elem())
	case reflect.Struct:
		for i := range s.fields {
			f := &s.fields[i]
			x, y := a.Field(f.index), b.Field(f.index)
			same := f.equal(x, y) || (f.fallback.IsValid() && f.equal(f.filled(x), f.filled(y)))
			if !same {
				return false
			}
		}
		return true
	case reflect.Slice:
		if a.Len() != b.Len() {
			return false
		}
		if a.Pointer() == b.Pointer() { // as in a copy of a struct
			return true
		}
		for i := range a.Len() {
			if !s.elem.equal(a.Index(i), b.Index(i)) {
				return false
			}
		}
		return true
	case reflect.Map:
		bothEmpty := a.Len() == 0 && b.Len() == 0
		return bothEmpty || reflect.DeepEqual(a.Interface(), b.Interface())
	case reflect.String:
		return a.String() == b.String()
	case reflect.Bool:
		return a.Bool() == b.Bool()
	case reflect.Int:
		return a.Int() == b.Int()
	}
	return a.Equal(b)
}
