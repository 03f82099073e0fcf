package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/store"
)

func TestStoreInDoubtOrUnmappedNeedsOnlyARestart(t *testing.T) {
	for _, fault := range []error{store.ErrInDoubt, store.ErrUnmapped} {
		if hint := hintFor(fmt.Errorf("store: %w", fault)); !strings.Contains(hint, "start the daemon again") || strings.Contains(hint, "restore") {
			t.Errorf("the hint for %q is %q", fault, hint)
		}
	}
}
