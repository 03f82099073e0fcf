package budget

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

// atEnd calls a function in place of having anything to read.
type atEnd func()

func (f atEnd) Read([]byte) (int, error) { f(); return 0, io.EOF }

func TestRepliesShareTheBudgetAndSmallOnesAlwaysPass(t *testing.T) {
	var b Budget
	b.used.Store(total - free) // as if by a reply that never ends
	reply := func(size int) io.Reader { return bytes.NewReader(make([]byte, size)) }
	check := func(what string, r io.Reader, limit int, want error) {
		t.Helper()
		if _, err := b.Read(r, limit); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", what, err, want)
		}
	}
	check("one that takes the rest", io.MultiReader(reply(2*free), atEnd(func() {
		check("a small one meanwhile", reply(free), total, nil)
		check("a large one meanwhile", reply(free+1), total, ErrTooLarge)
	})), total, nil)
	check("a large one afterwards", reply(2*free), total, nil)
	check("one at its own limit", reply(10), 10, nil)
	check("one over its own limit", reply(11), 10, ErrTooLarge)
}

func TestRepliesOfAnySizeComeBackWholeAndFailuresAreTold(t *testing.T) {
	var b Budget
	for _, size := range []int{0, 1, len(chunk{}) - 1, len(chunk{}), len(chunk{}) + 1, 5*len(chunk{}) + 7} {
		want := strings.Repeat("0123456", size)[:size]
		for _, r := range []io.Reader{iotest.HalfReader(strings.NewReader(want)), iotest.DataErrReader(strings.NewReader(want))} {
			if got, err := b.Read(r, size); got != want || err != nil {
				t.Errorf("of %d bytes, %d came back, with %v", size, len(got), err)
			}
		}
		cut := io.MultiReader(strings.NewReader(want), iotest.ErrReader(io.ErrUnexpectedEOF))
		if got, err := b.Read(cut, total); got != want[:min(size, free)] || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("of %d bytes that were cut short, %d came back, with %v", size, len(got), err)
		}
	}
}
