package migrations_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/migrations"
	"github.com/edgesync/edgesync/store"
)

// contents returns a file's format, and all its other values by bucket and key.
func contents(t *testing.T, path string) (format int, values map[[2]string][]byte) {
	t.Helper()
	db, err := bolt.Open(path, 0, &bolt.Options{ReadOnly: true})
	if err != nil {
		t.Fatal(err)
	}
	values = map[[2]string][]byte{}
	err = db.View(func(tx *bolt.Tx) (err error) {
		format, err = migrations.Format(tx)
		return errors.Join(err, tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
			return bucket.ForEach(func(key, value []byte) error {
				values[[2]string{string(name), string(key)}] = bytes.Clone(value)
				return nil
			})
		}))
	})
	if err := errors.Join(err, db.Close()); err != nil {
		t.Fatal(err)
	}
	delete(values, [2]string{"meta", "edgesync-format"})
	return format, values
}

func TestFormat1BecomesFormat2WithAllThatItHad(t *testing.T) {
	const released = "../e2e/testdata/stores/format-1-safeguards/store.db"
	path := filepath.Join(t.TempDir(), "edgesync.db")
	data, err := os.ReadFile(released)
	if err := errors.Join(err, os.WriteFile(path, data, 0o600)); err != nil {
		t.Fatal(err)
	}
	s, err := store.Open(filepath.Dir(path))
	if err != nil {
		t.Fatal(err)
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}

	_, want := contents(t, released)
	for file, wantFormat := range map[string]int{path: 2, path + ".format-1": 1} {
		format, got := contents(t, file)
		if diff := cmp.Diff(want, got); diff != "" || format != wantFormat {
			t.Errorf("%s has format %d, want %d; its values (-released +now):\n%s", file, format, wantFormat, diff)
		}
	}
}
