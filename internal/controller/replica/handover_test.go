package replica

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

// Two daemons with a Lease each can be given one ConfigMap by mistake.
func TestNoteThatIsAlwaysReplacedIsNotRewrittenWithoutPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, err := store.Open(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		j, err := journal.Open(s)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()

		const most = 60
		var h *handover
		edits, yes := 0, func() bool { return true }
		theirs := map[string]string{leaderKey: format(&note{Store: "other"})}
		h = newHandover(handoverConfig{Journal: j, Store: "own", Leads: yes, Current: yes, Edit: func(context.Context, func(map[string]string) error) error {
			edits++
			if edits > most {
				cancel()
			}
			h.See(theirs, nil)
			return nil
		}})
		h.See(theirs, nil)
		if err := h.Run(ctx); err != nil || edits < 2 || edits > most {
			t.Errorf("%d edits in a minute, and %v; want 2 to %d", edits, err, most)
		}
	})
}
