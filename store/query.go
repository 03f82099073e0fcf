package store

import (
	"bytes"

	bolt "go.etcd.io/bbolt"
)

// A query is answered in one short transaction, and its answer is a copy. So
// no reader, however slow, holds up the writer when the file has to grow.
const (
	batchEntries = 4096
	batchBytes   = 1 << 20
)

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
}

type entry struct{ Key, Value []byte }

func (q query) run(db *bolt.DB) (entries []entry, err error) {
	err = guard(func() error {
		return db.View(func(tx *bolt.Tx) error {
			bucket := tx.Bucket([]byte(q.Bucket))
			if bucket == nil {
				return damaged("bucket %s is missing", q.Bucket)
			}
			entries = q.read(bucket)
			return nil
		})
	})
	return entries, err
}

func (q query) read(bucket *bolt.Bucket) (entries []entry) {
	for _, key := range q.Keys {
		if value := bucket.Get(key); value != nil {
			entries = append(entries, entry{key, bytes.Clone(value)})
		}
	}
	if len(q.Keys) > 0 {
		return entries
	}

	cursor := bucket.Cursor()
	step := cursor.Next
	key, value := cursor.Seek(q.From)
	if q.Reverse {
		step = cursor.Prev
		switch {
		case key == nil || len(q.From) == 0:
			key, value = cursor.Last()
		case !bytes.Equal(key, q.From):
			key, value = cursor.Prev()
		}
	}
	for size := 0; key != nil && bytes.HasPrefix(key, q.Prefix); key, value = step() {
		entries = append(entries, entry{bytes.Clone(key), bytes.Clone(value)})
		if size += len(value); q.Limit > 0 && (len(entries) >= q.Limit || size >= batchBytes) {
			break
		}
	}
	return entries
}
