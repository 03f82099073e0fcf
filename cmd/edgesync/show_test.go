package main

import (
	"strings"
	"testing"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

func TestShowAppliedSaysThatAnOpenWriteMayBeLive(t *testing.T) {
	d := diary.New(t, t.TempDir())
	d.Apply(scene.NodePort("a", 30001), scene.Ingress("front", "shop.example / a"))
	d.Sync()
	d.Apply(scene.Ingress("front", "shop.example /cart a"))
	settle := d.Intend("web")
	if notes := notesOf(t, d, newShow(), "web", "--applied"); !strings.Contains(notes, "may have been live") {
		t.Errorf("at the open write the notes are %q", notes)
	}
	settle(events.Outcome{Result: events.Applied})
	if notes := notesOf(t, d, newShow(), "web", "--applied"); strings.Contains(notes, "may have been live") {
		t.Errorf("after its outcome the notes are %q", notes)
	}
}
