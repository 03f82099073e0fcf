package replica

import (
	"context"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/controller/gate"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
)

// A leader whose disk fails steps down, and cannot record that at the time.
func TestLossOfTheLeadIsRecordedOnceTheStoreTakesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j, sound := diary.Journal(t, t.TempDir()), diary.Journal(t, t.TempDir())
		if err := j.Close(); err != nil {
			t.Fatal(err)
		}
		r := &candidate{Replica: &Replica{config: Config{Journal: j, Gate: gate.New(sound, zerolog.Nop())}}, roleChanged: make(chan struct{}, 1)}
		// The store recovers once the failure is logged. Nothing but a timer wakes the replica then.
		r.config.Log = zerolog.New(io.Discard).Hook(zerolog.HookFunc(func(_ *zerolog.Event, level zerolog.Level, _ string) {
			if level == zerolog.ErrorLevel {
				r.config.Journal = sound
			}
		}))
		r.setRole(Role{Holder: "other"})
		<-r.roleChanged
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
