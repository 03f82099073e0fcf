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

func TestWrongCallShowsItsUsage(t *testing.T) {
	for call, want := range map[string]string{
		"show":          "an argument is missing\nusage: edgesync show POOL [flags]\n",
		"status a b":    "unexpected argument \"b\"\nusage: edgesync status [POOL] [flags]\n",
		"verify now":    "unexpected argument \"now\"\nusage: edgesync verify [flags]\n",
		"why --nothing": "unknown flag: --nothing\nusage: edgesync why URL [flags]\n",
	} {
		var stdout, stderr strings.Builder
		code := execute(t.Context(), strings.Fields(call), &stdout, &stderr)
		if code != 1 || stdout.Len() > 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: code %d, %q and %q; want 1, nothing and %q", call, code, &stdout, &stderr, want)
		}
	}
}

func TestHelpGroupsCommandsByTask(t *testing.T) {
	for _, cmd := range newRoot().Commands() {
		if cmd.GroupID == "" && cmd.Name() != "version" {
			t.Errorf("%s is in no group", cmd.Name())
		}
	}
}
