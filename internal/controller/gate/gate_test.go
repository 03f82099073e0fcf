package gate

import (
	"context"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/sync"
)

func newGate(t *testing.T, log zerolog.Logger) *Gate { return New(diary.Journal(t, t.TempDir()), log) }

func TestHoldBehindAnotherIsToldOnlyOnceItIsTheFirst(t *testing.T) {
	var log strings.Builder
	g := newGate(t, zerolog.New(&log))
	for _, c := range []struct {
		hold         Hold
		reason, want string
	}{
		{DryRun, "dry run", "dry run"},
		{Dklb, "dklb runs", ""},
		{DryRun, "", "dklb runs"},
		{Dklb, "", "writes resume"},
	} {
		log.Reset()
		g.Hold(c.hold, c.reason)
		if got := log.String(); !strings.Contains(got, c.want) || (c.want == "" && got != "") {
			t.Errorf("hold %s, %q: it says %q, want %q", c.hold, c.reason, got, c.want)
		}
		if logged := journal.Ask(g.journal, (*projector.State).Daemon).Held; logged != g.State().Held() {
			t.Errorf("hold %s, %q: the log has %q", c.hold, c.reason, logged)
		}
	}
}

func TestGateOpensStepByStepAndSaysWhyItIsClosed(t *testing.T) {
	g := newGate(t, zerolog.Nop())
	woken := 0
	g.Subscribe(func() { woken++ })
	sure := true
	term, endTerm := context.WithCancel(t.Context())
	for i, step := range []struct {
		change func()
		permit sync.Permit
		why    string
		woken  int
	}{
		{func() { g.Elect(func() bool { return sure }) }, sync.Nothing, "it has not read the Lease yet", 0},
		{func() { g.SetView(true, "") }, sync.Observe, "it has not read the Lease yet", 1},
		{func() { g.SetStandby("") }, sync.Observe, "it is taking over", 1},
		{func() { g.Lead(term) }, sync.Write, "", 2},
		{func() { g.SetListed(true) }, sync.Write, "", 3},
		{func() { sure = false }, sync.Observe, "its Lease is overdue for renewal", 3},
		{func() { endTerm(); g.SetStandby("another leads") }, sync.Observe, "another leads", 3},
		{func() { g.SetView(false, "lost") }, sync.Nothing, "another leads", 3},
	} {
		step.change()
		if s := g.State(); s.Permit() != step.permit || s.WhyNotWriting() != step.why || woken != step.woken {
			t.Errorf("step %d: permit %d, %q, woken %d times; want %+v", i, s.Permit(), s.WhyNotWriting(), woken, step)
		}
	}
}
