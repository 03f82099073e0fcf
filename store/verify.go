package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/edgesync/edgesync/events"
)

// Verify checks the file's pages, the checkpoint, the chain, the indexes and
// each pool document, and returns the head up to which it did. It hands visit
// each kept record that has passed, in order, and ends at its first error.
//
// Damage gives a [DamageError], which names the first bad record if there is
// one. A compaction that runs meanwhile can make it fail too.
func (r *Reader) Verify(ctx context.Context, visit func(*Record) error) (Head, error) {
	pagesErr := r.source.checkPages(ctx)
	if pagesErr != nil && !errors.Is(pagesErr, ErrDamaged) {
		return Head{}, r.wrap(pagesErr)
	}
	v := newVerifier(r)
	err := v.run(ctx, visit)
	if errors.Is(err, ErrDamaged) {
		// The sums cannot tell which record lacks its index entry, and it may be
		// an earlier one. Run again, and look up each entry.
		exact := newVerifier(r)
		exact.due = map[string][]entry{}
		if found := exact.run(ctx, func(*Record) error { return nil }); errors.Is(found, ErrDamaged) && exact.lacking {
			v, err = exact, found
		}
	}
	damage, isDamage := errors.AsType[*DamageError](err)
	namesRecord := isDamage && damage.Seq != 0
	if pagesErr != nil && !namesRecord {
		err = pagesErr
	}
	return v.head, r.wrap(err)
}

// verifier holds one batch of the log and one document a pool.
type verifier struct {
	log       *Reader
	head      Head
	documents map[string]*lastDocument
	// sums has, for each index, the sum of the entries that the records
	// require.
	sums map[string]*indexSum
	// due, if it is not nil, has the entries that are yet to be looked up one
	// by one.
	due map[string][]entry
	// lacking says that one of them was not found.
	lacking bool
}

type lastDocument struct {
	seq events.Seq
	events.Expansion
}

var indexBuckets = []string{poolBucket, rulingBucket, clockBucket}

func newVerifier(log *Reader) *verifier {
	v := &verifier{log: log, documents: map[string]*lastDocument{}, sums: map[string]*indexSum{}}
	for _, bucket := range indexBuckets {
		v.sums[bucket] = new(indexSum)
	}
	return v
}

func (v *verifier) run(ctx context.Context, visit func(*Record) error) error {
	checkpoint, err := v.log.verifyCheckpoint(ctx, v.checkVersion)
	if err != nil {
		return err
	}
	if err := v.checkStart(checkpoint); err != nil {
		return err
	}
	// Take the end of the log from headKey. Reading the last record now could
	// report it as damaged ahead of an earlier one.
	tail, err := v.log.get(metaBucket, []byte(headKey))
	if err != nil {
		return err
	}
	marked, err := decodeHead(tail)
	if err != nil {
		return err
	}

	v.head = checkpoint.Head
	err = v.log.walk(checkpoint.Seq+1, marked.Seq, func(records []Record) error {
		err := v.checkBatch(records, visit)
		// A missing index entry belongs to an earlier record than err does.
		if earlier := v.lookUp(); earlier != nil {
			return earlier
		}
		return errors.Join(err, ctx.Err())
	})
	if err != nil {
		return err
	}
	if v.head.Hash != marked.Hash {
		return badRecord(marked.Seq, "is not the one that was last appended")
	}
	if _, _, err := v.log.readTail(); err != nil {
		return err
	}
	return v.checkIndexes(ctx)
}

// checkStart looks for records before the checkpoint, which the walk would not
// reach. A reader could mistake one for a carried or a removed record.
func (v *verifier) checkStart(checkpoint Checkpoint) error {
	entries, err := v.log.query(query{Bucket: logBucket, Limit: 1})
	if errors.Is(err, ErrDamaged) {
		return nil // the walk names the record
	}
	if err == nil && len(entries) > 0 && bytes.Compare(entries[0].Key, seqKey(checkpoint.Seq+1)) < 0 {
		return badRecord(keySeq(entries[0].Key), "is in the log, but the chain starts at %d", checkpoint.Seq+1)
	}
	return err
}

// checkBatch visits some records while it checks the next, since hashing a large
// pool's versions takes as long as folding the log.
func (v *verifier) checkBatch(records []Record, visit func(*Record) error) error {
	const stride = 64
	var fault error
	var checking sync.WaitGroup
	defer checking.Wait()
	passed := make(chan []Record, len(records)/stride+1)
	before := v.head.Time
	checking.Go(func() {
		defer close(passed)
		for some := range slices.Chunk(records, stride) {
			for i := range some {
				if some[i].Time.Before(before) {
					v.expect(clockBucket, entry{Key: seqKey(some[i].Seq)})
				}
				before = some[i].Time
				fault = v.checkVersion(&some[i])
				if fault != nil {
					passed <- some[:i]
					return
				}
			}
			passed <- some
		}
	})
	for some := range passed {
		for i := range some {
			if err := visit(&some[i]); err != nil {
				return err
			}
			v.head = some[i].head()
		}
	}
	return fault
}

func (v *verifier) checkVersion(record *Record) error {
	if e, indexed := indexEntryOf(&record.Event); indexed {
		v.expect(e.Bucket, e)
	}
	doc := record.Document()
	if doc == nil {
		return nil
	}
	last := v.documents[record.Pool]
	if last == nil {
		last = new(lastDocument)
		v.documents[record.Pool] = last
	}
	if doc.Base != 0 && doc.Base != last.seq {
		return badRecord(record.Seq, "builds on record %d, which is not the last document of pool %q", doc.Base, record.Pool)
	}
	if err := last.Next(doc); err != nil {
		return badRecord(record.Seq, "has a broken version of pool %q: %v", record.Pool, err)
	}
	last.seq = record.Seq
	return nil
}

// verifyCheckpoint visits the carried records, and checks that they and the
// fold are what compaction stored.
func (r *Reader) verifyCheckpoint(ctx context.Context, visit func(*Record) error) (Checkpoint, error) {
	c, fold, err := r.readCheckpoint()
	if err != nil {
		return c, err
	}
	digest := newCheckpointDigest(c.Head, fold)
	err = r.scan(ctx, carriedBucket, nil, func(entries []entry) error {
		for _, e := range entries {
			record, err := decodeCarried(e)
			if err != nil {
				return damaged("the checkpoint at %d carries a bad record: %v", c.Seq, err)
			}
			if record.Seq > c.Seq {
				return badRecord(record.Seq, "is carried, but is not before the checkpoint")
			}
			digest.add(&record)
			if err := visit(&record); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil && c.Seq > 0 && digest.checkpoint().Digest != c.Digest {
		err = damaged("the records that the checkpoint at %d carries do not match its digest", c.Seq)
	}
	return c, err
}

// Holds checks that the log still has the record that a head described, by its
// sequence and hash. It gives [ErrReplaced] if not, and [ErrCompacted] if that
// can no longer be told. Only [Reader.Verify] shows that the records before it
// lead to that hash.
func (r *Reader) Holds(head Head) error { return r.wrap(r.holds(head)) }

func (r *Reader) holds(want Head) error {
	if want.Seq == 0 {
		return nil
	}
	head, err := r.readHead()
	if err != nil {
		return err
	}
	if head.Seq < want.Seq {
		return fmt.Errorf("%w: it ends at %d, before record %d", ErrReplaced, head.Seq, want.Seq)
	}
	hash, err := r.hashAt(want.Seq)
	if errors.Is(err, ErrCompacted) {
		return r.missing(want.Seq)
	} else if err == nil && hash != want.Hash {
		return fmt.Errorf("%w: record %d has hash %s, not %s", ErrReplaced, want.Seq, hash, want.Hash)
	}
	return err
}
