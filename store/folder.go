package store

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Names of files that are still being written.
const (
	// The process that locks the store removes those that a crash has left.
	scratchPattern = ".scratch-*"
	// A backup takes no lock, and may be written to any folder. The next one
	// removes those that have not been modified for partialLife.
	partialPattern = ".edgesync-partial-*"
	partialLife    = time.Hour
)

// replacedMark follows the name of a store that a restore has set aside.
const replacedMark = ".replaced-"

// cleanUp removes what a crash has left in a data folder. The caller has locked
// the store, if there is one.
func cleanUp(dir string) {
	removeLeftovers(dir, scratchPattern, 0)
	// A restore that is killed between its last two steps has only given the store
	// a second name, which would pass for an old copy.
	own, _ := os.Lstat(filepath.Join(dir, fileName))
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), fileName+replacedMark) && os.SameFile(info, own) {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// removeLeftovers removes the files of a pattern that are at least that old.
func removeLeftovers(dir, pattern string, age time.Duration) {
	entries, _ := os.ReadDir(dir) // leftovers only waste space
	for _, entry := range entries {
		if match, _ := filepath.Match(pattern, entry.Name()); !match {
			continue
		}
		info, err := entry.Info()
		expired := err == nil && time.Since(info.ModTime()) > age
		if age == 0 || expired {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// keepOwner gives a file the owner of path, so that the daemon can still open
// what root has compacted or restored.
func keepOwner(file *os.File, path string) {
	if info, err := os.Stat(path); err == nil {
		if owner, ok := info.Sys().(*syscall.Stat_t); ok {
			_ = file.Chown(int(owner.Uid), int(owner.Gid)) // only root may, and only root needs to
		}
	}
}
