// Package store says what to do about a disk that does not take a write.
package store

import (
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

// DiskAdvice returns the next step for an error of a disk, or "" for any other. It
// goes by the text, since neither bbolt nor the daemon's socket keeps an errno.
func DiskAdvice(err error) string {
	for _, a := range advice {
		if strings.Contains(err.Error(), a.cause.Error()) {
			return a.text
		}
	}
	return ""
}
