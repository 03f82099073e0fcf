package store

import (
	"context"
	"iter"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/migrations"
)

// copier fills a new file from a store that may be growing meanwhile. It reads
// like any other reader, checks the chain on its way, and makes the indexes
// afresh.
type copier struct {
	from *Reader
	to   *database
	// head is the last record that has been copied, and snapshot the sequence
	// of the last snapshot that has been looked at.
	head     Head
	snapshot events.Seq
}

// sameFormat prepares an empty file for a copy. A copier migrates nothing, so the
// file must not claim a later format than its source.
func (r *Reader) sameFormat(db *bolt.DB) error {
	return migrations.Mirror(db, func(key []byte) ([]byte, error) { return r.get(metaBucket, key) })
}

// begin writes the checkpoint, with the records that it carries. It returns
// the checkpoint with its digests.
func (c *copier) begin(last Head, fold []byte, carried []events.Seq) (Checkpoint, error) {
	return c.putOrigin(last, fold, func(yield func([]Record, error) bool) {
		for seqs := range slices.Chunk(carried, 64) {
			if !yield(c.from.fetch(seqs...)) {
				return
			}
		}
	})
}

func (c *copier) putOrigin(last Head, fold []byte, carried iter.Seq2[[]Record, error]) (Checkpoint, error) {
	c.head, c.snapshot = last, last.Seq
	if last.Seq == 0 {
		return Checkpoint{}, nil
	}
	digest := newCheckpointDigest(last, fold)
	for records, err := range carried {
		if err != nil {
			return Checkpoint{}, err
		}
		err = c.to.update(func(tx *bolt.Tx) error {
			for i := range records {
				digest.add(&records[i])
				if err := putRecord(tx, tx.Bucket([]byte(carriedBucket)), &records[i], encodeCarried(&records[i])); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return Checkpoint{}, err
		}
	}
	checkpoint := digest.checkpoint()
	return checkpoint, c.to.update(func(tx *bolt.Tx) error {
		if err := tx.Bucket([]byte(checkpointBucket)).Put([]byte(foldKey), fold); err != nil {
			return err
		}
		return tx.Bucket([]byte(metaBucket)).Put([]byte(checkpointKey), checkpoint.encode())
	})
}

// put adds the records that follow the copy's head.
func (c *copier) put(records []Record) error {
	return c.to.update(func(tx *bolt.Tx) (err error) {
		c.head, err = putRecords(tx, c.head, records)
		return err
	})
}

// extend copies the records and the sound snapshots up to a sequence.
func (c *copier) extend(ctx context.Context, to events.Seq) error {
	err := c.from.walk(c.head.Seq+1, to, func(records []Record) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return c.put(records)
	})
	if err != nil {
		return err
	}
	return c.from.scan(ctx, snapshotBucket, seqKey(c.snapshot+1), func(entries []entry) error {
		return c.to.update(func(tx *bolt.Tx) error {
			for _, e := range entries {
				if p := decodeSnapshot(e); p.Projector != 0 && p.Seq <= to {
					if err := tx.Bucket([]byte(snapshotBucket)).Put(e.Key, e.Value); err != nil {
						return err
					}
					c.snapshot = p.Seq
				}
			}
			return nil
		})
	})
}

// finish copies the rest of the log, and all that belongs with its last record.
func (c *copier) finish(ctx context.Context) error {
	head, entries, err := c.from.readTail(cursorBucket, desiredBucket)
	if err != nil {
		return err
	}
	if err := c.extend(ctx, head.Seq); err != nil {
		return err
	}
	if c.head.Hash != head.Hash {
		return ErrReplaced
	}
	return c.to.update(func(tx *bolt.Tx) error {
		for _, e := range entries {
			// The copy already has the last record, and its own format, head and
			// checkpoint.
			key := string(e.Key)
			ownMeta := e.Bucket == metaBucket && key != clusterKey && key != desiredKey && key != archiveKey
			if e.Bucket == "" || ownMeta {
				continue
			}
			if err := tx.Bucket([]byte(e.Bucket)).Put(e.Key, e.Value); err != nil {
				return err
			}
		}
		return nil
	})
}

// estimateCopySize estimates the size of a copy that starts at a sequence.
func (r *Reader) estimateCopySize(ctx context.Context, from events.Seq, carried []events.Seq) (int64, error) {
	var size int64
	add := func(entries []entry) error {
		for _, e := range entries {
			size += int64(elementSize + len(e.Key) + len(e.Value))
		}
		return nil
	}
	for bucket, start := range map[string][]byte{logBucket: seqKey(from), snapshotBucket: seqKey(from), desiredBucket: nil, checkpointBucket: nil} {
		if err := r.scan(ctx, bucket, start, add); err != nil {
			return 0, err
		}
	}
	for seqs := range slices.Chunk(carried, 64) {
		records, err := r.fetch(seqs...)
		if err != nil {
			return 0, err
		}
		for i := range records {
			size += int64(len(records[i].JSON))
		}
	}
	// Pages are not quite full, and the indexes and bbolt's own pages come on top.
	return size + size/4 + 40<<10, nil
}
