package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Free space below minFree is a failure, and below ampleFree a warning.
const (
	minFree   = 64 << 20
	ampleFree = 512 << 20
)

const storeFile = "edgesync.db"

func size(bytes int64) string {
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	case bytes >= 10<<20:
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%d KiB", (bytes+1023)>>10)
}

func (d *checker) disk(context.Context) []Result {
	const fix = "run as the daemon's user, and give --data-dir a folder that it can write"
	// The daemon would create the folder in the nearest one that exists.
	dir := filepath.Clean(d.DataDir)
	info, err := os.Stat(dir)
	for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		info, err = os.Stat(dir)
	}
	switch {
	case err != nil:
		return fail(err.Error(), fix)
	case !info.IsDir():
		return fail(dir+" is not a folder", fix)
	}
	if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
		return fail(fmt.Sprintf("write in %s: %v", dir, err), fix)
	}
	// A store that root has copied here can be read, so only this check finds it.
	file := filepath.Join(d.DataDir, storeFile)
	if err := unix.Access(file, unix.W_OK); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fail(fmt.Sprintf("write %s: %v", file, err), "run as the daemon's user, and make that user the file's owner")
	}
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return fail(fmt.Sprintf("measure the free space in %s: %v", dir, err), fix)
	}
	results := judgeFreeSpace(dir, int64(stat.Bavail*uint64(stat.Bsize)), largestFile(d.DataDir))
	owner, ok := info.Sys().(*syscall.Stat_t)
	ownedByUser := ok && owner.Uid != 0 && dir == filepath.Clean(d.DataDir)
	if ownedByUser && os.Geteuid() == 0 {
		results = append(results, warn(fmt.Sprintf("%s belongs to user %d, but this runs as root, who can use files that the daemon cannot", dir, owner.Uid),
			"run as the daemon's user, as in: sudo -u edgesync edgesync doctor")...)
	}
	return results
}

// largestFile returns the size of the store or of a copy of it, or 0.
func largestFile(dir string) (size int64) {
	entries, _ := os.ReadDir(dir) // there may be no store yet
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() {
			size = max(size, info.Size())
		}
	}
	return size
}

func judgeFreeSpace(dir string, free, stored int64) []Result {
	const fix = "make room on that disk, or move --data-dir to a larger one; --retention bounds the store"
	detail := fmt.Sprintf("%s has %s free", dir, size(free))
	switch {
	case free < minFree:
		return fail(detail+", and with a full disk no pool is updated", fix)
	case free < stored+minFree:
		return warn(fmt.Sprintf("%s, too little for the copy of the store (%s) that a compaction or an upgrade makes", detail, size(stored)), fix)
	case free < ampleFree:
		return warn(detail, fix)
	}
	return pass("%s", detail)
}
