package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/edgesync/edgesync/migrations"
)

// guard turns bbolt's panics, and faults in its memory map, into errors. Both
// are how it reacts to a damaged page.
func guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged("%v", cause)
		}
	}()
	return f()
}

// openFile opens an existing bbolt file, waiting that long for its lock, and
// checks that it is a store which this release can read.
func openFile(path string, readOnly bool, wait time.Duration) (db *bolt.DB, err error) {
	var file *os.File
	options := &bolt.Options{
		ReadOnly:     readOnly,
		Timeout:      wait,
		FreelistType: bolt.FreelistMapType,
		NoStatistics: true,
		OpenFile: func(name string, flag int, mode os.FileMode) (_ *os.File, err error) {
			if info, err := os.Stat(name); err == nil && info.Size() == 0 {
				return nil, damaged("the file is empty") // bbolt would start it afresh
			}
			file, err = os.OpenFile(name, flag&^os.O_CREATE, mode)
			return file, err
		},
	}
	err = guard(func() error {
		if db, err = bolt.Open(path, 0o600, options); err != nil {
			return openError(err)
		}
		return db.View(func(tx *bolt.Tx) error { return checkFile(tx, file) })
	})
	switch {
	case err == nil:
		return db, nil
	case db != nil:
		_ = db.Close()
	case file != nil:
		// After a panic, bbolt's memory map would keep the lock alive.
		_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
		_ = file.Close()
	}
	return nil, err
}

func openError(err error) error {
	var errno syscall.Errno
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return ErrInUse
	case errors.Is(err, fs.ErrNotExist):
		return ErrNoStore
	case errors.Is(err, ErrDamaged), errors.As(err, &errno):
		return err
	}
	return damaged("it is not a bbolt file, or its header is broken (%v)", err)
}

func checkFile(tx *bolt.Tx, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < tx.Size() {
		return damaged("the file is cut short: it has %d of %d bytes", info.Size(), tx.Size())
	}
	format, err := migrations.Format(tx)
	if err == nil && format == 0 {
		return migrations.ErrForeign
	}
	return err
}

// createFile makes an empty store at path, unless one is there. The file
// appears whole or not at all, so an empty or half-made one is always damage.
func createFile(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), scratchPattern)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temp.Name()) }()
	if err := temp.Close(); err != nil {
		return err
	}
	db, err := bolt.Open(temp.Name(), 0o600, nil)
	if err != nil {
		return err
	}
	if err := errors.Join(migrations.Apply(db, nil), db.Close()); err != nil {
		return err
	}
	// Unlike a rename, a link never replaces what another daemon has just made.
	if err := os.Link(temp.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// scratchPattern names files that are still being written. Whoever holds the
// store removes those that a crash has left.
const scratchPattern = ".scratch-*"

func removeScratch(dir string) {
	entries, _ := os.ReadDir(dir) // leftovers only waste space
	for _, entry := range entries {
		if match, _ := filepath.Match(scratchPattern, entry.Name()); match {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// copyFile writes the database in tx to path, whole or not at all.
func copyFile(tx *bolt.Tx, path string) error {
	temp, err := os.CreateTemp(filepath.Dir(path), scratchPattern)
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(temp.Name()) }()
	_, err = tx.WriteTo(temp)
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	if err := os.Rename(temp.Name(), path); err != nil {
		return err
	}
	return syncDir(filepath.Dir(path))
}

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
