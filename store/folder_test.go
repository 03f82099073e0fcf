package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestWhatAKilledRestoreLeftIsRemoved(t *testing.T) {
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	path, scratch := filepath.Join(dir, fileName), filepath.Join(dir, ".scratch-1")
	ok(os.WriteFile(scratch, nil, 0o600))
	if _, err := Restore(t.Context(), dir, bytes.NewReader(nil), false, nil); err == nil {
		t.Fatal("an empty backup was restored")
	}
	if _, err := os.Stat(scratch); err == nil {
		t.Error("the copies of killed restores pile up in a folder that has no store yet")
	}

	ok(createFile(path))
	older := path + replacedMark + "older"
	ok(os.WriteFile(older, nil, 0o600))
	alias, err := setAside(path)
	ok(err)
	s, err := Open(dir)
	ok(err)
	ok(s.Close())
	if _, err := os.Stat(alias); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the store still has its second name (%v)", err)
	}
	_, err = os.Stat(older)
	ok(err)
}
