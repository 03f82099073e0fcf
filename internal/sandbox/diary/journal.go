package diary

import (
	"testing"

	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

// Journal opens the journal of a store in dir, for as long as the test runs.
func Journal(t testing.TB, dir string) *journal.Journal {
	t.Helper()
	s, err := store.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	j, err := journal.Open(s)
	if err != nil {
		t.Fatal(err)
	}
	return j
}
