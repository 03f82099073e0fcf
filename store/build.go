package store

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/migrations"
)

// Origin is all that a compacted log keeps in place of its start. It is zero
// for a log that is whole.
type Origin struct {
	// Last is the last record that was removed, and Fold the fold up to it.
	Last Head
	Fold []byte
	// Carried are the records up to Last that are still readable, in order.
	Carried []Record
}

// Origin returns what comes before [Reader.First].
func (r *Reader) Origin(ctx context.Context) (Origin, error) {
	checkpoint, fold, err := r.Checkpoint()
	if err != nil {
		return Origin{}, err
	}
	origin := Origin{Last: checkpoint.Head, Fold: fold}
	verified, err := r.verifyCheckpoint(ctx, func(record *Record) error {
		origin.Carried = append(origin.Carried, *record)
		return nil
	})
	if err == nil && verified.Digest != checkpoint.Digest {
		err = checkpoint.removed(checkpoint.Seq + 1) // by a compaction between the two reads
	}
	return origin, r.wrap(err)
}

// Builder makes a store from records that keep their times and hashes. It does
// not sync the file, so use [Restore] to make that a daemon's store.
type Builder struct {
	copier
	checkpoint Checkpoint
}

// NewBuilder starts a store in dir, which must exist and hold none.
func NewBuilder(dir string, origin Origin) (*Builder, error) {
	db, err := newFile(dir, scratchPattern, func(db *bolt.DB) error {
		db.NoSync, db.NoGrowSync = true, true
		return migrations.Apply(db, nil)
	})
	if err != nil {
		return nil, err
	}
	b := &Builder{copier: copier{to: db}}
	b.checkpoint, err = b.putOrigin(origin.Last, origin.Fold, func(yield func([]Record, error) bool) { yield(origin.Carried, nil) })
	if err != nil {
		b.Discard()
		return nil, err
	}
	return b, nil
}

// Add appends records. Unless each follows the one before, it adds none and
// gives a [DamageError].
func (b *Builder) Add(records []Record) error {
	head := b.head
	for i := range records {
		record := &records[i]
		if err := record.Follows(head); err != nil {
			return err
		}
		tellsOfOrigin := record.Type == events.LogCompacted && record.Checkpoint.Seq == b.checkpoint.Seq
		if tellsOfOrigin && record.Checkpoint.Digest != b.checkpoint.Digest.String() {
			return badRecord(record.Seq, "tells of another checkpoint than the one at %d", b.checkpoint.Seq)
		}
		head = record.head()
	}
	return b.put(records)
}

// Finish ties the store to a cluster, unless that is zero, and returns a Reader
// of it.
func (b *Builder) Finish(cluster Cluster) (*Reader, error) {
	defer b.Discard()
	err := b.to.update(func(tx *bolt.Tx) error {
		text, err := json.Marshal(cluster)
		if err != nil || cluster == (Cluster{}) {
			return err
		}
		return tx.Bucket([]byte(metaBucket)).Put([]byte(clusterKey), text)
	})
	if err := errors.Join(err, b.to.Close()); err != nil {
		return nil, err
	}
	scratch := b.to.file.Name()
	b.to = nil
	path := filepath.Join(filepath.Dir(scratch), fileName)
	if err := errors.Join(os.Link(scratch, path), os.Remove(scratch)); err != nil {
		return nil, err
	}
	r, err := OpenReader(path)
	if err != nil {
		return nil, err
	}
	r.omitPath = true
	return r, nil
}

// Discard removes a store that was not finished, and otherwise does nothing.
func (b *Builder) Discard() {
	if b.to != nil {
		_ = b.to.Close()
		_ = os.Remove(b.to.file.Name())
		b.to = nil
	}
}
