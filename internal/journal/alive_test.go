package journal_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

func TestHeartbeatTellsWhenAnIdleDaemonEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		// run idles for a minute after its events, and returns the heartbeat that it found.
		run := func(batch ...events.Event) time.Time {
			s, err := store.Open(dir)
			if err != nil {
				t.Fatal(err)
			}
			defer s.Close()
			j, err := journal.Open(s)
			if err != nil {
				t.Fatal(err)
			}
			found := j.LastAlive()
			if _, err := j.Append(nil, batch...); err != nil {
				t.Fatal(err)
			}
			if len(batch) > 0 && !j.LastAlive().IsZero() {
				t.Error("the heartbeat of an earlier head counts")
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute+time.Millisecond)
			defer cancel()
			if err := j.Run(ctx, zerolog.Nop()); err != nil {
				t.Fatal(err)
			}
			return found
		}
		want := time.Now().Add(time.Minute)
		run(events.Event{Type: events.DaemonStarted})
		run() // one that never got to record its start
		if got := run(events.Event{Type: events.DaemonStarted}); !got.Equal(want) {
			t.Errorf("last alive at %s, want %s", got, want)
		}
	})
}
