package store

import (
	"bytes"
	"os"
	"sort"
	"sync/atomic"
)

// unreadLeaves are those that a check has skipped, so that opening a file does
// not read all of it. They are by bucket, in the order of their keys. One that
// is no leaf could lead bbolt round a loop, so a read looks before it gets
// there.
type unreadLeaves struct {
	pageSize uint64
	runs     map[string][]*leafRun
}

// leafRun is the leaves of one branch, but for its first and last. A cursor
// that enters the branch gets to those two first, and they have been read.
type leafRun struct {
	low    []byte
	ids    []uint64
	passed atomic.Bool
}

// approach checks the leaves that a cursor at key, or on its way there, can get
// to next.
func (u unreadLeaves) approach(file *os.File, bucket string, key []byte) error {
	runs := u.runs[bucket]
	i := sort.Search(len(runs), func(i int) bool { return bytes.Compare(runs[i].low, key) > 0 })
	if len(runs) == 0 || runs[max(i-1, 0)].passed.Load() {
		return nil
	}
	run, p := runs[max(i-1, 0)], page{start: make([]byte, pageHeader)}
	for _, id := range run.ids {
		if _, err := file.ReadAt(p.start, int64(id*u.pageSize)); err != nil {
			return err
		}
		// bbolt notices a wrong id by itself, and just where it matters.
		if native.Uint64(p.start) == id && p.kind() != leafPage {
			return damaged("page %d should be a leaf", id)
		}
	}
	run.passed.Store(true)
	return nil
}
