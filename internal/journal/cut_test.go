package journal_test

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/internal/journal"
)

func TestChainCoversTheCheckpoint(t *testing.T) {
	t.Parallel()
	s := churned(t, t.TempDir(), 10, 20)
	early, err := s.Head()
	ok(t, err)
	cut, err := journal.Cut(t.Context(), s.Reader, 10)
	ok(t, err)
	_, err = s.Compact(t.Context(), cut)
	ok(t, err)
	noted, err := s.Head()
	ok(t, err)

	verdict, err := journal.Verify(t.Context(), s.Reader, noted)
	if err != nil || !verdict.OK || strings.Contains(strings.Join(verdict.Notes, ""), "checkpoint") {
		t.Fatalf("after a compaction: %+v, %v", verdict, err)
	}
	verdict, err = journal.Verify(t.Context(), s.Reader, early)
	if err != nil || !verdict.OK || !strings.Contains(strings.Join(verdict.Notes, ""), "covers the checkpoint") {
		t.Errorf("with a head from before the compaction: %+v, %v", verdict, err)
	}

	// This checkpoint is sound in itself, but the chain does not tell of it.
	cut, err = journal.Cut(t.Context(), s.Reader, 15)
	ok(t, err)
	cut.Logged = false
	_, err = s.Compact(t.Context(), cut)
	ok(t, err)
	verdict, err = journal.Verify(t.Context(), s.Reader, noted)
	if err != nil || verdict.OK || verdict.Faults[0].Part != journal.InLog {
		t.Errorf("with another checkpoint: %+v, %v", verdict, err)
	}
}
