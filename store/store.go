package store

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/migrations"
)

// Store is the writing side of a data folder. It is safe for concurrent use.
type Store struct {
	*Reader
	now         func() time.Time
	measureDisk func(dir string) (disk, error)

	faults faults

	// The locks are taken in this order.

	// maintenance admits one compaction or check of the pages at a time.
	maintenance sync.Mutex

	// mu orders appends, and the calls to the follower with them.
	mu       sync.Mutex
	head     Head
	follower func([]Record)

	// writing is locked for each write, and to replace db.
	writing      sync.Mutex
	writingSince atomic.Pointer[time.Time]
	// renamed says that compaction has renamed the file, and that the folder
	// has not been synced since.
	renamed bool

	// swapping is read-locked by queries, and locked to replace db.
	swapping sync.RWMutex
	db       *database
}

// Open opens the store in dir, creating both if need be, and migrates it to
// the current format after leaving a copy beside it.
func Open(dir string) (s *Store, err error) {
	path := filepath.Join(dir, fileName)
	if err = os.MkdirAll(dir, 0o700); err == nil {
		err = createFile(path)
	}
	if err == nil {
		s, err = openStore(path)
	}
	if err != nil {
		return nil, fmt.Errorf("store %s: %w", path, err)
	}
	cleanUp(dir)
	return s, nil
}

func openStore(path string) (*Store, error) {
	db, err := openFile(path, true, func(pages *pageFile) (unreadLeaves, error) {
		err := pages.check(forWriting)
		return pages.unread, err
	})
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, now: time.Now, measureDisk: measureDisk}
	s.Reader = &Reader{path: path, source: s}
	migrated := false
	err = guard(func() error {
		return migrations.Apply(db.DB, func(tx *bolt.Tx, format int) error {
			migrated = true
			return copyFile(tx, fmt.Sprintf("%s.format-%d", path, format))
		})
	})
	if err == nil && migrated {
		// The migration may have reused pages that the check left unread, so
		// the check has to start again.
		if err := db.Close(); err != nil {
			return nil, err
		}
		return openStore(path)
	}
	for _, bucket := range buckets {
		if err == nil {
			_, err = s.get(bucket, []byte{0})
		}
	}
	if err == nil {
		s.head, _, err = s.readTail()
	}
	if err != nil {
		_ = db.Close()
		return nil, err
	}
	return s, nil
}

// Close releases the file, once a compaction that is under way has ended.
// Everything appended is durable already.
func (s *Store) Close() error {
	s.maintenance.Lock()
	defer s.maintenance.Unlock()
	return s.db.Close()
}

func (s *Store) answer(q query) ([]entry, error) {
	s.swapping.RLock()
	defer s.swapping.RUnlock()
	defer s.faults.noteBroken(s.db)
	return q.run(s.db)
}

func (s *Store) update(f func(*bolt.Tx) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.writingSince.Store(new(time.Now()))
	defer s.writingSince.Store(nil)
	if err := s.keepReserve(0); err != nil {
		return s.wrap(err)
	}
	if s.renamed {
		// Until the rename is durable, a power cut could bring back the old
		// file, which would lack this write.
		if err := syncDir(filepath.Dir(s.path)); err != nil {
			return s.wrap(err)
		}
		s.renamed = false
	}
	defer s.faults.noteBroken(s.db)
	return s.wrap(s.db.update(f))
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
