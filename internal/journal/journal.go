// Package journal keeps the fold of a running daemon's log: it follows the
// store, guards the fold with a lock, says what has changed, and stores what
// has been derived.
package journal

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/projector"
	"github.com/edgesync/edgesync/store"
)

// saveDelay keeps the storing of desired pools off the way from an event to its
// write, and folds a burst into one.
const saveDelay = 2 * time.Second

// Journal is a store and its fold. It is safe for concurrent use.
type Journal struct {
	*store.Store

	mu       sync.Mutex
	state    *projector.State
	onChange func([]events.Event, projector.Changes)
	// unsaved has the pools whose stored desired state may be behind.
	unsaved map[string]bool
	dirty   chan struct{}
}

// Open folds the store's log, and follows it from then on.
func Open(s *store.Store) (*Journal, error) {
	j := &Journal{Store: s, state: projector.New(), unsaved: map[string]bool{}, dirty: make(chan struct{}, 1)}
	if err := s.Follow(0, j.apply); err != nil {
		return nil, err
	}
	// Whatever is stored may be from before a crash, or from another projector.
	stored, err := s.Desired()
	if err != nil {
		return nil, err
	}
	for name := range stored {
		j.unsaved[name] = true
	}
	for _, name := range j.state.Pools() {
		j.unsaved[name] = true
	}
	j.state.TakeChanges()
	j.dirty <- struct{}{}
	return j, nil
}

// OnChange has f told of each batch once it is folded, as part of its Append. f
// must neither block nor append. It is set once, before anything is appended.
func (j *Journal) OnChange(f func([]events.Event, projector.Changes)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.onChange = f
}

func (j *Journal) apply(batch []events.Event) {
	j.mu.Lock()
	for i := range batch {
		j.state.Apply(&batch[i])
	}
	notify := j.onChange
	if notify == nil {
		j.mu.Unlock()
		return
	}
	changes := j.state.TakeChanges()
	for _, name := range changes.Pools {
		j.unsaved[name] = true
	}
	j.mu.Unlock()

	if len(changes.Pools) > 0 {
		select {
		case j.dirty <- struct{}{}:
		default:
		}
	}
	notify(batch, changes)
}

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

// Run stores desired pools soon after they change, until ctx ends.
func (j *Journal) Run(ctx context.Context, log zerolog.Logger) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-j.dirty:
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(saveDelay):
		}
		if err := j.Save(); errors.Is(err, store.ErrDamaged) {
			return err
		} else if err != nil {
			log.Warn().Err(err).Msg("cannot store desired pools")
		}
	}
}

// Save stores the desired pools that have changed. It must not run beside Run.
func (j *Journal) Save() error {
	j.mu.Lock()
	names := j.unsaved
	j.unsaved = map[string]bool{}
	j.mu.Unlock()
	if len(names) == 0 {
		return nil
	}

	err := j.saveDesired(names)
	if err != nil {
		j.mu.Lock()
		defer j.mu.Unlock()
		for name := range names {
			j.unsaved[name] = true
		}
	}
	return err
}

func (j *Journal) saveDesired(names map[string]bool) error {
	pools := make(map[string]store.Projection, len(names))
	for name := range names {
		j.mu.Lock()
		desired, seq := j.state.Desired(name), j.state.Seq()
		j.mu.Unlock()

		p := store.Projection{Seq: seq, Projector: projector.Version}
		if len(desired.Owners) > 0 {
			var err error
			if p.Data, err = json.Marshal(desired); err != nil {
				return err
			}
		}
		pools[name] = p
	}
	return j.PutDesired(pools)
}
