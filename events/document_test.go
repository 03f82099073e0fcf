package events_test

import (
	"fmt"
	"math/rand/v2"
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
		var stepwise events.Expansion
		if err := stepwise.Next(chain[0]); err != nil {
			t.Fatal(err)
		}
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
			if err := stepwise.Next(read.Document()); stepwise.String() != text || err != nil {
				t.Fatalf("step by step it is %q (%v), want %q", stepwise.String(), err, text)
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

// The objects have chunks in common, as backends do, which can mislead a search
// for where two texts agree again.
func TestDifferencesStaySmallThroughALongChain(t *testing.T) {
	var objects []string
	var made int
	insert := func(at, n int) {
		for range n {
			made++
			objects = slices.Insert(objects, at, fmt.Sprintf(
				`{"name":"cluster:namespace:service-%d","services":[{"mesos":"the same in every one of them","endpoint":{"port":%[1]d}}]},`, made))
		}
	}
	insert(0, 600)
	base, r := strings.Join(objects, ""), rand.New(rand.NewPCG(1, 0))
	chain := []*events.Document{events.Whole(base)}
	var stepwise events.Expansion
	if err := stepwise.Next(chain[0]); err != nil {
		t.Fatal(err)
	}
	for seq := range events.Seq(200) {
		removed, added := r.IntN(2), r.IntN(2)
		if seq%40 == 0 {
			removed, added = 50*r.IntN(2), 50*r.IntN(2)
		}
		at := r.IntN(len(objects) - removed)
		objects = slices.Delete(objects, at, at+removed)
		insert(r.IntN(len(objects)), added)

		text := strings.Join(objects, "")
		doc := events.Difference(seq+1, base, text)
		if most := 200 + 200*added + min(30*removed, 2000); doc.Size() > most {
			t.Fatalf("version %d removes %d objects and adds %d, and takes %d bytes", seq, removed, added, doc.Size())
		}
		if err := stepwise.Next(doc); err != nil || stepwise.String() != text {
			t.Fatalf("version %d is not its text (%v)", seq, err)
		}
		base, chain = text, append(chain, doc)
	}
	if got, err := events.Expand(chain...); err != nil || got != base {
		t.Errorf("the chain does not expand to its last text (%v)", err)
	}
	if err := stepwise.Next(&events.Document{Digest: chain[0].Digest, Base: 1, Pieces: []events.Piece{{Len: len(base)}}}); err == nil {
		t.Error("a copy of the text passes with another text's digest")
	}
}

func TestExpandRefusesABrokenChain(t *testing.T) {
	const text = `{"name":"a backend with a long name"}`
	same := events.Difference(1, text, text)
	for name, chain := range map[string][]*events.Document{
		"no base":         {same},
		"another base":    {events.Whole(strings.ToUpper(text)), same},
		"negative offset": {events.Whole(text), {Base: 1, Pieces: []events.Piece{{At: -1, Len: 1}}}},
		"negative length": {events.Whole(text), {Base: 1, Pieces: []events.Piece{{At: 2, Len: -1}}}},
	} {
		if got, err := events.Expand(chain...); err == nil {
			t.Errorf("%s: expands to %q", name, got)
		}
	}
}
