// Package store keeps edgesync's log, and what is derived from it, in one
// bbolt file.
//
// One process holds a [Store] and appends to it. Any number of others read it
// through a [Reader], whether or not that process is running.
package store

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/migrations"
)

// lockWait outlasts a reader, which holds the file for one batch at a time.
const lockWait = 500 * time.Millisecond

// Store is the writing side of a data folder. It is safe for concurrent use.
type Store struct {
	*Reader
	db *bolt.DB

	// mu orders appends, and the calls to the follower with them.
	mu       sync.Mutex
	head     Head
	follower func([]events.Event)
}

// Open opens the store in dir, creating both if need be, and migrates it to
// the current format after leaving a copy beside it.
func Open(dir string) (*Store, error) {
	s, err := open(dir)
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", filepath.Join(dir, fileName), err)
	}
	return s, nil
}

func open(dir string) (*Store, error) {
	path := filepath.Join(dir, fileName)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := createFile(path); err != nil {
		return nil, err
	}
	db, err := openFile(path, false, lockWait)
	if err != nil {
		return nil, err
	}
	removeScratch(dir)

	s := &Store{db: db}
	s.Reader = &Reader{path: path, query: s.query}
	err = guard(func() error {
		return migrations.Apply(db, func(tx *bolt.Tx, format int) error {
			return copyFile(tx, fmt.Sprintf("%s.format-%d", path, format))
		})
	})
	if err == nil {
		s.head, err = s.readHead()
	}
	if err != nil {
		_ = db.Close()
		return nil, err
	}
	return s, nil
}

// Close releases the file. Everything appended is durable already.
func (s *Store) Close() error { return s.db.Close() }

func (s *Store) query(q query) ([]entry, error) { return q.run(s.db) }

func (s *Store) update(f func(*bolt.Tx) error) error {
	return s.wrap(guard(func() error { return s.db.Update(f) }))
}

// Cluster identifies the source of a store's objects.
type Cluster struct {
	// Name is the Mesos framework name.
	Name string `json:"name"`
	// UID is that of the namespace kube-system, or empty for a folder of
	// manifests.
	UID string `json:"uid,omitempty"`
}

// String describes the cluster for an error message.
func (c Cluster) String() string {
	if c.UID == "" {
		return fmt.Sprintf("%q (a folder of manifests)", c.Name)
	}
	return fmt.Sprintf("%q (kube-system has UID %s)", c.Name, c.UID)
}

// Bind ties a new store to a cluster, and checks that an old one is tied to
// the same. Against another cluster, every logged object would look deleted.
func (s *Store) Bind(c Cluster) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	entries, err := s.query(query{Bucket: metaBucket, Keys: [][]byte{[]byte(clusterKey)}})
	if err != nil {
		return s.wrap(err)
	}
	if len(entries) == 0 {
		return s.update(func(tx *bolt.Tx) error {
			text, err := json.Marshal(c)
			if err != nil {
				return err
			}
			return tx.Bucket([]byte(metaBucket)).Put([]byte(clusterKey), text)
		})
	}
	var bound Cluster
	if err := json.Unmarshal(entries[0].Value, &bound); err != nil {
		return s.wrap(damaged("its cluster is unreadable: %v", err))
	}
	if bound != c {
		return s.wrap(fmt.Errorf("%w: it records %s, but this is %s", ErrOtherCluster, bound, c))
	}
	return nil
}

// Cursors returns the watch positions that the last appends stored.
func (s *Store) Cursors() (events.Cursors, error) {
	entries, err := s.query(query{Bucket: cursorBucket})
	cursors := make(events.Cursors, len(entries))
	for _, e := range entries {
		cursors[events.Kind(e.Key)] = string(e.Value)
	}
	return cursors, s.wrap(err)
}
