package migrations

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"

	bolt "go.etcd.io/bbolt"
)

func openDB(t *testing.T, path string) *bolt.DB {
	t.Helper()
	db, err := bolt.Open(path, 0o600, &bolt.Options{NoSync: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	return db
}

// currentStore returns a store of today's format.
func currentStore(t *testing.T) *bolt.DB {
	t.Helper()
	db := openDB(t, filepath.Join(t.TempDir(), "db"))
	for range 2 {
		if err := Apply(db, func(*bolt.Tx, int) error { return errors.New("there is nothing to back up") }); err != nil {
			t.Fatal(err)
		}
	}
	return db
}

// addSteps makes this a later release until the returned function is called.
func addSteps(t *testing.T, more ...func(*bolt.Tx) error) (undo func()) {
	released := steps
	steps = append(slices.Clone(steps), more...)
	undo = func() { steps = released }
	t.Cleanup(undo)
	return undo
}

func addBucket(tx *bolt.Tx) error {
	_, err := tx.CreateBucket([]byte("added"))
	return err
}

func check(t *testing.T, db *bolt.DB, wantFormat int, wantAdded bool) {
	t.Helper()
	err := db.View(func(tx *bolt.Tx) error {
		format, err := Format(tx)
		if added := tx.Bucket([]byte("added")) != nil; format != wantFormat || added != wantAdded {
			t.Errorf("format %d, and the step shows: %t; want %d and %t", format, added, wantFormat, wantAdded)
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

func TestStepRunsAfterABackupThatTheOldReleaseOpens(t *testing.T) {
	db, old, backup := currentStore(t), Current(), filepath.Join(t.TempDir(), "backup")
	undo := addSteps(t, addBucket)
	err := Apply(db, func(tx *bolt.Tx, format int) error {
		if format != old {
			t.Errorf("the backup is of format %d, want %d", format, old)
		}
		return tx.CopyFile(backup, 0o600)
	})
	if err != nil {
		t.Fatal(err)
	}
	check(t, db, old+1, true)

	undo()
	check(t, openDB(t, backup), old, false)
	if err := Apply(db, nil); !errors.Is(err, ErrNewer) {
		t.Errorf("the old release says %v of the new store, want %v", err, ErrNewer)
	}
}

func TestFailureLeavesTheOldFormat(t *testing.T) {
	fault := errors.New("no space")
	for name, c := range map[string]struct{ backup, lastStep error }{"of the backup": {fault, nil}, "of a later step": {nil, fault}} {
		t.Run(name, func(t *testing.T) {
			db, old := currentStore(t), Current()
			addSteps(t, addBucket, func(*bolt.Tx) error { return c.lastStep })
			if err := Apply(db, func(*bolt.Tx, int) error { return c.backup }); !errors.Is(err, fault) {
				t.Errorf("got %v, want %v", err, fault)
			}
			check(t, db, old, false)
		})
	}
}

func TestAnotherProgramsFileIsRefused(t *testing.T) {
	db := openDB(t, filepath.Join(t.TempDir(), "db"))
	if err := errors.Join(db.Update(addBucket), Apply(db, nil)); !errors.Is(err, ErrForeign) {
		t.Errorf("got %v, want %v", err, ErrForeign)
	}
}
