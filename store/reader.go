package store

import (
	"fmt"
	"slices"
	"time"

	"github.com/edgesync/edgesync/events"
)

// Reader reads a store. It is safe for concurrent use, and keeps nothing open
// between calls.
type Reader struct {
	path   string
	source source
	// omitPath leaves the path out of errors. It is set for a scratch file,
	// whose name means nothing to the user.
	omitPath bool
}

// Path returns the path of the store file.
func (r *Reader) Path() string { return r.path }

func (r *Reader) wrap(err error) error {
	if err == nil || r.omitPath {
		return err
	}
	return fmt.Errorf("store %s: %w", r.path, err)
}

// Head describes the log up to one record. It is zero for an empty log.
type Head struct {
	Seq  events.Seq `json:"seq"`
	Time time.Time  `json:"time,omitzero"`
	Hash Hash       `json:"hash"`
}

// String returns SEQ:HASH.
func (h Head) String() string { return fmt.Sprintf("%d:%s", h.Seq, h.Hash) }

// Head returns the end of the log.
func (r *Reader) Head() (Head, error) {
	head, err := r.readHead()
	return head, r.wrap(err)
}

func (r *Reader) readHead() (Head, error) {
	return r.readEnd(query{Bucket: logBucket, Reverse: true, Limit: 1})
}

func (r *Reader) readEnd(q query) (Head, error) {
	entries, err := r.query(q)
	if err != nil || len(entries) == 0 {
		return Head{}, err
	}
	record, err := decodeRecord(entries[0])
	return record.head(), err
}

// readTail returns the head, with the entries of metaBucket and of the named
// buckets from the same commit. It checks the head against headKey.
func (r *Reader) readTail(buckets ...string) (head Head, entries []entry, err error) {
	entries, err = r.query(query{Bucket: logBucket, Reverse: true, Limit: 1, Also: append(buckets, metaBucket)})
	if err != nil {
		return head, nil, err
	}
	if len(entries) > 0 && entries[0].Bucket == "" {
		record, err := decodeRecord(entries[0])
		if err != nil {
			return head, nil, err
		}
		head = record.head()
	}
	switch marked, err := decodeHead(pick(entries, metaBucket, headKey)); {
	case err != nil:
		return head, nil, err
	case head.Seq < marked.Seq:
		return head, nil, badRecord(head.Seq+1, "is missing: the log was last appended to at %d", marked.Seq)
	case head.Seq > marked.Seq:
		return head, nil, badRecord(marked.Seq+1, "was never appended")
	case head.Hash != marked.Hash:
		return head, nil, badRecord(head.Seq, "is not the one that was last appended")
	}
	return head, entries, nil
}

// decodeHead reads the value of headKey, which has no time.
func decodeHead(value []byte) (Head, error) {
	switch len(value) {
	case 0:
		return Head{}, nil
	case 8 + len(Hash{}):
		return Head{Seq: keySeq(value[:8]), Hash: Hash(value[8:])}, nil
	}
	return Head{}, damaged("the note of the log's end is unreadable")
}

// hashAt returns the hash that the record after seq follows.
func (r *Reader) hashAt(seq events.Seq) (hash Hash, err error) {
	value, err := r.get(logBucket, seqKey(seq))
	if err != nil || value != nil {
		copy(hash[:], value)
		return hash, err
	}
	c, err := r.checkpoint()
	switch {
	case err != nil || seq == c.Seq:
		return c.Hash, err
	case seq < c.Seq:
		return hash, c.removed(seq + 1)
	}
	return hash, badRecord(seq, "is missing")
}

// missing explains why the log lacks a record.
func (r *Reader) missing(seq events.Seq) error {
	c, err := r.checkpoint()
	if err != nil {
		return err
	}
	if seq <= c.Seq {
		return c.removed(seq)
	}
	return badRecord(seq, "is missing")
}

// Record returns one record, which must exist. Of those before [Reader.First],
// it has only the ones that a pool's versions from there on build on, and
// those that the [Cut] named.
func (r *Reader) Record(seq events.Seq) (Record, error) {
	records, err := r.fetch(seq)
	if err != nil {
		return Record{}, r.wrap(err)
	}
	return records[0], nil
}

// fetch returns the records with the given sequences, each checked against its
// hash.
func (r *Reader) fetch(seqs ...events.Seq) ([]Record, error) {
	if len(seqs) == 0 {
		return nil, nil
	}
	var wanted []events.Seq
	for _, seq := range seqs {
		wanted = append(wanted, seq-1, seq)
	}
	// The first record's hash builds on the checkpoint's, so read both from the
	// same commit.
	logged, meta, err := r.entriesAt(logBucket, wanted, metaBucket)
	if err != nil {
		return nil, err
	}
	c, err := decodeCheckpoint(pick(meta, metaBucket, checkpointKey))
	if err != nil {
		return nil, err
	}
	carried, _, err := r.entriesAt(carriedBucket, slices.DeleteFunc(slices.Clone(seqs), func(seq events.Seq) bool { return seq > c.Seq }))
	if err != nil {
		return nil, err
	}

	records := make([]Record, len(seqs))
	for i, seq := range seqs {
		before := c.Hash
		copy(before[:], logged[seq-1].Value)
		switch {
		case carried[seq].Key != nil:
			records[i], err = decodeCarried(carried[seq])
		case seq <= c.Seq || logged[seq].Key == nil:
			err = r.missing(seq)
		case seq-1 > c.Seq && logged[seq-1].Key == nil:
			err = badRecord(seq-1, "is missing")
		default:
			records[i], err = checkRecord(logged[seq], seq, before)
		}
		if err != nil {
			return nil, err
		}
	}
	return records, nil
}

// entriesAt returns those of the sequences that a bucket has, and the entries of
// other buckets from the same commit.
func (r *Reader) entriesAt(bucket string, seqs []events.Seq, also ...string) (found map[events.Seq]entry, others []entry, err error) {
	if len(seqs) == 0 {
		return nil, nil, nil
	}
	q := query{Bucket: bucket, Also: also}
	for _, seq := range slices.Compact(slices.Sorted(slices.Values(seqs))) {
		q.Keys = append(q.Keys, seqKey(seq))
	}
	entries, err := r.query(q)
	found = make(map[events.Seq]entry, len(entries))
	for _, e := range entries {
		if e.Bucket == "" {
			found[keySeq(e.Key)] = e
		} else {
			others = append(others, e)
		}
	}
	return found, others, err
}
