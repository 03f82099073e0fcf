package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// Restore makes a backup the store in dir, once accept has passed a copy of it
// in the current format. A crash leaves either the old store or the new one.
//
// It gives [ErrInUse] while a daemon runs there. A store that exists, sound or
// not, gives [fs.ErrExist] unless replace is set; it is then kept under the
// name that is returned.
func Restore(ctx context.Context, dir string, backup io.Reader, replace bool, accept func(*Store) error) (aside string, err error) {
	path := filepath.Join(dir, fileName)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	old, err := lockFile(path, true)
	if err == nil {
		defer unlock(old)
		if !replace {
			err = fs.ErrExist
		}
	}
	if err != nil && !errors.Is(err, ErrNoStore) {
		return "", fmt.Errorf("store %s: %w", path, err)
	}
	cleanUp(dir)

	temp, err := os.CreateTemp(dir, scratchPattern)
	if err != nil {
		return "", err
	}
	defer func() {
		_ = os.Remove(temp.Name())
		removeLeftovers(dir, filepath.Base(temp.Name())+".*", 0) // a migration's copy
	}()
	keepOwner(temp, dir)
	if old != nil {
		keepOwner(temp, path)
	}
	_, err = io.Copy(temp, interruptible{ctx, backup})
	if err := errors.Join(err, temp.Sync(), temp.Close()); err != nil {
		return "", fmt.Errorf("copy the backup: %w", err)
	}
	s, err := openStore(temp.Name())
	if err == nil {
		s.omitPath = true
		err = errors.Join(acceptUnarchived(s, accept), s.Close())
	}
	if err != nil {
		return "", fmt.Errorf("the backup: %w", err)
	}

	if old == nil {
		err = os.Link(temp.Name(), path) // fails if a daemon has made one meanwhile
	} else if aside, err = setAside(path); err == nil {
		err = os.Rename(temp.Name(), path)
	}
	if err != nil {
		return "", err
	}
	return aside, syncDir(dir)
}

// acceptUnarchived drops the mark of a backup that has passed. Its log forks
// here from the one in the archive.
func acceptUnarchived(s *Store, accept func(*Store) error) error {
	if err := accept(s); err != nil {
		return err
	}
	return s.SetArchiveMark(ArchiveMark{})
}

// setAside links a file to a new, unused name, and returns that name.
func setAside(path string) (string, error) {
	name := path + replacedMark + time.Now().UTC().Format("20060102T150405Z")
	for n, aside := 2, name; ; n, aside = n+1, fmt.Sprintf("%s-%d", name, n) {
		if err := os.Link(path, aside); err == nil {
			return aside, syncDir(filepath.Dir(path))
		} else if !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
}
