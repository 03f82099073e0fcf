package budget

import (
	"bytes"
	"errors"
	"io"
	"testing"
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
