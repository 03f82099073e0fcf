package api

import (
	"cmp"
	"encoding"
	"maps"
	"reflect"
	"strings"
	"time"
)

// schema is OpenAPI's description of a JSON value. The zero one allows any.
type schema struct {
	Ref                  string            `json:"$ref,omitempty"`
	Type                 string            `json:"type,omitempty"`
	Format               string            `json:"format,omitempty"`
	Nullable             bool              `json:"nullable,omitempty"`
	AnyOf                []schema          `json:"anyOf,omitempty"`
	Items                *schema           `json:"items,omitempty"`
	Properties           map[string]schema `json:"properties,omitempty"`
	AdditionalProperties *schema           `json:"additionalProperties,omitempty"`
}

// schemas has those of the structs, by name.
type schemas map[string]schema

func (named schemas) anyOf(types []reflect.Type) (s schema) {
	for _, t := range types {
		s.AnyOf = append(s.AnyOf, named.of(t))
	}
	if len(s.AnyOf) == 1 {
		return s.AnyOf[0]
	}
	return s
}

// of describes what encoding/json makes of a type, and adds the structs in it.
func (named schemas) of(t reflect.Type) schema {
	switch {
	case t.Kind() == reflect.Pointer:
		return named.of(t.Elem())
	case t == reflect.TypeFor[time.Time]():
		return schema{Type: "string", Format: "date-time"}
	case t.Kind() == reflect.String, t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return schema{Type: "string"}
	case t.Kind() == reflect.Bool:
		return schema{Type: "boolean"}
	case reflect.Zero(t).CanInt(), reflect.Zero(t).CanUint():
		return schema{Type: "integer", Format: "int64"}
	case reflect.Zero(t).CanFloat():
		return schema{Type: "number"}
	case t.Kind() == reflect.Slice, t.Kind() == reflect.Array:
		return schema{Type: "array", Nullable: true, Items: new(named.of(t.Elem()))}
	case t.Kind() == reflect.Map:
		return schema{Type: "object", Nullable: true, AdditionalProperties: new(named.of(t.Elem()))}
	case t.Kind() != reflect.Struct:
		return schema{}
	}
	name := t.String()
	if _, known := named[name]; !known {
		named[name] = schema{} // a struct may contain itself
		named[name] = schema{Type: "object", Properties: named.properties(t)}
	}
	return schema{Ref: "#/components/schemas/" + name}
}

// properties returns a struct's own fields, over those that it embeds.
func (named schemas) properties(t reflect.Type) map[string]schema {
	all := map[string]schema{}
	own := map[string]schema{}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		inner := field.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		switch {
		case field.Anonymous && name == "" && inner.Kind() == reflect.Struct:
			maps.Copy(all, named.properties(inner))
		case field.IsExported() && name != "-":
			own[cmp.Or(name, field.Name)] = named.of(field.Type)
		}
	}
	maps.Copy(all, own)
	return all
}
