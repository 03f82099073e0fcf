package store

import (
	"encoding/json"

	bolt "go.etcd.io/bbolt"

	"github.com/edgesync/edgesync/events"
)

// ArchiveMark says how much of the log is in an archive. While a store has one,
// compaction removes no later record. [Restore] drops it.
type ArchiveMark struct {
	// Series is where in the archive the log goes. It is empty if there is no mark.
	Series string `json:"series"`
	// Segment is the number of the last segment there, and Seq its last record.
	Segment uint64     `json:"segment"`
	Seq     events.Seq `json:"seq"`
}

// SetArchiveMark stores a mark, or removes it if it is zero.
func (s *Store) SetArchiveMark(mark ArchiveMark) error {
	return s.update(func(tx *bolt.Tx) error {
		meta := tx.Bucket([]byte(metaBucket))
		if mark.Series == "" {
			return meta.Delete([]byte(archiveKey))
		}
		text, err := json.Marshal(mark)
		if err != nil {
			return err
		}
		return meta.Put([]byte(archiveKey), text)
	})
}

// ArchiveMark returns the mark that was last stored.
func (r *Reader) ArchiveMark() (ArchiveMark, error) {
	mark, err := r.archiveMark()
	return mark, r.wrap(err)
}

func (r *Reader) archiveMark() (mark ArchiveMark, err error) {
	text, err := r.get(metaBucket, []byte(archiveKey))
	if err != nil || text == nil {
		return mark, err
	}
	if err := json.Unmarshal(text, &mark); err != nil {
		return ArchiveMark{}, damaged("the note of what is archived is unreadable: %v", err)
	}
	return mark, nil
}

// Keep returns the oldest record that must stay when compaction is to remove
// those before a sequence.
func (m ArchiveMark) Keep(before events.Seq) events.Seq {
	if m.Series == "" {
		return before
	}
	return min(before, m.Seq+1)
}
