package pattern

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
)

func randomPattern(r *rand.Rand) string {
	parts := []string{"a", "b", "/", ".", ".*", "[^/]+", "(a|b/)", "(/|$)", "b?", "(ab)*", `\b`, "(?i:A)", "a{2}"}
	text := []string{"", "^", "^"}[r.IntN(3)]
	for range 1 + r.IntN(3) {
		text += parts[r.IntN(len(parts))]
	}
	return text + []string{"", "$", ".*$", "|^b$"}[r.IntN(4)]
}

func TestExampleIsFoundWheneverThereIsOne(t *testing.T) {
	const alphabet, longest = "ab/", 6
	texts := []string{""}
	for i := 0; len(texts[i]) < longest; i++ {
		for _, c := range alphabet {
			texts = append(texts, texts[i]+string(c))
		}
	}
	var finder Finder
	results := map[bool]int{}
	for seed := range uint64(1000) {
		r := rand.New(rand.NewPCG(seed, 0))
		tests := make([]Test, 2+r.IntN(3))
		compiled := make([]*regexp.Regexp, len(tests))
		for i := range tests {
			tests[i] = Test{Pattern: randomPattern(r), Suffix: []string{"", "", "/b"}[r.IntN(3)]}
			if r.IntN(4) == 0 {
				tests[i].Skip = r.IntN(3)
				tests[i].Prefix = []string{"", "a/"}[r.IntN(2)]
			}
			compiled[i] = regexp.MustCompile(tests[i].Pattern)
		}
		passing := 1 + r.IntN(2)
		fits := func(text string) bool {
			for i, test := range tests {
				if compiled[i].MatchString(test.Prefix+text[min(test.Skip, len(text)):]+test.Suffix) != (i < passing) {
					return false
				}
			}
			return true
		}

		got, found, err := finder.Example(alphabet, tests[:passing], tests[passing:])
		first := slices.IndexFunc(texts, fits)
		switch {
		case err != nil:
			t.Fatalf("seed %d: %v", seed, err)
		case found && !fits(got):
			t.Errorf("seed %d: %q does not pass just the first %d of %+v", seed, got, passing, tests)
		case first >= 0 && (!found || got != texts[first]):
			t.Errorf("seed %d: got %q, %v; but %q passes just the first %d of %+v", seed, got, found, texts[first], passing, tests)
		}
		results[found]++
	}
	if results[true] < 100 || results[false] < 100 {
		t.Errorf("the generator is lopsided: %v", results)
	}
}

func TestExampleIsFoundAmongManyOpenPatterns(t *testing.T) {
	var others []Test
	for i := range 60 {
		others = append(others, Test{Pattern: fmt.Sprintf("^/.*/p%d/.*$", i)})
	}
	var finder Finder
	got, _, err := finder.Example("/p0123456789", []Test{{Pattern: "^/.*/p60/.*$"}}, others)
	if got != "//p60/" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	got, found, err := finder.Example("/p0123456789", []Test{{Pattern: "^/p1/p59/.*$"}}, others)
	if found || err != nil {
		t.Errorf("a pattern that another covers gives %q, %v", got, err)
	}
}

func TestExampleGivesUpOnPatternsThatCombineEndlessly(t *testing.T) {
	var finder Finder
	_, _, err := finder.Example("ab", []Test{{Pattern: "a.{30}$"}, {Pattern: "b.{30}$"}}, nil)
	if !errors.Is(err, ErrTooComplex) {
		t.Errorf("got %v", err)
	}
}
