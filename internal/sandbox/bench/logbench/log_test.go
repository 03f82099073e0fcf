package logbench

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/routing"
	"github.com/edgesync/edgesync/internal/journal"
)

func TestTheLogIsOneThatADaemonWouldWrite(t *testing.T) {
	dir := t.TempDir()
	log, err := Write(t.Context(), dir, 20, 600)
	ok(t, err)
	verdict, err := journal.Verify(t.Context(), reader(t, dir))
	ok(t, err)
	if !verdict.OK || verdict.Head.Seq != log.Head {
		t.Fatalf("the verdict is %+v, want none but the head %d", verdict, log.Head)
	}

	var text events.Expansion
	var outline routing.Outline
	for _, r := range readAll(t, dir, log.Head) {
		if doc := r.Document(); doc != nil {
			ok(t, text.Next(doc))
		}
		if r.Live == nil {
			continue
		}
		next := routing.OutlineOf(text.String())
		if diff := cmp.Diff(outline.Reroutes(next), r.Live.Reroutes); diff != "" {
			t.Fatalf("what %d reroutes (-by its document +logged):\n%s", r.Seq, diff)
		}
		outline = next
	}

	checkAllowList(t, dir, log)
	if len(log.Moments) != moments {
		t.Fatalf("got %d moments, want %d", len(log.Moments), moments)
	}
	for _, m := range log.Moments {
		checkWhy(t, dir, m.Seq, m.Changed)
		checkWhy(t, dir, m.Seq, m.Unchanged)
	}
}
