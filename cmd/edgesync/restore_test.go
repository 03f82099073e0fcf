package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/plan"
	"github.com/edgesync/edgesync/internal/core/redact"
	"github.com/edgesync/edgesync/internal/journal"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/store"
)

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestPinFromABackupLeavesThePoolAsItIs(t *testing.T) {
	d := diary.New(t, t.TempDir())
	d.Apply(scene.NodePort("a", 30001), scene.Ingress("front", "shop.example / a"))
	written := d.Sync()
	version, err := d.Live("web", written)
	noError(t, err)
	live, err := redact.Parse(version.Text)
	noError(t, err)
	// Carried out, this pin would take every route away.
	pin := &events.Decision{ID: "1", Verb: events.Rollback, Pool: "web", Pin: &events.Pin{Revision: "0123456789ab", Entries: "{}"}}
	decided := events.Event{Type: events.OperatorDecided, Pool: "web", Decision: pin}
	d.Add(decided)
	d.Apply(scene.Ingress("front", "shop.example /waits a"))
	backup, dir := filepath.Join(t.TempDir(), "old.db"), t.TempDir()
	_, err = d.Backup(t.Context(), backup, false)
	noError(t, err)
	cmd := newRestore()
	cmd.SetOut(io.Discard)
	cmd.SetErr(io.Discard)
	cmd.SetArgs([]string{backup, "--data-dir", dir})
	noError(t, cmd.Execute())

	log, err := store.OpenReader(dir)
	noError(t, err)
	head, err := log.Head()
	noError(t, err)
	state, _, err := journal.State(log, head.Seq)
	noError(t, err)
	held := plan.Make(state.Desired("web"), live, nil)
	if held.Action != "" || len(held.Problems) != 1 || !strings.Contains(held.Problems[0].Message, "roll back again") {
		t.Errorf("the plan is to %q the pool, with the problems %v", held.Action, held.Problems)
	}
	decided.Seq = head.Seq + 1
	state.Apply(&decided)
	if plan.Make(state.Desired("web"), live, nil).Action == "" {
		t.Error("the pin is not carried out once it is confirmed")
	}
}
