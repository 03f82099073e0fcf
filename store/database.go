package store

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"sync/atomic"
	"syscall"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

// database is an open and locked store file.
type database struct {
	*bolt.DB
	file   *os.File
	unread unreadLeaves
	// broken is set, to the cause, once bbolt must not be called any more.
	broken atomic.Pointer[error]
}

// guard turns bbolt's panics, and faults in its memory map, into errors. Both
// are how it reacts to a damaged page.
func guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged("bbolt cannot read a page (%v)", cause)
		}
	}()
	return f()
}

func (db *database) view(f func(*bolt.Tx) error) error { return db.transact(db.View, f) }

func (db *database) update(f func(*bolt.Tx) error) error {
	err := db.transact(db.Update, f)
	// bbolt drops its map before it asks for a larger one, and asks only once.
	if err != nil && errors.Is(db.view(func(*bolt.Tx) error { return nil }), bolterrors.ErrInvalidMapping) {
		return db.markBroken(fmt.Errorf("%w: %w", ErrUnmapped, err))
	}
	return err
}

// transact guards a transaction. bbolt keeps its locks if it panics while it
// begins or reverts one, so that every later call would hang.
func (db *database) transact(run func(func(*bolt.Tx) error) error, f func(*bolt.Tx) error) error {
	if broken := db.broken.Load(); broken != nil {
		return *broken
	}
	var begun *bolt.Tx
	panicked := true
	err := guard(func() error {
		err := run(func(tx *bolt.Tx) error {
			begun = tx
			return f(tx)
		})
		panicked = false
		return err
	})
	closed := begun != nil && begun.DB() == nil
	if panicked && !closed {
		return db.markBroken(err)
	}
	return err
}

func (db *database) markBroken(cause error) error {
	db.broken.CompareAndSwap(nil, &cause)
	return cause
}

// Close releases the lock first: bbolt does so itself only for a writer.
func (db *database) Close() error {
	if db.broken.Load() != nil {
		unlock(db.file)
		return nil
	}
	if db.IsReadOnly() {
		_ = syscall.Flock(int(db.file.Fd()), syscall.LOCK_UN)
	}
	return db.DB.Close()
}
