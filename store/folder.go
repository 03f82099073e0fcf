package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Names of files that are still being written.
const (
	// Whoever holds the store removes those that a crash has left.
	scratchPattern = ".scratch-*"
	// A backup holds nothing, and may be written to any folder. The next one
	// removes those that nothing has touched for partialLife.
	partialPattern = ".edgesync-partial-*"
	partialLife    = time.Hour
)

// replacedMark follows the name of a store that a restore has set aside.
const replacedMark = ".replaced-"

// tidy removes what a crash has left in a data folder that no other process
// holds.
func tidy(dir string) {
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
		if info, err := entry.Info(); age == 0 || err == nil && time.Since(info.ModTime()) > age {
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

// spareRoom is what a copy leaves free, for the daemon's appends.
const spareRoom = 8 << 20

func freeSpace(dir string) (int64, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return 0, &os.PathError{Op: "measure the free space in", Path: dir, Err: err}
	}
	return int64(stat.Bavail * uint64(stat.Bsize)), nil
}

func needRoom(dir string, size int64, free func(string) (int64, error)) error {
	room, err := free(dir)
	if need := size + spareRoom; err == nil && room < need {
		return fmt.Errorf("%w: the new file needs about %d MiB in %s, which has %d MiB free", syscall.ENOSPC, need>>20+1, dir, room>>20)
	}
	return err
}
