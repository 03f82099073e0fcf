package edgelbclient

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// encoding/json forgets unknown members, their order, and whether an empty
// list was null; an UnmarshalJSON on each type would keep them, but scan a
// large pool again at every level. Hence this codec, which handles just the
// kinds of field that the pool's types have.

// origin is the compact JSON object that a struct was decoded from. It is the
// first field of each.
type origin struct{ text string }

func (o *origin) remember(text string) { o.text = text }

// originOf returns the origin of a struct, or "" for any other value.
func originOf(v reflect.Value) string {
	if v.Kind() != reflect.Struct {
		return ""
	}
	return v.Field(0).Field(0).String()
}

// longList is the length from which decode counts a list's items in advance.
const longList = 8

// decode sets v from the next value. A null leaves v as it is.
func (s *shape) decode(in *scanner, v reflect.Value) error {
	switch start, first := in.at, in.peek(); {
	case first == 'n':
		in.value()
	case s.kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return s.elem.decode(in, v.Elem())
	case s.kind == reflect.String && first == '"':
		v.SetString(unquote(in.value()))
	case s.kind == reflect.Bool && (first == 't' || first == 'f'):
		v.SetBool(in.value() == "true")
	case s.kind == reflect.Map && first == '{':
		text := in.value()
		if err := in.count(strings.Count(text, `,"`)); err != nil {
			return err
		}
		return json.Unmarshal([]byte(text), v.Addr().Interface())
	case s.kind == reflect.Slice && first == '[':
		v.SetZero()
		for n := 0; in.next(); n++ {
			if err := in.count(1); err != nil {
				return err
			}
			// A look ahead costs less than copying a long list as it grows.
			if n == v.Cap() && n < longList {
				v.Grow(max(n, 1))
			} else if n == v.Cap() {
				v.Grow(min(in.itemsLeft(), maxItems-in.items+1))
			}
			v.SetLen(n + 1)
			if err := s.elem.decode(in, v.Index(n)); err != nil {
				return fmt.Errorf("item %d: %w", n, err)
			}
		}
	case s.kind == reflect.Struct && first == '{':
		for in.next() {
			key := unquote(in.key())
			if i := s.find(key); i < 0 {
				in.value()
			} else if err := s.fields[i].decode(in, v.Field(s.fields[i].index)); err != nil {
				return fmt.Errorf("%s: %w", key, err)
			}
		}
		v.Addr().Interface().(interface{ remember(string) }).remember(in.text[start:in.at])
	default:
		return s.decodeNumber(gjson.Parse(in.value()), v)
	}
	return nil
}

func (s *shape) decodeNumber(r gjson.Result, v reflect.Value) error {
	switch {
	case s.kind == reflect.Int && r.Type == gjson.Number && r.Num == math.Trunc(r.Num):
		v.SetInt(r.Int())
	case s.kind == reflect.Float64 && r.Type == gjson.Number:
		v.SetFloat(r.Num)
	default:
		// The value itself may be a secret, so only its type is reported.
		return fmt.Errorf("a JSON value of type %s where a %s belongs", r.Type, s.kind)
	}
	return nil
}

// encode appends v to out. Where v still says what the JSON in old said, old's
// spelling is kept.
func (s *shape) encode(out []byte, v reflect.Value, old string) (_ []byte, err error) {
	switch {
	case s.kind == reflect.Pointer:
		return s.elem.encode(out, v.Elem(), old)
	case s.kind == reflect.Struct:
		return s.encodeStruct(out, v)
	case s.unchanged(v, old):
		return append(out, old...), nil
	case s.kind == reflect.Slice:
		out = append(out, '[')
		for i := range v.Len() {
			if i > 0 {
				out = append(out, ',')
			}
			if out, err = s.elem.encode(out, v.Index(i), ""); err != nil {
				return nil, err
			}
		}
		return append(out, ']'), nil
	case s.kind == reflect.Bool:
		return strconv.AppendBool(out, v.Bool()), nil
	case s.kind == reflect.String && isPlain(v.String()):
		return append(append(append(out, '"'), v.String()...), '"'), nil
	}
	text, err := json.Marshal(v.Interface())
	return append(out, text...), err
}

// isPlain reports whether encoding/json would escape nothing in text.
func isPlain(text string) bool {
	for i := range len(text) {
		if c := text[i]; c < ' ' || c > '~' || c == '"' || c == '\\' || c == '<' || c == '>' || c == '&' {
			return false
		}
	}
	return true
}

// unchanged reports whether a scalar, a map or an empty list is what old decodes to.
func (s *shape) unchanged(v reflect.Value, old string) bool {
	if old == "" {
		return false
	}
	switch s.kind {
	case reflect.String:
		return old[0] == '"' && unquote(old) == v.String()
	case reflect.Bool:
		return old == strconv.FormatBool(v.Bool())
	case reflect.Int:
		r := gjson.Parse(old)
		return r.Type == gjson.Number && r.Int() == v.Int()
	case reflect.Float64:
		r := gjson.Parse(old)
		return r.Type == gjson.Number && r.Num == v.Float()
	case reflect.Slice:
		return v.Len() == 0 && old == "null"
	case reflect.Map:
		was := reflect.New(v.Type()).Elem()
		return old[0] == '{' && s.decode(&scanner{text: old}, was) == nil && s.equal(v, was)
	}
	return false
}

// oldValue consumes and returns the next value, which v may have been decoded
// from. It is [scanner.value], but faster: where the text is the origin of one
// of v's structs, a comparison replaces the scan.
func (s *shape) oldValue(in *scanner, v reflect.Value) string {
	if s.kind != reflect.Slice || s.elem.kind != reflect.Struct || in.peek() != '[' {
		return in.valueLike(originOf(v))
	}
	start := in.at
	for i := 0; in.next(); {
		for i < v.Len() && originOf(v.Index(i)) == "" {
			i++
		}
		if i < v.Len() && in.skip(originOf(v.Index(i))) {
			i++
		} else {
			in.value()
		}
	}
	return in.text[start:in.at]
}

func (s *shape) encodeStruct(out []byte, v reflect.Value) (_ []byte, err error) {
	var seen uint64
	out = append(out, '{')
	start := len(out)
	separate := func() {
		if len(out) > start {
			out = append(out, ',')
		}
	}

	for in := (scanner{text: originOf(v)}); in.text != "" && err == nil && in.next(); {
		key := in.key()
		i := s.find(unquote(key))
		if i < 0 {
			separate()
			out = append(append(append(out, key...), ':'), in.value()...)
			continue
		}
		seen |= 1 << i
		f := &s.fields[i]
		value := v.Field(f.index)
		// A null goes back only for a list: for anything else it crashes
		// Edge-LB's handler.
		old := f.oldValue(&in, value)
		if f.kind == reflect.Slice || !value.IsZero() || f.unchanged(value, old) {
			separate()
			out, err = f.encode(append(append(out, key...), ':'), value, old)
		}
	}
	for i := range s.fields {
		f := &s.fields[i]
		if err != nil || seen&(1<<i) != 0 {
			continue
		}
		value := v.Field(f.index)
		emptyList := f.kind == reflect.Slice && value.Len() == 0
		if !value.IsZero() && !emptyList {
			separate()
			out, err = f.encode(append(append(append(out, '"'), f.key...), `":`...), value, "")
		}
	}
	return append(out, '}'), err
}
