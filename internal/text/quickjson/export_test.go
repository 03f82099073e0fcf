package quickjson

import "reflect"

// Quick reports whether a text is read without encoding/json.
func Quick[T any](text []byte) bool { return quick(text, reflect.ValueOf(new(T)).Elem()) }
