package migrations

import (
	"encoding/binary"
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"
)

var (
	// ErrNewer is returned for a store that a later release wrote.
	ErrNewer = errors.New("store format is too new")
	// ErrForeign is returned for a bbolt file that is not an edgesync store.
	ErrForeign = errors.New("not an edgesync store")
)

var (
	metaBucket = []byte("meta")
	formatKey  = []byte("edgesync-format")
)

// steps[n] turns format n into format n+1; format 0 is an empty file. A step
// that has been released never changes, so it names its buckets itself.
var steps = []func(*bolt.Tx) error{
	func(tx *bolt.Tx) error {
		for _, name := range []string{
			"meta", "log", "cursors", "pool-index", "ruling-index", "clock-steps", "desired", "snapshots", "checkpoint", "carried",
		} {
			if _, err := tx.CreateBucket([]byte(name)); err != nil {
				return fmt.Errorf("create bucket %s: %w", name, err)
			}
		}
		return nil
	},
	// Format 2 has events, fields and index entries that format 1's release would
	// misread. What format 1 has means the same in it, so only the number changes.
	func(*bolt.Tx) error { return nil },
}

// Current returns the format that this release writes.
func Current() int { return len(steps) }

// Format returns the format of the store in tx, which is 0 for an empty file.
func Format(tx *bolt.Tx) (int, error) {
	if first, _ := tx.Cursor().First(); first == nil {
		return 0, nil
	}
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return 0, ErrForeign
	}
	return decodeFormat(meta.Get(formatKey))
}

func decodeFormat(value []byte) (int, error) {
	if len(value) != 4 {
		return 0, ErrForeign
	}
	format := int(binary.BigEndian.Uint32(value))
	if format > Current() {
		return 0, fmt.Errorf("%w: it is %d, and this release reads up to %d", ErrNewer, format, Current())
	}
	return format, nil
}

// Apply brings db to the current format in one transaction, so that a crash
// leaves either the old format or the new one. Before it changes a store that
// is not empty, it calls backup with that store and its format.
func Apply(db *bolt.DB, backup func(tx *bolt.Tx, format int) error) error {
	var from int
	err := db.View(func(tx *bolt.Tx) (err error) {
		if from, err = Format(tx); err != nil || from == 0 || from == Current() {
			return err
		}
		if err := backup(tx, from); err != nil {
			return fmt.Errorf("back up format %d: %w", from, err)
		}
		return nil
	})
	if err != nil || from == Current() {
		return err
	}
	return migrate(db, from, Current())
}

// Mirror gives an empty db the format of another store, for that one's data to
// be copied in unchanged. meta reads a key of the other's bucket "meta".
func Mirror(db *bolt.DB, meta func(key []byte) ([]byte, error)) error {
	value, err := meta(formatKey)
	if err != nil {
		return err
	}
	format, err := decodeFormat(value)
	if err != nil {
		return err
	} else if format == 0 {
		return ErrForeign
	}
	return migrate(db, 0, format)
}

func migrate(db *bolt.DB, from, to int) error {
	return db.Update(func(tx *bolt.Tx) error {
		for n := from; n < to; n++ {
			if err := steps[n](tx); err != nil {
				return fmt.Errorf("migrate to format %d: %w", n+1, err)
			}
		}
		return tx.Bucket(metaBucket).Put(formatKey, binary.BigEndian.AppendUint32(nil, uint32(to)))
	})
}
