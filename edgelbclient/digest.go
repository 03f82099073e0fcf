package edgelbclient

import (
	"fmt"
	"hash"
	"reflect"
	"strconv"
)

// digester hashes a canonical form of a value, so that equal values have the
// same digest. It leaves out fields at their default, so that a digest stays
// the same when the types gain a field.
type digester struct {
	sum hash.Hash
	// out buffers what is yet to be hashed, and hashed counts the bytes that
	// have been.
	out    []byte
	hashed int
}

const flushAt = 4 << 10

func (d *digester) flush() {
	d.sum.Write(d.out)
	d.out, d.hashed = d.out[:0], d.hashed+len(d.out)
}

func (d *digester) add(s *shape, v reflect.Value) {
	switch s.kind {
	case reflect.Pointer:
		if !v.IsNil() {
			d.out = append(d.out, '*')
			d.add(s.elem, v.Elem())
		}
	case reflect.Struct:
		for i := range s.fields {
			f := &s.fields[i]
			switch value := v.Field(f.index); {
			case f.kind != reflect.Struct && value.IsZero():
			case !f.fallback.IsValid() || !f.equal(value, f.fallback):
				d.addField(f, value)
			}
		}
	case reflect.Slice:
		for i := range v.Len() {
			d.add(s.elem, v.Index(i))
			d.out = append(d.out, ',')
			if len(d.out) > flushAt {
				d.flush()
			}
		}
	case reflect.Map:
		if v.Len() > 0 {
			d.out = fmt.Appendf(d.out, "%q", v.Interface()) // fmt sorts the keys
		}
	case reflect.String:
		if text := v.String(); text != "" {
			d.out = append(append(strconv.AppendInt(d.out, int64(len(text)), 10), ':'), text...)
		}
	case reflect.Int:
		if n := v.Int(); n != 0 {
			d.out = strconv.AppendInt(d.out, n, 10)
		}
	default:
		if !v.IsZero() {
			d.out = fmt.Append(d.out, v.Interface())
		}
	}
}

// addField adds a field's name and value, or nothing if the value is empty.
func (d *digester) addField(f *field, value reflect.Value) {
	start := len(d.out)
	d.out = append(append(d.out, f.key...), '(')
	before := d.hashed + len(d.out)
	d.add(f.shape, value)
	if d.hashed+len(d.out) == before {
		d.out = d.out[:start]
	} else {
		d.out = append(d.out, ')')
	}
}
