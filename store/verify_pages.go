package store

import (
	"context"
	"errors"
	"time"

	bolt "go.etcd.io/bbolt"
)

var errWriterWaits = errors.New("a write is waiting")

// checkPages checks every page of the last commit, under a read transaction
// that keeps those pages from being reused. Such a transaction blocks a write
// that has to map a larger file. So if a write seems stuck, the check gives way
// to it and starts again.
func (s *Store) checkPages(ctx context.Context) error {
	s.maintenance.Lock()
	defer s.maintenance.Unlock()
	for maxWait := 100 * time.Millisecond; ; maxWait *= 2 {
		tx, pages, err := s.beginPageCheck()
		if err != nil {
			return err
		}
		pages.pause = func() error {
			if since := s.writingSince.Load(); since != nil && time.Since(*since) > maxWait {
				return errWriterWaits
			}
			return ctx.Err()
		}
		if err := errors.Join(pages.check(everyPage), tx.Rollback()); !errors.Is(err, errWriterWaits) {
			return err
		}
	}
}

// beginPageCheck returns a read transaction and the header of the same commit.
func (s *Store) beginPageCheck() (*bolt.Tx, *pageFile, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if broken := s.db.broken.Load(); broken != nil {
		return nil, nil, *broken
	}
	pages, err := readHeader(s.db.file)
	if err != nil {
		return nil, nil, err
	}
	tx, err := s.db.Begin(false)
	return tx, pages, err
}
