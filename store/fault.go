package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
)

// stuckAfter is how long a write may take before the disk counts as failing.
const stuckAfter = 30 * time.Second

// faults remembers the appends that the disk did not take.
type faults struct {
	mu sync.Mutex
	// last is nil once a probe has passed. size is that of the largest batch that
	// has failed since it was nil.
	last  error
	size  int
	count uint64
	// lost is that of the store's database. No probe ends it.
	lost atomic.Pointer[error]
}

func (f *faults) noteLoss(db *database) {
	if lost := db.lost.Load(); lost != nil {
		f.lost.Store(lost)
	}
}

func (f *faults) note(err error, records []Record) {
	size := 0
	for i := range records {
		size += len(records[i].JSON)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last = err
	f.size = max(f.size, size)
	f.count = f.count + 1
}

// Fault returns why the store cannot be written, or nil. It never waits for the
// disk. The fault of a failed append lasts until a Probe passes: a full
// disk still takes those small appends that fit into the file's free pages.
func (s *Store) Fault() error {
	if lost := s.faults.lost.Load(); lost != nil {
		return s.wrap(*lost)
	}
	if since := s.writingSince.Load(); since != nil && time.Since(*since) > stuckAfter {
		return s.wrap(fmt.Errorf("a write has not ended after %s", stuckAfter))
	}
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	return s.faults.last
}

// FailedAppends counts the appends that have given a Fault.
func (s *Store) FailedAppends() uint64 {
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	return s.faults.count
}

// TryWrite ends the Fault if the file takes a commit, and its disk has
// room for what has failed and a step of growth. It changes nothing in the store.
func (s *Store) TryWrite() error {
	s.faults.mu.Lock()
	size, count := s.faults.size, s.faults.count
	s.faults.mu.Unlock()

	if err := s.update(func(*bolt.Tx) error { return nil }); err != nil {
		return err
	}
	if err := tryRoom(s.path, 2*size+growth); err != nil {
		return s.wrap(err)
	}

	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	if s.faults.count == count {
		s.faults.last, s.faults.size = nil, 0
	}
	return s.faults.last
}

// tryRoom writes to a scratch file what would make the file at path grow by
// size. Unlike the count of free blocks, that meets quotas and limits too.
func tryRoom(path string, size int) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), scratchPattern)
	if err != nil {
		return err
	}
	_ = os.Remove(file.Name()) // the next Open would
	_, err = file.WriteAt(make([]byte, size), info.Size())
	return errors.Join(err, file.Sync(), file.Close())
}

// DiskUsage returns the size of the store's file and the room on its disk, in bytes.
func (s *Store) DiskUsage() (size, free int64, err error) {
	info, err := os.Stat(s.path)
	if err != nil {
		return 0, 0, s.wrap(err)
	}
	free, err = s.freeSpace(filepath.Dir(s.path))
	return info.Size(), free, s.wrap(err)
}
