package store

import (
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
	size, d, err := s.diskUsage()
	return size, d.free, s.wrap(err)
}

func (s *Store) diskUsage() (size int64, d disk, err error) {
	info, err := os.Stat(s.path)
	if err != nil {
		return 0, d, err
	}
	d, err = s.measureDisk(filepath.Dir(s.path))
	return info.Size(), d, err
}
