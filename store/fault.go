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
	// last is the error of the last failed append, or nil once TryWrite has
	// succeeded. size is the largest batch that has failed since, in bytes.
	last  error
	size  int
	count uint64
	// broken is a copy of the database's, which can be read without a lock.
	// TryWrite does not clear it.
	broken atomic.Pointer[error]
}

func (f *faults) noteBroken(db *database) {
	if broken := db.broken.Load(); broken != nil {
		f.broken.Store(broken)
	}
}

func sizeOf(records []Record) (size int) {
	for i := range records {
		size += len(records[i].JSON)
	}
	return size
}

func (f *faults) note(err error, records []Record) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.last = err
	f.size = max(f.size, sizeOf(records))
	f.count++
}

// Fault returns why the store cannot be written, or nil. It never waits for the
// disk.
//
// The fault of a failed append lasts until [Store.TryWrite] succeeds. A later
// append does not end it, since a full disk still takes small appends that fit
// into the file's free pages.
func (s *Store) Fault() error {
	if broken := s.faults.broken.Load(); broken != nil {
		return s.wrap(*broken)
	}
	if since := s.writingSince.Load(); since != nil && time.Since(*since) > stuckAfter {
		return s.wrap(fmt.Errorf("a write has not ended after %s", stuckAfter))
	}
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	return s.faults.last
}

// FailedAppends counts the appends whose commit has failed since [Open].
func (s *Store) FailedAppends() uint64 {
	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	return s.faults.count
}

// TryWrite tests whether the store can be written again, and if so clears
// [Store.Fault]. It makes an empty commit, and checks that the disk has room
// for the largest batch that has failed and for one step of the file's growth.
// The store's contents do not change.
func (s *Store) TryWrite() error {
	s.faults.mu.Lock()
	size, count := s.faults.size, s.faults.count
	s.faults.mu.Unlock()

	if err := s.update(func(*bolt.Tx) error { return nil }); err != nil {
		return err
	}
	need := 2*size + growth
	if err := s.keepReserve(need); err != nil {
		return s.wrap(err)
	}
	if err := tryGrow(s.path, need); err != nil {
		return s.wrap(err)
	}

	s.faults.mu.Lock()
	defer s.faults.mu.Unlock()
	if s.faults.count == count {
		s.faults.last, s.faults.size = nil, 0
	}
	return s.faults.last
}

// tryGrow tests whether the file at path could grow by size, by writing that
// range of a scratch file. Unlike a count of free blocks, this also detects
// quotas and limits on a file's size.
func tryGrow(path string, size int) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), scratchPattern)
	if err != nil {
		return err
	}
	_ = os.Remove(file.Name()) // if this fails, the next Open removes it
	_, err = file.WriteAt(make([]byte, size), info.Size())
	return errors.Join(err, file.Sync(), file.Close())
}
