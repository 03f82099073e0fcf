package main

import (
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
)

// notesOf runs a command on a backup of the diary, and returns its stderr.
func notesOf(t *testing.T, d *diary.Diary, cmd *cobra.Command, args ...string) string {
	t.Helper()
	backup := filepath.Join(t.TempDir(), "backup.db")
	_, err := d.Backup(t.Context(), backup, false)
	noError(t, err)
	var stderr strings.Builder
	cmd.SetOut(io.Discard)
	cmd.SetErr(&stderr)
	cmd.SetArgs(append(args, "--data-dir", backup))
	noError(t, cmd.Execute())
	return stderr.String()
}

func TestFilterThatMatchesNothingSaysSo(t *testing.T) {
	d := diary.New(t, t.TempDir())
	d.Apply(scene.NodePort("a", 30001), scene.Ingress("front", "shop.example / a"))
	d.Sync()
	for filter, want := range map[string]string{
		"--pool=web": "", "--object=ing/ns/front": "",
		"--pool=wbe": `no event is of pool "wbe"`, "--object=ing/ns/back": "no event is of Ingress/ns/back",
	} {
		for _, cmd := range []*cobra.Command{newLog(), newExport()} {
			if got := notesOf(t, d, cmd, filter); !strings.Contains(got, want) || want == "" && got != "" {
				t.Errorf("%s %s says %q, want %q", cmd.Name(), filter, got, want)
			}
		}
	}
}
