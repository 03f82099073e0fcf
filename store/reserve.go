package store

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

const (
	// maxReserve is room for a few of ZooKeeper's files of 64 MiB. A small disk
	// has a reserve of a tenth of its size.
	maxReserve = 256 << 20
	// maxCopyMargin is what a copy leaves free, for the daemon's appends.
	maxCopyMargin = 8 << 20
)

// disk is the state of a file system, in bytes.
type disk struct{ free, total int64 }

func measureDisk(dir string) (disk, error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return disk{}, &os.PathError{Op: "measure the free space in", Path: dir, Err: err}
	}
	block := uint64(stat.Bsize)
	return disk{free: int64(stat.Bavail * block), total: int64(stat.Blocks * block)}, nil
}

// reserve is what the log leaves to others on the disk, and to a compaction.
func (d disk) reserve() int64 { return min(maxReserve, d.total/10) }

// requireSpace returns an error unless a copy of that size fits. It may use the
// reserve.
func requireSpace(dir string, size int64, measure func(string) (disk, error)) error {
	d, err := measure(dir)
	need := size + min(maxCopyMargin, d.reserve()/4)
	if err == nil && d.free < need {
		return fmt.Errorf("%w: the new file needs about %d MiB in %s, which has %d MiB free", syscall.ENOSPC, need>>20+1, dir, d.free>>20)
	}
	return err
}

// keepReserve returns an error if writing that much would use the reserve. A disk
// that cannot be measured is left to refuse the write itself.
func (s *Store) keepReserve(size int) error {
	d, err := s.measureDisk(filepath.Dir(s.path))
	measured := err == nil && d.total > 0
	if measured && d.free-int64(size) < d.reserve() {
		return fmt.Errorf("%w but for a reserve of %d MiB, which \"edgesync compact\" may use", syscall.ENOSPC, d.reserve()>>20)
	}
	return nil
}

// DiskWarning says that the disk is nearly full, or returns "". It begins while a
// copy of the whole log still fits, with twice the reserve to spare.
func (s *Store) DiskWarning() string {
	size, d, err := s.diskUsage()
	if err != nil || d.total == 0 || d.free >= size+2*d.reserve() {
		return ""
	}
	return fmt.Sprintf("the store's disk is nearly full: the log takes %d MiB and %d MiB are free, and at %d MiB all writes stop; "+
		"make room, or run \"edgesync compact\"", size>>20, d.free>>20, d.reserve()>>20)
}
