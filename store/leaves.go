package store

import (
	"bytes"
	"os"
	"sort"
	"sync/atomic"
)

// unreadLeaves are the leaves that a check has skipped, so that opening a file
// does not read all of it. They are listed by bucket, in the order of their
// keys. If such a page is not in fact a leaf, bbolt could loop for ever, so a
// query checks it before bbolt reaches it.
type unreadLeaves struct {
	// pages is the check that skipped them.
	pages *pageFile
	runs  map[string][]*leafRun
}

// leafRun is the leaves of one branch, except its first and last. Those two
// have been checked already, and a cursor that enters the branch reaches one of
// them first.
type leafRun struct {
	low    []byte
	ids    []uint64
	passed atomic.Bool
	// bounds has each leaf's first key, and the key after the last leaf, until
	// they have been checked for writing.
	bounds [][]byte
}

// runAt returns the run that a key belongs to, or nil, and the range of all
// keys that belong to it.
func (u unreadLeaves) runAt(bucket string, key []byte) (_ *leafRun, keys span) {
	runs := u.runs[bucket]
	if len(runs) == 0 {
		return nil, keys
	}
	i := max(sort.Search(len(runs), func(i int) bool { return bytes.Compare(runs[i].low, key) > 0 })-1, 0)
	if i > 0 {
		keys.low = runs[i].low
	}
	if i+1 < len(runs) {
		keys.high = runs[i+1].low
	}
	return runs[i], keys
}

// beforePut fully checks the leaves that a new key can go into, since rewriting
// a damaged one could free pages of the log. Only the writer calls it.
func (u unreadLeaves) beforePut(bucket string, key []byte) error {
	run, _ := u.runAt(bucket, key)
	if run == nil || run.bounds == nil {
		return nil
	}
	for i, id := range run.ids {
		u.pages.seen[id] = false
		if isLeaf, err := u.pages.tree(id, span{run.bounds[i], run.bounds[i+1]}, 0, true); err != nil {
			return err
		} else if !isLeaf {
			return damaged("page %d should be a leaf", id)
		}
	}
	run.bounds = nil
	run.passed.Store(true)
	return nil
}

// leafChecker returns a function to call before a cursor seeks a key or moves
// on from it. The function checks the leaves that the cursor can reach next.
func (u unreadLeaves) leafChecker(file *os.File, bucket string) func(key []byte) error {
	var passed *span
	return func(key []byte) error {
		if passed != nil && passed.has(key) {
			return nil
		}
		run, keys := u.runAt(bucket, key)
		passed = &keys
		return u.checkRun(file, run)
	}
}

func (u unreadLeaves) checkRun(file *os.File, run *leafRun) error {
	if run == nil || run.passed.Load() {
		return nil
	}
	p := page{start: make([]byte, pageHeader)}
	for _, id := range run.ids {
		if _, err := file.ReadAt(p.start, int64(id*u.pages.pageSize)); err != nil {
			return err
		}
		// A wrong id is left to bbolt, which reports it only if that page is read.
		if native.Uint64(p.start) == id && p.kind() != leafPage {
			return damaged("page %d should be a leaf", id)
		}
	}
	run.passed.Store(true)
	return nil
}
