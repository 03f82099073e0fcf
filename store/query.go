package store

import (
	"bytes"
	"context"
	"slices"

	bolt "go.etcd.io/bbolt"
)

// A query is answered in one short transaction, and its answer is a copy. So
// no reader, however slow, blocks the writer when the file has to grow.
const (
	batchEntries = 4096
	batchBytes   = 1 << 20
)

// source answers a Reader's queries, from the file or through the daemon.
type source interface {
	answer(query) ([]entry, error)
	checkPages(context.Context) error
}

// query is the one kind of read, the same in process and over the socket. It
// fetches Keys if there are any, and otherwise walks the keys that have Prefix.
type query struct {
	Bucket string
	Keys   [][]byte

	Prefix []byte
	// From is the first key of the walk, if it exists.
	From    []byte
	Reverse bool
	// Limit, if positive, ends the answer after that many entries or after
	// batchBytes, whichever comes first.
	Limit int
	// Marks are host marks. If there are any, the answer is a single entry: the
	// first that has one of them, or else the one at which Limit ends the walk.
	Marks [][]byte

	// Also names buckets whose entries are added, all from the same commit.
	Also []string
}

type entry struct {
	Key, Value []byte
	// Bucket is set for the entries that Also asks for.
	Bucket string
}

func (q query) run(db *database) (entries []entry, err error) {
	err = db.view(func(tx *bolt.Tx) (err error) {
		if entries, err = q.read(db, tx); err != nil {
			return err
		}
		for _, name := range q.Also {
			more, err := query{Bucket: name}.read(db, tx)
			if err != nil {
				return err
			}
			for _, e := range more {
				entries = append(entries, entry{e.Key, e.Value, name})
			}
		}
		return nil
	})
	return entries, err
}

func (q query) read(db *database, tx *bolt.Tx) (entries []entry, err error) {
	bucket := tx.Bucket([]byte(q.Bucket))
	if bucket == nil {
		return nil, damaged("bucket %s is missing", q.Bucket)
	}
	checkLeaves := db.unread.leafChecker(db.file, q.Bucket)
	var size int64
	var buffer []byte // one allocation serves many small entries
	add := func(key, value []byte) error {
		size += int64(len(key) + len(value))
		if size > tx.Size() {
			return damaged("bucket %s claims more bytes than the file has", q.Bucket)
		}
		n := len(key) + len(value)
		if n > len(buffer) {
			buffer = make([]byte, max(n, min(int(size), 16<<10)))
		}
		both := buffer[:n:n]
		buffer = buffer[copy(both, key)+copy(both[len(key):], value):]
		entries = append(entries, entry{Key: both[:len(key):len(key)], Value: both[len(key):]})
		return nil
	}

	for _, key := range q.Keys {
		if err := checkLeaves(key); err != nil {
			return nil, err
		}
		if value := bucket.Get(key); value != nil {
			if err := add(key, value); err != nil {
				return nil, err
			}
		}
	}
	if len(q.Keys) > 0 {
		return entries, nil
	}

	if err := checkLeaves(q.From); err != nil {
		return nil, err
	}
	if len(q.Marks) == 0 {
		entries = make([]entry, 0, min(max(q.Limit, 0), batchEntries))
	}
	key, value, step := q.seek(bucket.Cursor())
	for n := 1; key != nil && bytes.HasPrefix(key, q.Prefix); key, value = step() {
		searching := len(q.Marks) > 0
		atLimit := n == q.Limit
		if !searching || atLimit || hasMark(value, q.Marks) {
			if err := add(key, value); err != nil {
				return entries, err
			}
			full := q.Limit > 0 && size >= batchBytes
			if searching || atLimit || full {
				return entries, nil
			}
		}
		n++
		if err := checkLeaves(key); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// seek returns the walk's first entry, and the function that gives the next.
func (q query) seek(cursor *bolt.Cursor) (key, value []byte, step func() ([]byte, []byte)) {
	key, value = cursor.Seek(q.From)
	if !q.Reverse {
		return key, value, cursor.Next
	}
	switch {
	case key == nil || len(q.From) == 0:
		key, value = cursor.Last()
	case !bytes.Equal(key, q.From):
		key, value = cursor.Prev()
	}
	return key, value, cursor.Prev
}

func (r *Reader) query(q query) ([]entry, error) { return r.source.answer(q) }

// get returns the value of a key, or nil.
func (r *Reader) get(bucket string, key []byte) ([]byte, error) {
	entries, err := r.query(query{Bucket: bucket, Keys: [][]byte{key}})
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	return entries[0].Value, nil
}

// scan visits a bucket's entries from a key on, a batch at a time.
func (r *Reader) scan(ctx context.Context, bucket string, from []byte, visit func([]entry) error) error {
	for ctx.Err() == nil {
		entries, err := r.query(query{Bucket: bucket, From: from, Limit: batchEntries})
		if err != nil || len(entries) == 0 {
			return err
		}
		last := entries[len(entries)-1].Key
		if bytes.Compare(last, from) < 0 {
			return damaged("the keys of bucket %s are out of order", bucket)
		}
		if err := visit(entries); err != nil {
			return err
		}
		from = slices.Concat(last, []byte{0})
	}
	return ctx.Err()
}

// pick returns the value of a key among the entries that Also asked for.
func pick(entries []entry, bucket, key string) []byte {
	for _, e := range entries {
		if e.Bucket == bucket && string(e.Key) == key {
			return e.Value
		}
	}
	return nil
}
