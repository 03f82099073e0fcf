package events_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/seeded"
)

func TestDifferencesExpandToTheirTextAfterEncoding(t *testing.T) {
	part := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"{", "}", "é", `{"name":"a backend with a long name"},`, `{"name":"a backend with a long name","port":1},`, `{"path":"/日本語/<&>\u2028/and/more"}`,
	}))
	seeded.Check(t, func(t *rapid.T) {
		parts := rapid.SliceOf(part).Draw(t, "first")
		text := strings.Join(parts, "")
		chain := []*events.Document{events.Whole(text)}
		for seq := range events.Seq(rapid.IntRange(1, 5).Draw(t, "versions")) {
			from := rapid.IntRange(0, len(parts)).Draw(t, "from")
			parts = slices.Replace(parts, from, rapid.IntRange(from, len(parts)).Draw(t, "to"), rapid.SliceOf(part).Draw(t, "new")...)
			base := text
			text = strings.Join(parts, "")

			sent := events.Event{Type: events.WriteIntended, Pool: "web", Intent: &events.Intent{Document: events.Difference(seq+1, base, text)}}
			data, err := events.Encode(&sent)
			if err != nil || slices.Contains(data, '\n') {
				t.Fatalf("encoded as %q (%v)", data, err)
			}
			read, err := events.Decode(data)
			if diff := cmp.Diff(sent, read); err != nil || diff != "" {
				t.Fatalf("decoded with %v (-sent +read):\n%s", err, diff)
			}
			chain = append(chain, read.Document())
			if got, err := events.Expand(chain...); got != text || err != nil {
				t.Fatalf("expands to %q (%v), want %q", got, err, text)
			}
			if got, err := read.Document().Apply(nil, []byte(base)); string(got) != text || err != nil {
				t.Fatalf("applies as %q (%v), want %q", got, err, text)
			}
		}
	})
}

func TestDifferenceIsAsLargeAsTheChange(t *testing.T) {
	var pool strings.Builder
	for i := range 5000 {
		fmt.Fprintf(&pool, `{"name":"cluster:namespace:service-%d","port":%d},`, i, 30000+i)
	}
	base := pool.String()
	if size := events.Difference(1, base, strings.NewReplacer(":30007", ":7", ":34000", ":4").Replace(base)).Size(); size > 250 {
		t.Errorf("two changes to %d bytes take %d", len(base), size)
	}
}

func TestExpandRefusesABrokenChain(t *testing.T) {
	const text = `{"name":"a backend with a long name"}`
	same := events.Difference(1, text, text)
	for name, chain := range map[string][]*events.Document{
		"no base":         {same},
		"another base":    {events.Whole(strings.ToUpper(text)), same},
		"negative offset": {events.Whole(text), {Pieces: []events.Piece{{At: -1, Len: 1}}}},
		"negative length": {events.Whole(text), {Pieces: []events.Piece{{At: 2, Len: -1}}}},
	} {
		if got, err := events.Expand(chain...); err == nil {
			t.Errorf("%s: expands to %q", name, got)
		}
	}
}
