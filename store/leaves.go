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
	// pages is the check that skipped them.
	pages *pageFile
	runs  map[string][]*leafRun
}

// leafRun is the leaves of one branch, but for its first and last. A cursor
// that enters the branch gets to those two first, and they have been read.
type leafRun struct {
	low    []byte
	ids    []uint64
	passed atomic.Bool
	// bounds has each leaf's first key, and the key after the last leaf, until
	// they have been checked for writing.
	bounds [][]byte
}

// runAt returns the run that a key leads to, or nil, and all the keys that do.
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

// beforePut checks in full the leaves that a new key can go into: to rewrite a
// damaged one could free pages of the log. Only the writer calls it.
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

// approacher returns a function that checks the leaves which a cursor at a key,
// or on its way there, can get to next.
func (u unreadLeaves) approacher(file *os.File, bucket string) func(key []byte) error {
	var passed *span
	return func(key []byte) error {
		if passed != nil && passed.has(key) {
			return nil
		}
		run, keys := u.runAt(bucket, key)
		passed = &keys
		return u.approach(file, run)
	}
}

func (u unreadLeaves) approach(file *os.File, run *leafRun) error {
	if run == nil || run.passed.Load() {
		return nil
	}
	p := page{start: make([]byte, pageHeader)}
	for _, id := range run.ids {
		if _, err := file.ReadAt(p.start, int64(id*u.pages.pageSize)); err != nil {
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
