package store

import (
	"bytes"
	"context"
	"hash/maphash"

	"github.com/edgesync/edgesync/events"
)

// indexSum is a checksum of a set of entries, in any order. Its seed is random,
// so nobody can choose two sets that have the same sum.
type indexSum struct {
	count int
	sum   uint64
}

var indexSumSeed = maphash.MakeSeed()

func (t *indexSum) add(e entry) {
	t.count++
	t.sum += maphash.Comparable(indexSumSeed, [2]uint64{maphash.Bytes(indexSumSeed, e.Key), maphash.Bytes(indexSumSeed, e.Value)})
}

func (v *verifier) expect(bucket string, e entry) {
	v.sums[bucket].add(e)
	if v.due != nil {
		v.due[bucket] = append(v.due[bucket], e)
	}
}

// lookUp names the first record whose entry, among those that are due, is not
// in its index.
func (v *verifier) lookUp() error {
	for _, bucket := range indexBuckets {
		due := v.due[bucket]
		delete(v.due, bucket)
		if len(due) == 0 {
			continue
		}
		q := query{Bucket: bucket}
		for _, e := range due {
			q.Keys = append(q.Keys, e.Key)
		}
		found, err := v.log.query(q)
		if err != nil {
			return err
		}
		for i, want := range due {
			if i >= len(found) || !bytes.Equal(found[i].Key, want.Key) || !bytes.Equal(found[i].Value, want.Value) {
				v.lacking = true
				return badRecord(keySeq(want.Key), "is missing or wrong in the index %s", bucket)
			}
		}
	}
	return nil
}

// checkIndexes compares each index with what the records call for. Entries of
// records that have been appended since the start do not count.
func (v *verifier) checkIndexes(ctx context.Context) error {
	for _, bucket := range indexBuckets {
		var found indexSum
		var newest events.Seq
		err := v.log.scan(ctx, bucket, nil, func(entries []entry) error {
			for _, e := range entries {
				newest = max(newest, keySeq(e.Key))
				if keySeq(e.Key) <= v.head.Seq {
					found.add(e)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		head, err := v.log.readHead()
		if err != nil {
			return err
		}
		if found != *v.sums[bucket] || newest > head.Seq {
			return damaged("the index %s has entries that no record calls for", bucket)
		}
	}
	return nil
}
