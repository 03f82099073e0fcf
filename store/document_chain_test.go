package store_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/store"
)

func TestWholeCopiesCostAChangeTheSameInAPoolOfAnySize(t *testing.T) {
	for _, backends := range []int{100, 4000} {
		var pool strings.Builder
		for i := range backends {
			fmt.Fprintf(&pool, `{"name":"service-%d","rest":%q},`, i, strings.Repeat("x", 120))
		}
		text := pool.String()
		_, chain := store.DocumentChain{}.Next(text)
		// An outcome that repeats its intent is the least that a link can be.
		links := 0
		for doc := (&events.Document{Base: 1}); doc.Base != 0; links++ {
			if links > len(text) {
				t.Fatalf("a pool of %d bytes never gets a whole copy", len(text))
			}
			chain.Seq = 1
			doc, chain = chain.Next(text)
		}
		if each := len(text) / links; each > 256 {
			t.Errorf("a pool of %d bytes is copied after %d links, which is %d bytes each", len(text), links, each)
		}
	}
}
