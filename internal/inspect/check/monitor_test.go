package check

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
)

func TestMonitorLogsEachBreachOnceAcrossRestarts(t *testing.T) {
	s := newShop(t)
	s.Apply(admin("10.0.0.0/8"))
	s.Sync()
	s.Check("web", events.InSync, "")
	// The diary and the journal cannot follow one store, so events are copied.
	j := diary.Journal(t, t.TempDir())
	var copied events.Seq
	var logged []string
	catchUp := func(m *Monitor, verdict Verdict, want ...string) {
		t.Helper()
		copied = copyEvents(t, s, copied, j)
		before, err := j.Head()
		must(t, err)
		must(t, m.catchUp(t.Context()))
		head, err := j.Head()
		must(t, err)
		logged = nil
		for record, err := range j.Records(before.Seq+1, head.Seq) {
			must(t, err)
			logged = append(logged, strings.Join([]string{string(record.Type), record.Check, record.Pool}, " "))
			copied = s.Add(record.Event) // so that the sequences stay equal
		}
		if diff := cmp.Diff(want, logged); diff != "" || m.Verdicts()["it"] != verdict {
			t.Fatalf("the verdicts are %v, want %s; events (-want +got):\n%s", m.Verdicts(), verdict, diff)
		}
	}
	start := func() *Monitor { return NewMonitor(j, parse(t, internal), zerolog.Nop()) }
	const breached, restored = "check.breached it web", "check.restored it web"

	m := start()
	catchUp(m, Holds)
	// A hand edit is repaired before the monitor looks, or any instance is asked.
	s.Edit("web", func(p *edgelbclient.Pool) { p.HAProxy.Backends[0].MiscStrs = nil })
	s.Sync()
	s.Check("web", events.InSync, "")
	catchUp(m, Holds, breached, restored)

	s.Apply(admin(""))
	s.Sync()
	catchUp(m, Breached, breached)
	catchUp(start(), Breached)

	s.Apply(admin("10.0.0.0/8"))
	s.Sync()
	s.Check("web", events.InSync, "")
	catchUp(start(), Holds, restored)
}

// copyEvents appends the shop's events after a sequence, and returns the last.
func copyEvents(t *testing.T, s shop, after events.Seq, j *journal.Journal) events.Seq {
	head, err := s.Head()
	must(t, err)
	for record, err := range s.Records(after+1, head.Seq) {
		must(t, err)
		_, err = j.Append(nil, record.Event)
		must(t, err)
	}
	return head.Seq
}
