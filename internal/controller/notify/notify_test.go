package notify

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/edgelbclient"
	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/store"
)

func resume(made time.Time) events.Event {
	decision := events.Decision{ID: made.String(), Verb: events.Resume, By: "ann", Pool: "edge", Made: made}
	return events.Event{Type: events.OperatorDecided, Pool: "edge", Decision: &decision}
}

func TestWhatIsTold(t *testing.T) {
	to := newReceiver(t)
	r := newRig(t, to, nil)
	site := scene.Ingress("site", "a.test / web").Config("name: edge")
	r.Apply(scene.NodePort("web", 30001), site)
	r.Sync()
	r.stepIn(quiet)
	to.expect(t)

	good := r.Pool("edge")
	r.Edit("edge", func(p *edgelbclient.Pool) { p.HAProxy.Frontends[0].LinkBackend.Map[0].HostReg = "^meddled$" })
	r.stepIn(quiet)
	to.expect(t, "drift: pool edge: by someone else")

	r.Add(events.Event{Type: events.LeadTaken, Leader: "m1"}, events.Event{Type: events.LeadTaken, Leader: "m1"})
	r.Add(resume(time.Now().Add(-2 * oldDecision)))
	backOut := events.Intent{Causes: []events.Cause{{Owner: site.Ref, BackedOut: true}}}
	r.Send("edge", good, backOut)(events.Outcome{Result: events.NotApplied})
	r.Send("edge", good, backOut)(events.Outcome{Result: events.Applied})
	r.Taint("edge", site.Ref, "", "HAProxy refuses it")
	r.Add(resume(time.Now()))
	r.Add(
		events.Event{Type: events.WritesHeld, Reason: "dklb runs"},
		events.Event{Type: events.WritesResumed},
		events.Event{Type: events.RemovalsHeld, Owners: []events.Ref{site.Ref}},
		breach("admin is open"),
		events.Event{Type: events.CheckRestored, Pool: "edge", Reason: "admin is closed"},
		events.Event{Type: events.LeadLeft, Leader: "m2", Reason: "m2 leads"},
		events.Event{Type: events.LeadTaken, Leader: "m1"},
		events.Event{Type: events.HealthChanged, Pool: "edge", Health: []events.BackendHealth{
			{Backend: "b1", Owner: site.Ref, State: events.Unhealthy}, {Backend: "b2", State: events.HealthUnknown}, {Backend: "b3", State: events.Healthy},
		}},
	)
	r.stepIn(quiet)
	name := site.String()
	to.expect(t,
		"back-out: pool edge: update, backing out "+name,
		"taint: "+name+": in pool edge, HAProxy refuses it",
		"decision: pool edge: resume by ann",
		"hold: nothing is written, dklb runs",
		"hold: pools are written again",
		`hold: 1 object vanished at once, and the entries stay until "edgesync approve": `+name,
		"breach: pool edge: admin is open",
		"breach over: pool edge: admin is closed",
		`failover: from "m2": this replica writes ("m1")`,
		"health: "+name+" in pool edge: backend b1 is unhealthy",
		"health: pool edge: backend b3 is healthy",
	)
}

func TestDryRunIsNoHoldToTellOf(t *testing.T) {
	to := newReceiver(t)
	r := newRig(t, to, nil)
	r.config.DryRun = true
	r.restart()
	r.Add(events.Event{Type: events.WritesHeld, Reason: "this is a dry run"}, breach("a"))
	r.stepIn(quiet)
	to.expect(t, "breach: pool edge: a")
}

func TestHistoryIsNotTold(t *testing.T) {
	for name, lose := range map[string]func(*rig) error{
		"a first start":    func(r *rig) error { return Forget(r.Reader) },
		"a damaged cursor": func(r *rig) error { return os.WriteFile(statePath(r.Reader), []byte("{"), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			to := newReceiver(t)
			r := newRig(t, to, nil)
			r.Add(breach("old"))
			r.must(lose(r))
			r.restart()
			r.Add(breach("new"))
			r.restart()
			r.stepIn(quiet)
			to.expect(t, "breach: pool edge: new")
			r.restart()
			r.stepIn(time.Hour)
			to.expect(t)
		})
	}
}

func TestBurstBecomesOneBoundedMessage(t *testing.T) {
	to := newReceiver(t)
	r := newRig(t, to, nil)
	r.Add(breach("first"))
	r.stepIn(settle)
	to.expect(t)
	var burst []events.Event
	for i := range maxPending + 499 {
		burst = append(burst, breach(fmt.Sprint(i, strings.Repeat("é", 600))))
	}
	r.Add(burst...)
	r.stepIn(quiet)
	r.stepIn(time.Hour)
	texts := to.take()
	if len(texts) != 1 || len(texts[0]) > 3000 || !strings.Contains(texts[0], "and 1495 more (breach 995, later ones 500)") {
		t.Errorf("the messages are %q", texts)
	}
}

func TestOutageOutlastsCompactionAndRestore(t *testing.T) {
	to := newReceiver(t)
	r := newRig(t, to, nil)
	var backup bytes.Buffer
	_, err := r.BackupTo(t.Context(), &backup)
	r.must(err)
	to.refuseWith(unavailable)
	r.Add(breach("a"))
	r.stepIn(quiet)
	if r.notifier.Lag() == 0 {
		t.Error("there is no lag in an outage")
	}

	r.Add(breach("unread"))
	cut, err := journal.Cut(t.Context(), r.Reader, r.Add(breach("b")))
	r.must(err)
	_, err = r.Compact(t.Context(), cut)
	r.must(err)
	r.restart()
	r.stepIn(quiet)

	dir := filepath.Dir(r.Path())
	r.must(r.Close())
	_, err = store.Restore(t.Context(), dir, &backup, true, func(*store.Store) error { return nil })
	r.must(err)
	r.Diary = diary.New(t, dir)
	r.restart()
	r.Add(breach("c"))
	to.refuseWith(nil)
	r.stepIn(quiet)
	to.expect(t, "breach: pool edge: a", "breach: pool edge: b",
		"gap: the log was compacted up to sequence 5 before it was read for notifications", "breach: pool edge: c")
	if lag := r.notifier.Lag(); lag != 0 {
		t.Errorf("the lag is still %s", lag)
	}
}

func TestOthersPoolsAreToldOfOnlyByARecorder(t *testing.T) {
	for recordOnly, want := range map[bool][]string{false: nil, true: {"drift: pool legacy: by someone else"}} {
		to := newReceiver(t)
		r := newRig(t, to, nil)
		r.config.RecordOnly = recordOnly
		r.restart()
		for _, text := range []string{`{"name":"legacy"}`, `{"name":"legacy","count":2}`} {
			r.Add(events.Event{Type: events.PoolRecorded, Pool: "legacy", Live: &events.Version{Document: events.Whole(text), Revision: text}})
		}
		r.stepIn(quiet)
		to.expect(t, want...)
	}
}
