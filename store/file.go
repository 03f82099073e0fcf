package store

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/migrations"
)

const (
	// writerWait is how long to wait for a writer, which may be just leaving.
	writerWait = 500 * time.Millisecond
	// readerWait outlasts a reader, which locks the file for one batch or for
	// one check of its pages.
	readerWait = time.Minute
	// growth is the step by which the file grows.
	growth = 1 << 20
)

// lockFile opens a file with the lock that bbolt would take. A reader does not
// wait for it.
func lockFile(path string, write bool) (*os.File, error) {
	for start := time.Now(); ; time.Sleep(2 * time.Millisecond) {
		file, err := tryLock(path, write)
		if !write || !errors.Is(err, ErrInUse) {
			return file, err
		}
		waited := time.Since(start)
		writerStays := waited > writerWait && hasWriter(path)
		if writerStays || waited > readerWait {
			return nil, err
		}
	}
}

func tryLock(path string, write bool) (*os.File, error) {
	flag, how := os.O_RDONLY, syscall.LOCK_SH
	if write {
		flag, how = os.O_RDWR, syscall.LOCK_EX
	}
	for {
		file, err := os.OpenFile(path, flag|syscall.O_NONBLOCK, 0) // a pipe would block
		if errors.Is(err, fs.ErrNotExist) {
			return nil, ErrNoStore
		} else if err != nil {
			return nil, err
		}
		info, err := file.Stat()
		if err == nil && !info.Mode().IsRegular() {
			err = fmt.Errorf("%w: it is not a regular file", ErrNoStore)
		}
		if err == nil {
			err = syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB)
		}
		// The lock is worth nothing if a compaction or a restore has put another
		// file in this one's place since it was opened.
		if now, _ := os.Stat(path); err == nil && os.SameFile(info, now) {
			return file, nil
		}
		unlock(file)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return nil, ErrInUse
		} else if err != nil {
			return nil, err
		}
	}
}

// unlock closes a locked file. Closing alone would not release the lock while a
// memory map, or a child process that is just starting, shares the file.
func unlock(file *os.File) {
	_ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN)
	_ = file.Close()
}

func hasWriter(path string) bool {
	file, err := tryLock(path, false)
	if err == nil {
		unlock(file)
	}
	return errors.Is(err, ErrInUse)
}

// openFile opens an existing bbolt file once checkFile has passed it, and checks that
// it is a store which this release can read.
func openFile(path string, write bool, checkFile func(*pageFile) (unreadLeaves, error)) (*database, error) {
	file, err := lockFile(path, write)
	if err != nil {
		return nil, err
	}
	db := &database{file: file}
	err = guard(func() (err error) {
		pages, err := readHeader(file)
		if err != nil {
			return err
		}
		if db.unread, err = checkFile(pages); err != nil {
			return err
		}
		db.DB, err = bolt.Open(path, 0o600, &bolt.Options{
			ReadOnly: !write, FreelistType: bolt.FreelistMapType, NoStatistics: true,
			OpenFile: func(string, int, os.FileMode) (*os.File, error) { return file, nil },
		})
		if errno := syscall.Errno(0); errors.As(err, &errno) {
			return err
		} else if err != nil {
			return damaged("bbolt cannot open it (%v)", err)
		}
		db.AllocSize = growth
		return db.view(func(tx *bolt.Tx) error {
			format, err := migrations.Format(tx)
			if err == nil && format == 0 {
				return migrations.ErrForeign
			}
			return err
		})
	})
	switch {
	case err == nil:
		return db, nil
	case db.DB != nil:
		_ = db.Close()
	default:
		unlock(file)
	}
	return nil, err
}

// newFile makes an empty store under a name of that pattern, and returns it
// open. The caller removes it.
func newFile(dir, pattern string, format func(*bolt.DB) error) (*database, error) {
	file, err := os.CreateTemp(dir, pattern)
	if err != nil {
		return nil, err
	}
	db := &database{file: file}
	db.DB, err = bolt.Open(file.Name(), 0o600, &bolt.Options{
		FreelistType: bolt.FreelistMapType, NoStatistics: true,
		OpenFile: func(string, int, os.FileMode) (*os.File, error) { return file, nil },
	})
	if err == nil {
		db.AllocSize = growth
		if err = format(db.DB); err == nil {
			return db, nil
		}
		_ = db.Close()
	}
	_ = os.Remove(file.Name())
	return nil, err
}

// createFile makes an empty store at path, unless one is there. The file
// appears whole or not at all, so an empty or half-made one is always damage.
func createFile(path string) error {
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	db, err := newFile(filepath.Dir(path), scratchPattern, func(db *bolt.DB) error { return migrations.Apply(db, nil) })
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(db.file.Name()) }()
	if err := db.Close(); err != nil {
		return err
	}
	// Unlike a rename, a link never replaces what another daemon has just made.
	// That daemon may also have removed the scratch file.
	if err := os.Link(db.file.Name(), path); err != nil && !errors.Is(err, fs.ErrExist) && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return syncDir(filepath.Dir(path))
}

// copyFile writes the database in tx to path, whole or not at all.
func copyFile(tx *bolt.Tx, path string) error {
	if err := requireSpace(filepath.Dir(path), tx.Size(), measureDisk); err != nil {
		return err
	}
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
