package store

import (
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
)

// Append stores events and their watch positions in one transaction, so a
// crash keeps both or neither. It gives the events their sequences and time,
// and returns the log's last sequence once they are durable and the follower
// has had them. What the events point to must not be modified afterwards.
func (s *Store) Append(cursors events.Cursors, batch ...events.Event) (events.Seq, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(batch) == 0 && len(cursors) == 0 {
		return s.head.Seq, nil
	}

	records, err := s.makeRecords(batch)
	if err != nil {
		return 0, s.wrap(err)
	}
	var head Head
	err = s.update(func(tx *bolt.Tx) (err error) {
		if last, _ := tx.Bucket([]byte(logBucket)).Cursor().Last(); keySeq(last) != s.head.Seq {
			return s.unexpectedEnd(keySeq(last))
		}
		if err := s.keepReserve(sizeOf(records)); err != nil {
			return err
		}
		for kind, version := range cursors {
			if err := tx.Bucket([]byte(cursorBucket)).Put([]byte(kind), []byte(version)); err != nil {
				return err
			}
		}
		for i := range records {
			if e, indexed := indexEntryOf(&records[i].Event); indexed {
				if err := s.db.unread.beforePut(e.Bucket, e.Key); err != nil {
					return err
				}
			}
		}
		head, err = putRecords(tx, s.head, records)
		return err
	})
	if err != nil {
		s.faults.note(err, records)
		return 0, err
	}
	s.appended(records)
	return head.Seq, nil
}

// unexpectedEnd explains a log that does not end where the last append did. The
// caller holds mu.
func (s *Store) unexpectedEnd(end events.Seq) error {
	if end > s.head.Seq && s.FailedAppends() > 0 {
		return ErrInDoubt
	}
	return damaged("the log ends at %d, but the last append ended at %d", end, s.head.Seq)
}

// makeRecords makes events the records that follow the head. The caller holds mu.
func (s *Store) makeRecords(batch []events.Event) ([]Record, error) {
	records := make([]Record, len(batch))
	faults := make([]error, len(batch))
	now := s.now().UTC()
	inParts(len(batch), func(from, to int) {
		for i := from; i < to; i++ {
			r := &records[i]
			r.Event = batch[i]
			r.Seq = s.head.Seq + events.Seq(i) + 1
			r.Time = now
			faults[i] = r.Validate()
			if faults[i] == nil {
				r.JSON, faults[i] = events.Encode(&r.Event)
			}
		}
	})
	last := s.head.Hash
	for i := range records {
		if faults[i] != nil {
			return nil, faults[i]
		}
		last = last.next(records[i].JSON)
		records[i].Hash = last
	}
	return records, nil
}

// appended moves the head past records that are durable. The caller holds mu.
func (s *Store) appended(records []Record) {
	if len(records) == 0 {
		return
	}
	s.head = records[len(records)-1].head()
	if s.follower != nil {
		s.follower(records)
	}
}

// putRecords adds the records that follow head to the log, and returns the new
// head.
func putRecords(tx *bolt.Tx, head Head, records []Record) (Head, error) {
	if len(records) == 0 {
		return head, nil
	}
	log := tx.Bucket([]byte(logBucket))
	for i := range records {
		record := &records[i]
		if record.Time.Before(head.Time) {
			if err := tx.Bucket([]byte(clockBucket)).Put(seqKey(record.Seq), []byte{}); err != nil {
				return head, err
			}
		}
		if err := putRecord(tx, log, record, encodeRecord(record)); err != nil {
			return head, err
		}
		head = record.head()
	}
	return head, tx.Bucket([]byte(metaBucket)).Put([]byte(headKey), slices.Concat(seqKey(head.Seq), head.Hash[:]))
}

func putRecord(tx *bolt.Tx, bucket *bolt.Bucket, record *Record, value []byte) error {
	if e, indexed := indexEntryOf(&record.Event); indexed {
		index := tx.Bucket([]byte(e.Bucket))
		index.FillPercent = 0.9 // keys go at the end of their pool's
		if err := index.Put(e.Key, e.Value); err != nil {
			return err
		}
	}
	bucket.FillPercent = 1 // keys only ever go at the end
	return bucket.Put(seqKey(record.Seq), value)
}

// Follow hands f every record after seq, in order and exactly once: at first
// those that the log holds, then each batch as part of its Append. So a caller
// of Append can rely on f having seen its events. f must not append, and a
// store has one follower at most.
func (s *Store) Follow(after events.Seq, f func([]Record)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.walk(after+1, s.head.Seq, func(records []Record) error {
		f(records)
		return nil
	})
	if err == nil {
		s.follower = f
	}
	return s.wrap(err)
}
