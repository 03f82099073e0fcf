package edgelbclient_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/edgesync/edgesync/edgelbclient"
)

// plainJSON returns what encoding/json makes of a text, less its null members,
// which are not sent back. It reports false if an object has a key twice.
func plainJSON(d *json.Decoder) (value any, unique bool) {
	token, _ := d.Token() // the text is valid
	switch token {
	case json.Delim('['):
		list := []any{}
		for unique = true; d.More(); {
			item, ok := plainJSON(d)
			list, unique = append(list, item), unique && ok && item != nil
		}
		value = list
	case json.Delim('{'):
		members, seen := map[any]any{}, map[any]bool{}
		for unique = true; d.More(); {
			key, _ := d.Token()
			member, ok := plainJSON(d)
			unique, seen[key] = unique && ok && !seen[key], true
			if member != nil {
				members[key] = member
			}
		}
		value = members
	default:
		return token, true
	}
	_, _ = d.Token()
	return value, unique
}

// FuzzPoolKeepsWhatItDoesNotChange is guarantee 4 for the codec.
func FuzzPoolKeepsWhatItDoesNotChange(f *testing.F) {
	f.Add([]byte(oddPool))
	f.Add([]byte(`{"count":0,"mem":1e3,"cpus":0.10,"environmentVariables":{"a":""},"haproxy":{"stats":{},"frontends":[{"bindPort":80,"x":[1]}]}}`))
	f.Fuzz(func(t *testing.T, doc []byte) {
		var pool edgelbclient.Pool
		if !utf8.Valid(doc) || pool.UnmarshalJSON(doc) != nil {
			return
		}
		read := func(text []byte) (map[any]any, bool) {
			d := json.NewDecoder(bytes.NewReader(text))
			d.UseNumber()
			value, unique := plainJSON(d)
			return value.(map[any]any), unique
		}
		want, unique := read(doc)
		if !unique {
			return
		}
		pool.Name, want["name"] = "renamed", "renamed"
		again, err := pool.MarshalJSON()
		if err != nil || !json.Valid(again) {
			t.Fatalf("%s is encoded as %s, %v", doc, again, err)
		}
		if got, _ := read(again); !reflect.DeepEqual(got, want) {
			t.Errorf("%s is encoded as %s", doc, again)
		}
	})
}

func TestPoolOfTooManyItemsIsRefused(t *testing.T) {
	doc := `{"environmentVariables":{` + strings.Repeat(`"":"",`, 500_000) + `"":""}}`
	if err := new(edgelbclient.Pool).UnmarshalJSON([]byte(doc)); err == nil || !strings.Contains(err.Error(), "limit of 500000 items") {
		t.Errorf("got %v", err)
	}
}
