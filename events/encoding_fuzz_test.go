package events_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/edgesync/edgesync/events"
)

var oddEvents = []string{
	``, `null`, `[]`, `{}`, `{} `, `{}{}`, `{,}`, `{"seq":1,}`, `{"seq":1,"seq":2}`, `{"type":"a","seq":1}`, `{"SEQ":1}`, `{"later":1}`,
	`{"seq":null}`, `{"seq":-0}`, `{"seq":-1}`, `{"seq":01}`, `{"seq":1.0}`, `{"seq":1e2}`, `{"seq":-}`, `{"seq":"1"}`,
	`{"seq":18446744073709551615}`, `{"seq":18446744073709551617}`, `{"probe":{"port":-0,"tls":truer}}`,
	`{"time":null}`, `{"time":"noon"}`, `{"time":"`,
	`{"pool":"\ud83d\ude00"}`, `{"pool":"\ud83d"}`, `{"pool":"\u+123"}`, `{"pool":"\u1_23"}`, `{"pool":"\u12`, `{"pool":"\x"}`, `{"pool":"\/"}`,
	"{\"pool\":\"\xed\xa0\x80\"}", "{\"pool\":\"\n\"}", `{"pool":1"}`, `{"owners":[]}`, `{"owners":[null]}`, `{"owners":[{},]}`,
	`{"object":{"annotations":{"a":"1","a":"2"}}}`, `{"object":{"annotations":{"a":null}}}`, `{"object":{"annotations":{"a":"1",}}}`,
}

// FuzzDecode compares Decode with encoding/json.
func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"seq":1,"time":"2026-03-01T14:05:00.5Z","type":"` + events.ObjectAdded + `","object":{"kind":"Ingress","name":"a",` +
		`"annotations":{"a":"\u001b\ud83d\ude00\u202e"},"ingress":{"rules":[{"host":"a","paths":[{"path":"/"}]}]}}}`))
	f.Add([]byte(`{"seq":2,"type":"` + events.PoolObserved + `","pool":"web","live":{"document":{"digest":"0","base":1,"pieces":[{"at":1,"len":2,"text":"{"}]}}}`))
	f.Add([]byte(`{"type":"of a later release","more":[1e3,null]}`))
	for _, text := range oddEvents {
		f.Add([]byte(strings.Replace(text, "{", `{"type":"later",`, 1)))
	}
	f.Fuzz(func(t *testing.T, record []byte) {
		got, err := events.Decode(record)
		var want events.Event
		wantErr := json.Unmarshal(record, &want)
		if bad, ok := errors.AsType[*time.ParseError](wantErr); ok && strings.Contains(bad.Value, `\`) {
			t.Skip("up to Go 1.26, encoding/json refuses an escape in a time; Encode writes none")
		}
		valid := wantErr == nil && want.Validate() == nil
		if valid != (err == nil) || valid && !reflect.DeepEqual(got, want) {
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
