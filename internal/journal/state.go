// Package journal folds a stored log: to any sequence by way of snapshots, or
// from its start to check what is stored and to compact it.
package journal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/edgesync/edgesync/events"
	"github.com/edgesync/edgesync/internal/core/projector"
	"github.com/edgesync/edgesync/store"
)

// State returns the fold of the log up to an event, which must exist, and that
// event's time. The sequence just before the first kept one works too; an
// earlier one gives [store.ErrCompacted].
func State(log *store.Reader, seq events.Seq) (state *projector.State, at time.Time, err error) {
	err = steadily(log, func() error {
		if state, err = nearest(log, seq); err != nil {
			return err
		}
		if err := advance(context.Background(), log, state, seq, nil); err != nil || seq == 0 {
			return err
		}
		record, err := log.Record(seq)
		at = record.Time
		if errors.Is(err, store.ErrCompacted) {
			if c, _, failed := log.Checkpoint(); failed == nil && c.Seq == seq {
				at, err = c.Time, nil
			}
		}
		return err
	})
	if err != nil {
		return nil, time.Time{}, err
	}
	return state, at, nil
}

// nearest returns the last fold, up to a sequence, that is stored and usable.
func nearest(log *store.Reader, seq events.Seq) (*projector.State, error) {
	for snapshot, err := range log.Snapshots(1, seq) {
		if err != nil {
			return nil, err
		}
		if state := Restore(snapshot); state != nil {
			return state, nil
		}
	}
	return Origin(log)
}

// Restore returns the fold in a snapshot, or nil if that is damaged or of
// another projector.
func Restore(snapshot store.Projection) *projector.State {
	if snapshot.Projector != projector.Version {
		return nil
	}
	state, err := projector.Restore(snapshot.Data)
	if err != nil || state.Seq() != snapshot.Seq {
		return nil
	}
	return state
}

// Origin returns the fold of what comes before the first kept record: that of
// the checkpoint, whichever projector made it, or of nothing.
func Origin(log *store.Reader) (*projector.State, error) {
	c, fold, err := log.Checkpoint()
	if err != nil || c.Seq == 0 {
		return projector.New(), err
	}
	state, err := projector.Restore(fold)
	if err == nil && state.Seq() != c.Seq {
		err = fmt.Errorf("its fold is of sequence %d", state.Seq())
	}
	if err != nil {
		return nil, &store.DamageError{Reason: fmt.Sprintf("the checkpoint at %d is unusable: %v", c.Seq, err)}
	}
	return state, nil
}

// advance folds the log into state up to a sequence, and calls after, if it is
// set, with each record once that is in.
func advance(ctx context.Context, log *store.Reader, state *projector.State, to events.Seq, after func(*store.Record)) error {
	if to < state.Seq() {
		return fmt.Errorf("record %d was %w; the oldest that is kept is %d", to, store.ErrCompacted, state.Seq()+1)
	}
	for record, err := range log.Records(state.Seq()+1, to) {
		if err != nil {
			return err
		}
		state.Apply(&record.Event)
		if after != nil {
			after(&record)
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	return nil
}

// steadily runs a job of several reads, and again if it failed while a
// compaction moved the log's start.
func steadily(log *store.Reader, job func() error) error {
	for {
		before, unread := log.First()
		err := job()
		if err == nil || unread != nil {
			return err
		}
		if after, unread := log.First(); unread != nil || after.Seq == before.Seq || before.Seq == 0 {
			return err
		}
	}
}
