package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/store"
)

func TestStoreInDoubtNeedsOnlyARestart(t *testing.T) {
	if hint := hintFor(fmt.Errorf("store: %w", store.ErrInDoubt)); !strings.Contains(hint, "start the daemon again") || strings.Contains(hint, "restore") {
		t.Errorf("the hint is %q", hint)
	}
}
