package store

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

var advice = []struct {
	cause syscall.Errno
	text  string
}{
	{syscall.ENOSPC, "make room on that disk, or use another"},
	{syscall.EDQUOT, "raise the user's quota on that disk, or make room"},
	{syscall.EFBIG, "raise the limit on the size of a file (ulimit -f, LimitFSIZE=), or compact the log"},
	{syscall.EROFS, "mount that disk read-write, or use another; under systemd, name the folder in ReadWritePaths="},
	{syscall.EIO, "the disk is failing; see the kernel's log, and move the store to another"},
}

// DiskAdvice returns what an operator should do about an error, which must not
// be nil, or "" if it is not an error of the disk. It matches the error's text,
// since neither bbolt nor the daemon's socket preserves an errno.
func DiskAdvice(err error) string {
	for _, a := range advice {
		if strings.Contains(err.Error(), a.cause.Error()) {
			return a.text
		}
	}
	return ""
}

// DiskUsage returns the size of the store's file and the free space on its
// disk, in bytes.
func (s *Store) DiskUsage() (size, free int64, err error) {
	info, err := os.Stat(s.path)
	if err != nil {
		return 0, 0, s.wrap(err)
	}
	free, err = s.freeSpace(filepath.Dir(s.path))
	return info.Size(), free, s.wrap(err)
}

// reservedSpace is what a copy leaves free, for the daemon's appends.
const reservedSpace = 8 << 20

func freeSpace(dir string) (int64, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return 0, &os.PathError{Op: "measure the free space in", Path: dir, Err: err}
	}
	return int64(stat.Bavail * uint64(stat.Bsize)), nil
}

func requireSpace(dir string, size int64, free func(string) (int64, error)) error {
	room, err := free(dir)
	if need := size + reservedSpace; err == nil && room < need {
		return fmt.Errorf("%w: the new file needs about %d MiB in %s, which has %d MiB free", syscall.ENOSPC, need>>20+1, dir, room>>20)
	}
	return err
}
