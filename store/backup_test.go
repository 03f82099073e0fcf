package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/iotest"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
)

func TestBackupBesideAppendsIsOfOneCommit(t *testing.T) {
	t.Parallel()
	s, w := openIn(t, t.TempDir()), newWriter(10)
	w.write(t, s, 60)
	must(s.Compact(t.Context(), cutBefore(t, s.Reader, 30)))(t)
	serve(t, s)
	r, path := must(OpenReader(dirOf(s)))(t), filepath.Join(t.TempDir(), "backup")
	var appending sync.WaitGroup
	defer appending.Wait()
	for range 5 {
		appending.Go(func() {
			for range 50 {
				if _, err := s.Append(events.Cursors{events.KindIngress: fmt.Sprint(len(w.live))}, w.next()); err != nil {
					t.Error(err)
				}
			}
		})
		head := must(r.Backup(t.Context(), path, true))(t)
		appending.Wait()

		ok(t, s.Holds(head))
		restored := openIn(t, folderWith(t, must(os.ReadFile(path))(t)))
		if got, cursor := must(verify(restored.Reader))(t), must(restored.Cursors())(t)[events.KindIngress]; got != head || cursor != fmt.Sprint(head.Seq) {
			t.Fatalf("the backup of %v ends at %v with cursor %s", head, got, cursor)
		}
	}
	if mode := must(os.Stat(path))(t).Mode(); mode != 0o600 || len(namesIn(t, filepath.Dir(path))) != 1 {
		t.Errorf("the backup has mode %v, beside %q", mode, namesIn(t, filepath.Dir(path)))
	}
}

func TestStalledBackupHoldsUpNoAppend(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	must(s.Append(nil, notes(10, 10)...))(t)
	from, to := io.Pipe()
	go func() {
		_, err := s.BackupTo(t.Context(), to)
		to.CloseWithError(err)
	}()
	start := make([]byte, 1)
	must(from.Read(start))(t)
	must(s.Append(nil, notes(40, 100_000)...))(t) // the file has to be mapped anew

	r := must(OpenReader(folderWith(t, append(start, must(io.ReadAll(from))(t)...))))(t)
	if head := must(verify(r))(t); head.Seq != 10 {
		t.Errorf("the backup ends at %d, want 10", head.Seq)
	}
}

func TestBackupReplacesNothingUnaskedAndLeavesNoHalfFile(t *testing.T) {
	t.Parallel()
	s, other, dir := openIn(t, t.TempDir()), openIn(t, t.TempDir()), t.TempDir()
	must(s.Append(nil, notes(300, 10)...))(t)
	ok(t, s.Close())
	r, path := must(OpenReader(dirOf(s)))(t), filepath.Join(dir, "backup")
	ok(t, os.WriteFile(path, []byte("precious"), 0o600))

	_, err := r.Backup(t.Context(), path, false)
	wantError(t, err, fs.ErrExist)
	for target, want := range map[string]string{s.path: "in use", other.path: "in use", dir: "not a regular file"} {
		_, err = r.Backup(t.Context(), target, true)
		wantError(t, err, nil, want)
	}
	edit(t, dirOf(s), func(tx *bolt.Tx) error { flip(t, tx, logBucket, seqKey(250), 0); return nil })
	_, err = r.Backup(t.Context(), path, true)
	wantBad(t, err, 250, "backup")
	if text := must(os.ReadFile(path))(t); string(text) != "precious" || len(namesIn(t, dir)) != 1 {
		t.Errorf("the file has %.20q, and its folder %q", text, namesIn(t, dir))
	}
}

func TestRestoreReplacesOnlyWhenAskedAndKeepsTheOldStore(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	dir := dirOf(s)
	must(s.Append(nil, note("old")))(t)
	backup, early := fileOf(t, s), must(s.Head())(t)
	must(s.Append(nil, note("new")))(t)
	late := must(s.Head())(t)
	sound := func(s *Store) error { _, err := verify(s.Reader); return err }
	headOf := func(path string) Head { return must(must(OpenReader(path))(t).Head())(t) }

	_, err := Restore(t.Context(), dir, bytes.NewReader(backup), true, sound)
	wantError(t, err, ErrInUse)
	ok(t, s.Close())
	_, err = Restore(t.Context(), dir, bytes.NewReader(backup), false, sound)
	wantError(t, err, fs.ErrExist)
	_, err = Restore(t.Context(), dir, bytes.NewReader(bytes.ReplaceAll(backup, []byte(`"old"`), []byte(`"odd"`))), true, sound)
	wantError(t, err, ErrDamaged, "the backup")
	broken := errors.New("the pipe broke")
	_, err = Restore(t.Context(), dir, io.MultiReader(bytes.NewReader(backup), iotest.ErrReader(broken)), true, sound)
	wantError(t, err, broken)
	if names := namesIn(t, dir); headOf(dir) != late || !slices.Equal(names, []string{fileName}) {
		t.Fatalf("refused restores leave %q with head %v", names, headOf(dir))
	}

	aside := must(Restore(t.Context(), dir, bytes.NewReader(backup), true, sound))(t)
	second := must(Restore(t.Context(), dir, bytes.NewReader(backup), true, sound))(t)
	if headOf(dir) != early || headOf(aside) != late || headOf(second) != early {
		t.Errorf("the heads are %v, %v in %s and %v in %s", headOf(dir), headOf(aside), aside, headOf(second), second)
	}
	for _, dir := range []string{filepath.Join(t.TempDir(), "new"), folderWith(t, []byte("rubble"))} {
		must(Restore(t.Context(), dir, bytes.NewReader(backup), true, sound))(t)
		if headOf(dir) != early {
			t.Errorf("the head in %s is %v, want %v", dir, headOf(dir), early)
		}
	}
}

func TestCopyBeforeAMigrationIsAStore(t *testing.T) {
	t.Parallel()
	s := openIn(t, t.TempDir())
	newWriter(11).write(t, s, 20)
	ok(t, s.db.View(func(tx *bolt.Tx) error { return copyFile(tx, s.path+".format-1") }))
	if got := must(verify(must(OpenReader(s.path + ".format-1"))(t)))(t); got != s.head {
		t.Errorf("the copy ends at %v, want %v", got, s.head)
	}
}
