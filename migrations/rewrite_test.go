package migrations_test

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/migrations"
	"github.com/edgesync/edgesync/store"
)

func TestPagesThatAStepFreedAreNotTakenForDamage(t *testing.T) {
	ok := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir := t.TempDir()
	batch := slices.Repeat([]events.Event{{Type: events.ViewLost, Reason: strings.Repeat("ballast ", 50)}}, 100)
	fill := func(s *store.Store) {
		for range 30 {
			_, err := s.Append(nil, batch...)
			ok(err)
		}
	}
	s, err := store.Open(dir)
	ok(err)
	fill(s)
	ok(s.Close())

	migrations.AddStep(t, func(tx *bolt.Tx) (err error) {
		log := tx.Bucket([]byte("log"))
		var records [][2][]byte
		_ = log.ForEach(func(key, value []byte) error {
			records = append(records, [2][]byte{bytes.Clone(key), bytes.Clone(value)})
			return nil
		})
		for _, r := range records {
			err = errors.Join(err, log.Put(r[0], r[1]))
		}
		return err
	})
	s, err = store.Open(dir)
	ok(err)
	defer s.Close()
	fill(s)
	_, err = s.Backup(t.Context(), filepath.Join(t.TempDir(), "copy"), false)
	ok(err)
}
