// Package quickjson reads what encoding/json wrote, several times as fast as
// encoding/json does.
//
// It knows only that package's own spelling: no spaces, and a struct's fields in
// their order. Any other text, and any type with rules of its own, is left to
// encoding/json. So each value and each error is the one that encoding/json gives.
package quickjson

import (
	"encoding"
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"
)

// Unmarshal is json.Unmarshal into a value that is zero.
func Unmarshal[T any](text []byte, v *T) error {
	if quick(text, reflect.ValueOf(v).Elem()) {
		return nil
	}
	*v = *new(T)
	return json.Unmarshal(text, v)
}

// A reader sets v, which is zero, from the start of a text, and returns the
// rest. If it gives up, v may be set in part.
type reader func(text []byte, v reflect.Value) (rest []byte, ok bool)

// readers maps a reflect.Type to its reader.
var readers sync.Map

func quick(text []byte, v reflect.Value) bool {
	read, known := readers.Load(v.Type())
	if !known {
		read, _ = readers.LoadOrStore(v.Type(), readerOf(v.Type(), nil))
	}
	rest, ok := read.(reader)(text, v)
	return ok && len(rest) == 0
}

func giveUp([]byte, reflect.Value) ([]byte, bool) { return nil, false }

// readerOf gives up on a type within itself, so no text can nest the calls deeply.
func readerOf(t reflect.Type, within []reflect.Type) reader {
	switch {
	case t == reflect.TypeFor[time.Time]():
		return readTime
	case hasOwnRules(t) || slices.Contains(within, t):
		return giveUp
	}
	within = append(slices.Clip(within), t)
	switch t.Kind() {
	case reflect.String:
		return readString
	case reflect.Bool:
		return readBool
	case reflect.Int, reflect.Int32, reflect.Int64, reflect.Uint, reflect.Uint16, reflect.Uint32, reflect.Uint64:
		return readInteger
	case reflect.Float64:
		return readFloat
	case reflect.Struct:
		return structReader(t, within)
	case reflect.Pointer:
		return orNull(pointerReader(t, readerOf(t.Elem(), within)))
	case reflect.Slice:
		return orNull(sliceReader(t, readerOf(t.Elem(), within)))
	case reflect.Map:
		if t.Key().Kind() == reflect.String && !hasOwnRules(t.Key()) {
			return orNull(mapReader(t, readerOf(t.Elem(), within)))
		}
	}
	return giveUp
}

func hasOwnRules(t reflect.Type) bool {
	p := reflect.PointerTo(t)
	return p.Implements(reflect.TypeFor[json.Unmarshaler]()) || p.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) ||
		t == reflect.TypeFor[json.Number]()
}

func orNull(read reader) reader {
	return func(text []byte, v reflect.Value) ([]byte, bool) {
		if rest, ok := skip(text, "null"); ok {
			return rest, true
		}
		return read(text, v)
	}
}

func pointerReader(t reflect.Type, read reader) reader {
	return func(text []byte, v reflect.Value) ([]byte, bool) {
		v.Set(reflect.New(t.Elem()))
		return read(text, v.Elem())
	}
}

func sliceReader(t reflect.Type, read reader) reader {
	return func(text []byte, v reflect.Value) ([]byte, bool) {
		if rest, ok := skip(text, "[]"); ok {
			v.Set(reflect.MakeSlice(t, 0, 0))
			return rest, true
		}
		text, ok := skip(text, "[")
		for n := 0; ok; n++ {
			v.Grow(1)
			v.SetLen(n + 1)
			if text, ok = read(text, v.Index(n)); !ok {
				break
			}
			if rest, ends := skip(text, "]"); ends {
				return rest, true
			}
			text, ok = skip(text, ",")
		}
		return nil, false
	}
}

func mapReader(t reflect.Type, read reader) reader {
	return func(text []byte, v reflect.Value) ([]byte, bool) {
		v.Set(reflect.MakeMap(t))
		if rest, ok := skip(text, "{}"); ok {
			return rest, true
		}
		key := reflect.New(t.Key()).Elem()
		element := reflect.New(t.Elem()).Elem()
		for text, ok := skip(text, "{"); ok; text, ok = skip(text, ",") {
			if text, ok = readString(text, key); ok {
				text, ok = skip(text, ":")
			}
			element.SetZero()
			if ok {
				text, ok = read(text, element)
			}
			if !ok {
				break
			}
			v.SetMapIndex(key, element)
			if rest, ends := skip(text, "}"); ends {
				return rest, true
			}
		}
		return nil, false
	}
}

// field is one of a struct, or of a struct that is embedded in it.
type field struct {
	// label is its name in quotes, and a colon.
	label string
	index []int
	read  reader
}

func structReader(t reflect.Type, within []reflect.Type) reader {
	fields, plain := appendFields(nil, t, nil, within)
	if !plain {
		return giveUp
	}
	return func(text []byte, v reflect.Value) ([]byte, bool) {
		if rest, ok := skip(text, "{}"); ok {
			return rest, true
		}
		text, ok := skip(text, "{")
		for i := 0; ok && i < len(fields); i++ {
			f := &fields[i]
			if n := len(f.label); len(text) < n || text[n-1] != ':' || string(text[:n]) != f.label {
				continue
			}
			if text, ok = f.read(text[len(f.label):], v.FieldByIndex(f.index)); !ok {
				break
			}
			if rest, ends := skip(text, "}"); ends {
				return rest, true
			}
			text, ok = skip(text, ",")
		}
		return nil, false
	}
}

var plainTag = regexp.MustCompile(`^\w*(,omitempty|,omitzero)*$`)

// appendFields is not plain for a struct that needs encoding/json's finer rules.
func appendFields(fields []field, t reflect.Type, at []int, within []reflect.Type) (_ []field, plain bool) {
	for f := range t.Fields() {
		tag := f.Tag.Get("json")
		index := slices.Concat(at, f.Index)
		name, _, _ := strings.Cut(tag, ",")
		if name == "" {
			name = f.Name
		}
		label := `"` + name + `":`
		switch {
		case tag == "-" || !f.IsExported() && !f.Anonymous:
		case f.Anonymous && tag == "" && f.Type.Kind() == reflect.Struct:
			fields, plain = appendFields(fields, f.Type, index, within)
			if !plain {
				return nil, false
			}
		case f.Anonymous || !plainTag.MatchString(tag) || slices.ContainsFunc(fields, func(f field) bool { return f.label == label }):
			return nil, false
		default:
			fields = append(fields, field{label, index, readerOf(f.Type, within)})
		}
	}
	return fields, true
}
