package events_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"testing"
	"unicode"

	"github.com/edgesync/edgesync/events"
)

// FuzzDecode holds the reading of a record against encoding/json's.
func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"seq":1,"time":"2026-03-01T14:05:00.5Z","type":"` + events.ObjectAdded + `","object":{"kind":"Ingress","name":"a",` +
		`"annotations":{"a":"\u001b\ud83d\ude00\u202e"},"ingress":{"rules":[{"host":"a","paths":[{"path":"/"}]}]}}}`))
	f.Add([]byte(`{"seq":2,"type":"` + events.PoolObserved + `","pool":"web","live":{"document":{"digest":"0","base":1,"pieces":[{"at":1,"len":2,"text":"{"}]}}}`))
	f.Add([]byte(`{"type":"of a later release","more":[1e3,null]}`))
	f.Fuzz(func(t *testing.T, record []byte) {
		got, err := events.Decode(record)
		var want events.Event
		if valid := json.Unmarshal(record, &want) == nil && want.Validate() == nil; valid != (err == nil) || valid && !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v; want %+v, valid: %t", got, err, want, valid)
		}
		if err != nil {
			return
		}
		line, err := events.Encode(&got)
		if err != nil {
			return // a time can be read that cannot be written
		}
		if bytes.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) }) {
			t.Errorf("%q cannot be shown", line)
		}
		back, err := events.Decode(line)
		if again, _ := events.Encode(&back); err != nil || !bytes.Equal(again, line) {
			t.Errorf("%s is read back as %s, %v", line, again, err)
		}
	})
}
