package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/edgesync/edgesync/internal/archive"
	"github.com/edgesync/edgesync/internal/sandbox/diary"
	"github.com/edgesync/edgesync/internal/sandbox/scene"
	"github.com/edgesync/edgesync/store"
)

// exits runs a command, checks its code and parts of all that it prints, and
// returns its stdout.
func exits(t *testing.T, code int, args []string, parts ...string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	got := execute(t.Context(), args, &stdout, &stderr)
	all := stdout.String() + stderr.String()
	if got != code {
		t.Errorf("%q ends with %d, want %d:\n%s", args, got, code, all)
	}
	for _, part := range parts {
		if !strings.Contains(all, part) {
			t.Errorf("%q does not say %q:\n%s", args, part, all)
		}
	}
	return stdout.String()
}

// archivedDiary is a replica's log, and what ships it.
type archivedDiary struct {
	*diary.Diary
	t        *testing.T
	dir, key string
	shipper  *archive.Shipper
}

func newArchivedDiary(t *testing.T, location, replica, cluster string) *archivedDiary {
	d := &archivedDiary{t: t, dir: t.TempDir()}
	d.Diary = diary.New(t, d.dir)
	noError(t, d.Bind(store.Cluster{Name: cluster}))
	d.key = strings.TrimSpace(exits(t, 0, []string{"key", "--create", "--data-dir", d.dir}))
	var err error
	d.shipper, err = archive.NewShipper(archive.Config{Store: d.Store, Location: location, KeyFile: signingKeyFile("", d.dir), Replica: replica})
	noError(t, err)
	return d
}

// change logs a write, and returns the head.
func (d *archivedDiary) change(path string) store.Head {
	d.Apply(scene.NodePort("a", 30001), scene.Ingress("front", "shop.example "+path+" a"))
	d.Sync()
	head, err := d.Head()
	noError(d.t, err)
	return head
}

func (d *archivedDiary) shipChange(path string) store.Head {
	head := d.change(path)
	noError(d.t, d.shipper.Ship(d.t.Context()))
	return head
}

func TestHeadFromBeforeACompactionIsCheckedThroughTheArchive(t *testing.T) {
	location := t.TempDir()
	d := newArchivedDiary(t, location, "a", "dev")
	early := d.shipChange("/1")
	exits(t, 0, []string{"key", "--rotate", "--data-dir", d.dir}, d.key)
	shipped := d.shipChange("/2")
	last := d.change("/3")
	noError(t, d.Close())

	exits(t, 0, []string{"compact", "--data-dir", d.dir, "--before", fmt.Sprint(last.Seq)},
		fmt.Sprintf("records from %d on stay", shipped.Seq+1), fmt.Sprintf("before sequence %d;", shipped.Seq+1))
	exits(t, 1, []string{"verify", "--data-dir", d.dir, "--expect", early.String()}, "removed by compaction")
	verify := []string{"verify", "--data-dir", location}
	exits(t, 0, append(verify, "--key", d.key, "--expect", early.String()), "holds "+early.String(), "head "+shipped.String(), "in 2 segments")
	exits(t, 0, append(verify, "--key", "\uFEFF"+d.key+" \r"), "ok: 1 series")
	exits(t, 0, verify, "without --key")
	exits(t, 2, append(verify, "--expect", last.String()), "no series has the head")
	exits(t, 2, append(verify, "--key", newArchivedDiary(t, t.TempDir(), "b", "dev").key), "segment 1: it is signed by "+d.key)
	exits(t, 1, []string{"verify", "--data-dir", d.dir, "--key", d.key}, "only an archive is signed")
}

func TestRestoreChoosesASeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		location := t.TempDir()
		restore := func(source string, flags ...string) []string {
			return append([]string{"restore", source, "--data-dir", t.TempDir()}, flags...)
		}
		a := newArchivedDiary(t, location, "a", "dev")
		first := a.shipChange("/1")
		time.Sleep(time.Hour)
		b := newArchivedDiary(t, location, "b", "dev")
		second := b.shipChange("/2")
		time.Sleep(time.Hour)
		third := a.shipChange("/3")

		exits(t, 0, restore(location, "--key", a.key, "--key", b.key), "head "+third.String(), "of 2 series, a-")
		exits(t, 0, restore(location, "--to", "30 minutes ago"), "head "+second.String())
		exits(t, 0, restore(location, "--to", "90 minutes ago"), "head "+first.String())
		exits(t, 1, restore(location, "--to", "3h ago"), "--to: cannot use the moment")
		exits(t, 1, restore(location, "--to", "2"), "its own sequences")
		exits(t, 1, restore(location, "--key", a.key), "signed by "+b.key)
		exits(t, 1, restore(t.TempDir()), "has no segments")

		segments, _ := filepath.Glob(filepath.Join(location, "a-*", "*"))
		noError(t, os.Truncate(segments[1], 50))
		series := filepath.Dir(segments[1])
		exits(t, 1, restore(series), "segment 2", fmt.Sprint("--to ", first.Seq))
		exits(t, 0, restore(series, "--to", fmt.Sprint(first.Seq)), "head "+first.String())

		newArchivedDiary(t, location, "c", "prod").shipChange("/4")
		exits(t, 1, restore(location), `"prod"`, "name the folder of one")
	})
}

func TestVerifyTakesAnExport(t *testing.T) {
	d := newArchivedDiary(t, t.TempDir(), "a", "dev")
	early := d.change("/1")
	head := d.change("/2")
	noError(t, d.Close())
	export := func(flags ...string) string {
		return exits(t, 0, append([]string{"export", "--data-dir", d.dir}, flags...))
	}
	verify := func(text string, flags ...string) []string {
		path := filepath.Join(t.TempDir(), "log")
		noError(t, os.WriteFile(path, []byte(text), 0o600))
		return append([]string{"verify", "--data-dir", path}, flags...)
	}
	whole, late := export(), export("--since", fmt.Sprint(early.Seq+1))

	exits(t, 0, verify(whole, "--expect", early.String()), "head "+head.String())
	exits(t, 0, verify("\ufeff"+strings.ReplaceAll(whole, "\n", "\r\n")), "head "+head.String())
	exits(t, 0, verify(late), "cannot be checked without the one before")
	exits(t, 1, verify(late, "--expect", early.String()), "the export starts at")
	exits(t, 2, verify(strings.Replace(whole, "shop.example", "evil.example", 1)), "does not match its hash")
	exits(t, 2, verify(whole[:len(whole)-9]), "is not a record")
	exits(t, 2, verify(export("--until", fmt.Sprint(early.Seq)), "--expect", head.String()), "does not have the head")
	exits(t, 2, verify(export("--object", "ingress/ns/front")), "is missing", "without --pool and --object")
	exits(t, 2, verify("[\n"+whole+"]"), "line 1 is not a record", "export it again")
	exits(t, 2, verify(strings.ReplaceAll(whole, `{"`, "{\n  \"")), "line 1 is not a record", "export it again")
	exits(t, 1, verify(export("-o", "csv")), "is CSV")
}
