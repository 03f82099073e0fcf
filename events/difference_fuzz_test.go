package events_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/edgesync/edgesync/events"
)

// FuzzDifference follows a chain of three texts, each stored as JSON.
func FuzzDifference(f *testing.F) {
	const a, b = `{"name":"a backend of some length"},`, `{"name":"another one, with é in it"},`
	f.Add(a+b, b+"{}"+a, "", uint8(0))
	f.Add(a, b, a+b, uint8(60))
	f.Fuzz(func(t *testing.T, first, second, third string, repeats uint8) {
		if !utf8.ValidString(first) || !utf8.ValidString(second) || !utf8.ValidString(third) {
			return
		}
		// Repeats take a short input past the distance that is searched first.
		texts := []string{first + strings.Repeat(third, int(repeats)), second, strings.Repeat(second, int(repeats)) + first + third}
		chain := []*events.Document{events.Whole(texts[0])}
		for i, text := range texts[1:] {
			stored, err := json.Marshal(events.Difference(events.Seq(i+1), texts[i], text))
			doc := new(events.Document)
			if err != nil || json.Unmarshal(stored, doc) != nil {
				t.Fatalf("%s is not read back: %v", stored, err)
			}
			chain = append(chain, doc)
			if got, err := events.Expand(chain...); got != text || err != nil {
				t.Fatalf("%q after %q expands to %q, %v", text, texts[i], got, err)
			}
		}
	})
}

// FuzzExpand holds damaged pieces against plain slicing.
func FuzzExpand(f *testing.F) {
	f.Add("0123456789", "x", 2, 3, 0, 10)
	f.Add("0123456789", "", 9, 2, -1, 1<<62)
	f.Fuzz(func(t *testing.T, base, text string, at1, len1, at2, len2 int) {
		pieces := []events.Piece{{At: at1, Len: len1, Text: text}, {At: at2, Len: len2}}
		chain, want, valid := []*events.Document{events.Whole(base)}, base, true
		for range 3 {
			var next string
			for _, p := range pieces {
				valid = valid && p.At >= 0 && p.Len >= 0 && p.At <= len(want) && p.Len <= len(want[p.At:])
				if valid {
					next += want[p.At:][:p.Len] + p.Text
				}
			}
			want = next
			chain = append(chain, &events.Document{Base: 1, Digest: events.Whole(want).Digest, Pieces: pieces})
		}
		if got, err := events.Expand(chain...); valid != (err == nil) || valid && got != want {
			t.Errorf("got %q, %v; want %q, valid: %t", got, err, want, valid)
		}
	})
}
