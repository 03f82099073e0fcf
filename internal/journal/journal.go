// Package journal is the fold of a log. A [Journal] keeps that of a running
// daemon: it follows the store, guards the fold with a lock, tells subscribers
// what has changed, stores what has been derived, and compacts what has grown old.
// The package's functions fold any log to a past moment, and check what was stored.
package journal

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/internal/system/wait"
	"github.com/edgesync/edgesync/store"
)

// Journal is a store and its fold. It is safe for concurrent use.
type Journal struct {
	*store.Store

	mu          sync.Mutex
	state       *projector.State
	head        store.Head
	subscribers []func([]events.Event, projector.Changes)
	// unsaved has the pools whose stored desired state may be behind.
	unsaved map[string]bool
	// sinceSnapshot is how many bytes the log has grown by since the last
	// snapshot, which took snapshotSize.
	sinceSnapshot, snapshotSize int
	// logged is the last head that LogHead has told of.
	logged events.Seq
	// opened is the head that Open found.
	opened events.Seq

	// saving orders the calls of Save, and guards saved.
	saving sync.Mutex
	// saved is the sequence that this process last stored desired pools at.
	saved events.Seq
	dirty chan struct{}
	// savedBytes is the size of the pools that were last stored.
	savedBytes atomic.Int64
}

// Open folds the store's log from its last snapshot, and follows it from then
// on. Snapshots that another projector made are replaced on the way.
func Open(s *store.Store) (*Journal, error) {
	j := &Journal{Store: s, unsaved: map[string]bool{}, dirty: make(chan struct{}, 1)}
	if err := j.restore(); err != nil {
		return nil, err
	}
	opening := true
	err := s.Follow(j.state.Seq(), func(records []store.Record) {
		j.apply(records)
		if opening {
			_ = j.saveSnapshot() // Save tries again, and reports
		}
	})
	opening = false
	if err != nil {
		return nil, err
	}
	if j.head, err = s.Head(); err != nil {
		return nil, err
	}
	j.logged = j.head.Seq
	j.opened = j.head.Seq

	// Whatever is stored may be from before a crash, or from another projector.
	stored, err := s.Desired()
	if err != nil {
		return nil, err
	}
	for name := range stored.Pools {
		j.unsaved[name] = true
	}
	for _, name := range j.state.Pools() {
		j.unsaved[name] = true
	}
	j.state.TakeChanges()
	j.markDirty()
	return j, nil
}

// restore starts the fold from the last usable snapshot, and removes those
// after it.
func (j *Journal) restore() error {
	head, err := j.Head()
	if err != nil {
		return err
	}
	var unusable []store.Projection
	for snapshot, err := range j.Snapshots(1, math.MaxUint64) {
		if err != nil {
			return err
		}
		if state := Restore(snapshot); state != nil && snapshot.Seq <= head.Seq {
			j.state = state
			j.snapshotSize = len(snapshot.Data)
			break
		}
		unusable = append(unusable, store.Projection{Seq: snapshot.Seq})
	}
	if len(unusable) > 0 {
		// Where they cannot be removed, as on a full disk, they are only ignored.
		if err := j.PutSnapshots(unusable...); errors.Is(err, store.ErrDamaged) {
			return err
		}
	}
	if j.state == nil {
		j.state, err = Origin(j.Reader)
	}
	return err
}

// Subscribe has f told of each batch once it is folded, as part of its Append, and
// so one batch at a time. f may read the fold, but must neither block nor append.
func (j *Journal) Subscribe(f func([]events.Event, projector.Changes)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.subscribers = append(j.subscribers, f)
}

// Alive goes through what every event has to: the queue of appends, the file and
// the fold. It writes nothing, so a full disk passes. A compaction holds these
// only for its last few records.
func (j *Journal) Alive() error {
	if _, err := j.Append(nil); err != nil {
		return err
	}
	j.Read(func(*projector.State) {})
	_, err := j.Head()
	return err
}

func (j *Journal) apply(records []store.Record) {
	batch := make([]events.Event, len(records))
	j.mu.Lock()
	for i := range records {
		r := &records[i]
		batch[i] = r.Event
		j.state.Apply(&batch[i])
		j.head = store.Head{Seq: r.Seq, Time: r.Time, Hash: r.Hash}
		j.sinceSnapshot += len(r.Hash) + len(r.JSON)
		if r.Live != nil && r.Type != events.PoolRecorded { // it may change what is desired in ways that need no write
			j.unsaved[r.Pool] = true
		}
	}
	changes := j.state.TakeChanges()
	for _, name := range changes.Pools {
		j.unsaved[name] = true
	}
	subscribers := j.subscribers
	j.mu.Unlock()

	j.markDirty()
	for _, notify := range subscribers {
		notify(batch, changes)
	}
}

func (j *Journal) markDirty() { wait.Signal(j.dirty) }

// Read calls f with the fold of everything appended so far. f must not append,
// nor keep the state.
func (j *Journal) Read(f func(*projector.State)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	f(j.state)
}

// Ask is Read for a question with one answer.
func Ask[T any](j *Journal, question func(*projector.State) T) (answer T) {
	j.Read(func(s *projector.State) { answer = question(s) })
	return answer
}
