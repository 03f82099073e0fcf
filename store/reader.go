package store

import (
	"fmt"
	"iter"
	"time"

	"github.com/edgesync/edgesync/events"
)

// Reader reads a store. It is safe for concurrent use, and holds nothing open
// between calls.
type Reader struct {
	path  string
	query func(query) ([]entry, error)
}

func (r *Reader) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("store %s: %w", r.path, err)
}

// Head describes the log up to one record. It is zero for an empty log.
type Head struct {
	Seq  events.Seq
	Time time.Time
	Hash Hash
}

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
	return Head{Seq: record.Seq, Time: record.Time, Hash: record.Hash}, err
}

// Record is an event as the log holds it.
type Record struct {
	events.Event
	Hash Hash
	// JSON is the text that was hashed.
	JSON []byte
}

func decodeRecord(e entry) (record Record, err error) {
	seq := keySeq(e.Key)
	if len(e.Value) < len(record.Hash) {
		return Record{}, damaged("record %d is cut short", seq)
	}
	record.JSON = e.Value[copy(record.Hash[:], e.Value):]
	if record.Event, err = events.Decode(record.JSON); err != nil {
		return Record{}, damaged("record %d: %v", seq, err)
	}
	if record.Seq != seq {
		return Record{}, damaged("record %d is filed as %d", record.Seq, seq)
	}
	return record, nil
}

// Records yields the records from one sequence to another, both included,
// which must exist. It checks each against the hash of the one before, and
// ends after the first error.
func (r *Reader) Records(from, to events.Seq) iter.Seq2[Record, error] {
	return func(yield func(Record, error) bool) {
		if err := r.walk(max(from, 1), to, func(record Record) bool { return yield(record, nil) }); err != nil {
			yield(Record{}, r.wrap(err))
		}
	}
}

func (r *Reader) walk(next, to events.Seq, visit func(Record) bool) error {
	if next > to {
		return nil
	}
	last, err := r.hashAt(next - 1)
	if err != nil {
		return err
	}
	for next <= to {
		entries, err := r.query(query{Bucket: logBucket, From: seqKey(next), Limit: int(min(batchEntries, to-next+1))})
		if err != nil {
			return err
		}
		if len(entries) == 0 {
			return r.missing(next)
		}
		for _, e := range entries {
			if keySeq(e.Key) != next {
				return r.missing(next)
			}
			record, err := decodeRecord(e)
			if err != nil {
				return err
			}
			if last = last.next(record.JSON); last != record.Hash {
				return damaged("record %d does not match its hash", next)
			}
			if !visit(record) {
				return nil
			}
			next++
		}
	}
	return nil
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
	return hash, damaged("record %d is missing", seq)
}

// get returns the value of a key, or nil.
func (r *Reader) get(bucket string, key []byte) ([]byte, error) {
	entries, err := r.query(query{Bucket: bucket, Keys: [][]byte{key}})
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	return entries[0].Value, nil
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
	return damaged("record %d is missing", seq)
}

// Record returns one record, which must exist. Of those before [Reader.First],
// it has only the ones that a pool's versions from there on build on.
func (r *Reader) Record(seq events.Seq) (Record, error) {
	records, err := r.fetch(seq)
	if err != nil {
		return Record{}, r.wrap(err)
	}
	return records[0], nil
}

// fetch returns the records with the given sequences.
func (r *Reader) fetch(seqs ...events.Seq) ([]Record, error) {
	found := make(map[events.Seq]entry, len(seqs))
	for _, bucket := range []string{logBucket, carriedBucket} {
		q := query{Bucket: bucket}
		for _, seq := range seqs {
			if _, ok := found[seq]; !ok {
				q.Keys = append(q.Keys, seqKey(seq))
			}
		}
		if len(q.Keys) == 0 {
			break
		}
		entries, err := r.query(q)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			found[keySeq(e.Key)] = e
		}
	}
	records := make([]Record, len(seqs))
	for i, seq := range seqs {
		e, ok := found[seq]
		if !ok {
			return nil, r.missing(seq)
		}
		var err error
		if records[i], err = decodeRecord(e); err != nil {
			return nil, err
		}
	}
	return records, nil
}
