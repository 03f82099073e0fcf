package store

import (
	"slices"
	"time"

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

	batch = slices.Clone(batch)
	head := s.head
	now := time.Now().UTC()
	err := s.update(func(tx *bolt.Tx) error {
		log := tx.Bucket([]byte(logBucket))
		log.FillPercent = 1 // keys only ever go at the end
		if last, _ := log.Cursor().Last(); keySeq(last) != head.Seq {
			// A commit can fail at its last fsync and show all the same. The
			// follower has then missed it, and only a restart is safe.
			return damaged("the log ends at %d, but the last append ended at %d", keySeq(last), head.Seq)
		}
		for i := range batch {
			batch[i].Seq, batch[i].Time = head.Seq+1, now
			if err := put(tx, log, &batch[i], &head); err != nil {
				return err
			}
		}
		for kind, version := range cursors {
			if err := tx.Bucket([]byte(cursorBucket)).Put([]byte(kind), []byte(version)); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	s.head = head
	if s.follower != nil && len(batch) > 0 {
		s.follower(batch)
	}
	return head.Seq, nil
}

// put writes one record after head, with its index entries, and advances head.
func put(tx *bolt.Tx, log *bolt.Bucket, e *events.Event, head *Head) error {
	if err := e.Validate(); err != nil {
		return err
	}
	text, err := events.Encode(e)
	if err != nil {
		return err
	}
	if e.Time.Before(head.Time) {
		if err := tx.Bucket([]byte(clockBucket)).Put(seqKey(e.Seq), []byte{}); err != nil {
			return err
		}
	}
	if kind, indexed := indexEntry(e); indexed {
		if err := tx.Bucket([]byte(poolBucket)).Put(poolKey(e.Pool, e.Seq), []byte{byte(kind)}); err != nil {
			return err
		}
	}
	*head = Head{Seq: e.Seq, Time: e.Time, Hash: head.Hash.next(text)}
	return log.Put(seqKey(e.Seq), slices.Concat(head.Hash[:], text))
}

func indexEntry(e *events.Event) (kind versionKind, indexed bool) {
	if e.Live != nil {
		kind |= liveVersion
	}
	switch doc := e.Document(); {
	case doc == nil:
		kind |= noDocument
	case doc.Base == 0:
		kind |= wholeVersion
	}
	return kind, e.Live != nil || e.Intent != nil
}

// Follow hands f every event after seq, in order and exactly once: at first
// those that the log holds, then each batch as part of its Append. So a caller
// of Append can rely on f having seen its events. f must not append, and a
// store has one follower at most.
func (s *Store) Follow(after events.Seq, f func([]events.Event)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	for record, err := range s.Records(after+1, s.head.Seq) {
		if err != nil {
			return err
		}
		f([]events.Event{record.Event})
	}
	s.follower = f
	return nil
}
