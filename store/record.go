package store

import (
	"errors"
	"slices"

	"github.com/edgesync/edgesync/events"
)

// Record is an event as the log holds it.
type Record struct {
	events.Event
	Hash Hash
	// JSON is the text that was hashed.
	JSON []byte
}

func (r *Record) head() Head { return Head{Seq: r.Seq, Time: r.Time, Hash: r.Hash} }

// Follows gives a [DamageError] unless the record is the next after a head, by
// its sequence and its hash.
func (r *Record) Follows(head Head) error {
	switch {
	case r.Seq != head.Seq+1:
		return badRecord(head.Seq+1, "is missing: %d is in its place", r.Seq)
	case head.Hash.next(r.JSON) != r.Hash:
		return badRecord(r.Seq, "does not match its hash")
	}
	return nil
}

func decodeRecord(e entry) (record Record, err error) {
	seq := keySeq(e.Key)
	if len(e.Value) < len(record.Hash) {
		return Record{}, badRecord(seq, "is cut short")
	}
	if record.JSON, err = storedJSON(e.Value[copy(record.Hash[:], e.Value):]); err != nil {
		return Record{}, badRecord(seq, "is unreadable: %v", err)
	}
	if record.Event, err = events.Decode(record.JSON); err != nil {
		return Record{}, badRecord(seq, "is unreadable: %v", err)
	}
	if record.Seq != seq {
		return Record{}, badRecord(seq, "is out of place: it says that it is %d", record.Seq)
	}
	return record, nil
}

// encodeCarried returns a value of carriedBucket. It ends with a checksum of
// its own, since the previous record, whose hash would verify it, is gone.
func encodeCarried(record *Record) []byte {
	sum := record.Hash.next(record.JSON)
	return slices.Concat(record.Hash[:], record.JSON, sum[:])
}

func decodeCarried(e entry) (Record, error) {
	end := max(0, len(e.Value)-len(Hash{}))
	record, err := decodeRecord(entry{Key: e.Key, Value: e.Value[:end]})
	if err == nil && record.Hash.next(record.JSON) != Hash(e.Value[end:]) {
		return Record{}, badRecord(record.Seq, "does not match its hash")
	}
	return record, err
}

var errOtherKey = errors.New("another key is in the record's place")

func checkRecord(e entry, seq events.Seq, before Hash) (Record, error) {
	if len(e.Key) != 8 || keySeq(e.Key) != seq {
		return Record{}, errOtherKey
	}
	record, err := decodeRecord(e)
	if err == nil && before.next(record.JSON) != record.Hash {
		return Record{}, badRecord(seq, "does not match its hash")
	}
	return record, err
}
