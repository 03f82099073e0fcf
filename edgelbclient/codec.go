package edgelbclient

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"sync"

	"github.com/tidwall/gjson"
)

// encoding/json forgets unknown members, their order, and whether an empty
// list was null; an UnmarshalJSON on each type would keep them, but scan a
// large pool again at every level. Hence this codec, which handles just the
// kinds of field that the pool's types have.

// origin is the compact JSON object that a struct was decoded from.
type origin struct{ text string }

func (o *origin) source() *string { return &o.text }

// sourceOf returns the origin of an addressable struct.
func sourceOf(v reflect.Value) *string {
	return v.Addr().Interface().(interface{ source() *string }).source()
}

// field describes a member that a struct has a field for.
type field struct {
	key   string
	index int
	// fallback is Edge-LB's default. It is invalid where there is none.
	fallback reflect.Value
}

var fieldCache sync.Map // reflect.Type to []field

func fieldsOf(t reflect.Type) []field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]field)
	}
	var fields []field
	for i := range t.NumField() {
		sf := t.Field(i)
		if sf.Anonymous {
			continue
		}
		f := field{key: sf.Tag.Get("json"), index: i}
		if text, ok := sf.Tag.Lookup("default"); ok {
			f.fallback = reflect.New(sf.Type).Elem()
			if decode(gjson.Parse(strconv.Quote(text)), f.fallback) != nil {
				_ = decode(gjson.Parse(text), f.fallback) // not a string, then
			}
		}
		fields = append(fields, f)
	}
	fieldCache.Store(t, fields)
	return fields
}

func findField(fields []field, key string) int {
	for i := range fields {
		if fields[i].key == key {
			return i
		}
	}
	return -1
}

// decode sets v from r. A null leaves v as it is.
func decode(r gjson.Result, v reflect.Value) (err error) {
	if r.Type == gjson.Null {
		return nil
	}
	switch kind := v.Kind(); {
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return decode(r, v.Elem())
	case kind == reflect.String && r.Type == gjson.String:
		v.SetString(r.Str)
	case kind == reflect.Bool && r.IsBool():
		v.SetBool(r.Bool())
	case kind == reflect.Int && r.Type == gjson.Number && r.Num == math.Trunc(r.Num):
		v.SetInt(r.Int())
	case kind == reflect.Float64 && r.Type == gjson.Number:
		v.SetFloat(r.Num)
	case kind == reflect.Map && r.IsObject():
		return json.Unmarshal([]byte(r.Raw), v.Addr().Interface())
	case kind == reflect.Slice && r.IsArray():
		v.SetZero()
		r.ForEach(func(_, item gjson.Result) bool {
			n := v.Len()
			v.Grow(1)
			v.SetLen(n + 1)
			if err = decode(item, v.Index(n)); err != nil {
				err = fmt.Errorf("item %d: %w", n, err)
			}
			return err == nil
		})
	case kind == reflect.Struct && r.IsObject():
		*sourceOf(v) = r.Raw
		fields := fieldsOf(v.Type())
		r.ForEach(func(key, member gjson.Result) bool {
			if i := findField(fields, key.Str); i >= 0 {
				if err = decode(member, v.Field(fields[i].index)); err != nil {
					err = fmt.Errorf("%s: %w", key.Str, err)
				}
			}
			return err == nil
		})
	default:
		// The value itself may be a secret, so only its type is told.
		return fmt.Errorf("a JSON value of type %s where a %s belongs", r.Type, kind)
	}
	return err
}

// encode appends v to out. Where v still says what old said, old's spelling is
// kept.
func encode(out []byte, v reflect.Value, old gjson.Result) (_ []byte, err error) {
	switch v.Kind() {
	case reflect.Pointer:
		return encode(out, v.Elem(), old)
	case reflect.Struct:
		return encodeStruct(out, v)
	case reflect.Slice:
		if v.Len() == 0 && old.Raw == "null" {
			return append(out, old.Raw...), nil
		}
		out = append(out, '[')
		for i := range v.Len() {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = encode(out, v.Index(i), gjson.Result{}); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	}
	if unchanged(v, old) {
		return append(out, old.Raw...), nil
	}
	text, err := json.Marshal(v.Interface())
	return append(out, text...), err
}

// unchanged reports whether a scalar or a map is what old decodes to.
func unchanged(v reflect.Value, old gjson.Result) bool {
	switch v.Kind() {
	case reflect.String:
		return old.Type == gjson.String && old.Str == v.String()
	case reflect.Bool:
		return old.IsBool() && old.Bool() == v.Bool()
	case reflect.Int:
		return old.Type == gjson.Number && old.Int() == v.Int()
	case reflect.Float64:
		return old.Type == gjson.Number && old.Num == v.Float()
	case reflect.Map:
		was := reflect.New(v.Type()).Elem()
		return old.IsObject() && decode(old, was) == nil && equal(v, was, reflect.Value{})
	}
	return false
}

func encodeStruct(out []byte, v reflect.Value) (_ []byte, err error) {
	fields := fieldsOf(v.Type())
	var seen uint64
	out = append(out, '{')
	start := len(out)
	name := func(key string) {
		if len(out) > start {
			out = append(out, ',')
		}
		out = append(append(out, key...), ':')
	}

	if text := *sourceOf(v); text != "" {
		gjson.Parse(text).ForEach(func(key, old gjson.Result) bool {
			i := findField(fields, key.Str)
			if i < 0 {
				name(key.Raw)
				out = append(out, old.Raw...)
				return true
			}
			seen |= 1 << i
			// A null goes back only for a list: for anything else it crashes
			// Edge-LB's handler.
			value := v.Field(fields[i].index)
			if value.Kind() == reflect.Slice || !value.IsZero() || unchanged(value, old) {
				name(key.Raw)
				out, err = encode(out, value, old)
			}
			return err == nil
		})
	}
	for i, f := range fields {
		value := v.Field(f.index)
		if err != nil || seen&(1<<i) != 0 || value.IsZero() || value.Kind() == reflect.Slice && value.Len() == 0 {
			continue
		}
		name(`"` + f.key + `"`)
		out, err = encode(out, value, gjson.Result{})
	}
	return append(out, '}'), err
}

// equal compares a and b, with fallback standing in for a zero.
func equal(a, b, fallback reflect.Value) bool {
	if fallback.IsValid() {
		if a.IsZero() {
			a = fallback
		}
		if b.IsZero() {
			b = fallback
		}
	}
	switch a.Kind() {
	case reflect.Pointer:
		if a.IsNil() || b.IsNil() {
			return a.IsNil() == b.IsNil()
		}
		return equal(a.Elem(), b.Elem(), reflect.Value{})
	case reflect.Struct:
		for _, f := range fieldsOf(a.Type()) {
			if !equal(a.Field(f.index), b.Field(f.index), f.fallback) {
				return false
			}
		}
		return true
	case reflect.Slice:
		if a.Len() != b.Len() {
			return false
		}
		for i := range a.Len() {
			if !equal(a.Index(i), b.Index(i), reflect.Value{}) {
				return false
			}
		}
		return true
	case reflect.Map:
		return a.Len() == 0 && b.Len() == 0 || reflect.DeepEqual(a.Interface(), b.Interface())
	}
	return a.Equal(b)
}

// canonical appends a form of v that is the same for values that are equal. It
// leaves out fields at their default, so that it stays the same when the types
// gain a field.
func canonical(out []byte, v, fallback reflect.Value) []byte {
	if fallback.IsValid() && equal(v, fallback, fallback) {
		return out
	}
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			out = canonical(append(out, '*'), v.Elem(), reflect.Value{})
		}
	case reflect.Struct:
		for _, f := range fieldsOf(v.Type()) {
			start := len(out)
			out = canonical(append(append(out, f.key...), '('), v.Field(f.index), f.fallback)
			if out = append(out, ')'); len(out) == start+len(f.key)+len("()") {
				out = out[:start]
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			out = append(canonical(out, v.Index(i), reflect.Value{}), ',')
		}
	case reflect.Map:
		if v.Len() > 0 {
			out = fmt.Appendf(out, "%q", v.Interface()) // fmt sorts the keys
		}
	case reflect.String:
		if text := v.String(); text != "" {
			out = append(append(strconv.AppendInt(out, int64(len(text)), 10), ':'), text...)
		}
	default:
		if !v.IsZero() {
			out = fmt.Append(out, v.Interface())
		}
	}
	return out
}
