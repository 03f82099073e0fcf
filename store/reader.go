package store

import (
	"fmt"
	"time"

	"github.com/edgesync/edgesync/events"
)

// Reader reads a store. It is safe for concurrent use, and holds nothing open
// between calls.
type Reader struct {
	path   string
	source source
	// nameless keeps a path that means nothing to the user out of errors.
	nameless bool
}

func (r *Reader) wrap(err error) error {
	if err == nil || r.nameless {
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

// Record is an event as the log holds it.
type Record struct {
	events.Event
	Hash Hash
	// JSON is the text that was hashed.
	JSON []byte
}

func (r *Record) head() Head { return Head{Seq: r.Seq, Time: r.Time, Hash: r.Hash} }

func decodeRecord(e entry) (record Record, err error) {
	seq := keySeq(e.Key)
	if len(e.Value) < len(record.Hash) {
		return Record{}, badRecord(seq, "is cut short")
	}
	record.JSON = e.Value[copy(record.Hash[:], e.Value):]
	if record.Event, err = events.Decode(record.JSON); err != nil {
		return Record{}, badRecord(seq, "is unreadable: %v", err)
	}
	if record.Seq != seq {
		return Record{}, badRecord(seq, "is out of place: it says that it is %d", record.Seq)
	}
	return record, nil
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
