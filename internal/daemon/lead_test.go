package daemon

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/replica"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/store"
)

// A leader whose disk fails steps down, and cannot record that at the time.
func TestLossOfTheLeadIsRecordedOnceTheStoreTakesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		open := func() *journal.Journal {
			s, err := store.Open(t.TempDir())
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
		j, sound := open(), open()
		if err := j.Close(); err != nil {
			t.Fatal(err)
		}
		r := &member{daemon: &daemon{journal: j}, moved: make(chan struct{}, 1)}
		// The store recovers once the failure is logged. Nothing but a timer wakes the replica then.
		r.log = zerolog.New(io.Discard).Hook(zerolog.HookFunc(func(_ *zerolog.Event, level zerolog.Level, _ string) {
			if level == zerolog.ErrorLevel {
				r.journal = sound
			}
		}))
		r.stand(replica.Role{Holder: "other"})
		<-r.moved
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go func() { _ = r.run(ctx) }()

		time.Sleep(time.Hour)
		head, err := sound.Head()
		if err != nil || head.Seq != 1 {
			t.Fatalf("the log has %d records (%v), want one", head.Seq, err)
		}
		for record, err := range sound.Records(1, 1) {
			if err != nil || record.Type != events.LeadLeft || record.Reason != `"other" leads` {
				t.Errorf("got %s, %v", record.JSON, err)
			}
		}
	})
}
