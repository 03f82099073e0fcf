package migrations_test

import (
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/migrations"
	"github.com/edgesync/edgesync/store"
)

func TestBackupByALaterReleaseIsStillMigrated(t *testing.T) {
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	old, other := t.TempDir(), t.TempDir()
	s, err := store.Open(old)
	ok(err)
	ok(s.Close())

	var runs int
	migrations.AddStep(t, func(*bolt.Tx) error { runs++; return nil })
	log, err := store.OpenReader(old)
	ok(err)
	_, err = log.Backup(t.Context(), filepath.Join(other, "edgesync.db"), false)
	ok(err)
	atBackup := runs
	s, err = store.Open(other)
	ok(err)
	ok(s.Close())
	if atBackup != 0 || runs != 1 {
		t.Errorf("the new step ran %d times for the backup and %d times when that was opened, want 0 and 1", atBackup, runs-atBackup)
	}
}
