package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestRetentionTakesDaysAndRefusesMinutes(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90d": 90 * 24 * time.Hour, "36h": 36 * time.Hour, "0": 0, "0s": 0,
		"6m": -1, "-2h": -1, "90": -1, "d": -1, "-1d": -1, "999999d": -1,
	} {
		var r retention
		if err := r.Set(text); (err != nil) != (want < 0) || err == nil && time.Duration(r) != want {
			t.Errorf("%q gives %s and %v, want %s", text, &r, err, want)
		}
	}
}

func TestExpectRefusesWhatIsNoHead(t *testing.T) {
	hash := strings.Repeat("ab", 32)
	var heads expectedHeads
	for _, text := range []string{"", "12", hash, "12:", "12:" + hash[2:], "x:" + hash, "0:" + hash, "12:" + hash + "\n"} {
		_ = heads.Set(text)
	}
	if len(heads) != 1 || heads[0].String() != "12:"+hash {
		t.Errorf("took %v, want only the last", heads)
	}
}

func TestCompactRefusesAnMThatMayMeanMonths(t *testing.T) {
	for text, refused := range map[string]bool{"6m ago": true, " 6 M  ago": true, "6 minutes ago": false, "1h30m ago": false, "90d ago": false} {
		cmd := newCompact()
		cmd.SilenceErrors, cmd.SilenceUsage = true, true
		cmd.SetArgs([]string{"--data-dir", t.TempDir(), "--before", text})
		if err := cmd.Execute(); err == nil || strings.Contains(err.Error(), "not months") != refused {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestRestoreWarnsOfThePinsThatItBringsBack(t *testing.T) {
	d := diary.New(t, t.TempDir())
	d.Apply(scene.NodePort("a", 30001), scene.Ingress("front", "shop.example / a"), scene.Ingress("far", "far.example / a").Config("name: far"))
	d.Sync()
	pin := &events.Decision{ID: "1", Verb: events.Rollback, Pool: "web", Pin: &events.Pin{Revision: "0123456789ab", Entries: "{}"}}
	d.Add(events.Event{Type: events.OperatorDecided, Pool: "web", Decision: pin})
	backup := filepath.Join(t.TempDir(), "old.db")
	if _, err := d.Backup(t.Context(), backup, false); err != nil {
		t.Fatal(err)
	}

	var stderr strings.Builder
	cmd := newRestore()
	cmd.SetOut(io.Discard)
	cmd.SetErr(&stderr)
	cmd.SetArgs([]string{backup, "--data-dir", t.TempDir()})
	if err := cmd.Execute(); err != nil || !strings.Contains(stderr.String(), `pool "web" to revision 0123456789ab`) || strings.Contains(stderr.String(), `"far"`) {
		t.Errorf("restore gives %v, and says %q", err, &stderr)
	}
}
